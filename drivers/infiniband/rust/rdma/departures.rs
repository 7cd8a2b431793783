// SPDX-License-Identifier: GPL-2.0

//! Waiting for a consumer's work item to destroy one of the QPs of a CQ.

use core::ptr::{
    self,
    NonNull, //
};

use kernel::{
    bindings::{
        complete,
        completion,
        current_work,
        init_completion,
        wait_for_completion_timeout,
        work_struct, //
    },
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
    time::Jiffies,
    types::Opaque, //
};

/// Counts the QPs that have gone, which `kernel::sync::Completion` cannot.
#[pin_data]
pub(crate) struct Departures {
    #[pin]
    count: Opaque<completion>,
    /// The work item that destroyed the last one.
    work: Atomic<*mut work_struct>,
}

// SAFETY: A C completion is not tied to a thread, and the pointer is never followed here.
unsafe impl Send for Departures {}
// SAFETY: The completion has its own lock, and the pointer is atomic.
unsafe impl Sync for Departures {}

impl Departures {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: The slot is valid, and is pinned from here on.
            count <- Opaque::ffi_init(|slot| unsafe { init_completion(slot) }),
            work: Atomic::new(ptr::null_mut()),
        })
    }

    /// This task is destroying a QP.
    pub(crate) fn signal(&self) {
        // SAFETY: Any task may ask.
        self.work.store(unsafe { current_work() }, Relaxed);
        // SAFETY: `new` has initialised the completion. It orders the store above for the waiter.
        unsafe { complete(self.count.get()) };
    }

    /// Uses up one signal, and gives the work item that made the latest, if one did.
    pub(crate) fn wait(&self, timeout: Jiffies) -> Option<NonNull<work_struct>> {
        // SAFETY: `new` has initialised the completion.
        let left = unsafe { wait_for_completion_timeout(self.count.get(), timeout) };
        NonNull::new(self.work.load(Relaxed)).filter(|_| left > 0)
    }
}
