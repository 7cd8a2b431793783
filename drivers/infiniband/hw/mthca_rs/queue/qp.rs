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
use rdma::{
    qp::QpType,
    request::Sge, //
};

use super::{
    geometry::QpShape,
    ledger::{
        Ledger,
        Place, //
    },
    model::{
        Bell,
        Model, //
    },
    raw::RawHeaders,
    srq::KernelSrq, //
};
use crate::{
    counters::Counter,
    hca::{
        doorbell_records::Kind,
        Hca,
        RingMemory, //
    },
    log::warn_limited,
    trace, //
};

/// The send and receive rings of a QP. Dropping them may sleep.
#[pin_data]
pub(crate) struct KernelQp<M: Model> {
    pub(super) kind: QpType,
    pub(super) send: Ledger,
    pub(super) receive: Ledger,
    /// The send lock, with the WQE that was posted last.
    #[pin]
    pub(super) last_send: SpinLockIrq<u32>,
    /// The receive lock, likewise.
    #[pin]
    pub(super) last_receive: SpinLockIrq<u32>,
    pub(super) send_bell: Bell<M>,
    pub(super) receive_bell: Bell<M>,
    memory: Arc<RingMemory>,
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
        let bytes = (shape.send.end() as usize)
            .max(1)
            .next_multiple_of(PAGE_SIZE);
        let memory = Arc::new(RingMemory::new(hca, pd, bytes, false)?, GFP_KERNEL)?;
        let send = Ledger::new(&memory, shape.send)?;
        let receive = Ledger::new(&memory, shape.receive)?;
        let size = 1 + u32::from(shape.receive.sges);
        receive.for_each_link(|wqe, next| M::prepare_receive(wqe, next, size));
        send.for_each_link(|wqe, next| M::prepare_send(wqe.control, next));

        let qp = try_pin_init!(Self {
            kind,
            send,
            receive,
            last_send <- new_spinlock_irq!(shape.send.last(), "KernelQp::last_send"),
            last_receive <- new_spinlock_irq!(shape.receive.last(), "KernelQp::last_receive"),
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

    pub(super) fn count(&self, counter: Counter) {
        self.hca.counters().count(counter);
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
            count(&self.last_send, &self.send),
            count(&self.last_receive, &self.receive),
        )
    }

    /// The state of QP0 or QP1 that goes into its packet headers.
    pub(crate) fn raw_headers(&self) -> Option<&RawHeaders> {
        self.raw.as_ref()
    }

    /// Describes the request `id`, now in `place`, for its trace event.
    #[inline(always)]
    pub(super) fn facts<'a>(
        &'a self,
        place: Place<'_>,
        id: u64,
        list: Option<&'a [Sge]>,
    ) -> trace::Post<'a> {
        trace::Post {
            dev: self.dev(),
            number: self.number(),
            wqe: place.offset(),
            id,
            list: list.unwrap_or_default(),
        }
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
