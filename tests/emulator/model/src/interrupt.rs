// SPDX-License-Identifier: GPL-2.0

//! MSI-X messages and the interrupt pin.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Write},
    time::{Duration, Instant},
};

use crate::{card::Card, liberty::Liberty, report::Category, variant::MSIX_VECTORS};

/// An EQ's interrupt number from this one up is an MSI-X vector.
const FIRST_VECTOR: u32 = 0x80;
/// The interrupt number of an EQ that is only polled.
const NO_INTERRUPT: u32 = 60;
const LONGEST_DELAY: Duration = Duration::from_millis(1);

/// When each interrupt that is being held back is due.
#[derive(Debug, Default)]
pub struct Delayed(BTreeMap<u32, Instant>);

impl Delayed {
    pub fn deadline(&self) -> Option<Instant> {
        self.0.values().min().copied()
    }
}

/// The event files through which the host takes interrupts.
#[derive(Debug, Default)]
pub struct Interrupts {
    pub vectors: [Option<File>; MSIX_VECTORS],
    /// Reading it must not block. QEMU's does not.
    pub pin: Option<File>,
    /// The host has been told of the pin and has not asked to hear of it again.
    pub pin_masked: bool,
    asserted: bool,
    /// No interrupt has had a cause since the last that had none.
    in_vain: bool,
    pub(crate) messages_sent: u64,
    pub(crate) pin_raises: u64,
    pub(crate) lost: u64,
}

fn signal(mut file: &File) {
    file.write_all(&1u64.to_ne_bytes())
        .expect("cannot signal an interrupt");
}

impl Interrupts {
    /// Also takes back a signal that the host has not read. QEMU holds its line up from a signal to
    /// the next access to the card, and after a driver's last command none comes.
    pub(crate) fn lower(&mut self) {
        self.asserted = false;
        if let Some(mut file) = self.pin.as_ref().filter(|_| self.pin_masked) {
            self.pin_masked = file.read(&mut [0; 8]).is_err();
        }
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

    /// Raises an EQ's interrupt, now or later.
    pub fn interrupt(&mut self, number: u32) {
        self.interrupts.in_vain = false;
        if self.hca.delayed_interrupts.0.contains_key(&number) {
            return;
        }
        let late = self.takes(Liberty::LateInterrupts);
        let due = late.then(|| self.now + self.liberties.pause(LONGEST_DELAY));
        match due.max(self.hca.unfinished.due) {
            Some(due) => drop(self.hca.delayed_interrupts.0.insert(number, due)),
            None => self.send_interrupt(number),
        }
    }

    /// The pin is not asserted once its entries have gone, as its handler may have gone too.
    pub fn send_delayed_interrupts(&mut self) {
        let now = self.now;
        while let Some((&number, _)) = self.hca.delayed_interrupts.0.iter().find(|it| *it.1 <= now)
        {
            self.hca.delayed_interrupts.0.remove(&number);
            let mut eqs = self.hca.events.eqs.values();
            let pending = eqs.any(|eq| eq.interrupt() == number && eq.ring.outstanding() != 0);
            if pending || number >= FIRST_VECTOR {
                self.send_interrupt(number);
            }
        }
    }

    /// May interrupt for an armed EQ without a cause: for this one, or for any while a command is
    /// awaited. Only then is the pin sure to have a handler. Handlers arm their EQs, so this must
    /// not happen twice in a row.
    pub fn interrupt_in_vain(&mut self, eqn: Option<u32>) {
        if self.interrupts.in_vain || !self.chooses(Liberty::SpuriousInterrupts) {
            return;
        }
        let eqs = self.hca.events.eqs.iter().filter(|&(&number, eq)| {
            eq.armed() && eqn.is_none_or(|eqn| eqn == number && eq.interrupt() >= FIRST_VECTOR)
        });
        let mut numbers: Vec<_> = eqs.map(|(_, eq)| eq.interrupt()).collect();
        numbers.sort();
        if let Some(number) = self.liberties.dice.choice(numbers) {
            self.interrupts.in_vain = true;
            self.took(Liberty::SpuriousInterrupts);
            self.send_interrupt(number);
        }
    }

    fn send_interrupt(&mut self, number: u32) {
        self.finish_entries();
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
