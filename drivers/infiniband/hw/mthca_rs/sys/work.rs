// SPDX-License-Identifier: GPL-2.0

//! Delayed work that can be stopped.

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

/// Asks, from any context, for a [`Job`] to be run. Does nothing unless a [`Worker`] attends it.
///
/// # Invariants
///
/// `work` is only queued while `job` is locked and holds a job, and so while a [`Worker`] holds a
/// reference to the alarm.
#[pin_data]
pub(crate) struct Alarm {
    #[pin]
    work: Opaque<bindings::delayed_work>,
    #[pin]
    job: SpinLockIrq<Option<Arc<dyn Job>>>,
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
            job <- new_spinlock_irq!(None),
            attended: AtomicFlag::new(false),
        });
        Arc::pin_init(alarm, GFP_KERNEL)
    }

    /// Has the job run after `delay`, unless a run is pending already.
    pub(crate) fn schedule(&self, delay: Delta) {
        let job = self.job.lock();
        if job.is_some() {
            let (work, delay) = (self.work.get(), jiffies(delay));
            // SAFETY: The work is initialised, and the worker cancels it before it lets go of us.
            unsafe {
                bindings::queue_delayed_work_on(ANY_CPU, bindings::system_long_wq, work, delay)
            };
        }
    }

    /// Has the job run at once, bringing a pending run forward.
    pub(crate) fn ring(&self) {
        let job = self.job.lock();
        if job.is_some() {
            let work = self.work.get();
            // SAFETY: The work is initialised, and the worker cancels it before it lets go of us.
            unsafe { bindings::mod_delayed_work_on(ANY_CPU, bindings::system_long_wq, work, 0) };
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
        let job = alarm.job.lock().clone();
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
        if alarm.attended.xchg(true, Relaxed) {
            return Err(EBUSY);
        }
        *alarm.job.lock() = Some(job);
        Ok(Self(alarm.clone()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Kept until the work has ended, so that the job is not dropped by the workqueue.
        let _job = self.0.job.lock().take();
        // SAFETY: The work is initialised. With the job gone nothing queues it again.
        unsafe { bindings::cancel_delayed_work_sync(self.0.work.get()) };
    }
}
