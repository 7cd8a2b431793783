// SPDX-License-Identifier: GPL-2.0

//! The cards, and the options that change them.
//!
//! A value comes from a real card's log or listing unless it is marked as assumed.

use std::str::FromStr;

use anyhow::{bail, Context, Error};

use crate::{
    answers::{Answers, FLAG_CHECKSUM, FLAG_SRQ},
    layout::{query_adapter, query_dev_lim, query_fw, Field},
};

pub const PAGE_SHIFT: u32 = 12;
pub const PAGE: u64 = 1 << PAGE_SHIFT;
pub const MIB: u64 = 1 << 20;
pub const REGISTERS_SIZE: u64 = MIB;
pub const UARS_SIZE: u64 = 8 * MIB;
pub const MSIX_VECTORS: usize = 32;
/// The largest EQ of any card. Assumed.
pub const LOG_EQ_SIZE: u32 = 22;
/// The largest EQ by the description of the mem-free cards, and the C driver's by default.
pub const LOG_DESCRIBED_EQ_SIZE: u32 = 17;
pub const RDB_ENTRY: u32 = 32;

/// The silicon, and the mode that it runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    Tavor,
    ArbelCompat,
    Arbel,
    Sinai,
}

impl Chip {
    /// Whether contexts live in host memory.
    pub fn memfree(self) -> bool {
        matches!(self, Self::Arbel | Self::Sinai)
    }
}

/// A firmware version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16, pub u16, pub u16);

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Result<Vec<u16>, _> = text.split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor, subminor]) => Ok(Self(major, minor, subminor)),
            _ => bail!("`{text}` is not a firmware version such as 1.0.800"),
        }
    }
}

/// One card as it is sold.
#[derive(Clone, Debug)]
pub struct Variant {
    pub chip: Chip,
    pub vendor: u16,
    pub device: u16,
    pub revision: u8,
    pub firmware: Version,
    pub description: &'static str,
    pub ports: u8,
    /// The size of the memory on the card, which is zero on most mem-free cards.
    pub ddr: u64,
    pub ddr_hidden: bool,
    /// The size of BAR0 and BAR2, which only a broken card changes.
    pub bar_sizes: [u64; 2],
    pub answers: Answers,
    /// The pages of auxiliary memory that do not depend on the size of ICM.
    pub spare_aux_pages: u64,
    /// Whether the answers are a real card's, to the last reserved bit.
    pub replayed: bool,
    /// Whether the card takes every liberty.
    pub worst_case: bool,
    /// What decides when and how it takes them.
    pub seed: u32,
}

impl Variant {
    fn named(kind: &str) -> Result<Self, Error> {
        let sinai = Self {
            chip: Chip::Sinai,
            vendor: 0x15b3,
            device: 0x6274,
            revision: 0xa0,
            firmware: Version(1, 2, 0),
            description: "MT25204 InfiniHostLx Mellanox Technologies",
            ports: 1,
            ddr: 0,
            ddr_hidden: false,
            bar_sizes: [REGISTERS_SIZE, UARS_SIZE],
            answers: Answers::new(Chip::Sinai, "MT_03F0110001"),
            spare_aux_pages: 2,
            replayed: false,
            worst_case: false,
            seed: 0,
        };
        // The other descriptions are assumed.
        Ok(match kind {
            "sinai" => sinai,
            "sinai-old" => Self {
                device: 0x5e8c,
                ..sinai
            },
            "arbel" => Self {
                chip: Chip::Arbel,
                device: 0x6282,
                firmware: Version(5, 3, 0),
                answers: Answers::new(Chip::Arbel, "MT_0370130002"),
                description: "MT25218 InfiniHostEx Mellanox Technologies",
                ports: 2,
                ..sinai
            },
            "arbel-compat" => Self {
                chip: Chip::ArbelCompat,
                device: 0x6278,
                revision: 0x20,
                firmware: Version(4, 8, 930),
                answers: Answers::new(Chip::ArbelCompat, "HP_0060000001"),
                description: "MT25208 InfiniHostEx Mellanox Technologies",
                ports: 2,
                ddr: 256 * MIB,
                ..sinai
            },
            "tavor" => Self {
                chip: Chip::Tavor,
                device: 0x5a44,
                revision: 0xa1,
                firmware: Version(3, 5, 0),
                answers: Answers::new(Chip::Tavor, "MT_0030000001"),
                description: "MT23108 InfiniHost Mellanox Technologies",
                ports: 2,
                ddr: 128 * MIB,
                ..sinai
            },
            _ => bail!("unknown card `{kind}`: try sinai, sinai-old, arbel, arbel-compat or tavor"),
        })
    }

    pub fn memfree(&self) -> bool {
        self.chip.memfree()
    }

    /// The part number in the hardware ID register, which is the same in both of Arbel's modes.
    pub fn part(&self) -> u16 {
        match self.chip {
            Chip::Tavor => 23108,
            Chip::ArbelCompat | Chip::Arbel => 25208,
            Chip::Sinai => 25204,
        }
    }

    /// A field of the answer to `QUERY_DEV_LIM`.
    pub fn limit(&self, field: Field) -> u32 {
        field.get(&self.answers.limits)
    }

    /// A field of the answer to `QUERY_FW`. An address counts from the start of its BAR.
    pub fn firmware_value(&self, field: Field) -> u64 {
        field.get64(&self.answers.firmware)
    }

    pub fn icm_size(&self) -> u64 {
        query_dev_lim::MAX_ICM_SIZE.get64(&self.answers.limits)
    }

    /// Tavor does not report this, and the C driver does not ask.
    pub fn log_eq_size(&self) -> u32 {
        let reported = self.limit(query_dev_lim::LOG_MAX_EQ_SZ);
        if self.memfree() {
            reported.clamp(LOG_DESCRIBED_EQ_SIZE, LOG_EQ_SIZE)
        } else {
            LOG_EQ_SIZE
        }
    }

    pub fn log_queue_size(&self) -> u32 {
        self.limit(query_dev_lim::LOG_MAX_QP_SZ)
    }

    /// The size of all UARs together.
    pub fn uars_size(&self) -> u64 {
        MIB << self.limit(query_dev_lim::UAR_SZ)
    }

    pub fn interrupt_pin(&self) -> u32 {
        query_adapter::INTAPIN.get(&self.answers.adapter)
    }

    /// Where each word of a command goes in BAR2, if the firmware takes commands there.
    pub fn command_doorbell(&self) -> Option<[u64; 8]> {
        let base = self.firmware_value(query_fw::CMD_DB_ADDR_BASE);
        let halves = [query_fw::CMD_DB_DW0_TO_3, query_fw::CMD_DB_DW4_TO_7];
        let offset = |word: usize| self.firmware_value(halves[word / 4]) >> (48 - word % 4 * 16);
        (self.firmware_value(query_fw::CMD_INTERFACE_DB) != 0)
            .then(|| std::array::from_fn(|word| base + (offset(word) & 0xffff)))
    }

    pub fn has_checksums(&self) -> bool {
        self.memfree() && self.limit(query_dev_lim::FLAGS) & FLAG_CHECKSUM != 0
    }

    /// The size of BAR4, or zero if there is none.
    pub fn ddr_bar(&self) -> u64 {
        if self.ddr_hidden || self.ddr == 0 {
            0
        } else {
            self.ddr.next_power_of_two()
        }
    }

    /// Tavor's firmware 3.0.2 had no SRQs; the release that added them is assumed.
    pub fn has_srq(&self) -> bool {
        let too_old = self.chip == Chip::Tavor && self.firmware < Version(3, 1, 0);
        self.limit(query_dev_lim::FLAGS) & FLAG_SRQ != 0 && (self.replayed || !too_old)
    }

    /// Whether an error CQE for the last receive slot names the slot before the first.
    pub fn misreports_last_receive(&self) -> bool {
        match self.chip {
            Chip::Sinai => self.firmware <= Version(1, 0, 800),
            Chip::Arbel => self.firmware <= Version(5, 1, 400),
            Chip::Tavor | Chip::ArbelCompat => false,
        }
    }

    /// The options without a value that this card can take.
    fn options(&self) -> Vec<(&'static str, Change)> {
        let all: [(_, _, Change); 8] = [
            ("hidden-ddr", self.ddr != 0, |it| it.ddr_hidden = true),
            ("lam", self.memfree(), |it| it.ddr = 128 * MIB),
            ("checksum", self.memfree(), |it| {
                let flags = it.limit(query_dev_lim::FLAGS) | FLAG_CHECKSUM;
                query_dev_lim::FLAGS.set(&mut it.answers.limits, flags);
            }),
            ("topspin", true, |it| it.vendor = 0x1867),
            ("one-port", true, |it| it.ports = 1),
            ("worst-case", true, |it| it.worst_case = true),
            ("bad-bar0", true, |it| it.bar_sizes[0] *= 2),
            ("no-bar2", true, |it| it.bar_sizes[1] = 0),
        ];
        all.into_iter()
            .filter_map(|(name, fits, change)| fits.then_some((name, change)))
            .collect()
    }
}

type Change = fn(&mut Variant);

/// Parses `KIND[,OPTION]...`.
impl FromStr for Variant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut words = text.split(',');
        let mut variant = Self::named(words.next().context("no card is named")?)?;
        for option in words {
            let known = variant.options();
            if let Some((_, apply)) = known.iter().find(|(name, _)| *name == option) {
                apply(&mut variant);
            } else if let Some(version) = option.strip_prefix("firmware-") {
                variant.firmware = version.parse()?;
            } else {
                let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
                let names = names.join(", ");
                bail!("`{option}` is not an option of this card: try {names} or firmware-X.Y.Z");
            }
        }
        Ok(variant)
    }
}
