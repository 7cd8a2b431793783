// SPDX-License-Identifier: GPL-2.0

//! The division of context memory into tables, which `INIT_HCA` sets.

use std::{collections::HashMap, ops::Range};

use super::{Refusal, Status};
use crate::{
    checksum::Offload,
    layout::{init_hca, mgm, mpt, mtt, query_dev_lim as limit, Field},
    report::Rule,
    variant::{Variant, PAGE_SHIFT, RDB_ENTRY},
};

/// The smallest MTT segment on Tavor, in bytes.
const MTT_SEGMENT: u64 = 64;
/// The C driver's segment size goes negative for segments under 64 bytes; these mean those.
const NEGATIVE_SEGMENT_SIZES: u32 = 6;

/// An array of contexts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Table {
    base: u64,
    pub entry: u64,
    pub log_size: u32,
    /// How many entries at the start are the firmware's.
    reserved: u32,
}

impl Table {
    /// The entry of an object. Software may use the higher bits of a number as it likes.
    pub fn index(&self, number: u32) -> u32 {
        number & ((1 << self.log_size) - 1)
    }

    pub fn address(&self, index: u32) -> u64 {
        self.base + u64::from(index) * self.entry
    }

    pub fn range(&self) -> Range<u64> {
        self.base..self.address(1 << self.log_size)
    }

    fn reserved_range(&self) -> Range<u64> {
        self.base..self.address(self.reserved)
    }

    /// The entry of an object that software may use.
    pub fn usable(&self, number: u32) -> Result<u32, Refusal> {
        let index = self.index(number);
        if index < self.reserved {
            let text = format!("{number:#x} is reserved for the firmware");
            return Err(Refusal::breach(Status::BadResource, Rule::Command, text));
        }
        Ok(index)
    }

    /// The entry for a new object, which must be free.
    pub fn claim<T>(&self, number: u32, owned: &HashMap<u32, T>) -> Result<u32, Refusal> {
        let index = self.usable(number)?;
        if owned.contains_key(&index) {
            let text = format!("the card owns the entry of {number:#x} already");
            return Err(Refusal::breach(
                Status::BadResourceState,
                Rule::Command,
                text,
            ));
        }
        Ok(index)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub qps: Table,
    pub extended_qps: Table,
    pub srqs: Table,
    pub cqs: Table,
    pub eqs: Table,
    pub mpts: Table,
    /// Multicast groups. The first `hash_size` are the heads of chains.
    pub groups: Table,
    pub hash_size: u32,
    pub uar_contexts: Table,
    pub uars: u32,
    pub uar_shift: u32,
    /// The card is not told the sizes of these two, so each reaches to the next table.
    pub usable_mtts: Range<u64>,
    pub rdbs: Range<u64>,
    /// The addresses that the firmware uses from the start.
    pub reserved: Vec<Range<u64>>,
    pub key_optimization: bool,
    pub check_av_port: bool,
    pub big_endian_host: bool,
    pub offload: Option<Offload>,
}

impl Profile {
    /// Reads the mailbox of `INIT_HCA`. The tables must lie within `space`.
    pub fn parse(variant: &Variant, space: Range<u64>, input: &[u8]) -> Result<Self, Refusal> {
        // Module parameters reach the card unchecked, so a bad size is no violation.
        let table = |base: Field, entry: u32, size: Field, most: u32, reserved: u32| {
            let (base, log_size) = (base.get64(input).min(space.end), size.get(input));
            if log_size > most.min(u32::BITS - 1) || reserved > 1 << log_size {
                return Err(Status::ExceedsLimit);
            }
            Ok(Table {
                base,
                entry: entry.into(),
                log_size,
                reserved,
            })
        };
        let qp_table = |base, entry| {
            table(
                base,
                entry,
                init_hca::LOG_NUM_OF_QP,
                variant.limit(limit::LOG_MAX_QP),
                1 << variant.limit(limit::LOG2_RSVD_QPS),
            )
        };
        let log_group = init_hca::LOG_MC_TABLE_ENTRY_SZ.get(input);
        let hash_size = init_hca::MC_TABLE_HASH_SZ.get(input);
        let uar_shift = PAGE_SHIFT + init_hca::UAR_PAGE_SZ.get(input);
        let log_uar_context = PAGE_SHIFT + init_hca::LOG_UAR_ENTRY_SZ.get(input);
        if !(mgm::SIZE.ilog2() + 1..=PAGE_SHIFT).contains(&log_group)
            || !hash_size.is_power_of_two()
            || uar_shift > variant.uars_size().ilog2()
            || log_uar_context >= u32::BITS
        {
            return Err(Refusal::BAD_PARAMETER);
        }
        let mpt_entry = if variant.memfree() {
            variant.limit(limit::MPT_ENTRY_SZ)
        } else {
            mpt::SIZE as u32
        };
        let mut profile = Self {
            qps: qp_table(init_hca::QPC_BASE_ADDR, variant.limit(limit::QPC_ENTRY_SZ))?,
            extended_qps: qp_table(
                init_hca::EQPC_BASE_ADDR,
                variant.limit(limit::EQPC_ENTRY_SZ),
            )?,
            cqs: table(
                init_hca::CQC_BASE_ADDR,
                variant.limit(limit::CQC_ENTRY_SZ),
                init_hca::LOG_NUM_OF_CQ,
                variant.limit(limit::LOG_MAX_CQ),
                1 << variant.limit(limit::LOG2_RSVD_CQS),
            )?,
            eqs: table(
                init_hca::EQC_BASE_ADDR,
                variant.limit(limit::EQC_ENTRY_SZ),
                init_hca::LOG_NUM_EQ,
                variant.limit(limit::LOG_MAX_EQ),
                variant.limit(limit::NUM_RSVD_EQS),
            )?,
            mpts: table(
                init_hca::MPT_BASE_ADDR,
                mpt_entry,
                init_hca::LOG_MPT_SZ,
                variant.limit(limit::LOG_MAX_MPTS),
                1 << variant.limit(limit::LOG2_RSVD_MRWS),
            )?,
            groups: table(
                init_hca::MC_BASE_ADDR,
                1 << log_group,
                init_hca::LOG_MC_TABLE_SZ,
                variant.limit(limit::LOG_MAX_MCG),
                hash_size,
            )?,
            hash_size,
            uars: (variant.uars_size() >> uar_shift) as u32,
            uar_shift,
            key_optimization: init_hca::KEY_OPTIMIZATION.is_set(input),
            check_av_port: init_hca::UDP.is_set(input),
            big_endian_host: init_hca::HE.is_set(input),
            offload: Offload::parse(input),
            ..Self::default()
        };
        if profile.offload.is_some() && !variant.has_checksums() {
            let text = "this card has no checksum offload";
            return Err(Refusal::bad_parameter(Rule::Command, text));
        }
        if variant.has_srq() {
            profile.srqs = table(
                init_hca::SRQC_BASE_ADDR,
                variant.limit(limit::SRQ_ENTRY_SZ),
                init_hca::LOG_NUM_OF_SRQ,
                variant.limit(limit::LOG_MAX_SRQS),
                1 << variant.limit(limit::LOG2_RSVD_SRQS),
            )?;
        }
        if variant.memfree() {
            profile.uar_contexts = table(
                init_hca::UAR_CONTEXT_BASE_ADDR,
                1 << log_uar_context,
                init_hca::LOG_MAX_UARS,
                profile.uars.ilog2(),
                0,
            )?;
            profile.uars = 1 << profile.uar_contexts.log_size;
        }
        profile.arrange(variant, space, input)?;
        Ok(profile)
    }

    /// Places the tables whose size is not given, and checks that no two overlap.
    fn arrange(
        &mut self,
        variant: &Variant,
        space: Range<u64>,
        input: &[u8],
    ) -> Result<(), Refusal> {
        let from = |base: Field, bytes: u64| {
            let base = base.get64(input).min(space.end);
            base..base + bytes
        };
        let mtt_unit = match init_hca::MTT_SEGMENT_SIZE.get(input) {
            _ if variant.memfree() => mtt::SIZE as u64,
            log @ NEGATIVE_SEGMENT_SIZES.. => MTT_SEGMENT >> (8 - log),
            log => MTT_SEGMENT << log,
        };
        let mtts = from(
            init_hca::MTT_BASE_ADDR,
            mtt_unit << variant.limit(limit::LOG2_RSVD_MTTS),
        );
        let rdbs = from(init_hca::RDB_BASE_ADDR, RDB_ENTRY.into());
        let scratch = u64::from(self.uars * variant.limit(limit::UAR_SCRATCH_ENTRY_SZ));
        let tables = [
            self.qps,
            self.extended_qps,
            self.srqs,
            self.cqs,
            self.eqs,
            self.mpts,
            self.groups,
        ];
        // Each with the multiple at which it must start: its size, or that of an entry.
        let by_size = [self.qps, self.srqs, self.cqs, self.mpts, self.uar_contexts]
            .map(|table| table.range())
            .into_iter()
            .chain([from(init_hca::UAR_SCRATCH_BASE_ADDR, scratch), mtts.clone()])
            .map(|range| (range.end - range.start, range));
        let by_entry = [self.extended_qps, self.eqs, self.groups]
            .map(|table| (table.entry, table.range()))
            .into_iter()
            .chain([(RDB_ENTRY.into(), rdbs.clone())]);
        let mut ranges: Vec<_> = by_size.chain(by_entry).collect();
        ranges.retain(|(_, range)| !range.is_empty());
        ranges.sort_by_key(|(_, range)| range.start);

        let mut free = space.start;
        for (alignment, range) in &ranges {
            let misaligned = variant.memfree() && range.start % alignment != 0;
            if range.start < free || range.end > space.end || misaligned {
                let text =
                    format!("the table at {range:x?} overlaps, or is misplaced in {space:x?}");
                return Err(Refusal::bad_parameter(Rule::Command, text));
            }
            free = range.end;
        }
        let next = |end| {
            ranges
                .iter()
                .map(|(_, range)| range.start)
                .find(|&it| it >= end)
                .unwrap_or(space.end)
        };
        self.usable_mtts = mtts.end..next(mtts.end);
        self.rdbs = rdbs.start..next(rdbs.end);
        self.reserved = tables
            .iter()
            .map(Table::reserved_range)
            .chain([mtts])
            .collect();
        Ok(())
    }
}
