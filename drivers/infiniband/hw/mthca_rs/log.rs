// SPDX-License-Identifier: GPL-2.0

//! Messages that are rate-limited, or switched on at run time.
//!
//! The macros take a `&Device` and a format, as `dev_warn!` does.

use kernel::{
    device::Device,
    fmt,
    prelude::*, //
};

use crate::{
    params::DEBUG_LEVEL,
    sys::log::RateLimit, //
};

/// Whether the administrator has asked for debug messages.
pub(crate) fn debug_enabled() -> bool {
    DEBUG_LEVEL.get() > 0
}

#[cold]
#[inline(never)]
pub(crate) fn warn_within(limit: &'static RateLimit, dev: &Device, message: fmt::Arguments<'_>) {
    if Pin::static_ref(limit).allows() {
        dev_warn!(dev, "{}", message);
    }
}

/// `dev_warn!`, limited for each place of call. For whatever a user, the wire or the card can cause
/// again and again.
macro_rules! warn_limited {
    ($dev:expr, $($format:tt)*) => {{
        static LIMIT: $crate::sys::log::RateLimit = $crate::sys::log::RateLimit::new();
        $crate::log::warn_within(&LIMIT, $dev, ::kernel::prelude::fmt!($($format)*))
    }};
}
pub(crate) use warn_limited;

/// Prints only while the `debug_level` parameter is above zero.
macro_rules! debug {
    ($dev:expr, $($format:tt)*) => {
        if $crate::log::debug_enabled() {
            $crate::sys::log::print_debug($dev, ::kernel::prelude::fmt!($($format)*));
        }
    };
}
pub(crate) use debug;
