// SPDX-License-Identifier: GPL-2.0

//! Divides the card's context memory among its tables.
//!
//! Context memory is the card's DDR on Tavor, and ICM (an address space that the driver backs with
//! host pages) on mem-free cards.

use core::ops::{
    Range,
    RangeInclusive, //
};

use kernel::{
    fmt,
    prelude::*, //
};

use super::{
    chip::Chip,
    eq::{
        self,
        NUM_EQS, //
    },
    limits::{
        Capacity,
        Limits, //
    },
    sizing::{
        log,
        Sizing, //
    },
};
use crate::{
    hw::{
        av::AV_SIZE,
        mgm::MGM_ENTRY_SIZE, //
    },
    params::{
        Request,
        Setting, //
    },
};

/// PDs take no context memory.
pub(super) const NUM_PDS: u32 = 1 << 15;
/// An RDB entry remembers one incoming RDMA read or atomic operation.
const RDB_ENTRY_SIZE: u32 = 32;
/// A QP context gives 32 bits of the address of its entries.
const MAX_RDBS: u32 = 1 << (u32::BITS - RDB_ENTRY_SIZE.ilog2());
/// Sinai's key rule claims bit 23 of the index.
const MAX_MPTS_FOR_KEY_RULE: u32 = 1 << 23;
/// Beside its completion EQs, probe registers the driver's PD, two EQs, and for each port a PD, a
/// CQ and two QPs.
const MPTS_FOR_PROBE: u32 = 15;
/// One CQ for each port's MADs.
const CQS_FOR_PROBE: u32 = 2;

/// The numbers that the special QPs can take: two of each kind, from an even one.
const SPECIAL_QP_SPAN: u32 = 5;

/// The tables whose entries come and go.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Qp,
    ExtendedQp,
    Rdb,
    Cq,
    Srq,
    Mpt,
    /// Counted in segments.
    Mtt,
}

/// A table in context memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    pub(crate) base: u64,
    /// Zero, or a power of two.
    pub(crate) count: u32,
    pub(crate) entry_size: u32,
    /// What an error names if this table is the largest of a profile that does not fit.
    setting: Option<Setting>,
}

impl Region {
    pub(crate) fn new(count: u32, entry_size: u32) -> Self {
        Self {
            count,
            entry_size,
            ..Self::default()
        }
    }

    fn sized_by(setting: Setting, entry_size: u32) -> Self {
        Self {
            setting: Some(setting),
            ..Self::new(setting.value, entry_size)
        }
    }

    pub(crate) fn size(&self) -> u64 {
        u64::from(self.count) * u64::from(self.entry_size)
    }
}

/// Why a card cannot hold what the module parameters ask for.
#[derive(Clone, Copy)]
pub(crate) enum ProfileError {
    Below(Setting, u32),
    Above(Setting, u32),
    NoRoom {
        largest: Option<Setting>,
        needed: u64,
        available: u64,
    },
}

impl fmt::Display for ProfileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Below(Setting { name, value }, limit) => {
                write!(f, "{name}={value} is below this card's minimum of {limit}")
            }
            Self::Above(Setting { name, value }, limit) => {
                write!(f, "{name}={value} is above this card's maximum of {limit}")
            }
            Self::NoRoom {
                largest,
                needed,
                available,
            } => {
                match largest {
                    Some(Setting { name, value }) => write!(f, "{name}={value}")?,
                    None => write!(f, "the firmware")?,
                }
                write!(
                    f,
                    " makes the profile need {needed} bytes, \
                     but the card holds {available} bytes of context"
                )
            }
        }
    }
}

impl From<ProfileError> for Error {
    fn from(error: ProfileError) -> Self {
        match error {
            ProfileError::NoRoom { .. } => ENOMEM,
            ProfileError::Below(..) | ProfileError::Above(..) => EINVAL,
        }
    }
}

fn within(setting: Setting, range: RangeInclusive<u32>) -> Result<Setting, ProfileError> {
    if setting.value < *range.start() {
        Err(ProfileError::Below(setting, *range.start()))
    } else if setting.value > *range.end() {
        Err(ProfileError::Above(setting, *range.end()))
    } else {
        Ok(setting)
    }
}

/// The table sizes that leave `needed` entries beside the firmware's own.
fn sizes(capacity: Capacity, needed: u32) -> RangeInclusive<u32> {
    (capacity.reserved + needed).next_power_of_two()..=capacity.max
}

/// There can be no more CQs than a completion EQ has room for.
fn cq_capacity(limits: &Limits) -> Capacity {
    let Capacity { max, reserved } = limits.cqs;
    let served = reserved + limits.max_eqes - eq::SPARE_ENTRIES;

    Capacity {
        max: max.min(1 << log(served)),
        reserved,
    }
}

/// Where each table lies in context memory.
#[derive(Default)]
pub(crate) struct Profile {
    pub(crate) qps: Region,
    pub(crate) eecs: Region,
    pub(crate) srqs: Region,
    pub(crate) cqs: Region,
    pub(crate) extended_qps: Region,
    pub(crate) extended_eecs: Region,
    pub(crate) eqs: Region,
    pub(crate) rdbs: Region,
    /// The first half holds hash buckets, the second their overflow.
    pub(crate) multicast: Region,
    pub(crate) mpts: Region,
    /// Counted in segments.
    pub(crate) mtts: Region,
    pub(crate) uar_scratch: Region,
    /// Address vectors; Tavor only.
    pub(crate) avs: Region,
    /// Doorbell records; mem-free only.
    pub(crate) uar_contexts: Region,
    pub(crate) num_pds: u32,
    pub(crate) rdb_per_qp: u32,
    /// The most completion EQs.
    pub(crate) completion_vectors: u32,
    /// The start of context memory.
    pub(crate) memory_base: u64,
    /// The bytes of context memory that the tables take.
    pub(crate) size: u64,
    /// Whether Sinai's memory key throughput optimisation is on.
    pub(crate) sinai_key_rule: bool,
}

impl Profile {
    /// Lays out the tables that `request` asks for in `memory`.
    pub(crate) fn new(
        sizing: &Sizing,
        chip: Chip,
        limits: &Limits,
        request: &Request,
        memory: Range<u64>,
    ) -> Result<Self, ProfileError> {
        let mut profile = Self::sized(sizing, chip, limits, request)?;
        profile.place(memory, sizing.min_table_size)?;
        Ok(profile)
    }

    fn sized(
        sizing: &Sizing,
        chip: Chip,
        limits: &Limits,
        request: &Request,
    ) -> Result<Self, ProfileError> {
        let entry = &limits.entry_sizes;

        let num_qp = within(request.num_qp, sizes(limits.qps, SPECIAL_QP_SPAN))?;
        let max_rdb_per_qp = limits.max_rdb_per_qp.min(MAX_RDBS / num_qp.value);
        let rdb_per_qp = within(request.rdb_per_qp, 1..=max_rdb_per_qp)?;
        let num_cq = within(request.num_cq, sizes(cq_capacity(limits), CQS_FOR_PROBE))?;
        let num_mcg = within(request.num_mcg, 2..=limits.max_multicast_groups)?;
        let most_vectors = NUM_EQS - limits.reserved_eqs - eq::CONTROL_COUNT;
        let vectors = within(request.num_comp_vectors, 1..=most_vectors)?.value;
        let num_mpt = within(
            request.num_mpt,
            sizes(limits.mpts, MPTS_FOR_PROBE + vectors),
        )?;

        within(
            request.log_mtts_per_seg,
            sizing.min_log_mtts_per_segment..=u32::MAX,
        )?;
        // The completion EQs are the largest things that probe registers.
        let eq_segments = eq::completion_pages(num_cq.value - limits.cqs.reserved)
            .div_ceil(1 << request.log_mtts_per_seg.value);
        let num_mtt = within(request.num_mtt, sizes(limits.mtts, eq_segments * vectors))?;

        let avs = if sizing.has_av_table {
            let num_udav = within(request.num_udav, 1..=limits.max_avs)?;
            Region::sized_by(num_udav, AV_SIZE as u32)
        } else {
            Region::default()
        };
        let num_srqs = if limits.features.srq {
            limits.srqs.max
        } else {
            0
        };

        Ok(Self {
            qps: Region::sized_by(num_qp, entry.qp),
            srqs: Region::new(num_srqs, entry.srq),
            cqs: Region::sized_by(num_cq, entry.cq),
            extended_qps: Region::sized_by(num_qp, entry.extended_qp),
            eqs: Region::new(NUM_EQS, entry.eq),
            rdbs: Region {
                count: num_qp.value * rdb_per_qp.value,
                ..Region::sized_by(rdb_per_qp, RDB_ENTRY_SIZE)
            },
            multicast: Region::sized_by(num_mcg, MGM_ENTRY_SIZE as u32),
            mpts: Region::sized_by(num_mpt, entry.mpt),
            mtts: Region::sized_by(num_mtt, entry.mtt_segment),
            uar_scratch: Region::new(limits.uars.max, entry.uar_scratch),
            avs,
            uar_contexts: Region::new(limits.uars.max, sizing.uar_context_size),
            num_pds: NUM_PDS,
            rdb_per_qp: rdb_per_qp.value,
            completion_vectors: vectors,
            sinai_key_rule: chip == Chip::Sinai && num_mpt.value <= MAX_MPTS_FOR_KEY_RULE,
            ..Self::default()
        })
    }

    /// Packs the tables, largest first. Their sizes are powers of two, so that each is aligned to
    /// its size with no gap.
    fn place(&mut self, memory: Range<u64>, min_size: u64) -> Result<(), ProfileError> {
        let mut regions = [
            &mut self.qps,
            &mut self.eecs,
            &mut self.srqs,
            &mut self.cqs,
            &mut self.extended_qps,
            &mut self.extended_eecs,
            &mut self.eqs,
            &mut self.rdbs,
            &mut self.multicast,
            &mut self.mpts,
            &mut self.mtts,
            &mut self.uar_scratch,
            &mut self.avs,
            &mut self.uar_contexts,
        ];
        let footprint = |region: &Region| region.size().max(min_size);

        let needed = regions.iter().map(|region| footprint(region)).sum();
        let available = memory.end.saturating_sub(memory.start);
        if needed > available {
            let adjustable = regions.iter().filter(|region| region.setting.is_some());
            // Of equals, the first is wanted, and `max_by_key` yields the last.
            let largest = adjustable.rev().max_by_key(|region| region.size());
            return Err(ProfileError::NoRoom {
                largest: largest.and_then(|region| region.setting),
                needed,
                available,
            });
        }

        let mut next = memory.start;
        for log_size in (0..u64::BITS).rev() {
            for region in &mut regions {
                if footprint(region) == 1 << log_size {
                    region.base = next;
                    next += 1 << log_size;
                }
            }
        }

        self.memory_base = memory.start;
        self.size = needed;
        Ok(())
    }

    /// Each table, with its name.
    pub(crate) fn regions(&self) -> [(&'static str, &Region); 14] {
        [
            ("qp", &self.qps),
            ("eec", &self.eecs),
            ("srq", &self.srqs),
            ("cq", &self.cqs),
            ("extended_qp", &self.extended_qps),
            ("extended_eec", &self.extended_eecs),
            ("eq", &self.eqs),
            ("rdb", &self.rdbs),
            ("multicast", &self.multicast),
            ("mpt", &self.mpts),
            ("mtt", &self.mtts),
            ("uar_scratch", &self.uar_scratch),
            ("av", &self.avs),
            ("uar_context", &self.uar_contexts),
        ]
    }

    pub(crate) fn region(&self, table: Table) -> Region {
        match table {
            Table::Qp => self.qps,
            Table::ExtendedQp => self.extended_qps,
            Table::Rdb => self.rdbs,
            Table::Cq => self.cqs,
            Table::Srq => self.srqs,
            Table::Mpt => self.mpts,
            Table::Mtt => self.mtts,
        }
    }

    /// The RDB entries of a QP.
    pub(crate) fn rdb_entries(&self, qpn: u32) -> Range<u32> {
        let first = (qpn & (self.qps.count - 1)) * self.rdb_per_qp;
        first..first + self.rdb_per_qp
    }

    /// The low half of the address of a QP's RDB entries, as its context holds it.
    pub(crate) fn rdb_address(&self, qpn: u32) -> u32 {
        let offset = u64::from(self.rdb_entries(qpn).start) * u64::from(RDB_ENTRY_SIZE);
        // CAST: The card takes the high half from `INIT_HCA`.
        (self.rdbs.base + offset) as u32
    }
}
