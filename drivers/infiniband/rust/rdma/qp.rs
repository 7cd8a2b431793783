// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use kernel::{
    error::to_result,
    new_mutex,
    prelude::*,
    sync::{
        atomic::Atomic,
        Arc,
        Mutex, //
    },
};

use crate::{
    ah::AhOps,
    bindings,
    c_enum::c_enum,
    cq::{
        self,
        CqOps, //
    },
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
    pd::{
        Exposure,
        Pd, //
    },
    port::port_number,
    request::{
        ReceiveRequests,
        SendRequests, //
    },
    srq::{
        Srq,
        SrqOps, //
    },
    user::User,
    work_queue::Records,
    Data, //
};

mod attr;
mod shared;
mod teardown;

use shared::SharedReceives;

pub use attr::{
    AlternatePath,
    Capacity,
    MigrationState,
    QpChange,
    QpState,
    QpStatus,
    QpType, //
};

/// Operations on queue pairs.
pub trait QpOps: AhOps + CqOps + SrqOps {
    /// The provider's data for a QP.
    type Qp: Data;

    /// Creates a QP.
    fn create_qp(&self, request: QpRequest<'_, Self>) -> Result<NewQp<Self::Qp>>;

    /// Changes the state or the attributes of a QP. A move to reset must [`reset`] its queues.
    ///
    /// [`reset`]: crate::work_queue::WorkQueue::reset
    fn modify_qp(&self, qp: &Self::Qp, change: &QpChange) -> Result;

    /// Describes a QP.
    fn query_qp(&self, _qp: &Self::Qp) -> Result<QpStatus> {
        Err(EOPNOTSUPP)
    }

    /// Destroys a QP. Destruction then waits until every [`QpHandle`], and both ends of its
    /// work queues, have been dropped.
    fn destroy_qp(&self, qp: Self::Qp) {
        drop(qp);
    }

    /// Posts send requests. Must not sleep.
    fn post_send(&self, qp: &Self::Qp, requests: &mut SendRequests<'_, Self::Ah>) -> Result;

    /// Posts receive requests. Must not sleep.
    #[doc(alias = "post_recv")]
    fn post_receive(&self, qp: &Self::Qp, requests: &mut ReceiveRequests<'_>) -> Result;

    /// Adds the provider's details of a QP. May sleep.
    #[doc(alias = "fill_res_qp_entry")]
    fn describe_qp(&self, _qp: &Self::Qp, _details: &Details) -> Result {
        Ok(())
    }
}

/// What a new QP must be like. Other types, and creation flags, never reach the provider.
///
/// The core keeps the CQs, the SRQ and a process's PD alive until the QP has been destroyed.
///
/// In C: [`struct ib_qp_init_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_qp_init_attr")]
pub struct QpRequest<'a, P: QpOps> {
    /// Its transport service.
    pub kind: QpType,
    /// The port of an SMI or GSI QP.
    pub port: u8,
    /// Its least size.
    pub capacity: Capacity,
    /// Whether every send makes a completion.
    pub signal_all: bool,
    /// Its protection domain.
    pub pd: &'a P::Pd,
    /// The CQ for sends.
    pub send_cq: &'a P::Cq,
    /// The CQ for receives.
    pub receive_cq: &'a P::Cq,
    /// The SRQ that replaces its receive queue.
    pub srq: Option<&'a P::Srq>,
    /// The process that asks, unless the kernel does.
    pub user: Option<User<'a, P::Context>>,
    /// The QP as its consumer knows it. All clones must be dropped if creation fails.
    pub handle: QpHandle,
}

/// A QP that the provider has made.
pub struct NewQp<T> {
    /// The provider's data.
    pub data: T,
    /// The QP number. SMI and GSI QPs appear as 0 and 1 whatever it is.
    pub number: u32,
    /// Its real size.
    pub capacity: Capacity,
}

c_enum! {
    /// An asynchronous event of a QP.
    ///
    /// In C: [`enum ib_event_type`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_event_type")]
    pub enum QpEvent {
        /// The QP is broken.
        Fatal = IB_EVENT_QP_FATAL,
        /// The other end sent an invalid request.
        RequestError = IB_EVENT_QP_REQ_ERR,
        /// The other end asked for an access that is not allowed.
        AccessError = IB_EVENT_QP_ACCESS_ERR,
        /// The first packet arrived while ready to receive.
        Established = IB_EVENT_COMM_EST,
        /// The send queue has drained.
        Drained = IB_EVENT_SQ_DRAINED,
        /// The alternate path has taken over.
        Migrated = IB_EVENT_PATH_MIG,
        /// The alternate path could not take over.
        MigrationError = IB_EVENT_PATH_MIG_ERR,
        /// The QP will take no more requests from its SRQ.
        LastWqeReached = IB_EVENT_QP_LAST_WQE_REACHED,
    }
}

/// What this crate keeps for a QP.
#[pin_data]
pub(crate) struct Extra {
    pub(crate) signal_all: bool,
    /// It is RC or UC.
    pub(crate) connected: bool,
    /// Its device is a software one.
    pub(crate) software: bool,
    /// The longest RDMA write that [`crate::soft`] has made through it.
    pub(crate) longest_write: Atomic<u32>,
    pub(crate) exposure: Arc<Exposure>,
    /// The addresses of its send and receive CQs.
    pub(crate) cqs: [usize; 2],
    #[pin]
    pub(crate) shared: SharedReceives,
    pub(crate) queues: [Records; 2],
    #[pin]
    resetting: Mutex<()>,
}

impl Extra {
    /// Has `modify` move the QP to the state `to`. Tells whether its last WQE is now to be reported.
    fn modify(&self, to: QpState, modify: impl Fn() -> Result) -> Result<bool> {
        let resetting = (to == QpState::Reset).then(|| self.resetting.lock());
        let queues = if resetting.is_some() {
            &self.queues[..]
        } else {
            &[]
        };

        self.shared.begin_move(to);
        queues.iter().for_each(Records::begin_reset);
        let result = modify();
        let kept = queues.iter().filter(|queue| !queue.end_reset()).count();
        result?;
        // After a reset the consumer frees its requests.
        if kept > 0 {
            pr_err!("a provider has kept the requests of a QP that it reset\n");
            return Err(EIO);
        }
        Ok(self.shared.end_move(to))
    }
}

/// A QP as its consumer knows it. Its methods work in any context.
///
/// In C: [`struct ib_qp`](srctree/include/rdma/ib_verbs.h).
///
/// # Examples
///
/// A clone keeps the QP alive, so an event can be reported once the table has been unlocked.
///
/// ```
/// use kernel::{rbtree::RBTree, sync::SpinLockIrq};
/// use rdma::qp::{QpEvent, QpHandle};
///
/// fn report(qps: &SpinLockIrq<RBTree<u32, QpHandle>>, qpn: u32, event: QpEvent) {
///     let qp = qps.lock().get(&qpn).cloned();
///     if let Some(qp) = qp {
///         qp.event(event);
///     }
/// }
/// ```
#[derive(Clone)]
#[doc(alias = "ib_qp")]
pub struct QpHandle(Handle<bindings::ib_qp>);

impl QpHandle {
    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut bindings::ib_qp {
        self.0.as_ptr()
    }

    #[inline]
    pub(crate) fn extra(&self) -> &Extra {
        self.0.extra()
    }

    /// Reports an event, unless the QP is being created or destroyed.
    ///
    /// The consumer may poll or post in its handler, so the caller must hold no lock that those
    /// take. [`QpEvent::LastWqeReached`] is passed on once for each time that the QP has
    /// left reset, and not before it has reached RTR or been told to move to the error state.
    pub fn event(&self, event: QpEvent) {
        if event != QpEvent::LastWqeReached || self.extra().shared.reach_last_wqe() {
            // SAFETY: The event is one of a QP.
            unsafe { self.0.deliver(event as u32) };
        }
    }

    /// Looks up a P_Key in the core's cache for the QP's device.
    pub fn cached_pkey(&self, port: u8, index: u16) -> Result<u16> {
        let mut pkey = 0;
        // SAFETY: The handle keeps the QP alive, and its device never changes.
        let device = unsafe { (*self.as_ptr()).device };
        // SAFETY: A device outlives its QPs, and has its cache before it has any. The callee checks
        // the port and the index.
        to_result(unsafe {
            bindings::ib_get_cached_pkey(device, port.into(), index.into(), &mut pkey)
        })?;
        Ok(pkey)
    }
}

type Qp<P> = Object<Header<bindings::ib_qp>, <P as QpOps>::Qp>;

impl<P: QpOps> Describe<P> for Qp<P> {
    type Raw = bindings::ib_qp;

    fn describe(&self, provider: &P, details: &Details) -> Result {
        provider.describe_qp(&self.data, details)
    }
}

pub(crate) fn install<P: QpOps>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_qp = size_of::<Qp<P>>();
    ops.create_qp = Some(create::<P>);
    ops.modify_qp = Some(modify::<P>);
    ops.query_qp = Some(query::<P>);
    ops.destroy_qp = Some(destroy::<P>);
    ops.post_send = Some(post_send::<P>);
    ops.post_recv = Some(post_receive::<P>);
    ops.fill_res_qp_entry = Some(details::fill::<P, Qp<P>>);
}

/// # Safety
///
/// Only the core may call this, as `create_qp` of a `P`.
unsafe extern "C" fn create<P: QpOps>(
    raw: *mut bindings::ib_qp,
    init: *mut bindings::ib_qp_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The core lends us the attributes.
    let init = unsafe { &mut *init };
    let (Ok(kind), 0) = (QpType::try_from(init.qp_type), init.create_flags) else {
        return EOPNOTSUPP.to_errno();
    };
    // SAFETY: The core has set the device, and that field of it is fixed at registration.
    let dma_device = unsafe { (*(*raw).device).dma_device };
    // SAFETY: Only XRC targets have no PD. It is of this device, and is kept during the call.
    let pd = unsafe { Pd::<P>::data((*raw).pd) };
    let signal_all = init.sq_sig_type == bindings::IB_SIGNAL_ALL_WR;
    let (cqs, srq) = ([init.send_cq.addr(), init.recv_cq.addr()], init.srq.addr());
    let extra = pin_init!(Extra {
        signal_all,
        connected: matches!(kind, QpType::Rc | QpType::Uc),
        software: dma_device.is_null(),
        longest_write: Atomic::new(0),
        exposure: pd.exposure.clone(),
        cqs,
        shared <- SharedReceives::new(srq, cqs[1], dma_device.is_null()),
        queues: [Records::new(), Records::new()],
        resetting <- new_mutex!(()),
    });

    let create = |provider: &P, handle| {
        let request = QpRequest {
            kind,
            port: port_number(init.port_num),
            capacity: Capacity::from_raw(&init.cap),
            signal_all,
            pd: &pd.provided,
            // SAFETY: The caller passes null or a live CQ of this device.
            send_cq: unsafe { cq::attach::<P>(init.send_cq) }?,
            // SAFETY: As for the other CQ.
            receive_cq: unsafe { cq::attach::<P>(init.recv_cq) }?,
            srq: (!init.srq.is_null()).then(|| {
                // SAFETY: The caller passes a live SRQ of this device.
                unsafe { Srq::<P>::data(init.srq) }
            }),
            // SAFETY: This is our argument.
            user: unsafe { User::new(udata) },
            handle: QpHandle(handle),
        };
        let NewQp {
            data,
            number,
            mut capacity,
        } = provider.create_qp(request)?;
        // The core divides by this.
        capacity.send_sges = capacity.send_sges.max(init.cap.max_send_sge);
        capacity.store(&mut init.cap);
        let number = match kind {
            QpType::Smi => 0,
            QpType::Gsi => 1,
            QpType::Rc | QpType::Uc | QpType::Ud => number & bindings::IB_MULTICAST_QPN,
        };
        // SAFETY: The core leaves this field to us.
        unsafe { (*raw).qp_num = number };
        Ok(data)
    };
    // SAFETY: The core allocated the size that `install` asked for, and later calls `destroy`.
    errno(|| unsafe { Qp::<P>::create(raw, extra, create) })
}

/// # Safety
///
/// Only the core may call this, as `modify_qp` of a `P`.
unsafe extern "C" fn modify<P: QpOps>(
    raw: *mut bindings::ib_qp,
    attr: *mut bindings::ib_qp_attr,
    mask: c_int,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    errno(|| {
        // SAFETY: The core passes a live QP.
        let (provider, qp) = unsafe { Qp::<P>::parts::<P>(raw) };
        // SAFETY: `create` has set up the state of the QP, which is alive.
        let extra = unsafe { handle::extra(raw) };
        let mut change = QpChange::default();
        // SAFETY: The core passes the attributes that the mask names, and holds their GIDs.
        unsafe { change.read(attr, mask as u32) }?;
        let modify = || provider.modify_qp(qp, &change);
        let Some(to) = change.state else {
            return modify();
        };
        if extra.modify(to, modify)? {
            // SAFETY: The QP is alive, and the event is one of a QP.
            unsafe { handle::deliver(raw, QpEvent::LastWqeReached as u32) };
        }
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `query_qp` of a `P`.
unsafe extern "C" fn query<P: QpOps>(
    raw: *mut bindings::ib_qp,
    attr: *mut bindings::ib_qp_attr,
    _mask: c_int,
    init: *mut bindings::ib_qp_init_attr,
) -> c_int {
    errno(|| {
        // SAFETY: The core passes a live QP.
        let (provider, qp) = unsafe { Qp::<P>::parts::<P>(raw) };
        let status = provider.query_qp(qp)?;
        // SAFETY: The caller passes room for the attributes.
        unsafe { attr.write_bytes(0, 1) };
        // SAFETY: It does so for those of the creation too.
        unsafe { init.write_bytes(0, 1) };
        // SAFETY: All zeroes is valid for both, and they are ours until we return.
        let (attr, init) = unsafe { (&mut *attr, &mut *init) };
        status.store(attr, init);
        Ok(())
    })
}

/// Ends the events of a leaked QP, and forgets the name of its consumer, which may be unloaded.
///
/// # Safety
///
/// `raw` must be fully created, and this task must be about to destroy it.
pub(crate) unsafe fn silence(raw: *mut bindings::ib_qp) {
    // SAFETY: The QP is alive.
    unsafe { handle::end_events(raw) };
    // SAFETY: The device is unregistered, so nobody lists its objects any more.
    unsafe { (*raw).res.kern_name = core::ptr::null() };
}

/// # Safety
///
/// Only the core may call this, as `destroy_qp` of a `P`.
unsafe extern "C" fn destroy<P: QpOps>(
    raw: *mut bindings::ib_qp,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: This task is destroying the QP. Either its consumer is the caller, or `silence` has
    // cleared the name.
    unsafe { teardown::await_consumer(raw) };
    let destroy = |provider: &P, data| {
        provider.destroy_qp(data);
        // SAFETY: The QP is alive, and is destroyed only once.
        unsafe { handle::await_handles(raw) };
    };
    // SAFETY: This is the last call on a QP that `create` initialised, and `destroy` waits.
    unsafe { Qp::<P>::destroy(raw, destroy) };
    0
}

/// # Safety
///
/// Only the core may call this, as `post_send` of a `P`.
unsafe extern "C" fn post_send<P: QpOps>(
    raw: *mut bindings::ib_qp,
    first: *const bindings::ib_send_wr,
    refused: *mut *const bindings::ib_send_wr,
) -> c_int {
    // SAFETY: The consumer passes a live QP.
    let (provider, qp) = unsafe { Qp::<P>::parts::<P>(raw) };
    // SAFETY: These are our arguments, and the address handles of a `P` hold a `P::Ah`.
    unsafe {
        SendRequests::post(
            raw,
            first,
            refused,
            #[inline(always)]
            |list| provider.post_send(qp, list),
        )
    }
}

/// # Safety
///
/// Only the core may call this, as `post_recv` of a `P`.
unsafe extern "C" fn post_receive<P: QpOps>(
    raw: *mut bindings::ib_qp,
    first: *const bindings::ib_recv_wr,
    refused: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: The consumer passes a live QP.
    let (provider, qp) = unsafe { Qp::<P>::parts::<P>(raw) };
    // SAFETY: These are our arguments.
    unsafe {
        ReceiveRequests::post(
            raw,
            first,
            refused,
            #[inline(always)]
            |list| provider.post_receive(qp, list),
        )
    }
}
