// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use core::{
    mem::transmute,
    ptr, //
};

use kernel::{
    prelude::*,
    sync::atomic::{
        Acquire,
        Atomic,
        AtomicFlag,
        Relaxed,
        Release, //
    },
};

use crate::{
    bindings,
    completion::Completions,
    context::ContextOps,
    departures::Departures,
    details::{
        self,
        Describe,
        Details, //
    },
    handle::{
        self,
        Handle,
        Header, //
    },
    object::{
        errno,
        Object, //
    },
    user::User,
    Data, //
};

/// Operations on completion queues.
pub trait CqOps: ContextOps {
    /// The provider's data for a CQ.
    type Cq: Data;

    /// Whether only a completion that comes after arming causes a notification. A consumer that
    /// asks is then told whether it may have missed one, by [`Self::is_cq_empty`]. With the default
    /// of that, the core would poll for ever.
    #[doc(alias = "IB_CQ_REPORT_MISSED_EVENTS")]
    const MISSES_EVENTS: bool = false;

    /// Creates a CQ. Returns its data and the number of entries that it can hold.
    fn create_cq(&self, request: CqRequest<'_, Self>) -> Result<(Self::Cq, u32)>;

    /// Resizes a user's CQ. Returns the number of entries that it can now hold.
    #[doc(alias = "resize_user_cq")]
    fn resize_cq(&self, _cq: &Self::Cq, _entries: u32, _: User<'_, Self::Context>) -> Result<u32> {
        Err(EOPNOTSUPP)
    }

    /// Drops the CQ's [`CqNotifier`], as the first step of destruction; the next waits for that.
    ///
    /// The CQ may still be polled and armed until its data is dropped.
    #[doc(alias = "pre_destroy_cq")]
    fn stop_cq(&self, cq: &Self::Cq);

    /// Whether the CQ is sure to have no completion, so that a poll can return at once. Must not
    /// sleep.
    fn is_cq_empty(&self, _cq: &Self::Cq) -> bool {
        false
    }

    /// Moves completions to `completions`. Must not sleep.
    ///
    /// The consumer sees an error only if nothing was written.
    fn poll_cq(&self, cq: &Self::Cq, completions: &mut Completions<'_>) -> Result;

    /// Asks for one notification. Must not sleep.
    #[doc(alias = "req_notify_cq")]
    fn arm_cq(&self, cq: &Self::Cq, solicited_only: bool) -> Result;

    /// Adds the provider's details of a CQ. May sleep.
    #[doc(alias = "fill_res_cq_entry")]
    fn describe_cq(&self, _cq: &Self::Cq, _details: &Details) -> Result {
        Ok(())
    }
}

/// What a new CQ must be like. Requests with creation flags never reach the provider.
///
/// In C: [`struct ib_cq_init_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_cq_init_attr")]
pub struct CqRequest<'a, P: CqOps> {
    /// The least number of entries.
    pub entries: u32,
    /// The completion vector, which is one that the device has.
    pub vector: u32,
    /// The process that asks, unless the kernel does.
    pub user: Option<User<'a, P::Context>>,
    /// The way to the consumer. It must be dropped if creation fails.
    pub notifier: CqNotifier,
}

/// What this crate keeps for a CQ.
#[pin_data]
pub(crate) struct Extra {
    /// The consumer's handler, from the time that a QP first uses the CQ.
    ///
    /// The core finishes setting up a CQ after `create_cq` returns, and a stale event from the
    /// device must not reach the handler meanwhile.
    handler: Atomic<*const c_void>,
    stopped: AtomicFlag,
    #[pin]
    pub(crate) departures: Departures,
}

/// Calls a CQ's consumer. It takes no lock, and works in any context.
///
/// The consumer may poll or post in its handler, so the caller must hold no lock that those take.
///
/// In C: [`struct ib_cq`](srctree/include/rdma/ib_verbs.h).
///
/// # Examples
///
/// The notifier has a lock of its own, which polling does not take.
///
/// ```
/// use kernel::sync::SpinLockIrq;
/// use rdma::cq::CqNotifier;
///
/// struct Cq(SpinLockIrq<Option<CqNotifier>>);
///
/// impl Cq {
///     fn interrupt(&self) {
///         if let Some(notifier) = &mut *self.0.lock() {
///             notifier.completion();
///         }
///     }
///
///     /// For `CqOps::stop_cq`.
///     fn stop(&self) {
///         *self.0.lock() = None;
///     }
/// }
/// ```
#[doc(alias = "ib_cq")]
pub struct CqNotifier(Handle<bindings::ib_cq>);

impl CqNotifier {
    /// Reports that an armed CQ has a completion.
    ///
    /// The exclusive borrow keeps the promise that a handler never runs twice at once.
    #[inline]
    pub fn completion(&mut self) {
        // Pairs with the release in `attach`, so that the handler finds the CQ complete.
        let handler = self.0.extra().handler.load(Acquire);
        // SAFETY: The pointer is null, or `attach` has made it from a value of this type.
        let handler = unsafe { transmute::<*const c_void, bindings::ib_comp_handler>(handler) };
        let raw = self.0.as_ptr();
        if let Some(handler) = handler {
            // SAFETY: The handle keeps the CQ and its data alive, and the handler is set only once
            // it may be called.
            unsafe { handler(raw, (*raw).cq_context) };
        }
    }

    /// A second way to the consumer, for errors, which may be reported alongside completions.
    pub fn errors(&self) -> CqErrorNotifier {
        CqErrorNotifier(self.0.clone())
    }
}

/// Tells a CQ's consumer of errors. Like a [`CqNotifier`], it holds up the CQ's destruction.
///
/// In C: [`struct ib_cq`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_cq")]
pub struct CqErrorNotifier(Handle<bindings::ib_cq>);

impl CqErrorNotifier {
    /// Reports that the CQ has overrun or is otherwise broken.
    pub fn error(&self) {
        // SAFETY: The event is one of a CQ.
        unsafe { self.0.deliver(bindings::IB_EVENT_CQ_ERR) };
    }
}

type Cq<P> = Object<Header<bindings::ib_cq>, <P as CqOps>::Cq>;

/// Borrows the data of a CQ for a new QP, and lets notifications through from now on.
///
/// # Safety
///
/// `raw` must be null, or a fully created CQ of a `P` that lives for `'a`.
pub(crate) unsafe fn attach<'a, P: CqOps>(raw: *mut bindings::ib_cq) -> Result<&'a P::Cq> {
    if raw.is_null() {
        return Err(EINVAL);
    }
    // SAFETY: The CQ is fully created, so the core has set its handler for good.
    let handler = unsafe { (*raw).comp_handler }.map_or(ptr::null(), |it| it as *const c_void);
    // SAFETY: The CQ is alive.
    unsafe { handle::extra(raw) }
        .handler
        .store(handler, Release);
    // SAFETY: The CQ is one of a `P`, and lives for `'a`.
    Ok(unsafe { Cq::<P>::data(raw) })
}

impl<P: CqOps> Describe<P> for Cq<P> {
    type Raw = bindings::ib_cq;

    fn describe(&self, provider: &P, details: &Details) -> Result {
        provider.describe_cq(&self.data, details)
    }
}

pub(crate) fn install<P: CqOps>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_cq = size_of::<Cq<P>>();
    ops.create_cq = Some(create::<P>);
    ops.resize_user_cq = Some(resize::<P>);
    ops.pre_destroy_cq = Some(stop::<P>);
    ops.destroy_cq = Some(destroy::<P>);
    ops.poll_cq = Some(poll::<P>);
    ops.req_notify_cq = Some(arm::<P>);
    ops.fill_res_cq_entry = Some(details::fill::<P, Cq<P>>);
}

/// # Safety
///
/// Only the core may call this, as `create_cq` of a `P`.
unsafe extern "C" fn create<P: CqOps>(
    raw: *mut bindings::ib_cq,
    attr: *const bindings::ib_cq_init_attr,
    bundle: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    let create = |provider: &P, handle| {
        // SAFETY: The core has set the device, and passes the attributes.
        let (device, attr) = unsafe { ((*raw).device, &*attr) };
        if attr.flags != 0 {
            return Err(EOPNOTSUPP);
        }
        // SAFETY: The device is alive, and the field is fixed at registration.
        if attr.comp_vector >= unsafe { (*device).num_comp_vectors } as u32 {
            return Err(EINVAL);
        }
        let request = CqRequest {
            entries: attr.cqe,
            vector: attr.comp_vector,
            // SAFETY: A kernel caller has no bundle; a user's holds the request's buffers.
            user: unsafe { User::new(bindings::rdma_rs_bundle_udata(bundle)) },
            notifier: CqNotifier(handle),
        };
        let (data, entries) = provider.create_cq(request)?;
        // SAFETY: The core leaves this field to us.
        unsafe { (*raw).cqe = entries as c_int };
        Ok(data)
    };
    let extra = pin_init!(Extra {
        handler: Atomic::new(ptr::null()),
        stopped: AtomicFlag::new(false),
        departures <- Departures::new(),
    });
    // SAFETY: The core allocated the size that `install` asked for, and later calls `destroy`.
    errno(|| unsafe { Cq::<P>::create(raw, extra, create) })
}

/// # Safety
///
/// Only the core may call this, as `resize_user_cq` of a `P`.
unsafe extern "C" fn resize<P: CqOps>(
    raw: *mut bindings::ib_cq,
    entries: c_uint,
    udata: *mut bindings::ib_udata,
) -> c_int {
    errno(|| {
        // SAFETY: The core passes a live CQ.
        let (provider, cq) = unsafe { Cq::<P>::parts::<P>(raw) };
        // SAFETY: `udata` is our argument, for an object of the request's context.
        let user = unsafe { User::new(udata) };
        let entries = provider.resize_cq(cq, entries, user.ok_or(EINVAL)?)?;
        // SAFETY: The CQ is alive. The core does not serialise resizing, and only we write this.
        unsafe { Atomic::from_ptr(&raw mut (*raw).cqe) }.store(entries as c_int, Relaxed);
        Ok(())
    })
}

/// Ends notifications, before the core cancels the work that they schedule.
///
/// # Safety
///
/// `raw` must be a CQ of a `P` that this task is destroying.
unsafe extern "C" fn stop<P: CqOps>(raw: *mut bindings::ib_cq) -> c_int {
    // SAFETY: The CQ is alive.
    if !unsafe { handle::extra(raw) }.stopped.xchg(true, Relaxed) {
        // SAFETY: The CQ is alive.
        unsafe { handle::end_events(raw) };
        // SAFETY: The CQ is one of a `P`, and still has its data.
        let (provider, cq) = unsafe { Cq::<P>::parts::<P>(raw) };
        provider.stop_cq(cq);
        // SAFETY: The CQ is alive, and the flag lets only one call get here.
        unsafe { handle::await_handles(raw) };
    }
    0
}

/// Ends notifications and the core's polling, as `ib_free_cq` does before it destroys a CQ.
///
/// # Safety
///
/// `raw` must be a fully created CQ that this task is destroying.
pub(crate) unsafe fn silence(raw: *mut bindings::ib_cq) {
    // SAFETY: The CQ is alive. The core has set these fields for good, as it has the operations.
    let (stop, array, context) = unsafe {
        (
            (*(*raw).device).ops.pre_destroy_cq,
            (*raw).wc,
            (*raw).poll_ctx,
        )
    };
    // SAFETY: This task is destroying the CQ.
    stop.map(|stop| unsafe { stop(raw) });
    // Only a CQ that the core polls has an array.
    if array.is_null() {
        return;
    }
    // SAFETY: The field is in bounds.
    let poller = unsafe { &raw mut (*raw).__bindgen_anon_1 };
    match context {
        // SAFETY: For this context, `__ib_alloc_cq()` has set the union up as an `irq_poll`.
        bindings::IB_POLL_SOFTIRQ => unsafe { bindings::irq_poll_disable(poller.cast()) },
        bindings::IB_POLL_WORKQUEUE | bindings::IB_POLL_UNBOUND_WORKQUEUE => {
            // SAFETY: For these, it has set it up as a work item.
            unsafe { bindings::cancel_work_sync(poller.cast()) };
        }
        _ => {}
    }
}

/// # Safety
///
/// Only the core may call this, as `destroy_cq` of a `P`.
unsafe extern "C" fn destroy<P: CqOps>(
    raw: *mut bindings::ib_cq,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: This task is destroying the CQ. `ib_free_cq()` has done this already.
    unsafe { stop::<P>(raw) };
    // SAFETY: This is the last call on a CQ that `create` initialised, and `stop` has waited for
    // its handles, so no completion handler can be polling it.
    unsafe { Cq::<P>::destroy(raw, |_: &P, data| drop(data)) };
    0
}

/// # Safety
///
/// Only the core may call this, as `poll_cq` of a `P`.
unsafe extern "C" fn poll<P: CqOps>(
    raw: *mut bindings::ib_cq,
    len: c_int,
    array: *mut bindings::ib_wc,
) -> c_int {
    // SAFETY: The consumer passes a live CQ.
    let (provider, cq) = unsafe { Cq::<P>::parts::<P>(raw) };
    if provider.is_cq_empty(cq) {
        return 0;
    }
    // SAFETY: The requirements are our own.
    unsafe { drain::<P>(raw, len, array) }
}

/// Apart from [`poll`], so that finding a CQ empty saves no registers.
///
/// # Safety
///
/// As for [`poll`].
#[inline(never)]
unsafe fn drain<P: CqOps>(
    raw: *mut bindings::ib_cq,
    len: c_int,
    array: *mut bindings::ib_wc,
) -> c_int {
    // SAFETY: The consumer passes a live CQ.
    let (provider, cq) = unsafe { Cq::<P>::parts::<P>(raw) };
    // SAFETY: These are the arguments of `poll_cq`.
    unsafe {
        Completions::fill(raw, len, array, |completions| {
            provider.poll_cq(cq, completions)
        })
    }
}

/// # Safety
///
/// Only the core may call this, as `req_notify_cq` of a `P`.
unsafe extern "C" fn arm<P: CqOps>(
    raw: *mut bindings::ib_cq,
    flags: bindings::ib_cq_notify_flags,
) -> c_int {
    use bindings::ib_cq_notify_flags as Flags;

    // SAFETY: The consumer passes a live CQ.
    let (provider, cq) = unsafe { Cq::<P>::parts::<P>(raw) };
    let solicited_only = flags.0 & Flags::IB_CQ_NEXT_COMP.0 == 0;
    let asks = P::MISSES_EVENTS && flags.0 & Flags::IB_CQ_REPORT_MISSED_EVENTS.0 != 0;
    match provider.arm_cq(cq, solicited_only) {
        Ok(()) => (asks && !provider.is_cq_empty(cq)).into(),
        Err(error) => error.to_errno(),
    }
}
