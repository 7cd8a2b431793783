// SPDX-License-Identifier: GPL-2.0

//! What the register descriptions leave a healthy card free to do. A card takes a liberty at every
//! occasion on request, and at some if it is a worst-case card.

mod junk;
mod limits;
mod pieces;

use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;
use serde_json::Value;

pub use self::pieces::Unfinished;
use crate::{card::Card, report::name, variant::Variant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Liberty {
    /// The byte count of a send's CQE is junk.
    SendLength,
    /// Arming an EQ does not repeat the interrupt for entries that have had one.
    LazyArm,
    /// A multicast bucket that was never written has junk around its zero GID.
    DirtyBuckets,
    /// Tavor follows the links of a send queue ahead of their doorbell.
    EarlyLinks,
    /// A CQE has junk wherever it is not valid.
    JunkCompletions,
    /// So has an EQE.
    JunkEvents,
    /// So has a command's output.
    JunkAnswers,
    /// So have the command register and the registers that are only written.
    JunkRegisters,
    /// The DDR starts out full of junk.
    JunkDdr,
    /// The room for a GRH gets junk if a datagram has none.
    JunkGrh,
    /// The card knows its BARs by other addresses than the host.
    ForeignAddresses,
    /// A send doorbell waits before the card acts on it.
    LateFetch,
    /// A WQE is read again when its turn comes.
    Refetch,
    /// A QP that has been put into the error state flushes only after a pause.
    LateFlush,
    /// Tavor reports a flush in several CQEs.
    SplitFlush,
    /// An entry is written in pieces, with a pause before the owner bit.
    TornEntries,
    /// A command ends at once or late, and may hold the go bit meanwhile.
    UnevenCommands,
    /// An interrupt waits, and stands for others that come meanwhile.
    LateInterrupts,
    /// An interrupt comes with no event.
    SpuriousInterrupts,
    /// A fatal error has no event, and leaves most of the error buffer zero.
    QuietFatal,
    /// A PCI Express card takes more than a second to reset.
    SlowReset,
}

const LIBERTIES: usize = Liberty::SlowReset as usize + 1;

impl Liberty {
    /// A worst-case card takes it at one in this many occasions. Those that cost time are rare.
    fn odds(self) -> u32 {
        match self {
            Self::ForeignAddresses | Self::Refetch | Self::SlowReset => 2,
            Self::LateFlush | Self::SplitFlush => 2,
            Self::UnevenCommands => 4,
            Self::EarlyLinks | Self::LateFetch | Self::LateInterrupts => 8,
            Self::TornEntries | Self::SpuriousInterrupts => 16,
            _ => 1,
        }
    }
}

/// A card's choices, and how often it has taken each liberty since the model started.
#[derive(Debug)]
pub struct Liberties {
    pub dice: Rng,
    taken: [u64; LIBERTIES],
}

impl Liberties {
    /// Also gives a worst-case card its limits. Each card of a bench has its own.
    pub fn new(index: usize, variant: &mut Variant) -> Self {
        // The seed's 32 bits lie between the lowest bit of the index and its others.
        let index = index as u64;
        let seed = ((index >> 1) << 33) | (u64::from(variant.seed) << 1) | (index & 1);
        let mut dice = Rng::with_seed(seed).fork();
        if variant.worst_case && !variant.replayed {
            limits::vary(variant, &mut dice);
        }
        Self {
            dice,
            taken: [0; LIBERTIES],
        }
    }

    /// A time of up to `most`.
    pub fn pause(&mut self, most: Duration) -> Duration {
        Duration::from_micros(self.dice.u64(1..=most.as_micros() as u64))
    }

    pub fn describe(&self) -> Value {
        Value::from_iter(Liberty::value_variants().iter().map(name).zip(self.taken))
    }
}

impl Card {
    /// Whether a test has asked for a liberty by name. It may then go too far for the C driver.
    pub fn is_asked_for(&self, liberty: Liberty) -> bool {
        self.faults.liberties.contains(&liberty)
    }

    /// Whether the card wants to use this occasion.
    pub fn chooses(&mut self, liberty: Liberty) -> bool {
        self.is_asked_for(liberty)
            || self.variant.worst_case && self.liberties.dice.u32(..liberty.odds()) == 0
    }

    /// Counts a liberty that has made a difference.
    pub fn took(&mut self, liberty: Liberty) {
        self.liberties.taken[liberty as usize] += 1;
        self.faults.struck += u64::from(self.is_asked_for(liberty));
    }

    /// Chooses, and counts.
    pub fn takes(&mut self, liberty: Liberty) -> bool {
        let chosen = self.chooses(liberty);
        if chosen {
            self.took(liberty);
        }
        chosen
    }
}
