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
        SpinLockIrq, //
    },
};
use rdma::{
    completion::{
        Completions,
        Failure, //
    },
    qp::QpHandle, //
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
    model::{
        Bell,
        Model, //
    },
    number_map::NumberMap,
    qp::KernelQp, //
};
use crate::{
    counters::Counter,
    hca::{
        doorbell_records::Kind,
        EntryMemory,
        Hca, //
    },
    hw::{
        self,
        cqe::{
            self,
            word, //
        },
        doorbell::Arm, //
    },
    log::warn_limited,
    trace, //
};

/// The QP that `entry` is about.
#[inline(always)]
fn qpn(entry: &Entry) -> u32 {
    entry[word::QPN].get() & hw::NUMBER_MASK
}

/// The ring of a CQ, and the QPs that complete on it. Dropping it may sleep.
#[pin_data]
pub(crate) struct KernelCq<M: Model> {
    /// The CQ's lock.
    #[pin]
    members: SpinLockIrq<NumberMap<Member<M>>>,
    ring: CqRing<EntryMemory>,
    arming: M::Arming,
    /// Holds the consumer index's record.
    bell: Bell<M>,
    /// Not zero while the consumer waits for an event.
    armed: Atomic<u32>,
    /// Not zero once the card has died, and so even an empty ring has completions.
    orphaned: Atomic<u32>,
    hca: Arc<Hca>,
}

impl<M: Model> KernelCq<M> {
    /// Makes a ring of `size` entries, a power of two, for CQ `cqn`.
    pub(crate) fn new(hca: &Arc<Hca>, model: &M, cqn: u32, size: u32) -> Result<Arc<Self>> {
        let bytes = size as usize * cqe::BYTES as usize;
        let bell = Bell::new(hca, model, Kind::CqConsumer, cqn)?;
        let cq = try_pin_init!(Self {
            members <- new_spinlock_irq!(NumberMap::new(), "KernelCq::members"),
            bell,
            arming: model.arming(cqn)?,
            ring: CqRing::new(EntryMemory::new(hca, hca.driver_pd(), bytes, true)?, size),
            armed: Atomic::new(0),
            orphaned: Atomic::new(0),
            hca: hca.clone(),
        });
        Arc::pin_init(cq, GFP_KERNEL)
    }

    /// The key of the ring's region, which is in the driver's PD.
    pub(crate) fn lkey(&self) -> u32 {
        self.ring.memory.lkey()
    }

    /// How many entries have been taken, modulo 2^32.
    pub(crate) fn consumer_index(&self) -> u32 {
        self.ring.consumed()
    }

    /// The indices of the consumer index's and the arm request's doorbell records.
    pub(crate) fn record_indices(&self) -> (u32, u32) {
        (
            M::record_index(&self.bell.record),
            M::arm_record_index(&self.arming),
        )
    }

    /// Asks for an event. The card raises it at once if the ring holds entries.
    #[inline(always)]
    pub(crate) fn arm(&self, arm: Arm) {
        self.armed.store(1, Relaxed);
        M::arm(&self.bell, &self.arming, arm, || self.ring.consumed());
    }

    /// Whether the consumer waits for an event.
    pub(crate) fn is_armed(&self) -> bool {
        self.armed.load(Relaxed) != 0
    }

    /// Counts a completion event, before the consumer hears of it. Calls must not overlap.
    #[inline(always)]
    pub(crate) fn count_event(&self) {
        self.armed.store(0, Relaxed);
        M::answered(&self.arming);
    }

    /// Fills `completions` from the ring.
    #[inline(always)]
    pub(crate) fn poll(&self, completions: &mut Completions<'_>) {
        if !self.ring.is_empty() || self.orphaned.load(Relaxed) != 0 {
            completions.lend(|completions| self.drain(completions));
        }
    }

    /// Apart from [`Self::poll`], so that finding a CQ empty saves no registers.
    #[inline(never)]
    fn drain<'a>(&self, completions: Completions<'a>) -> Completions<'a> {
        // Not `orphaned`, which is set only some time after the first verb has failed.
        if self.hca.is_dead() {
            return self.drain_dead(completions);
        }
        self.take::<false>(completions)
    }

    #[cold]
    #[inline(never)]
    fn drain_dead<'a>(&self, completions: Completions<'a>) -> Completions<'a> {
        self.take::<true>(completions)
    }

    /// Takes entries from the ring, and after them, if the card is `DEAD`, flushes what is left.
    #[inline(always)]
    fn take<'a, const DEAD: bool>(&self, mut completions: Completions<'a>) -> Completions<'a> {
        let members = self.members.lock();
        let start = self.ring.consumed();
        let mut index = start;
        let mut next = self.ring.filled(index);

        // Neighbouring entries are mostly of one QP, which is then looked up once.
        'ring: while let Some((mut entry, mut status)) = next {
            let number = qpn(entry);
            let member = members.get(number);
            loop {
                let Some(slot) = completions.slot() else {
                    break 'ring;
                };
                trace::completion(
                    #[inline(always)]
                    || trace::Completion {
                        dev: self.hca.dev(),
                        cqn: self.bell.number,
                        entry,
                        cause,
                    },
                );
                let outcome = match member {
                    Some(member) if DEAD && status.is_send() && !status.failed() => {
                        member.flush_send(entry, slot)
                    }
                    Some(member) => member.complete(entry, status, slot),
                    None => Outcome::Bogus,
                };
                if matches!(outcome, Outcome::Again) {
                    continue;
                }
                let bogus = matches!(outcome, Outcome::Bogus);
                if bogus {
                    self.report_bogus(entry);
                }
                self.ring.consume(index, entry);
                index = index.wrapping_add(1);
                // Bogus entries fill no slot, so something else has to end a stream of them.
                let endless = bogus && index.wrapping_sub(start) >= self.ring.size();
                if endless || completions.slot().is_none() {
                    break 'ring;
                }

                next = self.ring.filled(index);
                match next {
                    Some(same) if qpn(same.0) == number => (entry, status) = same,
                    _ => break,
                }
            }
        }
        if DEAD && next.is_none() {
            completions = Self::flush(&members, completions);
        }

        if index != start {
            M::consumed(&self.bell, index.wrapping_sub(start), index);
        }
        completions
    }

    #[cold]
    #[inline(never)]
    fn report_bogus(&self, entry: &Entry) {
        self.hca.counters().count(Counter::BadCompletions);
        warn_limited!(
            self.hca.dev(),
            "CQ {:#08x}: dropped an entry that matches no request of QP {:#08x}: {:08x?}\n",
            self.bell.number,
            qpn(entry),
            entry.each_ref().map(|word| word.get())
        );
    }

    /// Completes outstanding requests as a card does for a QP in the error state.
    #[cold]
    #[inline(never)]
    fn flush<'a>(
        members: &NumberMap<Member<M>>,
        mut completions: Completions<'a>,
    ) -> Completions<'a> {
        for member in members.values() {
            for ledger in member.ledgers() {
                loop {
                    let Some(slot) = completions.slot() else {
                        return completions;
                    };
                    let Some(id) = ledger.retire_oldest() else {
                        break;
                    };
                    slot.failed(&member.handle, id, Failure::Flushed, 0);
                }
            }
        }
        completions
    }

    /// Takes over from a card that is dead and cut off from memory: from now on, polling flushes
    /// every request. Gives whether the consumer is owed an event. May sleep.
    pub(crate) fn orphan(&self) -> bool {
        self.orphaned.store(1, Relaxed);
        let mut busy_ledgers = NumberMap::scan(
            || self.members.lock(),
            |_, member| member.ledgers().map(|it| it.outstanding()).find(|&n| n > 0),
        );
        self.is_armed() && (!self.ring.is_empty() || busy_ledgers.next().is_some())
    }

    /// Removes the entries of `qp`, which the card has stopped serving. The caller holds the lock.
    fn purge(&self, qp: &KernelQp<M>) {
        let removed = self.ring.remove(|entry, status| {
            let ours = qpn(entry) == qp.number();
            if let Some(srq) = qp.srq.as_ref().filter(|_| ours && !status.is_send()) {
                srq.complete(entry[word::WQE].get());
            }
            ours
        });
        if removed > 0 {
            M::consumed(&self.bell, removed, self.ring.consumed());
        }
    }
}

/// A QP's place in its one or two CQs.
///
/// Dropping it removes the QP's entries from them, and so must come after the QP's reset.
pub(crate) struct Membership<M: Model> {
    qp: Arc<KernelQp<M>>,
    send_cq: Arc<KernelCq<M>>,
    receive_cq: Arc<KernelCq<M>>,
}

impl<M: Model> Membership<M> {
    /// Lets the CQs report the completions of `qp`, whose consumer knows it as `handle`.
    pub(crate) fn new(
        qp: Arc<KernelQp<M>>,
        handle: &QpHandle,
        send_cq: &Arc<KernelCq<M>>,
        receive_cq: &Arc<KernelCq<M>>,
    ) -> Result<Self> {
        let this = Self {
            qp,
            send_cq: send_cq.clone(),
            receive_cq: receive_cq.clone(),
        };
        for cq in this.cqs() {
            let member = Member {
                qp: this.qp.clone(),
                handle: handle.clone(),
                sends: Arc::ptr_eq(cq, send_cq),
                receives: Arc::ptr_eq(cq, receive_cq),
            };
            NumberMap::insert(|| cq.members.lock(), this.qp.number(), member)?;
        }
        Ok(this)
    }

    /// The QP's rings.
    #[inline(always)]
    pub(crate) fn qp(&self) -> &KernelQp<M> {
        &self.qp
    }

    fn cqs(&self) -> impl Iterator<Item = &Arc<KernelCq<M>>> {
        let distinct = !Arc::ptr_eq(&self.send_cq, &self.receive_cq);
        [Some(&self.receive_cq), distinct.then_some(&self.send_cq)]
            .into_iter()
            .flatten()
    }

    /// Empties both rings of a QP that the card has reset, and drops its unpolled completions.
    pub(crate) fn reset(&self) {
        let qp = &*self.qp;
        for (last, cq, ledger, bell) in [
            (
                &qp.last_receive,
                &self.receive_cq,
                &qp.receive,
                &qp.receive_bell,
            ),
            (&qp.last_send, &self.send_cq, &qp.send, &qp.send_bell),
        ] {
            let mut last = last.lock();
            let _members = cq.members.lock();
            cq.purge(qp);
            ledger.reset();
            M::reset_record(&bell.record);
            *last = ledger.shape.last();
        }
    }
}

impl<M: Model> Drop for Membership<M> {
    fn drop(&mut self) {
        for cq in self.cqs() {
            let mut members = cq.members.lock();
            cq.purge(&self.qp);
            // This does not drop the rings under the lock, since `self` still holds them.
            members.remove(self.qp.number());
        }
    }
}
