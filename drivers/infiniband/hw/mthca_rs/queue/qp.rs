// SPDX-License-Identifier: GPL-2.0

//! The rings of a QP that belongs to the kernel.

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        Arc,
        SpinLockIrq, //
    },
};
use rdma::{
    qp::{
        QpHandle,
        QpType, //
    },
    request::Sge,
    work_queue::{
        Completer,
        Receives,
        Sends,
        WorkQueue, //
    },
};

use super::{
    raw::RawHeaders,
    ring::WqeRing,
    srq::KernelSrq, //
};
use crate::{
    hal::{
        on_data_path,
        DataPath,
        Doorbell,
        DynHal, //
    },
    hca::Hca,
    hw::{
        geometry::QpShape,
        record::Kind, //
    },
    log::warn_limited,
    mr::{
        MrTable,
        RingMemory, //
    },
    trace, //
};

/// What the rings of a new QP are to be like.
pub(crate) struct QpSetup<'s, 'a> {
    pub(crate) kind: QpType,
    pub(crate) qpn: u32,
    pub(crate) pd: u32,
    pub(crate) shape: &'s QpShape,
    /// The QP as its consumer knows it.
    pub(crate) handle: &'s QpHandle,
    pub(crate) raw: Option<KBox<RawHeaders<'a>>>,
    pub(crate) srq: Option<Arc<KernelSrq<'a>>>,
}

/// The send queue (SQ) and the receive queue (RQ) of a QP. Dropping them may sleep.
#[pin_data]
pub(crate) struct KernelQp<'a> {
    pub(super) kind: QpType,
    pub(super) qpn: u32,
    #[pin]
    pub(super) sq: SpinLockIrq<WorkQueue<Sends>>,
    #[pin]
    pub(super) rq: SpinLockIrq<WorkQueue<Receives>>,
    pub(super) send_wqes: WqeRing<'a>,
    pub(super) receive_wqes: WqeRing<'a>,
    pub(super) send_doorbell: Doorbell<'a>,
    pub(super) receive_doorbell: Doorbell<'a>,
    /// The key of the region that holds both rings.
    pub(crate) lkey: u32,
    /// The state of QP0 or QP1 that goes into its packet headers.
    pub(crate) raw: Option<KBox<RawHeaders<'a>>>,
    pub(super) srq: Option<Arc<KernelSrq<'a>>>,
    pub(super) hca: Arc<Hca<'a>>,
}

impl<'a> KernelQp<'a> {
    /// Makes empty rings, and the ends of their work queues for the CQs.
    pub(super) fn new(
        mrs: &Arc<MrTable<'a>>,
        hal: &DynHal<'a>,
        setup: QpSetup<'_, 'a>,
    ) -> Result<(Arc<Self>, Completer<Sends>, Completer<Receives>)> {
        let QpSetup {
            kind,
            qpn,
            pd,
            shape,
            handle,
            raw,
            srq,
        } = setup;
        let memory = RingMemory::for_qp(mrs, pd, shape)?;
        let lkey = memory.lkey();
        let [send_wqes, receive_wqes] = WqeRing::list(memory, [shape.send, shape.receive])?;
        let (sq, sends) = WorkQueue::new(handle, shape.send.depth)?;
        let (rq, receives) = WorkQueue::new(handle, shape.receive.depth)?;

        let qp = try_pin_init!(Self {
            kind,
            qpn,
            sq <- new_spinlock_irq!(sq, "KernelQp::sq"),
            rq <- new_spinlock_irq!(rq, "KernelQp::rq"),
            send_wqes: WqeRing::new(shape.send, send_wqes),
            receive_wqes: WqeRing::new(shape.receive, receive_wqes),
            receive_doorbell: hal.doorbell(Kind::Receive, *qpn)?,
            send_doorbell: hal.doorbell(Kind::Send, *qpn)?,
            lkey,
            raw,
            srq,
            hca: mrs.hca.clone(),
        });
        let qp = Arc::pin_init(qp, GFP_KERNEL)?;

        let size = 1 + u32::from(shape.receive.sges);
        on_data_path!(&qp.send_doorbell, |path| {
            qp.receive_wqes
                .for_each_link(|wqe, next| path.prepare_receive(wqe, next, size));
            qp.send_wqes
                .for_each_link(|wqe, next| path.prepare_send(wqe.control, next));
        });
        Ok((qp, sends, receives))
    }

    /// The indices of the send and the receive doorbell record.
    pub(crate) fn record_indices(&self) -> (u32, u32) {
        (
            self.send_doorbell.record_index(),
            self.receive_doorbell.record_index(),
        )
    }

    /// How many sends and receives have been posted and not yet retired by a poll.
    pub(crate) fn outstanding(&self) -> (u32, u32) {
        let sends = self.sq.lock().outstanding();
        (sends, self.rq.lock().outstanding())
    }

    /// Describes the request `wr_id`, in the WQE at `offset`, for its trace event.
    #[inline]
    pub(super) fn facts<'p>(&'p self, offset: u32, wr_id: u64, list: &'p [Sge]) -> trace::Post<'p> {
        trace::Post {
            dev: self.hca.dev(),
            number: self.qpn,
            wqe: offset,
            id: wr_id,
            list,
        }
    }

    /// Logs that a request found the queue `name` full, and gives the error for that.
    #[cold]
    #[inline(never)]
    pub(super) fn full(&self, name: &str, ring: &WqeRing<'a>) -> Error {
        let (qpn, depth) = (self.qpn, ring.shape.depth);
        warn_limited!(
            self.hca.dev(),
            "{name} of QP {qpn:#08x} is full at {depth} requests\n"
        );
        ENOMEM
    }

    /// Logs why a request is invalid, and gives the error for that.
    #[cold]
    #[inline(never)]
    pub(super) fn invalid(&self, why: &str) -> Error {
        let qpn = self.qpn;
        warn_limited!(self.hca.dev(), "request for QP {qpn:#08x} refused: {why}\n");
        EINVAL
    }
}
