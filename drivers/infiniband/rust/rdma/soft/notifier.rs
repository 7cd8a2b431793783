// SPDX-License-Identifier: GPL-2.0

//! What stands in for the completion interrupt.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
    workqueue::{
        self,
        impl_has_work,
        new_work,
        Work,
        WorkItem, //
    },
};

use crate::{
    bindings,
    cq::CqNotifier, //
};

#[pin_data]
struct Notification {
    #[pin]
    notifier: Mutex<CqNotifier>,
    #[pin]
    work: Work<Self>,
}

impl_has_work! {
    impl HasWork<Self> for Notification { self.work }
}

impl WorkItem for Notification {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        this.notifier.lock().completion();
    }
}

/// Calls a CQ's consumer from a work item.
///
/// A consumer may hold the lock of its handler while it posts, so no verb may call that handler
/// itself. Dropping this sleeps until a call that is due has been made.
pub struct DeferredNotifier(Arc<Notification>);

impl DeferredNotifier {
    /// Takes the place of `notifier`.
    #[inline]
    pub fn new(notifier: CqNotifier) -> Result<Self> {
        let notification = pin_init!(Notification {
            notifier <- new_mutex!(notifier),
            work <- new_work!("DeferredNotifier::work"),
        });
        Arc::pin_init(notification, GFP_KERNEL).map(Self)
    }

    /// Has [`CqNotifier::completion`] called soon. Works in any context, and under any lock.
    #[inline]
    pub fn completion(&self) {
        // A call that has not begun serves this completion too.
        let _ = workqueue::system_highpri().enqueue(self.0.clone());
    }
}

impl Drop for DeferredNotifier {
    /// Waits for the work item, which is code of a module that may be about to go.
    #[inline]
    fn drop(&mut self) {
        // SAFETY: The pointer comes from a reference.
        let work = unsafe { Work::raw_get(&raw const self.0.work) };
        // SAFETY: `new` has initialised the item, and our reference keeps it alive.
        unsafe { bindings::flush_work(work) };
    }
}
