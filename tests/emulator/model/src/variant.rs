// SPDX-License-Identifier: GPL-2.0

//! The cards, and their limits.
//!
//! A value comes from a real card's log or listing unless it is marked as assumed. No log of an
//! MT23108's limits is known, so it has those of Arbel in compatibility mode; likewise mem-free
//! Arbel has Sinai's.

use std::str::FromStr;

use anyhow::{bail, Context, Error};

pub const PAGE_SHIFT: u32 = 12;
pub const PAGE: u64 = 1 << PAGE_SHIFT;
pub const MIB: u64 = 1 << 20;
pub const REGISTERS_SIZE: u64 = MIB;
pub const UARS_SIZE: u64 = 8 * MIB;
pub const MSIX_VECTORS: usize = 32;
pub const INTERRUPT_PIN: u32 = 63;

/// The limits that all cards share.
pub mod limit {
    pub const FLAGS: u32 = 0x0037_0347;
    pub const FLAG_SRQ: u32 = 1 << 6;
    pub const FLAG_CHECKSUM: u32 = 1 << 7;
    pub const LOG_QPS: u32 = 24;
    pub const LOG_CQS: u32 = 24;
    pub const LOG_EQS: u32 = 6;
    pub const LOG_SRQS: u32 = 10;
    /// Assumed.
    pub const LOG_MPTS: u32 = 24;
    /// Assumed.
    pub const LOG_MTTS: u32 = 30;
    /// Assumed.
    pub const LOG_GROUPS: u32 = 16;
    pub const LOG_CQ_SIZE: u32 = 17;
    /// Assumed.
    pub const LOG_EQ_SIZE: u32 = 22;
    pub const LOG_READS: u32 = 7;
    /// Assumed. The C driver shifts an `int` by it and then ignores it, as the model does.
    pub const LOG_REGION_SIZE: u32 = 31;
    /// Assumed.
    pub const LOG_RDBS: u32 = 27;
    /// Assumed.
    pub const LOG_AVS: u32 = 24;
    /// Assumed.
    pub const LOG_GROUP_MEMBERS: u32 = 8;
    pub const LOG_RESERVED_QPS: u32 = 10;
    pub const LOG_RESERVED_CQS: u32 = 7;
    pub const LOG_RESERVED_SRQS: u32 = 6;
    /// A count. The C driver takes it for a logarithm, and so logs 1.
    pub const RESERVED_EQS: u32 = 0;
    pub const LOG_RESERVED_MPTS: u32 = 4;
    pub const LOG_RESERVED_EECS: u32 = 4;
    /// In segments on Tavor, in entries on mem-free cards.
    pub const LOG_RESERVED_MTTS: u32 = 4;
    pub const RESERVED_UARS: u32 = 1;
    pub const LOG_GIDS: u32 = 5;
    pub const LOG_PKEYS: u32 = 6;
    pub const ACK_DELAY: u32 = 15;
    /// 2048 bytes.
    pub const MTU: u32 = 4;
    /// 1X and 4X.
    pub const WIDTHS: u32 = 3;
    pub const QPC_ENTRY: u32 = 256;
    pub const CQC_ENTRY: u32 = 64;
    pub const EQC_ENTRY: u32 = 64;
    pub const SRQC_ENTRY: u32 = 32;
    pub const MPT_ENTRY: u32 = 64;
    pub const RDB_ENTRY: u32 = 32;
    pub const UAR_SCRATCH_ENTRY: u32 = 32;
    /// Mem-free cards keep the firmware in this many pages of host memory.
    pub const FIRMWARE_PAGES: u64 = 1284;
    /// The others keep it in this many bytes at the top of their DDR.
    pub const FIRMWARE_IN_DDR: u64 = 6 * super::MIB;
    pub const ICM_SIZE: u64 = 523_264 * super::MIB;
}

/// The silicon, and the mode that it runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    Tavor,
    ArbelCompat,
    Arbel,
    Sinai,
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
    pub board: &'static str,
    pub description: &'static str,
    pub ports: u8,
    /// The size of the memory on the card, which is zero on most mem-free cards.
    pub ddr: u64,
    pub ddr_hidden: bool,
    /// The size of BAR0 and BAR2, which only a broken card changes.
    pub bar_sizes: [u64; 2],
    pub checksums: bool,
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
            board: "MT_03F0110001",
            description: "MT25204 InfiniHostLx Mellanox Technologies",
            ports: 1,
            ddr: 0,
            ddr_hidden: false,
            bar_sizes: [REGISTERS_SIZE, UARS_SIZE],
            checksums: false,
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
                board: "MT_0370130002",
                description: "MT25218 InfiniHostEx Mellanox Technologies",
                ports: 2,
                ..sinai
            },
            "arbel-compat" => Self {
                chip: Chip::ArbelCompat,
                device: 0x6278,
                revision: 0x20,
                firmware: Version(4, 8, 930),
                board: "HP_0060000001",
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
                board: "MT_0030000001",
                description: "MT23108 InfiniHost Mellanox Technologies",
                ports: 2,
                ddr: 128 * MIB,
                ..sinai
            },
            _ => bail!("unknown card `{kind}`: try sinai, sinai-old, arbel, arbel-compat or tavor"),
        })
    }

    /// Whether contexts live in host memory.
    pub fn memfree(&self) -> bool {
        matches!(self.chip, Chip::Arbel | Chip::Sinai)
    }

    fn by_family<T>(&self, tavor: T, memfree: T) -> T {
        if self.memfree() {
            memfree
        } else {
            tavor
        }
    }

    /// The part number in the hardware ID register, which is the same in both of Arbel's modes.
    pub fn part(&self) -> u16 {
        match self.chip {
            Chip::Tavor => 23108,
            Chip::ArbelCompat | Chip::Arbel => 25208,
            Chip::Sinai => 25204,
        }
    }

    pub fn log_commands(&self) -> u32 {
        self.by_family(6, 4)
    }

    pub fn log_queue_size(&self) -> u32 {
        self.by_family(16, 14)
    }

    pub fn descriptor_size(&self) -> u32 {
        self.by_family(1008, 496)
    }

    pub fn gather_entries(&self) -> u32 {
        self.by_family(59, 27)
    }

    pub fn reserved_pds(&self) -> u32 {
        self.by_family(0, 4)
    }

    pub fn log_pds(&self) -> u32 {
        self.by_family(24, 23)
    }

    pub fn eqpc_entry(&self) -> u32 {
        self.by_family(32, 64)
    }

    /// Four lanes on Sinai and eight on the others, encoded as in `PortInfo`.
    pub fn vl_cap(&self) -> u8 {
        if self.chip == Chip::Sinai {
            3
        } else {
            4
        }
    }

    /// The static rates as a mask. Tavor's firmware predates the field.
    pub fn static_rates(&self) -> u32 {
        if self.chip == Chip::Tavor {
            0
        } else {
            0xf
        }
    }

    /// Where each word of a command goes in the doorbell page. All but Sinai's are assumed.
    pub fn command_doorbell(&self) -> [u64; 8] {
        std::array::from_fn(|word| {
            if self.chip == Chip::Sinai {
                0xc
            } else {
                4 * word as u64
            }
        })
    }

    /// The size of BAR4, or zero if there is none.
    pub fn ddr_bar(&self) -> u64 {
        if self.ddr_hidden {
            0
        } else {
            self.ddr
        }
    }

    /// Tavor's firmware 3.0.2 had no SRQs; the release that added them is assumed.
    pub fn has_srq(&self) -> bool {
        self.chip != Chip::Tavor || self.firmware >= Version(3, 1, 0)
    }

    /// Whether an error CQE for the last receive slot names the slot before the first.
    pub fn misreports_last_receive(&self) -> bool {
        match self.chip {
            Chip::Sinai => self.firmware <= Version(1, 0, 800),
            Chip::Arbel => self.firmware <= Version(5, 1, 400),
            Chip::Tavor | Chip::ArbelCompat => false,
        }
    }
}

/// Parses `KIND[,OPTION]...`.
impl FromStr for Variant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut words = text.split(',');
        let mut variant = Self::named(words.next().context("no card is named")?)?;
        for option in words {
            match option {
                "hidden-ddr" if variant.ddr != 0 => variant.ddr_hidden = true,
                "lam" if variant.memfree() => variant.ddr = 128 * MIB,
                "checksum" if variant.memfree() => variant.checksums = true,
                "topspin" => variant.vendor = 0x1867,
                "one-port" => variant.ports = 1,
                "worst-case" => variant.worst_case = true,
                "bad-bar0" => variant.bar_sizes[0] *= 2,
                "no-bar2" => variant.bar_sizes[1] = 0,
                _ => match option.strip_prefix("firmware-") {
                    Some(version) => variant.firmware = version.parse()?,
                    None => bail!("`{option}` is not an option of this card"),
                },
            }
        }
        Ok(variant)
    }
}
