// SPDX-License-Identifier: GPL-2.0

//! Numbers that a user cannot predict.

use kernel::bindings;

/// Returns 64 random bits. Does not sleep.
pub(crate) fn secret() -> u64 {
    // SAFETY: The function may be called at any time.
    unsafe { bindings::get_random_u64() }
}
