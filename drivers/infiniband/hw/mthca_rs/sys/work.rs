// SPDX-License-Identifier: GPL-2.0

//! Gap: `kernel::workqueue` cannot cancel work or bring it forward, takes only `'static` items, and
//! makes no queue of its own.

use core::ptr::NonNull;

use kernel::{
    bindings,
    container_of,
    new_spinlock_irq,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            AtomicFlag,
            Relaxed, //
        },
        Arc,
        LockClassKey,
        SpinLockIrq, //
    },
    time::Delta,
    types::Opaque, //
};

use super::{
    completion::jiffies,
    pci::Function, //
};

const ANY_CPU: c_int = bindings::wq_misc_consts_WORK_CPU_UNBOUND as c_int;

/// What a [`DelayedWork`] runs.
pub(crate) trait WorkItem: Send + Sync {
    /// Does the work. It may sleep for long, and never runs twice at once.
    fn run(&self);
}

/// A workqueue that makes progress even when there is no memory for a new thread.
///
/// # Invariants
///
/// The pointer came from `alloc_workqueue`, and we own it.
struct OwnedQueue(NonNull<bindings::workqueue_struct>);

// SAFETY: A workqueue belongs to no thread.
unsafe impl Send for OwnedQueue {}

impl OwnedQueue {
    fn new(name: &CStr) -> Result<Self> {
        let flags = bindings::wq_flags_WQ_UNBOUND | bindings::wq_flags_WQ_MEM_RECLAIM;
        // SAFETY: The format takes one string, which is copied.
        let queue = unsafe {
            bindings::alloc_workqueue_noprof(c"%s".as_char_ptr(), flags, 1, name.as_char_ptr())
        };
        // INVARIANT: It has just been allocated.
        NonNull::new(queue).map(Self).ok_or(ENOMEM)
    }
}

impl Drop for OwnedQueue {
    fn drop(&mut self) {
        // SAFETY: The queue is ours by the invariant.
        unsafe { bindings::destroy_workqueue(self.0.as_ptr()) };
    }
}

/// An item, and where it runs.
struct Target<'a> {
    item: Arc<dyn WorkItem + 'a>,
    own_queue: Option<OwnedQueue>,
}

impl Target<'_> {
    /// Valid for as long as `self` is.
    fn queue(&self) -> *mut bindings::workqueue_struct {
        match &self.own_queue {
            Some(queue) => queue.0.as_ptr(),
            // SAFETY: It is written only at boot.
            None => unsafe { bindings::system_long_wq },
        }
    }
}

/// Asks, from any context, for a [`WorkItem`] to be run. Does nothing unless a [`WorkRegistration`] gives it one.
///
/// # Invariants
///
/// `work` is only queued while `target` is locked and holds one, and so while a [`WorkRegistration`] holds a
/// reference to the work.
#[pin_data]
pub(crate) struct DelayedWork<'a> {
    #[pin]
    work: Opaque<bindings::delayed_work>,
    #[pin]
    target: SpinLockIrq<Option<Target<'a>>>,
    registered: AtomicFlag,
}

// SAFETY: A `delayed_work` belongs to no thread, and the item is `Send`.
unsafe impl Send for DelayedWork<'_> {}
// SAFETY: The workqueue functions may be called concurrently, and the item is `Sync`.
unsafe impl Sync for DelayedWork<'_> {}

impl DelayedWork<'_> {
    /// Makes delayed work that has no item yet. `class` tells lockdep its item from the others, so
    /// that one may stop another.
    pub(crate) fn new(class: Pin<&'static LockClassKey>) -> Result<Arc<Self>> {
        let this = pin_init!(Self {
            work <- Opaque::ffi_init(|slot: *mut bindings::delayed_work| {
                // SAFETY: `slot` is valid for writes and pinned, and is the `work` of a `DelayedWork`
                // as `run` requires. The timer is set up as `INIT_DELAYED_WORK` does it.
                unsafe {
                    bindings::init_work_with_key(
                        &raw mut (*slot).work,
                        Some(Self::run),
                        false,
                        c"DelayedWork::work".as_char_ptr(),
                        class.as_ptr(),
                    );
                    bindings::timer_init_key(
                        &raw mut (*slot).timer,
                        Some(bindings::delayed_work_timer_fn),
                        bindings::TIMER_IRQSAFE,
                        c"DelayedWork::timer".as_char_ptr(),
                        static_lock_class!().as_ptr(),
                    );
                }
            }),
            target <- new_spinlock_irq!(None),
            registered: AtomicFlag::new(false),
        });
        Arc::pin_init(this, GFP_KERNEL)
    }

    /// Has the item run after `delay`, unless a run is pending already.
    pub(crate) fn schedule(&self, delay: Delta) {
        if let Some(target) = &*self.target.lock() {
            let (work, delay) = (self.work.get(), jiffies(delay));
            // SAFETY: The work is initialised, and the registration cancels it before it lets go of us
            // or of the queue.
            unsafe { bindings::queue_delayed_work_on(ANY_CPU, target.queue(), work, delay) };
        }
    }

    /// Has the item run at once, bringing a pending run forward.
    pub(crate) fn schedule_now(&self) {
        if let Some(target) = &*self.target.lock() {
            // SAFETY: The work is initialised, and the registration cancels it before it lets go of us
            // or of the queue.
            unsafe { bindings::mod_delayed_work_on(ANY_CPU, target.queue(), self.work.get(), 0) };
        }
    }

    /// # Safety
    ///
    /// `work` must be that of a `DelayedWork`, called by the workqueue.
    unsafe extern "C" fn run(work: *mut bindings::work_struct) {
        // SAFETY: The work is embedded in delayed work, which the registration keeps until this returns.
        let this = unsafe {
            let delayed = container_of!(work, bindings::delayed_work, work);
            &*container_of!(Opaque::cast_from(delayed), Self, work)
        };
        let item = this
            .target
            .lock()
            .as_ref()
            .map(|target| target.item.clone());
        if let Some(item) = item {
            item.run();
        }
    }
}

/// Gives an item to a [`DelayedWork`]. Its drop cancels a pending run and waits for one that has begun.
pub(crate) struct WorkRegistration<'a>(Arc<DelayedWork<'a>>);

impl<'a> WorkRegistration<'a> {
    /// Runs `item` whenever `work` is due. The [`Function`] rules out a leak, which would let it run
    /// for longer than it may borrow. Fails with `EBUSY` if the work has ever had a registration.
    pub(crate) fn new(
        _: Function<'a>,
        work: &Arc<DelayedWork<'a>>,
        item: Arc<dyn WorkItem + 'a>,
    ) -> Result<Self> {
        Self::register(work, item, None)
    }

    /// The same for an item that memory reclaim may be waiting for. It gets a thread called `name`,
    /// and must not itself wait for ordinary work.
    pub(crate) fn with_rescuer(
        _: Function<'a>,
        work: &Arc<DelayedWork<'a>>,
        item: Arc<dyn WorkItem + 'a>,
        name: &CStr,
    ) -> Result<Self> {
        Self::register(work, item, Some(OwnedQueue::new(name)?))
    }

    fn register(
        work: &Arc<DelayedWork<'a>>,
        item: Arc<dyn WorkItem + 'a>,
        own_queue: Option<OwnedQueue>,
    ) -> Result<Self> {
        if work.registered.xchg(true, Relaxed) {
            return Err(EBUSY);
        }
        *work.target.lock() = Some(Target { item, own_queue });
        Ok(Self(work.clone()))
    }
}

impl Drop for WorkRegistration<'_> {
    fn drop(&mut self) {
        // Kept until the work has ended, which needs its queue and must not drop its own item.
        let _target = self.0.target.lock().take();
        // SAFETY: The work is initialised. With the target gone nothing queues it again.
        unsafe { bindings::cancel_delayed_work_sync(self.0.work.get()) };
    }
}
