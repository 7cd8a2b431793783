// SPDX-License-Identifier: GPL-2.0

//! Mem-free queues: rings whose counters the card reads from doorbell records.
//!
//! The card may read a record at any time, so `dma_wmb()` puts each update after the stores that
//! it announces. A doorbell is a `writeq()`, which the kernel's memory model orders after the
//! record.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        barrier::{
            dma_mb,
            Write, //
        },
    },
};

use super::MemFree;
use crate::{
    hca::doorbell_records::{
        DbRecord,
        Kind, //
    },
    hw::{
        doorbell::{
            self,
            memfree::{
                self,
                ArmRequest, //
            },
            Arm,
            FirstSend, //
        },
        wqe::link, //
    },
    queue::{
        Batch,
        Bell,
        Control,
        Model,
        Wqe, //
    },
    sys::segment::Segment, //
};

#[inline(always)]
fn publish_batch<First>(record: &DbRecord, batch: &Batch<First>) {
    record.publish(memfree::counter(batch.end()));
}

/// How a CQ asks for events.
pub(crate) struct Arming {
    record: DbRecord,
    /// One for each of [`Arm::ALL`].
    requests: [ArmRequest; 2],
    sequence: Atomic<u32>,
}

impl Model for MemFree {
    type Record = DbRecord;
    type Arming = Arming;
    /// Every datagram's WQE holds a copy of the vector.
    type Av = [Segment; 2];

    const POWER_OF_TWO: bool = true;
    const MAX_SENDS: Option<u32> = Some(memfree::MAX_SENDS);
    const MAX_RECEIVES: Option<u32> = None;
    const MARKS_LISTS: bool = true;
    const FOLLOWS_LINKS: bool = false;
    const CHECKSUMS: bool = true;
    const CHAINS_ERRORS: bool = false;

    fn record(&self, kind: Kind, number: u32) -> Result<DbRecord> {
        self.records.alloc(kind, number)
    }

    fn record_index(record: &DbRecord) -> u32 {
        record.index()
    }

    fn reset_record(record: &DbRecord) {
        record.publish(0);
    }

    fn prepare_send(control: Control<'_>, next: u32) {
        control.set_next_address(next);
    }

    /// Receive WQEs are linked once, all at their full size; a marker ends a shorter list.
    fn prepare_receive(wqe: Wqe<'_>, next: u32, size: u32) {
        wqe.control.set_next_address(next);
        wqe.control.set_next_size(size);
        wqe.clear_list();
    }

    #[inline(always)]
    fn write_av(av: &[Segment; 2], [first, second]: [&Segment; 2]) {
        first.copy_from(&av[0]);
        second.copy_from(&av[1]);
    }

    /// The counter, not the link, tells the card where the queue ends.
    #[inline(always)]
    fn open_send(_: Control<'_>) {}

    #[inline(always)]
    fn send_link(_: bool) -> u32 {
        link::NEEDS_DOORBELL
    }

    #[inline(always)]
    fn ring_send(bell: &Bell<Self>, batch: Batch<FirstSend>) {
        publish_batch(&bell.record, &batch);
        let value = memfree::send(bell.number, batch.earlier, batch.count, batch.first);
        bell.page.ring::<{ doorbell::SEND }>(value);
    }

    #[inline(always)]
    fn link_receive(_: Control<'_>, _: u32, _: Control<'_>) {}

    #[inline(always)]
    fn link_shared<'a>(_: impl FnOnce() -> Option<Control<'a>>) {}

    #[inline(always)]
    fn ring_receive(bell: &Bell<Self>, batch: Batch<u32>) {
        publish_batch(&bell.record, &batch);
    }

    /// The second barrier keeps the new index ahead of any later post. A consumer may use the
    /// room at once, and the card must not take the completions that follow for an overrun.
    #[inline(always)]
    fn consumed(bell: &Bell<Self>, _: u32, total: u32) {
        bell.record.publish(total);
        dma_mb(Write);
    }

    fn arming(&self, cqn: u32) -> Result<Arming> {
        Ok(Arming {
            record: self.record(Kind::CqArm, cqn)?,
            requests: Arm::ALL.map(|arm| ArmRequest::new(cqn, arm)),
            // The card expects the first request to bear the number one.
            sequence: Atomic::new(1),
        })
    }

    fn arm_record_index(arming: &Arming) -> u32 {
        arming.record.index()
    }

    #[inline(always)]
    fn arm(bell: &Bell<Self>, arming: &Arming, arm: Arm, consumed: impl FnOnce() -> u32) {
        let request = &arming.requests[arm as usize];
        let (sequence, consumed) = (arming.sequence.load(Relaxed), consumed());
        arming.record.set_whole(request.record(sequence, consumed));
        let value = request.doorbell(sequence, consumed);
        bell.page.ring::<{ doorbell::CQ }>(value);
    }

    #[inline(always)]
    fn answered(arming: &Arming) {
        arming
            .sequence
            .store(arming.sequence.load(Relaxed).wrapping_add(1), Relaxed);
    }
}
