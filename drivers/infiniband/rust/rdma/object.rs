// SPDX-License-Identifier: GPL-2.0

//! Rust data behind the C part of an object that the core allocates.

use core::ptr;

use kernel::{
    prelude::*,
    types::Opaque, //
};

use crate::bindings;

/// A header `H` that starts with a C structure, and the provider's data.
///
/// `kmalloc` aligns a block to the largest power of two that divides its size, so a block of
/// `size_of::<Self>()` bytes suits any `T`.
#[repr(C)]
pub(crate) struct Object<H, T> {
    header: Opaque<H>,
    pub(crate) data: T,
}

impl<H, T> Object<H, T> {
    /// Stores the data of a new object.
    ///
    /// # Safety
    ///
    /// `raw` must point to an allocation of `size_of::<Self>()` bytes whose data nobody uses.
    #[inline]
    pub(crate) unsafe fn init<C>(raw: *mut C, data: T) {
        // SAFETY: By the safety requirements the field is in bounds and ours to write.
        unsafe { (&raw mut (*raw.cast::<Self>()).data).write(data) }
    }

    /// Borrows the data of a live object.
    ///
    /// # Safety
    ///
    /// [`Self::init`] must have been called on `raw`, and [`Self::take`] must not be during `'a`.
    #[inline]
    pub(crate) unsafe fn data<'a, C>(raw: *mut C) -> &'a T {
        // SAFETY: By the safety requirements the field is initialised for `'a`.
        unsafe { &(*raw.cast::<Self>()).data }
    }

    /// Moves the data out of an object that is being destroyed.
    ///
    /// # Safety
    ///
    /// [`Self::init`] must have been called on `raw`, and nobody may use the data from now on.
    #[inline]
    pub(crate) unsafe fn take<C>(raw: *mut C) -> T {
        // SAFETY: By the safety requirements the field is initialised and never read again.
        unsafe { (&raw const (*raw.cast::<Self>()).data).read() }
    }

    /// Drops the data where it lies.
    ///
    /// # Safety
    ///
    /// As for [`Self::take`].
    pub(crate) unsafe fn drop_in_place<C>(raw: *mut C) {
        // SAFETY: By the safety requirements the field is initialised and never read again.
        unsafe { (&raw mut (*raw.cast::<Self>()).data).drop_in_place() }
    }
}

/// The core's part of an object that it tracks for a device.
pub(crate) trait Resource {
    /// # Safety
    ///
    /// `raw` must be alive, and the core must have set its device.
    unsafe fn device(raw: *mut Self) -> *mut bindings::ib_device;

    /// Ends the calls to the object's consumer, and waits for those that have begun.
    ///
    /// # Safety
    ///
    /// `raw` must be fully created, and this task must be about to destroy it.
    unsafe fn silence(_raw: *mut Self) {}

    /// Calls the device's callback that destroys such an object.
    ///
    /// # Safety
    ///
    /// As for [`Self::device`], and this must be the last use of `raw`.
    unsafe fn destroy(raw: *mut Self);
}

macro_rules! resources {
    ($($type:ident: $destroy:ident $(, $silence:path)?;)+) => {$(
        impl Resource for bindings::$type {
            #[inline]
            unsafe fn device(raw: *mut Self) -> *mut bindings::ib_device {
                // SAFETY: The object is alive, and the field never changes once it is set.
                unsafe { (*raw).device }
            }

            $(unsafe fn silence(raw: *mut Self) {
                // SAFETY: The object is fully created and this task is destroying it, which is all
                // that any of the callees needs.
                unsafe { $silence(raw) }
            })?

            unsafe fn destroy(raw: *mut Self) {
                // SAFETY: The object is alive, and its device's operations never change.
                let destroy = unsafe { (*(*raw).device).ops.$destroy };
                // SAFETY: This is the object's last use, and no callback of ours reads `udata`.
                destroy.map(|destroy| unsafe { destroy(raw, ptr::null_mut()) });
            }
        }
    )+};
}

resources! {
    ib_cq: destroy_cq, crate::cq::silence;
    ib_mr: dereg_mr;
    ib_pd: dealloc_pd;
    ib_qp: destroy_qp, crate::qp::silence;
    ib_srq: destroy_srq, crate::handle::end_events;
}

/// Runs the body of a callback, and gives its result as C wants it.
#[inline]
pub(crate) fn errno(body: impl FnOnce() -> Result) -> c_int {
    match body() {
        Ok(()) => 0,
        Err(error) => error.to_errno(),
    }
}
