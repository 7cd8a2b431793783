// SPDX-License-Identifier: GPL-2.0

//! Object numbers, with the context memory that each one needs.

use core::ops::Range;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::Hca;
use crate::{
    allocator::Allocator,
    cmd::SpecialQp,
    hw::NUMBER_MASK,
    log::warn_limited,
    params::Request,
    profile::{
        Limits,
        Profile,
        Table, //
    },
};

/// In a packet this number stands for a multicast group, so no QP can have it.
const MULTICAST_QPN: u32 = NUMBER_MASK;

/// The kinds of object that are known to the card by a number.
#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Qp,
    Cq,
    Srq,
    Mpt,
    Pd,
    Uar,
}

impl Resource {
    /// The table's name for the administrator.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Qp => "qp",
            Self::Cq => "cq",
            Self::Srq => "srq",
            Self::Mpt => "mr",
            Self::Pd => "pd",
            Self::Uar => "uar",
        }
    }

    /// The module parameter that sizes the table, if one does.
    pub(crate) fn parameter(self) -> Option<&'static str> {
        match self {
            Self::Qp => Some(Request::DEFAULT.num_qp.name),
            Self::Cq => Some(Request::DEFAULT.num_cq.name),
            Self::Mpt => Some(Request::DEFAULT.num_mpt.name),
            Self::Srq | Self::Pd | Self::Uar => None,
        }
    }

    /// The tables in which such an object has entries.
    fn tables(self) -> &'static [Table] {
        match self {
            Self::Qp => &[Table::Qp, Table::ExtendedQp, Table::Rdb],
            Self::Cq => &[Table::Cq],
            Self::Srq => &[Table::Srq],
            Self::Mpt => &[Table::Mpt],
            Self::Pd | Self::Uar => &[],
        }
    }

    #[cold]
    fn exhausted(self, hca: &Hca<'_>) -> Error {
        let (dev, name) = (hca.dev(), self.name());
        match self.parameter() {
            Some(size) => warn_limited!(dev, "the {name} table is full (see {size})\n"),
            None => warn_limited!(dev, "the {name} table is full\n"),
        }
        ENOMEM
    }
}

/// The ordinary QP numbers by which the card knows the special QPs.
struct SpecialQps {
    first: u32,
    taken: [bool; Self::COUNT as usize],
}

impl SpecialQps {
    /// Each kind has an even number for port 1 and the next for port 2, even on a one-port card.
    const PER_KIND: u32 = 2;
    const COUNT: u32 = 2 * Self::PER_KIND;

    fn new(limits: &Limits) -> Self {
        Self {
            first: limits.qps.reserved.next_multiple_of(Self::PER_KIND),
            taken: Default::default(),
        }
    }

    /// The number for port 1.
    fn base(&self, kind: SpecialQp) -> u32 {
        self.first + kind as u32 * Self::PER_KIND
    }

    fn slot(&mut self, qpn: u32) -> Option<&mut bool> {
        self.taken.get_mut(qpn.checked_sub(self.first)? as usize)
    }
}

/// The allocators of all numbered objects.
pub(crate) struct Numbers {
    special: SpecialQps,
    qps: Allocator,
    cqs: Allocator,
    srqs: Allocator,
    mpts: Allocator,
    pds: Allocator,
    uars: Allocator,
}

impl Numbers {
    #[inline(never)]
    pub(crate) fn new(limits: &Limits, profile: &Profile) -> Result<KBox<Self>> {
        let special = SpecialQps::new(limits);
        let reserved_qps = special.first + SpecialQps::COUNT;
        // A card without SRQs gets a table whose one entry is reserved.
        let (srqs, reserved_srqs) = match profile.srqs.count {
            0 => (1, 1),
            count => (count, limits.srqs.reserved),
        };
        let uars = limits.uars;

        let numbers = Self {
            special,
            qps: Allocator::new(profile.qps.count, NUMBER_MASK, reserved_qps)?,
            cqs: Allocator::new(profile.cqs.count, NUMBER_MASK, limits.cqs.reserved)?,
            // Tavor's receive doorbell takes QP and SRQ numbers alike, so the latter stay small.
            srqs: Allocator::new(srqs, srqs - 1, reserved_srqs)?,
            mpts: Allocator::new(profile.mpts.count, u32::MAX, limits.mpts.reserved)?,
            pds: Allocator::new(profile.num_pds, NUMBER_MASK, limits.pds.reserved)?,
            uars: Allocator::new(uars.max, uars.max - 1, uars.reserved)?,
        };
        Ok(KBox::new(numbers, GFP_KERNEL)?)
    }

    pub(super) fn of(&mut self, resource: Resource) -> &mut Allocator {
        match resource {
            Resource::Qp => &mut self.qps,
            Resource::Cq => &mut self.cqs,
            Resource::Srq => &mut self.srqs,
            Resource::Mpt => &mut self.mpts,
            Resource::Pd => &mut self.pds,
            Resource::Uar => &mut self.uars,
        }
    }

    fn free(&mut self, resource: Resource, number: u32) {
        match (resource, self.special.slot(number)) {
            (Resource::Qp, Some(taken)) => *taken = false,
            _ => self.of(resource).free(number),
        }
    }
}

/// Takes a number that a packet can be sent to.
fn next_qpn(qps: &mut Allocator) -> Option<u32> {
    // A second try gets the same entry with other upper bits, if the table leaves room for any.
    for _ in 0..2 {
        match qps.alloc()? {
            MULTICAST_QPN => qps.free(MULTICAST_QPN),
            qpn => return Some(qpn),
        }
    }
    None
}

/// An object's number. Its entries in the card's tables are usable while this exists.
///
/// Dropping it may sleep.
pub(crate) struct Number<'a> {
    hca: Arc<Hca<'a>>,
    resource: Resource,
    number: u32,
    /// The tables in which [`Self::entries`] have been acquired.
    acquired: &'static [Table],
    set_aside: bool,
}

impl<'a> Number<'a> {
    pub(crate) fn alloc(hca: &Arc<Hca<'a>>, resource: Resource) -> Result<Self> {
        let number = hca.numbers.lock().of(resource).alloc();
        let number = number.ok_or_else(|| resource.exhausted(hca))?;
        Self::back(hca, resource, number)
    }

    /// Takes over `number`, which the caller has allocated.
    fn back(hca: &Arc<Hca<'a>>, resource: Resource, number: u32) -> Result<Self> {
        let mut this = Self {
            hca: hca.clone(),
            resource,
            number,
            acquired: &[],
            set_aside: false,
        };

        let tables = hca.memory.icm().map_or(&[][..], |_| resource.tables());
        for (index, &table) in tables.iter().enumerate() {
            hca.memory.acquire(table, this.entries(table))?;
            this.acquired = &tables[..=index];
        }
        Ok(this)
    }

    #[inline]
    fn entries(&self, table: Table) -> Range<u32> {
        let profile = &self.hca.profile;
        if let Table::Rdb = table {
            return profile.rdb_entries(self.number);
        }

        let index = self.number & (profile.region(table).count - 1);
        index..index + 1
    }

    #[inline]
    pub(crate) fn number(&self) -> u32 {
        self.number
    }

    /// Keeps the number and its context from other objects until the card's next reset.
    pub(crate) fn set_aside(&mut self) {
        self.set_aside = true;
    }

    pub(crate) fn hca(&self) -> &Hca<'a> {
        &self.hca
    }
}

impl Drop for Number<'_> {
    fn drop(&mut self) {
        if self.set_aside {
            return;
        }
        for &table in self.acquired.iter().rev() {
            self.hca.memory.release(table, self.entries(table));
        }
        self.hca.numbers.lock().free(self.resource, self.number);
    }
}

impl<'a> Hca<'a> {
    pub(crate) fn alloc_qpn(self: &Arc<Self>) -> Result<Number<'a>> {
        let qpn = next_qpn(&mut self.numbers.lock().qps);
        let qpn = qpn.ok_or_else(|| Resource::Qp.exhausted(self))?;
        Number::back(self, Resource::Qp, qpn)
    }

    /// Claims the number of a port's QP0 or QP1. Fails with `EBUSY` if that QP exists.
    pub(crate) fn alloc_special_qpn(
        self: &Arc<Self>,
        kind: SpecialQp,
        port: u8,
    ) -> Result<Number<'a>> {
        if !(1..=self.limits.num_ports).contains(&port) {
            return Err(EINVAL);
        }

        let qpn = self.special_qpn(kind) + u32::from(port - 1);
        if core::mem::replace(self.numbers.lock().special.slot(qpn).ok_or(EINVAL)?, true) {
            return Err(EBUSY);
        }
        Number::back(self, Resource::Qp, qpn)
    }

    /// The number of port 1's QP0 or QP1.
    pub(crate) fn special_qpn(&self, kind: SpecialQp) -> u32 {
        SpecialQps::new(&self.limits).base(kind)
    }

    /// How many of a resource are in use, and how many can be.
    pub(crate) fn usage(&self, resource: Resource) -> (u32, u32) {
        let mut numbers = self.numbers.lock();
        let allocator = numbers.of(resource);
        (allocator.used(), allocator.capacity())
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_numbers)]
mod tests {
    use super::*;

    #[test]
    fn last_qp_of_the_table_never_gets_the_multicast_number() -> Result {
        let mut qps = Allocator::new(1 << 16, NUMBER_MASK, 0xffff)?;

        for upper in Iterator::chain(0..0xff, 0..2) {
            let qpn = next_qpn(&mut qps).ok_or(ENOMEM)?;
            assert_eq!(qpn, upper << 16 | 0xffff);
            assert_eq!(next_qpn(&mut qps), None);
            qps.free(qpn);
        }
        Ok(())
    }
}
