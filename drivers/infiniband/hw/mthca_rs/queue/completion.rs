// SPDX-License-Identifier: GPL-2.0

//! Turning a CQE into a work completion. Nothing in a CQE is trusted.

use kernel::sync::Arc;
use rdma::{
    completion::{
        Arrival,
        Failure,
        Received,
        SendOpcode,
        Sent,
        Slot, //
    },
    qp::{
        QpHandle,
        QpType, //
    },
};

use super::{
    cq_ring::Entry,
    ledger::{
        Ledger,
        Posted, //
    },
    model::Model,
    qp::KernelQp, //
};
use crate::{
    counters::Counter,
    hw::{
        self,
        cqe::{
            self,
            syndrome,
            word,
            Source,
            Status, //
        },
        wqe::{
            link,
            Opcode, //
        },
    },
    log::warn_limited, //
};

/// The bytes that an atomic brings back.
const ATOMIC_BYTES: u32 = 8;

/// A QP, as a CQ that it uses knows it.
pub(super) struct Member<M: Model> {
    pub(super) qp: Arc<KernelQp<M>>,
    pub(super) handle: QpHandle,
    /// Whether its sends complete on this CQ.
    pub(super) sends: bool,
    /// Whether its receives do.
    pub(super) receives: bool,
}

/// What became of a CQE.
pub(super) enum Outcome {
    /// It is reported.
    Done,
    /// It is reported, and now stands for the next WQE of a failed chain.
    Again,
    /// It names no outstanding request.
    Bogus,
}

/// A request that an error CQE has retired.
struct Failed {
    id: u64,
    cause: Failure,
    vendor: u8,
    outcome: Outcome,
}

impl<M: Model> Member<M> {
    /// The QP's own queues that complete on this CQ.
    pub(super) fn ledgers(&self) -> impl Iterator<Item = &Ledger> {
        let send = self.sends.then_some(&self.qp.send);
        let receive = self.receives.then_some(&self.qp.receive);
        [send, receive].into_iter().flatten()
    }

    /// Retires the request that `entry` is about, and reports it in `slot`.
    #[inline(always)]
    pub(super) fn complete(&self, entry: &Entry, status: Status, slot: Slot<'_, '_>) -> Outcome {
        // The commonest send and receive have arms of their own, which need no more decoding.
        if status.is_plain_receive() {
            self.complete_receive(entry, cqe::Arrival::Send, slot)
        } else if status.is_plain_send() {
            self.complete_send(entry, Some(Opcode::Send), slot)
        } else if status.failed() {
            let Some(failed) = self.fail(entry, status) else {
                return Outcome::Bogus;
            };
            slot.failed(&self.handle, failed.id, failed.cause, failed.vendor.into());
            failed.outcome
        } else if status.is_send() {
            self.complete_send(entry, status.send_opcode(), slot)
        } else {
            self.complete_receive(entry, status.arrival(), slot)
        }
    }

    /// Retires a send that a card finished before it died, but reports it as flushed.
    ///
    /// A consumer that fails to replace its QP may take back all that it had posted, and a late
    /// success then makes it take that request back twice. `ib_srp` does, and corrupts its free list.
    /// Nobody may conclude from a flush that a message was not delivered, so this misleads no one.
    /// A receive keeps its status: the peer has been told that its data arrived.
    pub(super) fn flush_send(&self, entry: &Entry, slot: Slot<'_, '_>) -> Outcome {
        let Some(Posted { id, .. }) = self.retire_send(entry[word::WQE].get()) else {
            return Outcome::Bogus;
        };
        slot.failed(&self.handle, id, Failure::Flushed, 0);
        Outcome::Done
    }

    #[inline(always)]
    fn complete_send(&self, entry: &Entry, opcode: Option<Opcode>, slot: Slot<'_, '_>) -> Outcome {
        let Some(Posted { id, room }) = self.retire_send(entry[word::WQE].get()) else {
            return Outcome::Bogus;
        };
        match opcode {
            Some(opcode) => slot.sent(&self.handle, id, sent(opcode, room)),
            None => self.impossible(entry, id, slot),
        }
        Outcome::Done
    }

    #[inline(always)]
    fn complete_receive(
        &self,
        entry: &Entry,
        arrival: cqe::Arrival,
        slot: Slot<'_, '_>,
    ) -> Outcome {
        let Some(Posted { id, room }) = self.retire_receive(entry[word::WQE].get()) else {
            return Outcome::Bogus;
        };
        match received(entry, arrival, room, self.qp.kind) {
            Some(mut received) => {
                received.checksum_ok &= M::CHECKSUMS;
                slot.received(&self.handle, id, received)
            }
            None => self.impossible(entry, id, slot),
        }
        Outcome::Done
    }

    /// Fails a request of which the card reports something that cannot have happened.
    #[inline(always)]
    fn impossible(&self, entry: &Entry, id: u64, slot: Slot<'_, '_>) {
        self.report_impossible(entry);
        slot.failed(&self.handle, id, Failure::General, 0);
    }

    #[cold]
    #[inline(never)]
    fn report_impossible(&self, entry: &Entry) {
        self.qp.count(Counter::BadCompletions);
        warn_limited!(
            self.qp.dev(),
            "QP {:#08x}: a completion has an impossible opcode or length: {:08x?}\n",
            self.qp.number(),
            entry.each_ref().map(|word| word.get())
        );
    }

    #[inline(always)]
    fn retire_send(&self, offset: u32) -> Option<Posted> {
        let ledger = self.sends.then_some(&self.qp.send)?;
        ledger.retire(ledger.at(offset)?)
    }

    #[inline(always)]
    fn retire_receive(&self, offset: u32) -> Option<Posted> {
        let ledger = self.receives.then_some(&self.qp.receive)?;
        match &self.qp.srq {
            Some(srq) => srq.complete(offset),
            None => ledger.retire(ledger.at(offset)?),
        }
    }

    /// Retires the request of an error CQE, if it names one.
    #[cold]
    #[inline(never)]
    fn fail(&self, entry: &Entry, status: Status) -> Option<Failed> {
        let qp = &*self.qp;
        let mut offset = entry[word::WQE].get();
        let chain = if status.is_send() {
            Some(&qp.send)
        } else if qp.srq.is_some() {
            // Each WQE of an SRQ has a CQE of its own, on any card.
            None
        } else {
            // Sinai's firmware 1.0.800 and Arbel's 5.1.400 call the last WQE the one before the
            // first.
            if (offset as i32) < 0 {
                offset = qp.receive.shape.offset_of(qp.receive.shape.last());
            }
            Some(&qp.receive)
        }
        .filter(|_| M::CHAINS_ERRORS);

        // Once the WQE is retired, a poster may rewrite its link.
        let link = chain.and_then(|ledger| Some(ledger.at(offset)?.wqe.control.link()));
        let Posted { id, .. } = match status.is_send() {
            true => self.retire_send(offset),
            false => self.retire_receive(offset),
        }?;
        let link = link.filter(|_| chain.is_some_and(|ledger| ledger.outstanding() > 0));

        let failure = cqe::Failure::from_word(entry[word::FAILURE].get());
        let cause = cause(failure.syndrome);
        if cause != Failure::Flushed {
            qp.count(Counter::CompletionErrors);
            warn_limited!(
                qp.dev(),
                "QP {:#08x}: the {} at offset {:#x} failed: {} (vendor code {:#04x})\n",
                qp.number(),
                if status.is_send() { "send" } else { "receive" },
                offset,
                cause,
                failure.vendor
            );
        }

        let outcome = match link.and_then(|link| follow_chain(link, failure)) {
            Some((next, failure)) => {
                entry[word::WQE].set(next);
                entry[word::FAILURE].set(failure.to_word());
                Outcome::Again
            }
            None => Outcome::Done,
        };
        Some(Failed {
            id,
            cause,
            vendor: failure.vendor,
            outcome,
        })
    }
}

/// Tavor writes one error CQE for all the WQEs that it had been told of, and says how many
/// doorbells that was. Gives the CQE's words for the WQE behind a link, if that is one of them.
fn follow_chain((address, size): (u32, u32), failure: cqe::Failure) -> Option<(u32, cqe::Failure)> {
    if size & link::SIZE == 0 {
        return None;
    }
    let doorbell = size & link::NEEDS_DOORBELL != 0;
    let failure = cqe::Failure {
        syndrome: syndrome::FLUSHED,
        doorbells: failure.doorbells.checked_sub(doorbell.into())?,
        ..failure
    };
    Some((address & link::ADDRESS, failure))
}

/// The length in `entry`, unless it is more than `room`. Consumers size their buffers by it.
#[inline(always)]
fn length_within(entry: &Entry, room: u64) -> Option<u32> {
    Some(entry[word::LENGTH].get()).filter(|length| u64::from(*length) <= room)
}

/// Only the CQE of a receive has a valid length. A read that succeeds has filled its buffers.
#[inline(always)]
fn sent(opcode: Opcode, room: u64) -> Sent {
    let (opcode, with_immediate, length) = match opcode {
        Opcode::Send => (SendOpcode::Send, false, 0),
        Opcode::SendImmediate => (SendOpcode::Send, true, 0),
        Opcode::RdmaWrite => (SendOpcode::Write, false, 0),
        Opcode::RdmaWriteImmediate => (SendOpcode::Write, true, 0),
        // CAST: No message is longer than 2^31 bytes.
        Opcode::RdmaRead => (SendOpcode::Read, false, room as u32),
        Opcode::CompareSwap => (SendOpcode::CompareSwap, false, ATOMIC_BYTES),
        Opcode::FetchAdd => (SendOpcode::FetchAdd, false, ATOMIC_BYTES),
    };
    Sent {
        opcode,
        with_immediate,
        length,
    }
}

#[inline(always)]
fn received(entry: &Entry, arrival: cqe::Arrival, room: u64, kind: QpType) -> Option<Received> {
    let source = Source(entry[word::SOURCE].get());
    let remote = entry[word::REMOTE_QPN].get();
    let immediate = entry[word::IMMEDIATE].get();
    let (arrival, room) = match arrival {
        cqe::Arrival::Send => (Arrival::Send, room),
        cqe::Arrival::SendImmediate => (Arrival::SendWithImmediate(immediate), room),
        // A write goes to the memory that it names, and not to the request's buffers.
        cqe::Arrival::WriteImmediate if matches!(kind, QpType::Rc | QpType::Uc) => {
            (Arrival::WriteWithImmediate(immediate), u64::MAX)
        }
        cqe::Arrival::WriteImmediate => return None,
    };
    Some(Received {
        arrival,
        length: length_within(entry, room)?,
        source_qpn: remote & hw::NUMBER_MASK,
        slid: source.lid(),
        pkey_index: cqe::pkey_index(immediate),
        sl: source.service_level(),
        path_bits: source.path_bits(),
        grh: source.has_grh(),
        checksum_ok: source.ip_ok() && cqe::checksum_ok(entry[word::CHECKSUM].get(), remote),
    })
}

/// What a syndrome means to a consumer.
pub(super) fn cause(code: u8) -> Failure {
    match code {
        syndrome::LOCAL_LENGTH => Failure::LocalLength,
        syndrome::LOCAL_QP_OPERATION => Failure::LocalQpOperation,
        syndrome::LOCAL_EEC_OPERATION => Failure::LocalEecOperation,
        syndrome::LOCAL_PROTECTION => Failure::LocalProtection,
        syndrome::FLUSHED => Failure::Flushed,
        syndrome::WINDOW_BIND => Failure::WindowBind,
        syndrome::BAD_RESPONSE => Failure::BadResponse,
        syndrome::LOCAL_ACCESS => Failure::LocalAccess,
        syndrome::REMOTE_INVALID_REQUEST => Failure::RemoteInvalidRequest,
        syndrome::REMOTE_ACCESS => Failure::RemoteAccess,
        syndrome::REMOTE_OPERATION => Failure::RemoteOperation,
        syndrome::RETRIES_EXCEEDED => Failure::RetriesExceeded,
        syndrome::RNR_RETRIES_EXCEEDED => Failure::RnrRetriesExceeded,
        syndrome::LOCAL_RDD_VIOLATION => Failure::LocalRddViolation,
        syndrome::REMOTE_INVALID_RD_REQUEST => Failure::RemoteInvalidRdRequest,
        syndrome::REMOTE_ABORTED => Failure::RemoteAborted,
        syndrome::INVALID_EEC_NUMBER => Failure::InvalidEecNumber,
        syndrome::INVALID_EEC_STATE => Failure::InvalidEecState,
        _ => Failure::General,
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_completion)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    #[test]
    fn length_beyond_the_buffers_is_not_passed_on() {
        const SEND_ONLY: cqe::Arrival = cqe::Arrival::Send;
        const WRITE_ONLY_IMMEDIATE: cqe::Arrival = cqe::Arrival::WriteImmediate;

        let entry = Entry::default();
        entry[word::LENGTH].set(101);
        let length = |what, room, kind| received(&entry, what, room, kind).map(|r| r.length);
        assert_eq!(length(SEND_ONLY, 101, QpType::Ud), Some(101));
        assert_eq!(length(SEND_ONLY, 100, QpType::Ud), None);
        assert_eq!(length(WRITE_ONLY_IMMEDIATE, 0, QpType::Rc), Some(101));
        assert_eq!(length(WRITE_ONLY_IMMEDIATE, 0, QpType::Ud), None);
    }

    #[test]
    fn failed_chain_ends_with_its_links_or_its_doorbells() {
        let failure = |syndrome, doorbells| cqe::Failure {
            syndrome,
            vendor: 0x81,
            doorbells,
        };
        let step = |size, doorbells| {
            follow_chain(
                (0x1ca, size),
                failure(syndrome::RETRIES_EXCEEDED, doorbells),
            )
        };
        let flushed = |doorbells| Some((0x1c0, failure(syndrome::FLUSHED, doorbells)));

        assert_eq!(step(link::NEEDS_DOORBELL, 5), None);
        assert_eq!(step(2, 0), flushed(0));
        assert_eq!(step(2 | link::NEEDS_DOORBELL, 2), flushed(1));
        assert_eq!(step(2 | link::NEEDS_DOORBELL, 0), None);
    }

    #[test]
    fn any_cqe_stays_within_its_request() {
        let mut random = Random::new(1);
        for _ in 0..rounds(2000) {
            let entry = Entry::default();
            entry.iter().for_each(|word| word.set(random.u32()));
            let (status, room) = (Status(entry[word::STATUS].get()), random.u32());
            let kind = random.pick(&[QpType::Rc, QpType::Uc, QpType::Ud, QpType::Gsi]);

            if status.is_plain_receive() {
                assert!(!status.failed() && !status.is_send());
                assert_eq!(status.arrival(), cqe::Arrival::Send);
            }
            if status.is_plain_send() {
                assert!(status.is_send() && status.send_opcode() == Some(Opcode::Send));
            }
            if let Some(opcode) = status.send_opcode() {
                assert!(sent(opcode, room.into()).length <= room.max(ATOMIC_BYTES));
            }
            if let Some(it) = received(&entry, status.arrival(), room.into(), kind) {
                let write = matches!(it.arrival, Arrival::WriteWithImmediate(_));
                assert!(it.length <= room || write && matches!(kind, QpType::Rc | QpType::Uc));
                assert!(it.source_qpn < 1 << 24 && it.sl < 16 && it.path_bits < 128);
            }

            let failure = cqe::Failure::from_word(entry[word::FAILURE].get());
            let flushed = cause(failure.syndrome) == Failure::Flushed;
            assert_eq!(flushed, failure.syndrome == syndrome::FLUSHED);
            if let Some((next, rest)) = follow_chain((random.u32(), random.u32()), failure) {
                assert!(next % 64 == 0 && rest.doorbells <= failure.doorbells);
                assert_eq!(cause(rest.syndrome), Failure::Flushed);
            }
        }
    }
}
