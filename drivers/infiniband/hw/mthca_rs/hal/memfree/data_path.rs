// SPDX-License-Identifier: GPL-2.0

//! Mem-free queues: rings whose counters the card reads from doorbell records.
//!
//! The card may read a record at any time, so `dma_wmb()` puts each update after the stores that
//! it announces. A doorbell is a `writeq()`, which the kernel's memory model orders after the
//! record.

use kernel::sync::{
    barrier::{
        dma_mb,
        Write, //
    },
    Arc, //
};

use super::doorbell_records::DbRecord;
use crate::{
    hal::data_path::{
        Batch,
        DataPath, //
    },
    hw::{
        descriptor::{
            Control,
            Wqe, //
        },
        doorbell::{
            memfree::{
                self,
                ArmRequest, //
            },
            Arm,
            FirstSend, //
        },
        wqe::link, //
    },
    sys::mmio::Register, //
};

/// A queue's doorbell record, with the doorbell that only a send queue has to ring too.
pub(crate) struct Doorbell<'a> {
    pub(in crate::hal) record: DbRecord<'a>,
    pub(super) send: Register<'a, u64>,
    pub(super) number: u32,
}

impl Doorbell<'_> {
    /// The second barrier keeps the new index ahead of any later post. A consumer may use the
    /// room at once, and the card must not take the completions that follow for an overrun.
    #[inline]
    pub(in crate::hal) fn consumed(&self, total: u32) {
        self.record.publish(total);
        dma_mb(Write);
    }
}

impl DataPath for Doorbell<'_> {
    const MAX_SENDS: Option<u32> = Some(memfree::MAX_SENDS);
    const MAX_RECEIVES: Option<u32> = None;
    const MARKS_LISTS: bool = true;
    const CHECKSUMS: bool = true;

    #[inline]
    fn prepare_send(&self, control: Control<'_>, next: u32) {
        control.set_next_address(next);
    }

    /// Receive WQEs are linked once, all at their full size; a marker ends a shorter list.
    #[inline]
    fn prepare_receive(&self, wqe: Wqe<'_>, next: u32, size: u32) {
        wqe.control.set_next_address(next);
        wqe.control.set_next_size(size);
        wqe.clear_list();
    }

    /// The counter, not the link, tells the card where the queue ends.
    #[inline]
    fn send_link(_: bool) -> u32 {
        link::NEEDS_DOORBELL
    }

    #[inline(always)]
    fn ring_send(&self, batch: Batch<FirstSend>) {
        self.record.publish(memfree::counter(batch.head));
        self.send.write64(memfree::send(
            self.number,
            batch.head.wrapping_sub(batch.count),
            batch.count,
            batch.first,
        ));
    }

    #[inline]
    fn ring_receive(&self, batch: Batch<u32>) {
        self.record.publish(memfree::counter(batch.head));
    }
}

/// A CQ's arm record, with the doorbell that follows it.
#[derive(Clone)]
pub(crate) struct Arming<'a> {
    pub(in crate::hal) record: Arc<DbRecord<'a>>,
    pub(super) doorbell: Register<'a, u64>,
    /// One for each of [`Arm::ALL`].
    pub(super) requests: [ArmRequest; 2],
}

impl Arming<'_> {
    #[inline]
    pub(in crate::hal) fn arm(&self, arm: Arm, (sequence, consumed): (u32, u32)) {
        let request = self.requests[arm as usize];
        self.record.set_whole(request.record(sequence, consumed));
        self.doorbell.write64(request.doorbell(sequence, consumed));
    }
}
