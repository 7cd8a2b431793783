// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::{
    mtt::Mtt,
    table::MrTable, //
};
use crate::{
    cmd::{
        Hw2SwMpt,
        Owned,
        Sw2HwMpt, //
    },
    hca::{
        Hca,
        Number,
        Resource, //
    },
    hw::mpt::MptEntry, //
};

/// What a region allows besides local reads.
#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    pub(crate) local_write: bool,
    pub(crate) remote_read: bool,
    pub(crate) remote_write: bool,
    pub(crate) atomic: bool,
}

impl Access {
    pub(crate) const LOCAL_WRITE: Self = Self {
        local_write: true,
        remote_read: false,
        remote_write: false,
        atomic: false,
    };
}

/// The addresses and the pages of a translated region.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The address of the first byte. Its low bits are that byte's offset in the first page.
    pub(crate) iova: u64,
    pub(crate) length: u64,
    pub(crate) page_shift: u32,
    pub(crate) pages: usize,
}

impl Extent {
    /// Returns the MPT's page size field, unless the card would read past the last translation.
    fn log_page_size(&self) -> Option<u8> {
        let page_size = u64::from(1u32.checked_shl(self.page_shift)?);
        let span = self.length.checked_add(self.iova % page_size)?;
        if span.div_ceil(page_size) > self.pages as u64 {
            return None;
        }
        u8::try_from(self.page_shift.checked_sub(MptEntry::MIN_PAGE_SHIFT)?).ok()
    }
}

/// A region that the card may use. Its pages must stay mapped until this has been dropped.
pub(crate) struct Mr<'a> {
    key: u32,
    access: Access,
    log_page_size: u8,
    entry: Owned<'a, Hw2SwMpt, (Number<'a>, Option<Mtt<'a>>)>,
}

impl<'a> Mr<'a> {
    /// Registers every DMA address, untranslated, in the PD numbered `pd`.
    pub(crate) fn physical(hca: &Arc<Hca<'a>>, pd: u32, access: Access) -> Result<Self> {
        let entry = MptEntry {
            physical: true,
            length: u64::MAX,
            ..MptEntry::default()
        };
        Self::register(hca, pd, access, entry, None)
    }

    /// Registers the pages at the DMA addresses that `pages` yields in the PD numbered `pd`.
    pub(crate) fn translated(
        mrs: &Arc<MrTable<'a>>,
        pd: u32,
        access: Access,
        extent: Extent,
        pages: impl Iterator<Item = u64>,
    ) -> Result<Self> {
        let log_page_size = extent.log_page_size().ok_or(EINVAL)?;
        let mtt = Mtt::new(mrs, extent.pages, pages)?;
        let entry = MptEntry {
            log_page_size,
            start: extent.iova,
            length: extent.length,
            mtt_address: mtt.address(),
            ..MptEntry::default()
        };
        Self::register(&mrs.hca, pd, access, entry, Some(mtt))
    }

    fn register(
        hca: &Arc<Hca<'a>>,
        pd: u32,
        access: Access,
        addresses: MptEntry,
        mtt: Option<Mtt<'a>>,
    ) -> Result<Self> {
        let (profile, format) = (&hca.profile, hca.key_format);
        let number = Number::alloc(hca, Resource::Mpt)?;

        let command = Sw2HwMpt {
            index: number.number() & (profile.mpts.count - 1),
            entry: MptEntry {
                status: MptEntry::SOFTWARE_OWNED,
                memory_cycles: true,
                region: true,
                local_read: true,
                local_write: access.local_write,
                remote_read: access.remote_read,
                remote_write: access.remote_write,
                atomic: access.atomic,
                key: format.entry_key(number.number()),
                pd,
                ..addresses
            },
        };
        Ok(Self {
            key: format.key(number.number()),
            access,
            log_page_size: addresses.log_page_size,
            entry: Owned::new(&hca.cmd, command, (number, mtt))?,
        })
    }

    /// The region's local and remote key.
    #[inline]
    pub(crate) fn key(&self) -> u32 {
        self.key
    }

    pub(crate) fn access(&self) -> Access {
        self.access
    }

    /// The size of its pages and the MTT segments that it takes up, unless it is untranslated.
    pub(crate) fn translation(&self) -> Option<(u64, u32)> {
        let (_, mtt) = &*self.entry;
        let shift = MptEntry::MIN_PAGE_SHIFT + u32::from(self.log_page_size);
        Some((1 << shift, mtt.as_ref()?.segments()))
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_mr)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    #[test]
    fn extent_must_lie_within_its_pages() {
        let field = |iova, length, page_shift, pages| {
            let extent = Extent {
                iova,
                length,
                page_shift,
                pages,
            };
            extent.log_page_size()
        };

        assert_eq!(field(0x1000, 0x2000, 12, 2), Some(0));
        assert_eq!(field(0x1001, 0x2000, 12, 2), None);
        assert_eq!(field(0x1001, 0x2000, 21, 1), Some(9));
        assert_eq!(field(1, u64::MAX, 12, usize::MAX), None);
        assert_eq!(field(0, 1, 11, 1), None);
        assert_eq!(field(0, 1, 32, 1), None);
    }

    #[test]
    fn any_extent_is_accepted_only_if_its_last_byte_has_a_page() {
        let mut random = Random::new(1);
        for _ in 0..rounds(2000) {
            let extent = Extent {
                iova: random.u64(),
                length: random.u64() >> random.below(64),
                page_shift: random.below(40),
                pages: (random.u64() >> random.below(64)) as usize,
            };
            if let Some(field) = extent.log_page_size() {
                let page = u128::from(4096u64 << field);
                let end = (u128::from(extent.iova) & (page - 1)) + u128::from(extent.length);
                assert_eq!(u32::from(field) + 12, extent.page_shift);
                assert!(end <= (extent.pages as u128) << extent.page_shift);
            }
        }
    }
}
