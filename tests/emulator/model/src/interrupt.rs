// SPDX-License-Identifier: GPL-2.0

//! MSI-X messages and the interrupt pin.

use std::{fs::File, io::Write};

use crate::{card::Card, report::Category, variant::MSIX_VECTORS};

/// An EQ's interrupt number from this one up is an MSI-X vector.
const FIRST_VECTOR: u32 = 0x80;
/// The interrupt number of an EQ that is only polled.
const NO_INTERRUPT: u32 = 60;

/// The event files through which the host takes interrupts.
#[derive(Debug, Default)]
pub struct Interrupts {
    pub vectors: [Option<File>; MSIX_VECTORS],
    pub pin: Option<File>,
    /// The host has been told of the pin and has not asked to hear of it again.
    pub pin_masked: bool,
    asserted: bool,
    pub(crate) messages_sent: u64,
    pub(crate) pin_raises: u64,
    pub(crate) lost: u64,
}

fn signal(mut file: &File) {
    file.write_all(&1u64.to_ne_bytes())
        .expect("cannot signal an interrupt");
}

impl Interrupts {
    pub(crate) fn lower(&mut self) {
        self.asserted = false;
    }

    pub(crate) fn disconnect(&mut self) {
        (self.vectors, self.pin, self.pin_masked) = Default::default();
    }
}

impl Card {
    /// Whether an EQ may have this interrupt number.
    pub fn has_interrupt(&self, number: u32) -> bool {
        let vectors = FIRST_VECTOR..FIRST_VECTOR + MSIX_VECTORS as u32;
        let pins = [self.variant.interrupt_pin(), NO_INTERRUPT];
        vectors.contains(&number) || number < FIRST_VECTOR && pins.contains(&number)
    }

    /// Raises an EQ's interrupt.
    pub fn interrupt(&mut self, number: u32) {
        self.report
            .log(Category::Interrupt, format_args!("interrupt {number}"));
        if let Some(vector) = number.checked_sub(FIRST_VECTOR) {
            match &self.interrupts.vectors[vector as usize] {
                Some(file) if self.masters() && !self.faults.lose_messages => {
                    signal(file);
                    self.interrupts.messages_sent += 1;
                }
                _ => self.interrupts.lost += 1,
            }
        } else if number == self.variant.interrupt_pin() && self.faults.lose_pin {
            self.interrupts.lost += 1;
        } else if number == self.variant.interrupt_pin() {
            self.interrupts.asserted = true;
            self.update_pin();
        }
    }

    /// The pin is a level, so the host hears of it again for as long as it is asserted.
    pub fn update_pin(&mut self) {
        let driven = self.config.intx_enabled() && !self.faults.vanished;
        let lines = &mut self.interrupts;
        if let Some(file) = lines.pin.as_ref().filter(|_| driven && lines.asserted) {
            if !lines.pin_masked {
                signal(file);
                lines.pin_masked = true;
                lines.pin_raises += 1;
            }
        }
    }
}
