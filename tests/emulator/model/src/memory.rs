// SPDX-License-Identifier: GPL-2.0

//! The card's accesses to memory: DMA, and context memory, which is ICM or the card's own DDR.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use crate::{
    card::Card, host::Unmapped, layout::query_fw, report::Rule, tally::Purpose, variant::PAGE,
};

/// An access failed. If the driver is to blame, that has been reported.
#[derive(Clone, Copy, Debug)]
pub struct Abort;

/// The host memory that a mem-free card has been lent.
#[derive(Debug, Default)]
pub struct Icm {
    pub firmware_pages: u64,
    pub aux_pages: u64,
    /// What `SET_ICM_SIZE` said.
    pub size: u64,
    /// The bus address of each mapped page, by its ICM address.
    pub pages: HashMap<u64, u64>,
    /// How many live objects are in each page.
    pub holds: HashMap<u64, u32>,
    /// Pages that were not zero when mapped. Only `INIT_HCA` tells which of them may be.
    pub dirty: BTreeSet<u64>,
}

/// The addresses of the pages that a range touches.
pub fn pages(range: &Range<u64>) -> impl Iterator<Item = u64> {
    let end = if range.is_empty() { 0 } else { range.end };
    (range.start & !(PAGE - 1)..end).step_by(PAGE as usize)
}

/// Splits `length` bytes at `address` at multiples of `page`, into addresses and buffer ranges.
pub fn split(address: u64, length: usize, page: u64) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, at) = (done, address.wrapping_add(done as u64));
        done += (length - done).min((page - at % page) as usize);
        (start < length).then_some((at, start..done))
    })
}

/// An object's place in context memory, and the other ranges that it depends on.
#[derive(Debug)]
pub struct Footprint {
    address: u64,
    stored: Vec<u8>,
    held: Vec<Range<u64>>,
}

impl Card {
    fn unmapped(&self, verb: &str, Unmapped(address): Unmapped) -> Abort {
        let text = format!("the card is to {verb} {address:#x}, which is not mapped for that");
        self.report.violation(Rule::Dma, text);
        Abort
    }

    pub fn dma_read(&self, purpose: Purpose, address: u64, buffer: &mut [u8]) -> Result<(), Abort> {
        let in_ddr = address.checked_sub(self.firmware.ddr_start);
        if let Some(()) = in_ddr.and_then(|offset| self.firmware.ddr.read(offset, buffer)) {
            return Ok(());
        }
        self.masters().then_some(()).ok_or(Abort)?;
        self.counters
            .dma
            .borrow_mut()
            .count(purpose, address, false);
        self.host
            .read(address, buffer)
            .map_err(|error| self.unmapped("read", error))
    }

    pub fn dma_write(&mut self, purpose: Purpose, address: u64, data: &[u8]) -> Result<(), Abort> {
        let in_ddr = address.checked_sub(self.firmware.ddr_start);
        if let Some(()) = in_ddr.and_then(|offset| self.firmware.ddr.write(offset, data)) {
            return Ok(());
        }
        self.masters().then_some(()).ok_or(Abort)?;
        self.counters.dma.get_mut().count(purpose, address, true);
        self.host
            .write(address, data)
            .map_err(|error| self.unmapped("write", error))
    }

    /// The bus address of the last byte of the card's own memory.
    pub fn ddr_end(&self) -> u64 {
        self.firmware.ddr_start + self.variant.ddr - 1
    }

    /// The addresses that context tables may have.
    pub fn context_space(&self) -> Range<u64> {
        if self.variant.memfree() {
            0..self.firmware.icm.size
        } else {
            let firmware = self.variant.firmware_value(query_fw::FW_BASE_ADDR);
            self.firmware.ddr_start..self.ddr_end() - firmware
        }
    }

    pub fn context_to_bus(&self, address: u64) -> Result<u64, Abort> {
        let bus = if self.variant.memfree() {
            let page = self.firmware.icm.pages.get(&(address & !(PAGE - 1)));
            page.map(|page| page + address % PAGE)
        } else {
            self.context_space().contains(&address).then_some(address)
        };
        bus.ok_or_else(|| {
            let text = format!("there is no context memory at {address:#x}");
            self.report.violation(Rule::IcmUnmapped, text);
            Abort
        })
    }

    pub fn context_read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Abort> {
        split(address, buffer.len(), PAGE).try_for_each(|(at, part)| {
            self.dma_read(Purpose::Icm, self.context_to_bus(at)?, &mut buffer[part])
        })
    }

    pub fn context_write(&mut self, address: u64, data: &[u8]) -> Result<(), Abort> {
        split(address, data.len(), PAGE).try_for_each(|(at, part)| {
            self.dma_write(Purpose::Icm, self.context_to_bus(at)?, &data[part])
        })
    }

    /// Checks that `ranges` are backed, and notes that they must stay so.
    pub fn hold(&mut self, ranges: &[Range<u64>]) -> Result<(), Abort> {
        for page in ranges.iter().flat_map(pages) {
            self.context_to_bus(page)?;
        }
        for page in ranges.iter().flat_map(pages) {
            *self.firmware.icm.holds.entry(page).or_default() += 1;
        }
        Ok(())
    }

    /// Puts a new object's context at `address`. It also needs the ranges in `held`.
    pub fn settle(
        &mut self,
        address: u64,
        context: &[u8],
        mut held: Vec<Range<u64>>,
    ) -> Result<Footprint, Abort> {
        held.push(address..address + context.len() as u64);
        self.context_write(address, context)?;
        self.hold(&held)?;
        Ok(Footprint {
            address,
            stored: context.to_vec(),
            held,
        })
    }

    /// Adds to the ranges that an object needs.
    pub fn extend(&mut self, footprint: &mut Footprint, range: Range<u64>) -> Result<(), Abort> {
        self.hold(std::slice::from_ref(&range))?;
        footprint.held.push(range);
        Ok(())
    }

    /// The card works from a cached context, so this is where a host's scribbling shows.
    fn verify(&self, footprint: &Footprint) {
        let mut found = vec![0; footprint.stored.len()];
        if self.context_read(footprint.address, &mut found).is_ok() && found != footprint.stored {
            let text = format!("the host changed the context at {:#x}", footprint.address);
            self.report.violation(Rule::ContextOverwritten, text);
        }
    }

    /// Writes a changed context back.
    pub fn store(&mut self, footprint: &mut Footprint, context: &[u8]) -> Result<(), Abort> {
        self.verify(footprint);
        footprint.stored.copy_from_slice(context);
        self.context_write(footprint.address, context)
    }

    /// Gives an object's memory back to the host.
    pub fn vacate(&mut self, footprint: Footprint) {
        self.verify(&footprint);
        for page in footprint.held.iter().flat_map(pages) {
            let holds = &mut self.firmware.icm.holds;
            match holds.get_mut(&page) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(holds.remove(&page)),
            }
        }
    }
}
