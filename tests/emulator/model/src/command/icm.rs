// SPDX-License-Identifier: GPL-2.0

//! The commands by which a mem-free card borrows host memory.

use super::{Outcome, Refusal, Reply, Request, Status};
use crate::{
    card::{Card, Phase},
    layout::{mapping, query_fw},
    memory::Abort,
    report::Rule,
    tally::Purpose,
    variant::PAGE,
};

/// The largest block that one entry may describe, in pages. Assumed.
const LOG_LARGEST_BLOCK: u32 = 19;

/// The bytes of auxiliary memory that describe a page of ICM.
const AUX_ENTRY: u64 = 8;

/// How much ICM the auxiliary memory for `icm_size` has room to describe. To pass `icm_size` is a
/// violation, but works up to here, as iPXE does it on real cards.
pub fn reach(icm_size: u64) -> u64 {
    icm_size.next_multiple_of(PAGE / AUX_ENTRY * PAGE)
}

/// The ICM address and the bus address of each page in a mailbox of mappings.
fn mapped_pages(request: &Request) -> Result<Vec<(u64, u64)>, Refusal> {
    let mut pages = Vec::new();
    for entry in request.input.chunks(mapping::SIZE) {
        let (icm, bus) = (mapping::VA.get64(entry), mapping::PA.get64(entry));
        let log_pages = mapping::LOG2SIZE.get(entry);
        if log_pages > LOG_LARGEST_BLOCK || bus % (PAGE << log_pages) != 0 {
            let text = format!("2^{log_pages} pages at {bus:#x} are not aligned to their size");
            return Err(Refusal::bad_parameter(Rule::Command, text));
        }
        let offsets = (0..PAGE << log_pages).step_by(PAGE as usize);
        pages.extend(offsets.map(|offset| (icm.saturating_add(offset), bus + offset)));
    }
    Ok(pages)
}

fn out_of_order(text: &str) -> Refusal {
    Refusal::breach(Status::BadSystemState, Rule::Command, text)
}

impl Card {
    /// Auxiliary memory: eight bytes for each page, and usually two pages more. This fits the one
    /// real answer that is known, 1240 KiB for 629104 KiB.
    fn aux_pages(&self, icm_size: u64) -> u64 {
        (icm_size.div_ceil(PAGE) * AUX_ENTRY).div_ceil(PAGE) + self.variant.spare_aux_pages
    }

    fn is_zero(&self, purpose: Purpose, bus: u64) -> Result<bool, Abort> {
        let mut page = [0; PAGE as usize];
        self.dma_read(purpose, bus, &mut page)?;
        Ok(page == [0; PAGE as usize])
    }

    /// Takes pages for the firmware's own use, and returns their number.
    fn take_private(&mut self, request: &Request, what: &str) -> Result<u64, Refusal> {
        let pages = mapped_pages(request)?;
        for &(_, bus) in &pages {
            if !self.is_zero(Purpose::Firmware, bus)? {
                let text = format!("the {what} page at {bus:#x} is not zero");
                self.report.violation(Rule::IcmNotZero, text);
            }
            // The firmware leaves its mark, so a page that is given twice is noticed.
            self.dma_write(Purpose::Firmware, bus, what.as_bytes())?;
        }
        Ok(pages.len() as u64)
    }

    pub fn map_fa(&mut self, request: &Request) -> Outcome {
        self.firmware.icm.firmware_pages += self.take_private(request, "firmware")?;
        Ok(Reply::None)
    }

    pub fn run_fw(&mut self, _: &Request) -> Outcome {
        if self.firmware.icm.firmware_pages < self.variant.firmware_value(query_fw::FW_PAGES) {
            return Err(out_of_order("the firmware area is too small"));
        }
        self.firmware.phase = Phase::Running;
        Ok(Reply::None)
    }

    pub fn unmap_fa(&mut self, _: &Request) -> Outcome {
        if self.firmware.icm.aux_pages != 0 {
            self.report
                .violation(Rule::ObjectsLeft, "auxiliary memory is left at UNMAP_FA");
        }
        self.firmware.icm = Default::default();
        self.firmware.phase = Phase::Reset;
        Ok(Reply::None)
    }

    pub fn set_icm_size(&mut self, request: &Request) -> Outcome {
        if self.firmware.icm.aux_pages != 0 {
            return Err(out_of_order("auxiliary memory is mapped already"));
        }
        if request.in_param > self.variant.icm_size() {
            return Err(Status::ExceedsLimit.into());
        }
        self.firmware.icm.size = request.in_param;
        Ok(Reply::Immediate(self.aux_pages(request.in_param)))
    }

    pub fn map_icm_aux(&mut self, request: &Request) -> Outcome {
        if self.firmware.icm.size == 0 {
            return Err(out_of_order("the size of ICM has not been set"));
        }
        self.firmware.icm.aux_pages += self.take_private(request, "auxiliary")?;
        Ok(Reply::None)
    }

    pub fn unmap_icm_aux(&mut self, _: &Request) -> Outcome {
        let icm = &mut self.firmware.icm;
        if let Some(first) = icm.pages.keys().min() {
            let text = format!("{} ICM pages from {first:#x} are left", icm.pages.len());
            self.report.violation(Rule::ObjectsLeft, text);
        }
        icm.pages.clear();
        icm.aux_pages = 0;
        Ok(Reply::None)
    }

    pub fn map_icm(&mut self, request: &Request) -> Outcome {
        let size = self.firmware.icm.size;
        if self.firmware.icm.aux_pages < self.aux_pages(size) {
            return Err(out_of_order("there is too little auxiliary memory"));
        }
        let pages = mapped_pages(request)?;
        // The C driver maps 256 KiB even for a smaller table, so only the start has to be inside.
        if let Some(&(start, _)) = pages.first().filter(|page| page.0 >= size) {
            let text = format!("{start:#x} is beyond ICM");
            if start >= reach(size) {
                return Err(Refusal::bad_parameter(Rule::Command, text));
            }
            self.report
                .violation(Rule::Command, format_args!("MAP_ICM: {text}"));
        }
        for (page, bus) in pages {
            if !self.is_zero(Purpose::Icm, bus)? {
                self.firmware.icm.dirty.insert(page);
            }
            // The C driver maps a process's records again, which is harmless as the page is the same.
            let replaced = self
                .firmware
                .icm
                .pages
                .insert(page, bus)
                .is_some_and(|old| old != bus);
            if replaced && !self.hca.profile.uar_contexts.range().contains(&page) {
                self.check_unused(page, "replaced");
            }
        }
        if self.firmware.phase == Phase::Open {
            self.judge_dirty_pages();
        }
        Ok(Reply::None)
    }

    /// The firmware takes new contexts to be zero. Doorbell records belong to software, and the C
    /// driver does not clear the page of EQ contexts.
    pub(super) fn judge_dirty_pages(&mut self) {
        let profile = &self.hca.profile;
        let exempt = [profile.uar_contexts.range(), profile.eqs.range()];
        let dirty = std::mem::take(&mut self.firmware.icm.dirty);
        if let Some(page) = dirty
            .iter()
            .find(|page| !exempt.iter().any(|it| it.contains(page)))
        {
            let text = format!("the ICM page at {page:#x} was not zero when it was mapped");
            self.report.violation(Rule::IcmNotZero, text);
        }
    }

    fn check_unused(&self, page: u64, verb: &str) {
        if self.firmware.icm.holds.contains_key(&page) {
            let text = format!("the ICM page at {page:#x} is {verb} while the card uses it");
            self.report.violation(Rule::IcmInUse, text);
        }
    }

    /// Pages that are not mapped are skipped: the C driver unmaps more than it has mapped.
    pub fn unmap_icm(&mut self, request: &Request) -> Outcome {
        let start = request.in_param;
        let icm = &self.firmware.icm;
        if start % PAGE != 0 || start >= icm.size && !icm.pages.contains_key(&start) {
            return Err(Refusal::bad_parameter(
                Rule::Command,
                format!("{start:#x} is no ICM page"),
            ));
        }
        let end = (start + u64::from(request.modifier) * PAGE).min(self.variant.icm_size());
        for page in (start..end).step_by(PAGE as usize) {
            self.check_unused(page, "unmapped");
            self.firmware.icm.pages.remove(&page);
            self.firmware.icm.dirty.remove(&page);
        }
        Ok(Reply::None)
    }
}
