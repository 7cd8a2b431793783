// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate has no rate limit, and its `dev_dbg!` is compiled out of most kernels.
//!
//! C header: [`include/linux/ratelimit.h`](srctree/include/linux/ratelimit.h)

extern crate rdma_bindings;

use core::ptr;

use kernel::{
    bindings,
    device::Device,
    fmt,
    prelude::*,
    sync::atomic::{
        Acquire,
        Atomic,
        Relaxed,
        Release, //
    },
    types::Opaque, //
};

use super::pci::raw_device;

/// Prints at debug level.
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

/// The kernel's default limit on messages.
///
/// Its lock has no initialiser that Rust can evaluate for a static, so the first use sets it up.
///
/// # Invariants
///
/// `state` is initialised once `phase` is `READY`.
#[doc(alias = "ratelimit_state")]
pub(crate) struct RateLimit {
    state: Opaque<bindings::ratelimit_state>,
    phase: Atomic<u32>,
}

// SAFETY: The state belongs to no thread.
unsafe impl Send for RateLimit {}
// SAFETY: One caller initialises the state, which from then on has its own lock.
unsafe impl Sync for RateLimit {}

impl RateLimit {
    const NEW: u32 = 0;
    const INITIALISING: u32 = 1;
    const READY: u32 = 2;

    pub(crate) const fn new() -> Self {
        Self {
            state: Opaque::zeroed(),
            phase: Atomic::new(Self::NEW),
        }
    }

    /// Tells, in any context, whether one more message may be printed.
    pub(crate) fn allows(self: Pin<&Self>) -> bool {
        let state = self.state.get();
        if self
            .phase
            .cmpxchg(Self::NEW, Self::INITIALISING, Relaxed)
            .is_ok()
        {
            // SAFETY: The state is pinned, and the exchange has made us its only user.
            unsafe { rdma_bindings::rdma_rs_ratelimit_init(state) };
            self.phase.store(Self::READY, Release);
        }
        if self.phase.load(Acquire) != Self::READY {
            return true;
        }
        // SAFETY: By the type invariant the state is initialised. The name is a C string.
        unsafe { bindings::___ratelimit(state, crate::__LOG_PREFIX.as_ptr()) != 0 }
    }
}
