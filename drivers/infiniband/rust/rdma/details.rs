// SPDX-License-Identifier: GPL-2.0

//! A provider's details of an object, which `rdma resource show -dd` prints.

use kernel::{
    error::to_result,
    prelude::*, //
};

use crate::{
    bindings,
    object::{
        errno,
        Resource, //
    },
    registration::provider, //
};

/// A list of named values. Any user may read it, so it must not hold keys or addresses.
///
/// Each method fails with `EMSGSIZE` if the message is full. The provider must return that error,
/// and is then asked again for the next message.
///
/// In C: [`struct sk_buff`](srctree/include/linux/skbuff.h).
///
/// # Invariants
///
/// The pointer is to a netlink message that this value alone appends to.
#[doc(alias = "sk_buff")]
pub struct Details(*mut bindings::sk_buff);

impl Details {
    /// Adds a number, to be shown in decimal.
    pub fn number(&self, name: &CStr, value: impl Into<u64>) -> Result {
        // SAFETY: The message is ours by the type invariant, and the callee copies the name.
        to_result(unsafe {
            bindings::rdma_nl_put_driver_u64(self.0, name.as_char_ptr(), value.into())
        })
    }

    /// Adds a number, to be shown in hexadecimal.
    pub fn hex(&self, name: &CStr, value: u32) -> Result {
        // SAFETY: The message is ours by the type invariant, and the callee copies the name.
        to_result(unsafe {
            bindings::rdma_nl_put_driver_u32_hex(self.0, name.as_char_ptr(), value)
        })
    }

    /// Adds a text.
    pub fn text(&self, name: &CStr, value: &CStr) -> Result {
        // SAFETY: The message is ours by the type invariant, and the callee copies both strings.
        to_result(unsafe {
            bindings::rdma_nl_put_driver_string(self.0, name.as_char_ptr(), value.as_char_ptr())
        })
    }
}

/// A whole object, the core's part and the data, of which a provider `P` has details.
pub(crate) trait Describe<P> {
    /// The structure that the object starts with.
    type Raw: Resource;

    fn describe(&self, provider: &P, details: &Details) -> Result;
}

/// # Safety
///
/// Only the core may call this, as the `fill_res_*_entry` of a `P` whose objects are each a `D`.
pub(crate) unsafe extern "C" fn fill<P, D: Describe<P>>(
    message: *mut bindings::sk_buff,
    raw: *mut D::Raw,
) -> c_int {
    errno(|| {
        // SAFETY: The core lists an object only once it is complete, and holds its tracking entry,
        // for which destruction waits. The C part is in an `Opaque`.
        let object = unsafe { &*raw.cast::<D>() };
        // SAFETY: The object is alive.
        let device = unsafe { D::Raw::device(raw) };
        // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
        let provider = unsafe { provider::<P>(device) };
        // SAFETY: The core lends us the message.
        let table = unsafe { bindings::rdma_rs_details_start(message) };
        if table.is_null() {
            return Err(EMSGSIZE);
        }
        // After an error the core discards the object's whole entry.
        // INVARIANT: The message is ours during the call, and `describe` cannot keep the borrow.
        object.describe(provider, &Details(message))?;
        // SAFETY: The table was started in this message.
        unsafe { bindings::rdma_rs_details_end(message, table) };
        Ok(())
    })
}
