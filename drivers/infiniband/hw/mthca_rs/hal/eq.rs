// SPDX-License-Identifier: GPL-2.0

//! What an EQ holds of its family.
//!
//! Each call is an MMIO write, which the kernel's memory model orders after the stores that handed
//! entries back. The card therefore cannot refill an entry that is still being handed back.

use kernel::prelude::*;

use crate::{
    hca::Hca,
    hw::{
        doorbell::tavor::{
            event_queue,
            EqCommand, //
        },
        regs::NO_ANSWER, //
    },
    sys::mmio::Register, //
};

/// The means of telling the card about one EQ.
pub(crate) enum EqDoorbell<'a> {
    /// A doorbell in the kernel's UAR.
    Tavor {
        doorbell: Register<'a, u64>,
        eqn: u32,
        index_mask: u32,
    },
    /// Control registers. That for arming has one bit for each EQ.
    MemFree {
        consumer_index: Register<'a>,
        arm: Register<'a>,
        bit: u32,
    },
}

impl EqDoorbell<'_> {
    /// Acknowledges the event of CQ `cqn`, before its owner can arm it again. On mem-free cards the
    /// sequence number in the CQ's arm record does this job.
    #[inline]
    pub(crate) fn acknowledge(&self, cqn: u32) {
        if let Self::Tavor { doorbell, eqn, .. } = *self {
            doorbell.write64(event_queue(eqn, EqCommand::DisarmCq, cqn));
        }
    }

    /// Reports that `consumed` entries have been taken, modulo 2^32.
    #[inline]
    pub(crate) fn set_consumer_index(&self, consumed: u32) {
        match *self {
            Self::Tavor {
                doorbell,
                eqn,
                index_mask,
            } => doorbell.write64(event_queue(
                eqn,
                EqCommand::SetConsumerIndex,
                consumed & index_mask,
            )),
            Self::MemFree { consumer_index, .. } => consumer_index.write(consumed),
        }
    }

    /// Asks for an interrupt as soon as the EQ is not empty.
    #[inline]
    pub(crate) fn arm(&self) {
        match *self {
            Self::Tavor { doorbell, eqn, .. } => {
                doorbell.write64(event_queue(eqn, EqCommand::Arm, 0))
            }
            Self::MemFree { arm, bit, .. } => arm.write(bit),
        }
    }
}

/// How a card tells which EQs have raised its pin.
pub(super) enum Causes<'a> {
    /// By the event cause register, and the one that clears it.
    Tavor(Register<'a>, Register<'a>),
    /// It does not, but one write to this register arms them all.
    MemFree(Register<'a>),
}

/// The registers for serving the interrupt pin.
pub(crate) struct Intx<'a> {
    /// The half of the clearing register that has our pin's bit, and that bit.
    clear: (Register<'a>, u32),
    causes: Causes<'a>,
}

impl<'a> Intx<'a> {
    /// `clear` is the address of the 64-bit register that lowers the pin.
    pub(super) fn new(hca: &Hca<'a>, clear: u64, causes: Causes<'a>) -> Result<Self> {
        let pin = u32::from(hca.interrupt_pin);
        // The register is big-endian, so the low pins are in its second word.
        let clear = hca.pci.register_at(clear, usize::from(pin < u32::BITS))?;
        Ok(Self {
            clear: (clear, 1 << (pin % u32::BITS)),
            causes,
        })
    }

    /// Lowers the pin and has the EQs served, and says whether one had raised it.
    ///
    /// `serve` is given the bits of the EQs to poll, and whether to arm each. It returns the bits
    /// of those that it has polled, and whether they held anything.
    pub(crate) fn serve(
        &self,
        hca: &Hca<'_>,
        serve: impl FnOnce(u32, bool) -> (u32, bool),
    ) -> bool {
        self.clear.0.write(self.clear.1);
        // A dead card can write no entries. Armed again, it would interrupt for them without end.
        if hca.is_dead() {
            return false;
        }
        match self.causes {
            Causes::Tavor(causes, clear) => {
                let pending = causes.read();
                // If only this read has failed, any EQ may be the cause.
                if pending == NO_ANSWER {
                    hca.cmd.check_presence();
                }
                if pending == 0 || hca.is_dead() {
                    return false;
                }
                clear.write(pending);
                serve(pending, true);
                true
            }
            Causes::MemFree(arm) => {
                let (polled, found) = serve(u32::MAX, false);
                arm.write(polled);
                found
            }
        }
    }
}
