// SPDX-License-Identifier: GPL-2.0

//! The EQs of mem-free cards, which are driven through control registers.

use kernel::prelude::*;

use super::MemFree;
use crate::{
    hca::{
        eq::EqDoorbell,
        interrupts::{
            EventDelivery,
            Queues, //
        },
        EventSink,
        Hca, //
    },
    hw::context::EqContext,
    sys::mmio::Register,
};

/// The distance in words between the consumer index registers of two EQs.
const INDEX_STRIDE: usize = 2;

/// The register has one bit for each of 64 EQs. It is big-endian, and ours are in the low half.
pub(super) fn arm_register(hca: &Hca) -> Result<Register> {
    hca.control_register(hca.firmware().eq_arm, 1)
}

pub(crate) struct Doorbell {
    consumer_index: Register,
    arm: Register,
    bit: u32,
}

impl EqDoorbell for Doorbell {
    /// The sequence number in a CQ's arm record does this job.
    #[inline(always)]
    fn acknowledge(&self, _cqn: u32) {}

    #[inline(always)]
    fn set_consumer_index(&self, consumed: u32) {
        self.consumer_index.write(consumed);
    }

    #[inline(always)]
    fn arm(&self) {
        self.arm.write(self.bit);
    }
}

impl EventDelivery for MemFree {
    type Doorbell = Doorbell;

    fn eq_context(hca: &Hca) -> EqContext {
        EqContext {
            memfree: true,
            memfree_pd: hca.driver_pd(),
            ..EqContext::default()
        }
    }

    fn eq_doorbell(&self, hca: &Hca, eqn: u32, _entries: u32) -> Result<Doorbell> {
        let indices = hca.firmware().eq_consumer_index;

        Ok(Doorbell {
            consumer_index: hca.control_register(indices, eqn as usize * INDEX_STRIDE)?,
            arm: self.eq_arm.clone(),
            bit: 1 << eqn,
        })
    }

    fn clear_interrupt_address(hca: &Hca) -> u64 {
        hca.firmware().start_or_clear_interrupt
    }

    /// No register says which EQ interrupted, but one write arms them all.
    fn serve_pin<S: EventSink>(&self, _: &Hca, queues: &Queues<Doorbell, S>) -> bool {
        let (mut found, mut bits) = (false, 0);
        for queue in queues.iter().filter(|queue| queue.admits_handler()) {
            found |= queue.poll();
            bits |= queue.bit();
        }

        self.eq_arm.write(bits);
        found
    }
}
