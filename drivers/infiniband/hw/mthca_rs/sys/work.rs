// SPDX-License-Identifier: GPL-2.0

//! Delayed work that can be stopped.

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

use super::completion::jiffies;

const ANY_CPU: c_int = bindings::wq_misc_consts_WORK_CPU_UNBOUND as c_int;

/// What an [`Alarm`] runs.
pub(crate) trait Job: Send + Sync {
    /// Does the work. It may sleep for long, and never runs twice at once.
    fn run(&self);
}

/// A workqueue that makes progress even when there is no memory for a new thread.
///
/// # Invariants
///
/// The pointer came from `alloc_workqueue`, and we own it.
struct RescuedQueue(NonNull<bindings::workqueue_struct>);

// SAFETY: A workqueue belongs to no thread.
unsafe impl Send for RescuedQueue {}

impl RescuedQueue {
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

impl Drop for RescuedQueue {
    fn drop(&mut self) {
        // SAFETY: The queue is ours by the invariant.
        unsafe { bindings::destroy_workqueue(self.0.as_ptr()) };
    }
}

/// A job, and where it runs.
struct Duty {
    job: Arc<dyn Job>,
    own_queue: Option<RescuedQueue>,
}

impl Duty {
    /// Valid for as long as `self` is.
    fn queue(&self) -> *mut bindings::workqueue_struct {
        match &self.own_queue {
            Some(queue) => queue.0.as_ptr(),
            // SAFETY: It is written only at boot.
            None => unsafe { bindings::system_long_wq },
        }
    }
}

/// Asks, from any context, for a [`Job`] to be run. Does nothing unless a [`Worker`] attends it.
///
/// # Invariants
///
/// `work` is only queued while `duty` is locked and holds one, and so while a [`Worker`] holds a
/// reference to the alarm.
#[pin_data]
pub(crate) struct Alarm {
    #[pin]
    work: Opaque<bindings::delayed_work>,
    #[pin]
    duty: SpinLockIrq<Option<Duty>>,
    attended: AtomicFlag,
}

// SAFETY: A `delayed_work` belongs to no thread, and the job is `Send`.
unsafe impl Send for Alarm {}
// SAFETY: The workqueue functions may be called concurrently, and the job is `Sync`.
unsafe impl Sync for Alarm {}

impl Alarm {
    /// Makes an alarm that nobody attends yet. `class` tells lockdep its job from the others, so
    /// that one may stop another.
    pub(crate) fn new(class: Pin<&'static LockClassKey>) -> Result<Arc<Self>> {
        let alarm = pin_init!(Self {
            work <- Opaque::ffi_init(|slot: *mut bindings::delayed_work| {
                // SAFETY: `slot` is valid for writes and pinned, and is the `work` of an `Alarm`
                // as `run` requires. The timer is set up as `INIT_DELAYED_WORK` does it.
                unsafe {
                    bindings::init_work_with_key(
                        &raw mut (*slot).work,
                        Some(Self::run),
                        false,
                        c"Alarm::work".as_char_ptr(),
                        class.as_ptr(),
                    );
                    bindings::timer_init_key(
                        &raw mut (*slot).timer,
                        Some(bindings::delayed_work_timer_fn),
                        bindings::TIMER_IRQSAFE,
                        c"Alarm::timer".as_char_ptr(),
                        static_lock_class!().as_ptr(),
                    );
                }
            }),
            duty <- new_spinlock_irq!(None),
            attended: AtomicFlag::new(false),
        });
        Arc::pin_init(alarm, GFP_KERNEL)
    }

    /// Has the job run after `delay`, unless a run is pending already.
    pub(crate) fn schedule(&self, delay: Delta) {
        if let Some(duty) = &*self.duty.lock() {
            let (work, delay) = (self.work.get(), jiffies(delay));
            // SAFETY: The work is initialised, and the worker cancels it before it lets go of us
            // or of the queue.
            unsafe { bindings::queue_delayed_work_on(ANY_CPU, duty.queue(), work, delay) };
        }
    }

    /// Has the job run at once, bringing a pending run forward.
    pub(crate) fn ring(&self) {
        if let Some(duty) = &*self.duty.lock() {
            // SAFETY: The work is initialised, and the worker cancels it before it lets go of us
            // or of the queue.
            unsafe { bindings::mod_delayed_work_on(ANY_CPU, duty.queue(), self.work.get(), 0) };
        }
    }

    /// # Safety
    ///
    /// `work` must be that of an `Alarm`, called by the workqueue.
    unsafe extern "C" fn run(work: *mut bindings::work_struct) {
        // SAFETY: The work is embedded in an alarm, which the worker keeps until this returns.
        let alarm = unsafe {
            let delayed = container_of!(work, bindings::delayed_work, work);
            &*container_of!(Opaque::cast_from(delayed), Self, work)
        };
        let job = alarm.duty.lock().as_ref().map(|duty| duty.job.clone());
        if let Some(job) = job {
            job.run();
        }
    }
}

/// Attends an [`Alarm`]. Its drop cancels a pending run and waits for one that has begun.
pub(crate) struct Worker(Arc<Alarm>);

impl Worker {
    /// Runs `job` whenever `alarm` asks. Fails with `EBUSY` if the alarm has ever had a worker.
    pub(crate) fn start(alarm: &Arc<Alarm>, job: Arc<dyn Job>) -> Result<Self> {
        Self::attend(alarm, job, None)
    }

    /// The same for a job that memory reclaim may be waiting for. It gets a thread called `name`,
    /// and must not itself wait for ordinary work.
    pub(crate) fn start_urgent(alarm: &Arc<Alarm>, job: Arc<dyn Job>, name: &CStr) -> Result<Self> {
        Self::attend(alarm, job, Some(RescuedQueue::new(name)?))
    }

    fn attend(
        alarm: &Arc<Alarm>,
        job: Arc<dyn Job>,
        own_queue: Option<RescuedQueue>,
    ) -> Result<Self> {
        if alarm.attended.xchg(true, Relaxed) {
            return Err(EBUSY);
        }
        *alarm.duty.lock() = Some(Duty { job, own_queue });
        Ok(Self(alarm.clone()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Kept until the work has ended, which needs its queue and must not drop its own job.
        let _duty = self.0.duty.lock().take();
        // SAFETY: The work is initialised. With the duty gone nothing queues it again.
        unsafe { bindings::cancel_delayed_work_sync(self.0.work.get()) };
    }
}
