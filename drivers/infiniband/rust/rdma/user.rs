// SPDX-License-Identifier: GPL-2.0

//! The driver-specific bytes that come with a request from user space.

use core::{
    marker::PhantomData,
    ptr, //
};

use kernel::{
    device::{
        Bound,
        Device, //
    },
    error::to_result,
    prelude::*, //
};
use zerocopy::Immutable;

use crate::{
    bindings,
    mr::AccessFlags,
    object::Object,
    umem::OwnedUmem, //
};

/// The input and output buffers of one request.
///
/// In C: [`struct ib_udata`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// `raw` is valid for `'a`, and this is the task that made the request.
#[doc(alias = "ib_udata")]
pub struct UserData<'a> {
    raw: *mut bindings::ib_udata,
    _request: PhantomData<&'a ()>,
}

impl UserData<'_> {
    /// # Safety
    ///
    /// `raw` must be the argument of a running callback that the result does not outlive.
    pub(crate) unsafe fn new(raw: *mut bindings::ib_udata) -> Self {
        // INVARIANT: By the safety requirements; the raw pointer keeps the value on this task.
        Self {
            raw,
            _request: PhantomData,
        }
    }

    /// The number of input bytes.
    pub fn input_len(&self) -> usize {
        // SAFETY: By the type invariant `raw` is valid, and only this task uses it.
        unsafe { (*self.raw).inlen }
    }

    /// Reads the input: `EINVAL` if it is shorter than `T`, `EOPNOTSUPP` if any excess is not zero.
    pub fn read<T: FromBytes>(&self) -> Result<T> {
        let mut value = T::new_zeroed();
        // SAFETY: `raw` is valid, and any `size_of::<T>()` bytes may be written to `value`.
        to_result(unsafe {
            bindings::rdma_rs_udata_read(self.raw, (&raw mut value).cast(), size_of::<T>())
        })?;
        Ok(value)
    }

    /// Writes the output, cut or padded with zeroes to the size that the user asked for.
    pub fn respond<T: IntoBytes + Immutable>(&self, value: &T) -> Result {
        // SAFETY: `raw` is valid, and all bytes of an `IntoBytes` value are initialised.
        to_result(unsafe {
            bindings::rdma_rs_udata_write(self.raw, ptr::from_ref(value).cast(), size_of::<T>())
        })
    }
}

/// The process behind a request.
pub struct User<'a, C> {
    /// The provider's data for its context.
    pub context: &'a C,
    /// What it sent, and where the answer goes.
    pub data: UserData<'a>,
}

impl<C> User<'_, C> {
    /// Returns `None` for a request from the kernel.
    ///
    /// # Safety
    ///
    /// `raw` must be null, or the argument of a running callback on an object of a context whose
    /// data is a `C`. The result must not outlive the callback.
    pub(crate) unsafe fn new(raw: *mut bindings::ib_udata) -> Option<Self> {
        if raw.is_null() {
            return None;
        }
        // SAFETY: `raw` belongs to a request, which the core passes only within its bundle.
        let context = unsafe { bindings::rdma_rs_udata_context(raw) };
        Some(Self {
            // SAFETY: The core keeps the context alive during the request, and it holds a `C`.
            context: unsafe { Object::<bindings::ib_ucontext, C>::data(context) },
            // SAFETY: The requirements are our own.
            data: unsafe { UserData::new(raw) },
        })
    }
}

impl UserData<'_> {
    /// Pins `length` bytes of the process's memory, charges them to its limit, and maps them for
    /// `parent`. Fails with `EINVAL` unless that is the parent of the device.
    #[doc(alias = "ib_umem_get")]
    pub fn pin<'bound>(
        &self,
        parent: &'bound Device<Bound>,
        address: u64,
        length: u64,
        access: AccessFlags,
    ) -> Result<OwnedUmem<'bound>> {
        // SAFETY: By the type invariant the request is running.
        let context = unsafe { bindings::rdma_rs_udata_context(self.raw) };
        if context.is_null() {
            return Err(EINVAL);
        }
        // SAFETY: The core keeps a context alive, and its device registered, during a request.
        unsafe { OwnedUmem::pin((*context).device, parent, address, length, access) }
    }
}
