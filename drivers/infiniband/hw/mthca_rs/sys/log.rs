// SPDX-License-Identifier: GPL-2.0

//! Logging that is rate-limited, or switched on at run time.
//!
//! The macros take a `&Device` and a format, as `dev_warn!` does.

use core::ptr;

use kernel::{
    bindings,
    device::Device,
    fmt,
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
    time::NSEC_PER_SEC, //
};

use super::{
    param::int_param,
    pci::raw_device, //
};

int_param!(
    DEBUG_LEVEL,
    "debug_level",
    0,
    Writable,
    "Enable debug tracing if > 0"
);

/// Tells whether the administrator has asked for debug messages.
pub(crate) fn debug_enabled() -> bool {
    DEBUG_LEVEL.get() > 0
}

/// Prints at debug level. `dev_dbg!` would be compiled out of a distribution's kernel.
pub(crate) fn print_debug(dev: &Device, message: fmt::Arguments<'_>) {
    // SAFETY: The level and the format are C strings, the device is valid, and `%pA` takes a
    // pointer to `fmt::Arguments`.
    unsafe {
        bindings::_dev_printk(
            bindings::KERN_DEBUG.as_ptr(),
            raw_device(dev),
            c"%pA".as_char_ptr(),
            ptr::from_ref(&message).cast::<c_void>(),
        );
    }
}

/// Lets a burst of messages through in each period, in any context. Racing callers may let a few
/// more through.
pub(crate) struct RateLimit {
    period_end: Atomic<i64>,
    count: Atomic<u32>,
}

impl RateLimit {
    /// The kernel's default period, in nanoseconds.
    const PERIOD: i64 = 5 * NSEC_PER_SEC;
    /// The kernel's default burst.
    const BURST: u32 = 10;

    /// Makes a limit that has let nothing through yet.
    pub(crate) const fn new() -> Self {
        Self {
            period_end: Atomic::new(0),
            count: Atomic::new(0),
        }
    }

    /// Tells whether one more message may be printed, and owns up to those that were not.
    pub(crate) fn allows(&self, dev: &Device) -> bool {
        // SAFETY: The monotonic clock may be read in any context but an NMI.
        let now = unsafe { bindings::ktime_get() };
        if now >= self.period_end.load(Relaxed) {
            self.period_end
                .store(now.saturating_add(Self::PERIOD), Relaxed);
            let missed = self.count.xchg(0, Relaxed).saturating_sub(Self::BURST);
            if missed > 0 {
                dev_warn!(dev, "{} messages like the next were suppressed\n", missed);
            }
        }
        self.count.fetch_add(1, Relaxed) < Self::BURST
    }
}

/// `dev_warn!`, limited for each place of call. For whatever a user, the wire or the card can cause
/// again and again.
macro_rules! warn_limited {
    ($dev:expr, $($format:tt)*) => {{
        static LIMIT: $crate::sys::log::RateLimit = $crate::sys::log::RateLimit::new();
        let dev: &::kernel::device::Device = $dev;
        if LIMIT.allows(dev) {
            ::kernel::dev_warn!(dev, $($format)*);
        }
    }};
}
pub(crate) use warn_limited;

/// Prints only while the `debug_level` parameter is above zero.
macro_rules! debug {
    ($dev:expr, $($format:tt)*) => {
        if $crate::sys::log::debug_enabled() {
            $crate::sys::log::print_debug($dev, ::kernel::prelude::fmt!($($format)*));
        }
    };
}
pub(crate) use debug;
