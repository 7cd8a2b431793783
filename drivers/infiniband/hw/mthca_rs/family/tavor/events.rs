// SPDX-License-Identifier: GPL-2.0

//! Tavor's EQs, which are driven through a doorbell in the kernel's UAR.

use kernel::prelude::*;

use super::Tavor;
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
    hw::{
        context::EqContext,
        doorbell::{
            self,
            tavor::{
                self,
                EqCommand, //
            },
        },
        regs,
    },
    sys::mmio::{
        DoorbellPage,
        Register, //
    },
};

pub(crate) struct Doorbell {
    page: DoorbellPage,
    eqn: u32,
    index_mask: u32,
}

impl Doorbell {
    #[inline(always)]
    fn ring(&self, command: EqCommand, argument: u32) {
        let value = tavor::event_queue(self.eqn, command, argument);
        self.page.ring::<{ doorbell::EQ }>(value);
    }
}

impl EqDoorbell for Doorbell {
    #[inline(always)]
    fn acknowledge(&self, cqn: u32) {
        self.ring(EqCommand::DisarmCq, cqn);
    }

    #[inline(always)]
    fn set_consumer_index(&self, consumed: u32) {
        self.ring(EqCommand::SetConsumerIndex, consumed & self.index_mask);
    }

    #[inline(always)]
    fn arm(&self) {
        self.ring(EqCommand::Arm, 0);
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

    fn eq_context(hca: &Hca) -> EqContext {
        EqContext {
            uar: hca.kernel_uar().index(),
            tavor_pd: hca.driver_pd(),
            ..EqContext::default()
        }
    }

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
        let pending = self.causes.pending.read();
        // If only this read has failed, any EQ may be the cause.
        if pending == regs::NO_ANSWER {
            hca.cmd().check_presence();
        }
        if pending == 0 || hca.is_dead() {
            return false;
        }

        self.causes.clear.write(pending);
        for queue in queues
            .iter()
            .filter(|queue| pending & queue.bit() != 0 && queue.admits_handler())
        {
            queue.poll();
            queue.arm();
        }
        true
    }
}
