// SPDX-License-Identifier: GPL-2.0

//! Counts of the card's accesses to host memory.

use clap::ValueEnum;
use serde_json::{json, Value};

use crate::report::name;

/// What an access is for.
#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Purpose {
    Mailbox,
    /// The firmware area and auxiliary memory.
    Firmware,
    /// Contexts, translations and groups.
    Icm,
    Record,
    Eq,
    Cq,
    Wqe,
    AddressVector,
    /// A message's bytes, in a physical region.
    Data,
    /// A message's bytes, in a page that an MTT entry names.
    MttData,
}

const PURPOSES: usize = Purpose::MttData as usize + 1;

impl Purpose {
    /// The same access through an MTT entry.
    pub fn translated(self) -> Self {
        match self {
            Self::Data => Self::MttData,
            other => other,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    reads: u64,
    writes: u64,
    /// Below 4 GiB and from there on, by purpose.
    halves: [[u64; PURPOSES]; 2],
}

impl Tally {
    pub fn count(&mut self, purpose: Purpose, address: u64, write: bool) {
        self.reads += u64::from(!write);
        self.writes += u64::from(write);
        self.halves[usize::from(address > u32::MAX.into())][purpose as usize] += 1;
    }

    pub fn describe(&self) -> Value {
        let [low, high] = self
            .halves
            .map(|counts| Value::from_iter(Purpose::value_variants().iter().map(name).zip(counts)));
        json!({"reads": self.reads, "writes": self.writes, "low": low, "high": high})
    }
}
