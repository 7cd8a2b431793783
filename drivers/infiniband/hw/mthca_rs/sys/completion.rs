// SPDX-License-Identifier: GPL-2.0

//! Gap: `kernel::sync::Completion` cannot be used again, nor waited for with a time-out.

use kernel::{
    bindings,
    prelude::*,
    time::{
        msecs_to_jiffies,
        Delta,
        Jiffies,
        NSEC_PER_SEC, //
    },
    types::Opaque, //
};

const JIFFY: Delta = Delta::from_nanos(NSEC_PER_SEC / bindings::CONFIG_HZ as i64);

/// Converts `delta`, rounding up. A negative one is no time at all.
#[inline]
pub(super) fn jiffies(delta: Delta) -> Jiffies {
    msecs_to_jiffies(delta.as_millis_ceil().max(0).try_into().unwrap_or(u32::MAX))
}

/// Counts signals; each wait consumes one.
#[pin_data]
pub(crate) struct Completion {
    #[pin]
    inner: Opaque<bindings::completion>,
}

// SAFETY: A `struct completion` belongs to no thread.
unsafe impl Send for Completion {}
// SAFETY: A `struct completion` has its own lock.
unsafe impl Sync for Completion {}

impl Completion {
    /// Makes a completion with no signal pending.
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `slot` is valid for writes and pinned.
            inner <- Opaque::ffi_init(|slot| unsafe { bindings::init_completion(slot) }),
        })
    }

    /// Signals once. Does not sleep.
    pub(crate) fn complete(&self) {
        // SAFETY: The completion is initialised.
        unsafe { bindings::complete(self.inner.get()) };
    }

    /// Sleeps, uninterruptibly, until there is a signal or `timeout` has passed. Returns a time that
    /// has surely passed meanwhile, which saves the caller a look at the clock.
    #[inline]
    pub(crate) fn wait(&self, timeout: Delta) -> Delta {
        // SAFETY: The completion is initialised.
        match unsafe { bindings::wait_for_completion_timeout(self.inner.get(), jiffies(timeout)) } {
            // The first jiffy may have been all but over.
            0 => timeout.max(JIFFY) - JIFFY,
            _ => Delta::ZERO,
        }
    }
}
