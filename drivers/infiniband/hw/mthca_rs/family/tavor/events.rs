// SPDX-License-Identifier: GPL-2.0

//! Tavor's EQs, which are driven through a doorbell in the kernel's UAR.

use kernel::prelude::*;

use super::Tavor;
use crate::{
    cmd::Cause,
    hca::{
        eq::EqDoorbell,
        interrupts::{
            EventDelivery,
            Queues, //
        },
        EventSink,
        Hca, //
    },
    hw::regs,
    sys::mmio::{
        DoorbellPage,
        Register, //
    },
};

/// The EQ doorbell's offset in a UAR page.
const DOORBELL: usize = 0x28;

// The doorbell's commands, which share its high word with the EQ's number.
const ARM: u32 = 2 << 24;
const DISARM_CQ: u32 = 3 << 24;
const SET_CONSUMER_INDEX: u32 = 4 << 24;

pub(crate) struct Doorbell {
    page: DoorbellPage,
    eqn: u32,
    index_mask: u32,
}

impl EqDoorbell for Doorbell {
    #[inline(always)]
    fn acknowledge(&self, cqn: u32) {
        self.page.ring(DOORBELL, DISARM_CQ | self.eqn, cqn);
    }

    /// The card counts modulo the size of the ring.
    #[inline(always)]
    fn set_consumer_index(&self, consumed: u32) {
        let index = consumed & self.index_mask;
        self.page
            .ring(DOORBELL, SET_CONSUMER_INDEX | self.eqn, index);
    }

    #[inline(always)]
    fn arm(&self) {
        self.page.ring(DOORBELL, ARM | self.eqn, 0);
    }
}

/// The registers that say which EQs have raised the pin.
pub(super) struct Causes {
    pending: Register,
    clear: Register,
}

impl Causes {
    pub(super) fn map(hca: &Hca) -> Result<Self> {
        Ok(Self {
            pending: hca.control_register(regs::TAVOR_EVENT_CAUSE, 0)?,
            clear: hca.control_register(regs::TAVOR_CLEAR_EVENT_CAUSE, 0)?,
        })
    }
}

impl EventDelivery for Tavor {
    type Doorbell = Doorbell;

    fn eq_doorbell(&self, hca: &Hca, eqn: u32, entries: u32) -> Result<Doorbell> {
        Ok(Doorbell {
            page: hca.kernel_uar().page().clone(),
            eqn,
            index_mask: entries - 1,
        })
    }

    fn clear_interrupt_address(_: &Hca) -> u64 {
        regs::TAVOR_CLEAR_INTERRUPT
    }

    fn serve_pin<S: EventSink>(&self, hca: &Hca, queues: &Queues<Doorbell, S>) -> bool {
        let pending = match self.causes.pending.read() {
            0 => return false,
            regs::NO_ANSWER => {
                hca.cmd().mark_dead(Cause::Gone);
                return false;
            }
            pending => pending,
        };

        self.causes.clear.write(pending);
        for queue in queues
            .iter()
            .filter(|queue| pending & (1 << queue.eqn()) != 0)
        {
            queue.poll();
            queue.arm();
        }
        true
    }
}
