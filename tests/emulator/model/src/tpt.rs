// SPDX-License-Identifier: GPL-2.0

//! Translation and protection: memory regions (MPT) and their pages (MTT).

use std::ops::Range;

use fabric::Access;

use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request},
    layout::{mpt, mtt, write_mtt},
    memory::{split, Abort, Footprint},
    report::{Category, Rule},
    tally::Purpose,
    variant::{Chip, PAGE_SHIFT},
};

/// With Sinai's key optimization, these two bits of a key's index must be equal.
const TWIN_BITS: (u32, u32) = (3, 23);
const MTT_ENTRY: u64 = mtt::SIZE as u64;

/// A memory region that the card owns.
#[derive(Debug)]
pub struct Region {
    context: [u8; mpt::SIZE],
    footprint: Footprint,
    key: u32,
    pd: u32,
    start: u64,
    length: u64,
    pages: Option<Pages>,
    translations: u64,
}

/// Where a region's translations are. A physical region has none.
#[derive(Clone, Copy, Debug)]
struct Pages {
    table: u64,
    shift: u32,
    /// The number of the page that holds the region's first byte.
    first: u64,
}

/// A key, as presented from within a protection domain.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub key: u32,
    pub pd: u32,
}

impl Card {
    /// The form in which an MPT entry holds a key: mem-free keys carry their index from bit 8.
    fn stored_key(&self, key: u32) -> u32 {
        if self.variant.memfree() {
            key.rotate_right(8)
        } else {
            key
        }
    }

    pub fn region_index(&self, key: u32) -> u32 {
        self.hca.profile.mpts.index(self.stored_key(key))
    }

    /// How many MTT entries the live regions span.
    pub fn count_translations(&self) -> u64 {
        self.hca.regions.values().map(|it| it.translations).sum()
    }

    pub fn is_in_domain(&self, key: Key) -> bool {
        self.hca
            .regions
            .get(&self.region_index(key.key))
            .is_some_and(|region| region.pd == key.pd)
    }

    /// Checks an access, and returns how to translate it.
    fn authorize(
        &self,
        key: Key,
        address: u64,
        length: u64,
        access: Access,
    ) -> Result<Option<Pages>, Abort> {
        let right = match access {
            Access::LocalRead => mpt::LR,
            Access::LocalWrite => mpt::LW,
            Access::RemoteRead => mpt::RR,
            Access::RemoteWrite => mpt::RW,
            Access::RemoteAtomic => mpt::A,
        };
        let inside = |region: &Region| {
            let end = address
                .checked_sub(region.start)
                .and_then(|at| at.checked_add(length));
            end.is_some_and(|end| end <= region.length)
        };
        let why = match self.hca.regions.get(&self.region_index(key.key)) {
            None => "no such region",
            Some(region) if region.key != self.stored_key(key.key) => "stale key",
            Some(region) if region.pd != key.pd => "other PD",
            Some(region) if !right.is_set(&region.context) => "no such right",
            Some(region) if !inside(region) => "out of bounds",
            Some(region) => return Ok(region.pages),
        };
        self.report.log(
            Category::Error,
            format_args!("{access:?} of {length} bytes at {address:#x} by {key:x?}: {why}"),
        );
        Err(Abort)
    }

    pub fn check_key(&self, key: Key, at: u64, length: u64, access: Access) -> Result<(), Abort> {
        self.authorize(key, at, length, access).map(drop)
    }

    fn translate(&self, pages: Pages, address: u64) -> Result<u64, Abort> {
        let place = pages.table + ((address >> pages.shift) - pages.first) * MTT_ENTRY;
        let mut entry = [0; mtt::SIZE];
        self.context_read(place, &mut entry)?;
        if !mtt::P.is_set(&entry) {
            let text = format!("the MTT entry at {place:#x} is not present");
            self.report.violation(Rule::Translation, text);
            return Err(Abort);
        }
        Ok(mtt::PTAG
            .get64(&entry)
            .wrapping_add(address & ((1 << pages.shift) - 1)))
    }

    pub fn read_by_key(
        &self,
        purpose: Purpose,
        key: Key,
        address: u64,
        buffer: &mut [u8],
        access: Access,
    ) -> Result<(), Abort> {
        let Some(pages) = self.authorize(key, address, buffer.len() as u64, access)? else {
            return self.dma_read(purpose, address, buffer);
        };
        split(address, buffer.len(), 1 << pages.shift).try_for_each(|(at, part)| {
            self.dma_read(
                purpose.translated(),
                self.translate(pages, at)?,
                &mut buffer[part],
            )
        })
    }

    pub fn write_by_key(
        &mut self,
        purpose: Purpose,
        key: Key,
        address: u64,
        data: &[u8],
        access: Access,
    ) -> Result<(), Abort> {
        let Some(pages) = self.authorize(key, address, data.len() as u64, access)? else {
            return self.dma_write(purpose, address, data);
        };
        split(address, data.len(), 1 << pages.shift).try_for_each(|(at, part)| {
            self.dma_write(
                purpose.translated(),
                self.translate(pages, at)?,
                &data[part],
            )
        })
    }

    /// Checks that `count` MTT entries from `address` are the host's to use.
    fn mtt_range(&self, address: u64, count: u64) -> Result<Range<u64>, Refusal> {
        let usable = &self.hca.profile.usable_mtts;
        match address.checked_add(count * MTT_ENTRY) {
            Some(end) if address >= usable.start && end <= usable.end => Ok(address..end),
            _ => Err(Refusal::bad_parameter(
                Rule::Translation,
                format!("{count} MTT entries at {address:#x} are outside {usable:x?}"),
            )),
        }
    }

    pub fn sw2hw_mpt(&mut self, request: &Request) -> Outcome {
        let context: [u8; mpt::SIZE] = request.context();
        let table = self.hca.profile.mpts;
        let index = table.claim(request.modifier, &self.hca.regions)?;
        let key = mpt::MEM_KEY.get(&context);
        if request.modifier != index || table.index(key) != index || !mpt::R_W.is_set(&context) {
            let text = format!(
                "key {key:#x} is not that of a region at {:#x}",
                request.modifier
            );
            return Err(Refusal::bad_parameter(Rule::Command, text));
        }
        let optimized = self.variant.chip == Chip::Sinai && self.hca.profile.key_optimization;
        if optimized && ((key >> TWIN_BITS.0) ^ (key >> TWIN_BITS.1)) & 1 != 0 {
            let text = format!("bits 3 and 23 of key index {key:#x} differ");
            self.report.violation(Rule::SinaiKey, text);
        }

        let (start, length) = (
            mpt::START_ADDRESS.get64(&context),
            mpt::REG_WND_LEN.get64(&context),
        );
        let last = start
            .checked_add(length.saturating_sub(1))
            .ok_or(Refusal::BAD_PARAMETER)?;
        let shift = PAGE_SHIFT + mpt::PAGE_SIZE.get(&context);
        let pages = Pages {
            table: mpt::MTT_ADR.get64(&context),
            shift,
            first: start >> shift,
        };
        let pages = (!mpt::PA.is_set(&context)).then_some(pages);
        let translations = pages.map_or(0, |it| (last >> shift) - it.first + 1);
        let entries = pages.map(|it| self.mtt_range(it.table, translations));
        let held = entries.transpose()?.into_iter().collect();
        let footprint = self.settle(table.address(index), &context, held)?;
        let pd = mpt::PD.get(&context);
        self.hca.regions.insert(
            index,
            Region {
                context,
                footprint,
                key,
                pd,
                start,
                length,
                pages,
                translations,
            },
        );
        Ok(Reply::None)
    }

    pub fn query_mpt(&mut self, request: &Request) -> Outcome {
        let region = self
            .hca
            .regions
            .get(&request.modifier)
            .ok_or_else(|| request.not_owned())?;
        Ok(Reply::context(&mpt::LAYOUT, &region.context))
    }

    pub fn hw2sw_mpt(&mut self, request: &Request) -> Outcome {
        let reply = self.query_mpt(request)?;
        if let Some(eqn) = self.eq_in_region(request.modifier) {
            let text = format!(
                "region {:#x} is taken from under EQ {eqn}",
                request.modifier
            );
            self.report.violation(Rule::ObjectInUse, text);
        }
        if let Some(region) = self.hca.regions.remove(&request.modifier) {
            self.vacate(region.footprint);
        }
        Ok(reply.unless(request.no_output()))
    }

    pub fn write_mtt(&mut self, request: &Request) -> Outcome {
        let address = write_mtt::MTT_ADR.get64(&request.input);
        let range = self.mtt_range(address, request.modifier.into())?;
        self.context_write(range.start, &request.input[write_mtt::SIZE..])?;
        Ok(Reply::None)
    }
}
