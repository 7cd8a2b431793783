// SPDX-License-Identifier: GPL-2.0

//! Turning a CQE into a work completion. Nothing in a CQE is trusted.

use kernel::sync::Arc;
use rdma::{
    completion::{
        Arrival,
        Failure,
        Received,
        Slot, //
    },
    qp::QpHandle,
    work_queue::{
        Completer,
        Receives,
        Report,
        Sends, //
    },
};

use super::{
    cq_ring::Entry,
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
        wqe::link, //
    },
    log::warn_limited, //
};

/// A QP, as a CQ that it uses knows it.
pub(super) struct Member<'a> {
    pub(super) qp: Arc<KernelQp<'a>>,
    pub(super) handle: QpHandle,
    /// Its send queue, if that completes on this CQ.
    pub(super) sends: Option<Completer<Sends>>,
    /// Its receive queue, likewise.
    pub(super) receives: Option<Completer<Receives>>,
}

/// What became of a CQE.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// It is reported.
    Done,
    /// It has given one completion, and stands for another.
    Again,
    /// It names no outstanding request.
    Bogus,
}

impl Member<'_> {
    /// Whether a request of the QP's own queues awaits completion on this CQ.
    pub(super) fn is_busy(&self) -> bool {
        self.sends.as_ref().is_some_and(|sends| !sends.is_empty())
            || self
                .receives
                .as_ref()
                .is_some_and(|receives| !receives.is_empty())
    }

    /// Does what [`Self::complete`] does if `entry` is of the commonest kinds, and tells whether so.
    #[inline(always)]
    pub(super) fn try_complete(
        &mut self,
        entry: &Entry,
        status: Status,
        slot: Slot<'_, '_>,
    ) -> bool {
        let (qp, offset) = (&*self.qp, entry[word::WQE].get());
        if status.is_plain_receive() {
            let (Some(receives), None) = (&mut self.receives, &qp.srq) else {
                return false;
            };
            let index = qp.receive_wqes.shape.index_at(offset);
            receives.try_succeed(index, slot, received(entry, cqe::Arrival::Send, qp))
        } else if let (true, Some(sends)) = (status.is_plain_send(), &mut self.sends) {
            sends.try_succeed(qp.send_wqes.shape.index_at(offset), slot)
        } else {
            false
        }
    }

    /// Retires the request that `entry` is about, and reports it in `slot`.
    #[inline]
    pub(super) fn complete(
        &mut self,
        entry: &Entry,
        status: Status,
        slot: Slot<'_, '_>,
        dead: bool,
    ) -> Outcome {
        let offset = entry[word::WQE].get();
        let report = if status.failed() {
            return self.complete_failure(entry, status, slot);
        } else if !status.is_send() {
            self.complete_receive(entry, status.arrival(), slot)
        } else if dead {
            // A consumer that fails to replace its QP may take back all that it had posted, and a
            // late success then makes it take that request back twice. `ib_srp` does, and corrupts
            // its free list. Nobody may conclude from a flush that a message was not delivered, so
            // this misleads no one. A receive keeps its status: the peer has been told of it.
            self.fail(true, offset, slot, Failure::Flushed, 0)
        } else if status.send_opcode().is_some() {
            self.complete_send(entry, slot)
        } else {
            match self.fail(true, offset, slot, Failure::General, 0) {
                Report::Done => Report::Impossible,
                report => report,
            }
        };
        self.outcome(entry, report)
    }

    #[inline]
    fn complete_send(&mut self, entry: &Entry, slot: Slot<'_, '_>) -> Report {
        let index = self.qp.send_wqes.shape.index_at(entry[word::WQE].get());
        match &mut self.sends {
            Some(sends) => sends.succeed(index, slot),
            None => Report::Unknown,
        }
    }

    #[inline]
    fn complete_receive(
        &mut self,
        entry: &Entry,
        arrival: cqe::Arrival,
        slot: Slot<'_, '_>,
    ) -> Report {
        let (qp, offset) = (&*self.qp, entry[word::WQE].get());
        match (&mut self.receives, &qp.srq) {
            (None, _) => Report::Unknown,
            (Some(receives), None) => receives.succeed(
                qp.receive_wqes.shape.index_at(offset),
                slot,
                received(entry, arrival, qp),
            ),
            (Some(_), Some(srq)) => srq.retire(offset, |queue, index| {
                queue.succeed(&self.handle, index, slot, received(entry, arrival, qp))
            }),
        }
    }

    #[inline]
    fn outcome(&self, entry: &Entry, report: Report) -> Outcome {
        match report {
            Report::Done => Outcome::Done,
            _ => self.complain(entry, report),
        }
    }

    #[cold]
    #[inline(never)]
    fn complain(&self, entry: &Entry, report: Report) -> Outcome {
        let (outcome, fault) = match report {
            Report::Impossible => {
                self.qp.hca.counters().count(Counter::BadCompletions);
                (Outcome::Done, "has an impossible opcode or length")
            }
            // The entry itself may be right, after a wrong one that has been counted.
            Report::Skipped => (Outcome::Again, "skips a request that was owed one"),
            _ => return Outcome::Bogus,
        };
        warn_limited!(
            self.qp.hca.dev(),
            "QP {:#08x}: a completion {}: {:08x?}\n",
            self.qp.qpn,
            fault,
            entry.each_ref().map(|word| word.get())
        );
        outcome
    }

    /// Fails the request in the WQE at `offset`, which is a `send` or a receive.
    #[inline(never)]
    fn fail(
        &mut self,
        send: bool,
        offset: u32,
        slot: Slot<'_, '_>,
        cause: Failure,
        vendor: u32,
    ) -> Report {
        let qp = &*self.qp;
        match (send, &mut self.sends, &mut self.receives, &qp.srq) {
            (true, Some(sends), ..) => {
                sends.fail(qp.send_wqes.shape.index_at(offset), slot, cause, vendor)
            }
            (false, _, Some(receives), None) => {
                receives.fail(qp.receive_wqes.shape.index_at(offset), slot, cause, vendor)
            }
            (false, _, Some(_), Some(srq)) => srq.retire(offset, |queue, index| {
                queue.fail(&self.handle, index, slot, cause, vendor)
            }),
            _ => Report::Unknown,
        }
    }

    #[cold]
    fn complete_failure(&mut self, entry: &Entry, status: Status, slot: Slot<'_, '_>) -> Outcome {
        let (qp, send) = (&*self.qp, status.is_send());
        let mut offset = entry[word::WQE].get() & link::ADDRESS;
        let chain = if send {
            Some(&qp.send_wqes)
        } else if qp.srq.is_some() {
            // Each WQE of an SRQ has a CQE of its own, on any card.
            None
        } else {
            // Sinai's firmware 1.0.800 and Arbel's 5.1.400 call the last WQE the one before the
            // first.
            if (offset as i32) < 0 {
                offset = qp
                    .receive_wqes
                    .shape
                    .offset_of(qp.receive_wqes.shape.last());
            }
            Some(&qp.receive_wqes)
        }
        .filter(|_| qp.send_doorbell.chains_errors());
        // Once the WQE is retired, a poster may rewrite its link.
        let link =
            chain.and_then(|ring| Some(ring.get(ring.shape.index_at(offset))?.control.link()));

        let failure = cqe::Failure::from_word(entry[word::FAILURE].get());
        let cause = cause(failure.syndrome);
        let report = self.fail(send, offset, slot, cause, failure.vendor.into());
        if report != Report::Done {
            return self.complain(entry, report);
        }
        if cause != Failure::Flushed {
            self.qp.hca.counters().count(Counter::CompletionErrors);
            warn_limited!(
                self.qp.hca.dev(),
                "QP {:#08x}: the {} at offset {:#x} failed: {} (vendor code {:#04x})\n",
                self.qp.qpn,
                if send { "send" } else { "receive" },
                offset,
                cause,
                failure.vendor
            );
        }

        let drained = match send {
            true => self.sends.as_ref().is_none_or(Completer::is_empty),
            false => self.receives.as_ref().is_none_or(Completer::is_empty),
        };
        let Some((next, failure)) = link
            .filter(|_| !drained)
            .and_then(|link| follow_chain(link, failure))
        else {
            return Outcome::Done;
        };
        entry[word::WQE].set(next);
        entry[word::FAILURE].set(failure.to_word());
        Outcome::Again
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

#[inline(always)]
fn received(entry: &Entry, arrival: cqe::Arrival, qp: &KernelQp<'_>) -> Received {
    let source = Source::from_raw(entry[word::SOURCE].get());
    let remote = entry[word::REMOTE_QPN].get();
    let immediate = entry[word::IMMEDIATE].get();
    // CAST: Each field fits its type.
    Received {
        arrival: match arrival {
            cqe::Arrival::Send => Arrival::Send,
            cqe::Arrival::SendImmediate => Arrival::SendWithImmediate(immediate),
            cqe::Arrival::WriteImmediate => Arrival::WriteWithImmediate(immediate),
        },
        length: entry[word::LENGTH].get(),
        source_qpn: remote & hw::NUMBER_MASK,
        slid: source.lid().get() as u16,
        pkey_index: cqe::pkey_index(immediate),
        sl: source.service_level().get() as u8,
        path_bits: source.path_bits().get() as u8,
        grh: source.has_grh(),
        checksum_ok: source.ip_ok()
            && qp.receive_doorbell.checks_checksums()
            && cqe::checksum_ok(entry[word::CHECKSUM].get(), remote),
    }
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
    fn any_cqe_decodes_consistently() {
        let mut random = Random::new(1);
        for _ in 0..rounds(2000) {
            let entry = Entry::default();
            entry.iter().for_each(|word| word.set(random.u32()));
            let status = Status::from_raw(entry[word::STATUS].get());

            if status.is_plain_receive() {
                assert!(!status.failed() && !status.is_send());
                assert_eq!(status.arrival(), cqe::Arrival::Send);
            }
            if status.is_plain_send() {
                assert!(status.is_send() && status.send_opcode() == Some(hw::wqe::Opcode::Send));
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
