// SPDX-License-Identifier: GPL-2.0

//! A CQ that belongs to the kernel.
//!
//! Each CQ has its own map of the QPs that use it, under its lock. A QP is therefore safe from
//! destruction while it is polled, and destroying it never needs two CQs locked at once.

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        SpinLockIrq,
        SpinLockIrqGuard, //
    },
};
use rdma::{
    completion::{
        Completions,
        Failure, //
    },
    work_queue::{
        self,
        Completer,
        Report, //
    },
};

use super::{
    completion::{
        cause,
        Member,
        Outcome, //
    },
    cq_ring::{
        CqRing,
        Entry, //
    },
    number_map::NumberMap,
    qp::KernelQp, //
};
use crate::{
    counters::Counter,
    hal::{
        Arming,
        Doorbell,
        DynHal, //
    },
    hca::Hca,
    hw::{
        self,
        cqe::word,
        doorbell::Arm,
        record::Kind, //
    },
    log::warn_limited,
    mr::{
        EntryMemory,
        MrTable, //
    },
    sys,
    trace, //
};

/// The QP that `entry` is about.
#[inline]
fn qpn(entry: &Entry) -> u32 {
    entry[word::QPN].get() & hw::NUMBER_MASK
}

/// The ring of a CQ, and the QPs that complete on it. Dropping it may sleep.
#[pin_data]
pub(crate) struct KernelCq<'a> {
    /// The CQ's lock.
    #[pin]
    pub(super) members: SpinLockIrq<NumberMap<Member<'a>>>,
    ring: CqRing<EntryMemory<'a>>,
    pub(crate) arming: Arming<'a>,
    /// Reports the consumer index.
    doorbell: Doorbell<'a>,
    /// The number of the next event, which mem-free cards want to hear.
    sequence: Atomic<u32>,
    /// Not zero while the consumer waits for an event.
    armed: Atomic<u32>,
    cqn: u32,
    hca: Arc<Hca<'a>>,
}

impl<'a> KernelCq<'a> {
    /// Makes a ring of `size` entries, a power of two, for CQ `cqn`.
    pub(crate) fn new(
        mrs: &Arc<MrTable<'a>>,
        hal: &DynHal<'a>,
        cqn: u32,
        size: u32,
    ) -> Result<Arc<Self>> {
        let cq = try_pin_init!(Self {
            members <- new_spinlock_irq!(NumberMap::new(), "KernelCq::members"),
            doorbell: hal.doorbell(Kind::CqConsumer, cqn)?,
            arming: hal.arming(cqn)?,
            ring: CqRing::new(EntryMemory::for_completions(mrs, size)?, size),
            sequence: Atomic::new(1),
            armed: Atomic::new(0),
            cqn,
            hca: mrs.hca.clone(),
        });
        Arc::pin_init(cq, GFP_KERNEL)
    }

    /// The key of the ring's region, which is in the driver's PD.
    pub(crate) fn lkey(&self) -> u32 {
        self.ring.memory.lkey
    }

    /// How many entries have been taken, modulo 2^32.
    pub(crate) fn consumer_index(&self) -> u32 {
        self.ring.consumed()
    }

    /// The indices of the consumer index's and the arm request's doorbell records.
    pub(crate) fn record_indices(&self) -> (u32, u32) {
        (self.doorbell.record_index(), self.arming.record_index())
    }

    /// Asks for an event by a clone of this CQ's `arming`. The card raises it at once if the ring
    /// holds entries.
    #[inline]
    pub(crate) fn arm(&self, arming: &Arming<'a>, arm: Arm) {
        self.armed.store(1, Relaxed);
        arming.arm(arm, || (self.sequence.load(Relaxed), self.ring.consumed()));
    }

    /// Whether the consumer waits for an event.
    pub(crate) fn is_armed(&self) -> bool {
        self.armed.load(Relaxed) != 0
    }

    /// Counts a completion event, before the consumer hears of it. Calls must not overlap.
    #[inline]
    pub(crate) fn count_event(&self) {
        self.armed.store(0, Relaxed);
        self.sequence
            .store(self.sequence.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Whether a poll would find nothing. Needs no lock.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.ring.is_empty()
    }

    /// Takes entries from the ring, and after them, if the card is dead, flushes what is left.
    #[inline(always)]
    pub(crate) fn poll(&self, completions: &mut Completions<'_>) {
        let mut members = self.members.lock();
        let start = self.ring.consumed();
        self.ring.open();
        if sys::trace::Completion::enabled()
            || self.hca.is_dead()
            || self.poll_plain(&mut members, completions, start).is_none()
        {
            return self.poll_any(members, completions, start);
        }
        self.ring.close();
        self.report_consumed(start);
    }

    /// Takes the commonest sends and receives, and fails at any other entry. It calls no function,
    /// and so keeps all that it needs in registers.
    #[inline(always)]
    fn poll_plain(
        &self,
        members: &mut NumberMap<Member<'a>>,
        completions: &mut Completions<'_>,
        mut index: u32,
    ) -> Option<()> {
        while let Some(slot) = completions.slot() {
            let Some((entry, status)) = self.ring.filled(index) else {
                break;
            };
            let member = members.get_at_home(qpn(entry))?;
            member.try_complete(entry, status, slot).then_some(())?;
            self.ring.consume(index, entry);
            index = index.wrapping_add(1);
        }
        Some(())
    }

    /// Does the rest of a poll that began at the consumer index `start`. Being cold, it leaves the
    /// registers to [`Self::poll_plain`].
    #[cold]
    #[inline(never)]
    fn poll_any(
        &self,
        mut members: SpinLockIrqGuard<'_, NumberMap<Member<'a>>>,
        completions: &mut Completions<'_>,
        start: u32,
    ) {
        let dead = self.hca.is_dead();
        while let Some(slot) = completions.slot() {
            let index = self.ring.consumed();
            let Some((entry, status)) = self.ring.filled(index) else {
                if dead {
                    flush(&mut members, completions);
                }
                break;
            };
            if sys::trace::Completion::enabled() {
                self.trace(entry);
            }
            let outcome = match members.get_mut(qpn(entry)) {
                Some(member) => member.complete(entry, status, slot, dead),
                None => Outcome::Bogus,
            };
            match outcome {
                Outcome::Done => {}
                Outcome::Again => continue,
                // Such entries fill no slot, so something else has to end a stream of them.
                Outcome::Bogus if index.wrapping_sub(start) >= self.ring.size() => break,
                Outcome::Bogus => self.report_bogus(entry),
            }
            self.ring.consume(index, entry);
        }

        // The ring of a dead card stays open, since even an empty one has completions.
        if !dead {
            self.ring.close();
        }
        self.report_consumed(start);
    }

    /// Tells the card of the entries that have been taken since the consumer index was `start`.
    #[inline]
    fn report_consumed(&self, start: u32) {
        let index = self.ring.consumed();
        if index != start {
            self.doorbell.consumed(index.wrapping_sub(start), index);
        }
    }

    #[cold]
    #[inline(never)]
    fn trace(&self, entry: &Entry) {
        trace::Completion {
            dev: self.hca.dev(),
            cqn: self.cqn,
            entry,
            cause,
        }
        .emit();
    }

    #[cold]
    #[inline(never)]
    fn report_bogus(&self, entry: &Entry) {
        self.hca.counters().count(Counter::BadCompletions);
        warn_limited!(
            self.hca.dev(),
            "CQ {:#08x}: dropped an entry that matches no request of QP {:#08x}: {:08x?}\n",
            self.cqn,
            qpn(entry),
            entry.each_ref().map(|word| word.get())
        );
    }

    /// Takes over from a card that is dead and cut off from memory: from now on, polling flushes
    /// every request. Gives whether the consumer is owed an event.
    pub(crate) fn orphan(&self) -> bool {
        let mut members = self.members.lock();
        self.ring.open();
        let filled = self.ring.filled(self.ring.consumed()).is_some();
        self.is_armed() && (filled || members.values_mut().any(|member| member.is_busy()))
    }

    /// Removes the entries of `qp`, which the card has stopped serving. The caller holds the lock.
    pub(super) fn purge(&self, qp: &KernelQp<'a>) {
        let start = self.ring.consumed();
        self.ring.open();
        self.ring.remove(|entry, status| {
            let ours = qpn(entry) == qp.qpn;
            if let Some(srq) = qp.srq.as_ref().filter(|_| ours && !status.is_send()) {
                srq.retire(entry[word::WQE].get(), |queue, index| queue.discard(index));
            }
            ours
        });
        if !self.hca.is_dead() {
            self.ring.close();
        }
        self.report_consumed(start);
    }
}

/// Completes outstanding requests as a card does for a QP in the error state.
#[cold]
#[inline(never)]
fn flush(members: &mut NumberMap<Member<'_>>, completions: &mut Completions<'_>) {
    fn flush_queue<K: work_queue::Kind>(
        queue: Option<&mut Completer<K>>,
        completions: &mut Completions<'_>,
    ) -> Option<()> {
        let queue = queue?;
        while queue.fail(queue.oldest()?, completions.slot()?, Failure::Flushed, 0) == Report::Done
        {
        }
        None
    }

    for member in members.values_mut() {
        flush_queue(member.sends.as_mut(), completions);
        flush_queue(member.receives.as_mut(), completions);
        if completions.slot().is_none() {
            return;
        }
    }
}
