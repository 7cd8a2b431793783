// SPDX-License-Identifier: GPL-2.0

//! The rings of a QP that belongs to the kernel.

use kernel::{
    new_spinlock_irq,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        Arc,
        SpinLockIrq, //
    },
};
use rdma::qp::QpType;

use super::{
    geometry::QpShape,
    ledger::Ledger,
    model::{
        Bell,
        Model, //
    },
    raw::RawHeaders,
    srq::KernelSrq,
    wqe::{
        Control,
        Wqe, //
    },
};
use crate::{
    hca::{
        doorbell_records::Kind,
        Hca,
        RingMemory, //
    },
    sys::log::warn_limited,
};

/// The send and receive rings of a QP. Dropping them may sleep.
#[pin_data]
pub(crate) struct KernelQp<M: Model> {
    pub(super) kind: QpType,
    pub(super) send: Ledger,
    pub(super) receive: Ledger,
    /// The send lock, with the WQE that the next request takes.
    #[pin]
    pub(super) next_send: SpinLockIrq<u32>,
    /// The receive lock, likewise.
    #[pin]
    pub(super) next_receive: SpinLockIrq<u32>,
    pub(super) send_bell: Bell<M>,
    pub(super) receive_bell: Bell<M>,
    pub(super) memory: RingMemory,
    pub(super) raw: Option<RawHeaders>,
    pub(super) srq: Option<Arc<KernelSrq<M>>>,
    hca: Arc<Hca>,
}

impl<M: Model> KernelQp<M> {
    /// Makes empty rings for QP `qpn`, in the PD numbered `pd`.
    #[expect(
        clippy::too_many_arguments,
        reason = "each is a separate fact about the QP"
    )]
    pub(crate) fn new(
        hca: &Arc<Hca>,
        model: &M,
        kind: QpType,
        qpn: u32,
        pd: u32,
        shape: &QpShape,
        raw: Option<RawHeaders>,
        srq: Option<Arc<KernelSrq<M>>>,
    ) -> Result<Arc<Self>> {
        let QpShape { send, receive, .. } = *shape;
        let bytes = (send.end() as usize).max(1).next_multiple_of(PAGE_SIZE);
        let memory = RingMemory::new(hca, pd, bytes, false)?;
        for index in 0..receive.depth {
            let next = receive.offset_of(receive.after(index));
            let size = 1 + u32::from(receive.sges);
            M::prepare_receive(Wqe::at(&memory, &receive, index)?, next, size);
        }
        for index in 0..send.depth {
            let next = send.offset_of(send.after(index));
            M::prepare_send(Control::at(&memory, &send, index)?, next);
        }

        let qp = try_pin_init!(Self {
            kind,
            send: Ledger::new(send)?,
            receive: Ledger::new(receive)?,
            next_send <- new_spinlock_irq!(0, "KernelQp::next_send"),
            next_receive <- new_spinlock_irq!(0, "KernelQp::next_receive"),
            receive_bell: Bell::new(hca, model, Kind::Receive, qpn)?,
            send_bell: Bell::new(hca, model, Kind::Send, qpn)?,
            memory,
            raw,
            srq,
            hca: hca.clone(),
        });
        Arc::pin_init(qp, GFP_KERNEL)
    }

    /// The QP's number on the card.
    #[inline(always)]
    pub(super) fn number(&self) -> u32 {
        self.send_bell.number
    }

    /// The device, for logging.
    pub(super) fn dev(&self) -> &kernel::device::Device {
        self.hca.dev()
    }

    /// The key of the region that holds both rings.
    pub(crate) fn lkey(&self) -> u32 {
        self.memory.lkey()
    }

    /// The indices of the send and the receive doorbell record.
    pub(crate) fn record_indices(&self) -> (u32, u32) {
        (
            M::record_index(&self.send_bell.record),
            M::record_index(&self.receive_bell.record),
        )
    }

    /// How many sends and receives have been posted and not yet retired by a poll.
    pub(crate) fn outstanding(&self) -> (u32, u32) {
        // With the poster held off, the poller cannot pass the count of posts that is read.
        let count = |lock: &SpinLockIrq<u32>, ledger: &Ledger| {
            let _posting = lock.lock();
            ledger.outstanding()
        };
        (
            count(&self.next_send, &self.send),
            count(&self.next_receive, &self.receive),
        )
    }

    /// The state of QP0 or QP1 that goes into its packet headers.
    pub(crate) fn raw_headers(&self) -> Option<&RawHeaders> {
        self.raw.as_ref()
    }

    /// Logs that a request found the queue `name` full, and gives the error for that.
    #[cold]
    pub(super) fn full(&self, name: &str, ledger: &Ledger) -> Error {
        let (qpn, depth) = (self.number(), ledger.shape.depth);
        warn_limited!(
            self.dev(),
            "{} of QP {:#08x} is full at {} requests\n",
            name,
            qpn,
            depth
        );
        ENOMEM
    }

    /// Logs why a request is invalid, and gives the error for that.
    #[cold]
    pub(super) fn invalid(&self, why: &str) -> Error {
        warn_limited!(
            self.dev(),
            "request for QP {:#08x} refused: {}\n",
            self.number(),
            why
        );
        EINVAL
    }
}
