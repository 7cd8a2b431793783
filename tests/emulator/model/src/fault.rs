// SPDX-License-Identifier: GPL-2.0

//! Faults that a test asks for. They outlast a reset, except for a fatal error.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use crate::{
    card::Card,
    eq::{self, event},
    layout::Field,
    liberty::Liberty,
};

/// What may happen to a command.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// It is not carried out, and ends with this status.
    Fail(u8),
    /// It is carried out, but ends with this status.
    Misreport(u8),
    Delay(Duration),
    /// It is not carried out, and never ends.
    Drop,
}

/// Something that the card writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Cqe,
    Eqe,
    /// The output of the command with this name.
    Result(&'static str),
}

/// Replaces the bits under `mask` in the word at `offset`.
#[derive(Clone, Copy, Debug)]
pub struct Corruption {
    pub target: Target,
    pub offset: usize,
    pub value: u32,
    pub mask: u32,
}

/// Which occasions a fault strikes.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// How many pass unharmed first.
    pub after: u64,
    pub times: u64,
}

impl Schedule {
    fn strikes(&mut self) -> bool {
        if self.after > 0 {
            self.after -= 1;
            return false;
        }
        let due = self.times > 0;
        self.times -= u64::from(due);
        due
    }
}

/// An error that stops the card until it is reset.
#[derive(Clone, Copy, Debug)]
pub struct Fatal {
    pub kind: u8,
    /// Commands are no longer answered.
    pub hangs: bool,
    /// The error buffer has only the kind and its last word.
    pub quiet: bool,
}

impl Fatal {
    /// A word of the error buffer. The first starts with the kind of error; the rest is assumed.
    pub fn word(self, index: u64, last: bool) -> u32 {
        let kind = if index == 0 { self.kind } else { 0 };
        let rest = if self.quiet && !last {
            0
        } else {
            0x00ba_d000 | index as u32
        };
        (u32::from(kind) << 24) | rest
    }
}

/// What a full EQ does with one more event. The sources leave room for each of these.
#[derive(Clone, Copy, Debug, Default)]
pub enum Overrun {
    #[default]
    Stop,
    /// It stops, and its last entry says why.
    Announce,
    /// It loses the event, and goes on once there is room.
    Drop,
}

#[derive(Debug, Default)]
pub struct Faults {
    /// For the command with this name, or for any.
    pub mishaps: Vec<(Option<&'static str>, Mishap, Schedule)>,
    pub corruptions: Vec<(Corruption, Schedule)>,
    /// For reads of the command register's control word.
    pub unreadable_hcr: Vec<Schedule>,
    /// Until when the go bit is held set.
    pub busy_hcr: Option<Instant>,
    /// A fatal error that comes back at each `INIT_HCA`.
    pub recurring: Option<Fatal>,
    pub overrun: Overrun,
    pub liberties: HashSet<Liberty>,
    pub lose_messages: bool,
    pub lose_pin: bool,
    pub deaf_uars: bool,
    pub vanished: bool,
    /// How often a fault has taken effect, and the last command that had a mishap.
    pub struck: u64,
    pub last_struck: Option<&'static str>,
}

impl Faults {
    pub fn mishap(&mut self, name: &'static str) -> Option<Mishap> {
        let mut found = None;
        for (which, mishap, schedule) in &mut self.mishaps {
            if which.is_none_or(|which| which == name) && schedule.strikes() {
                found = Some(*mishap);
                self.struck += 1;
                self.last_struck = Some(name);
            }
        }
        found
    }

    /// Whether this read of the command register's control word fails.
    pub fn spoils_hcr_read(&mut self) -> bool {
        let mut spoiled = false;
        for schedule in &mut self.unreadable_hcr {
            spoiled |= schedule.strikes();
        }
        self.struck += u64::from(spoiled);
        spoiled
    }

    /// Whether an access that would find the go bit clear finds it set.
    pub fn holds_go_bit(&mut self, now: Instant) -> bool {
        let held = self.busy_hcr.is_some_and(|end| now < end);
        self.struck += u64::from(held);
        held
    }

    pub fn corrupt(&mut self, target: Target, bytes: &mut [u8]) {
        for (corruption, schedule) in &mut self.corruptions {
            let Corruption {
                offset,
                value,
                mask,
                ..
            } = *corruption;
            if corruption.target == target && offset + 4 <= bytes.len() && schedule.strikes() {
                let word = Field::word(offset);
                word.set(bytes, word.get(bytes) & !mask | value & mask);
                self.struck += 1;
            }
        }
    }
}

impl Card {
    pub fn suffer(&mut self, fatal: Fatal, with_event: bool) {
        self.firmware.fatal = Some(fatal);
        if with_event && !fatal.quiet {
            self.raise(eq::entry(event::CARD_FATAL, 0));
        }
        if fatal.hangs {
            self.firmware.commands.abandon();
        }
    }

    pub fn vanish(&mut self) {
        self.finish_entries();
        self.faults.vanished = true;
        self.firmware.commands.abandon();
        self.close_ports();
    }

    /// A card that had vanished comes back as from a loss of power.
    pub fn clear_faults(&mut self) {
        if std::mem::take(&mut self.faults).vanished {
            self.reset_unseen();
        }
    }
}
