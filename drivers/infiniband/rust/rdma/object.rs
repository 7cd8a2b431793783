// SPDX-License-Identifier: GPL-2.0

//! Rust data behind the C part of an object that the core allocates.

use core::ptr::{
    self,
    NonNull, //
};

use kernel::{
    prelude::*,
    sync::atomic::{
        Acquire,
        Atomic,
        Relaxed,
        Release, //
    },
    time::{
        delay::fsleep,
        Delta, //
    },
    types::Opaque, //
};

use crate::{
    bindings,
    roster::Listed, //
};

const POLL_INTERVAL: Delta = Delta::from_millis(1);
/// How many polls a destroy waits for handles before it complains.
const PATIENT_POLLS: u64 = 5000;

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
            #[inline(always)]
            unsafe fn device(raw: *mut Self) -> *mut bindings::ib_device {
                // SAFETY: By the safety requirements.
                unsafe { (*raw).device }
            }

            $(unsafe fn silence(raw: *mut Self) {
                // SAFETY: By the safety requirements.
                unsafe { $silence(raw) }
            })?

            unsafe fn destroy(raw: *mut Self) {
                // SAFETY: By the safety requirements. No callback of this crate uses its `udata`.
                unsafe { (*(*raw).device).ops.$destroy.map(|call| call(raw, ptr::null_mut())) };
            }
        }
    )+};
}

resources! {
    ib_cq: destroy_cq, crate::cq::silence;
    ib_mr: dereg_mr;
    ib_pd: dealloc_pd;
    ib_qp: destroy_qp, crate::qp::silence;
    ib_srq: destroy_srq, Counted::shut_gate;
}

/// Sleeps until `count` is zero, and complains of `what` if that takes long.
///
/// Polling lets a decrement be the last access that its maker makes to the object.
fn wait_for_zero(count: &Atomic<i64>, what: &str) {
    for polls in 0u64.. {
        if count.load(Acquire) == 0 {
            return;
        }
        if polls == PATIENT_POLLS {
            pr_err!("an object that is being destroyed still has {}\n", what);
        }
        fsleep(POLL_INTERVAL);
    }
}

/// Lets a consumer's event handler run only while the object has its data, which the handler may
/// use by posting or polling. Zero is shut.
#[repr(transparent)]
pub(crate) struct Gate(Atomic<i64>);

impl Gate {
    const OPEN: i64 = 1;
    /// Added for each call of [`Self::pass`] that is in progress.
    const CALL: i64 = 2;

    /// Opens a gate that is shut.
    pub(crate) fn open(&self) {
        self.0.fetch_add(Self::OPEN, Release);
    }

    /// Runs `handler` if the gate is open.
    pub(crate) fn pass(&self, handler: impl FnOnce()) {
        if self.0.fetch_add(Self::CALL, Acquire) & Self::OPEN != 0 {
            handler();
        }
        self.0.fetch_sub(Self::CALL, Release);
    }

    /// Shuts the gate, and sleeps until no handler is running. Only one task may do so.
    fn shut(&self) {
        let open = self.0.load(Relaxed) & Self::OPEN;
        if self.0.fetch_sub(open, Acquire) != open {
            wait_for_zero(&self.0, "a handler running");
        }
    }
}

/// A C structure, the number of [`Handle`]s to it, and the gate of its events. It starts as all
/// zeroes.
#[repr(C)]
pub(crate) struct Counted<C> {
    inner: Listed<C>,
    handles: Atomic<i64>,
    gate: Gate,
}

impl<C> Counted<C> {
    /// Sleeps until no handle to `raw` is left.
    ///
    /// A driver drops its handles in its destroy method, so this normally returns at once. One
    /// that leaks a handle blocks here, instead of being left with a dangling pointer.
    ///
    /// # Safety
    ///
    /// `raw` must point to a live `Counted<C>`.
    pub(crate) unsafe fn wait_for_handles(raw: *mut C) {
        // SAFETY: By the safety requirements.
        wait_for_zero(unsafe { &(*raw.cast::<Self>()).handles }, "a handle");
    }

    /// # Safety
    ///
    /// `raw` must point to a `Counted<C>` that lives for `'a`.
    pub(crate) unsafe fn gate<'a>(raw: *mut C) -> &'a Gate {
        // SAFETY: By the safety requirements.
        unsafe { &(*raw.cast::<Self>()).gate }
    }

    /// # Safety
    ///
    /// `raw` must point to a live `Counted<C>` that this task is destroying.
    pub(crate) unsafe fn shut_gate(raw: *mut C) {
        // SAFETY: By the safety requirements.
        unsafe { Self::gate(raw) }.shut();
    }
}

/// A pointer that holds up the destruction of its object.
///
/// # Invariants
///
/// The pointer is to a `Counted<C>` whose count includes this handle, and which is not freed before
/// [`Counted::wait_for_handles`] has returned.
pub(crate) struct Handle<C>(NonNull<Counted<C>>);

// SAFETY: The count is atomic, and the core's objects are not tied to a thread.
unsafe impl<C> Send for Handle<C> {}
// SAFETY: A shared handle gives access to nothing but the count and a raw pointer.
unsafe impl<C> Sync for Handle<C> {}

impl<C> Handle<C> {
    /// Makes a handle.
    ///
    /// # Safety
    ///
    /// `raw` must point to a live `Counted<C>`, which must not be freed until a call of
    /// [`Counted::wait_for_handles`] has seen this handle go.
    #[inline]
    pub(crate) unsafe fn new(raw: *mut C) -> Self {
        // SAFETY: A pointer to a live object is not null.
        // INVARIANT: The count is raised below; the caller promises the rest.
        let handle = Self(unsafe { NonNull::new_unchecked(raw.cast()) });
        handle.count().add(1, Relaxed);
        handle
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut C {
        self.0.as_ptr().cast()
    }

    #[inline]
    fn count(&self) -> &Atomic<i64> {
        // SAFETY: By the type invariant the object is alive.
        unsafe { &(*self.0.as_ptr()).handles }
    }
}

impl<C> Clone for Handle<C> {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: `self` keeps the count above zero, so the wait will see the new handle too.
        unsafe { Self::new(self.as_ptr()) }
    }
}

impl<C> Drop for Handle<C> {
    #[inline]
    fn drop(&mut self) {
        self.count().fetch_add(-1, Release);
    }
}

/// Runs the body of a callback, and gives its result as C wants it.
#[inline]
pub(crate) fn errno(body: impl FnOnce() -> Result) -> c_int {
    match body() {
        Ok(()) => 0,
        Err(error) => error.to_errno(),
    }
}
