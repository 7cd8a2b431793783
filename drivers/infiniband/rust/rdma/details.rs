// SPDX-License-Identifier: GPL-2.0

//! A provider's details of an object, which `rdma resource show -dd` prints.

use kernel::{
    error::to_result,
    prelude::*, //
};

use crate::{
    bindings,
    object::errno, //
};

/// A list of named values. Any user may read it, so it must not hold keys or addresses.
///
/// Each method fails with `EMSGSIZE` if the message is full. The provider must return that error,
/// and is then asked again for the next message.
///
/// # Invariants
///
/// The pointer is to a netlink message that this value alone appends to.
pub struct Details(*mut bindings::sk_buff);

impl Details {
    /// Appends what `describe` writes to `message`, and gives the result as C wants it.
    ///
    /// # Safety
    ///
    /// `message` must be the argument of a running `fill_res_*_entry`.
    pub(crate) unsafe fn fill(
        message: *mut bindings::sk_buff,
        describe: impl FnOnce(&Self) -> Result,
    ) -> c_int {
        errno(|| {
            // SAFETY: By the safety requirements.
            let table = unsafe { bindings::rdma_rs_details_start(message) };
            if table.is_null() {
                return Err(EMSGSIZE);
            }
            // After an error the core discards the object's whole entry.
            // INVARIANT: By the safety requirements, and `describe` cannot keep the borrow.
            describe(&Self(message))?;
            // SAFETY: The table was started in this message.
            unsafe { bindings::rdma_rs_details_end(message, table) };
            Ok(())
        })
    }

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
