// SPDX-License-Identifier: GPL-2.0

//! The memory behind the tables that the card keeps its objects in.

use core::ops::Range;

use kernel::{
    io::{
        Io,
        Mmio,
        Region, //
    },
    prelude::*,
    sync::Arc, //
};

use crate::{
    cmd::{
        Commands,
        Owned,
        SysDis,
        WriteMtt, //
    },
    hw::mpt::{
        mtt_entry,
        MTT_ENTRY_SIZE, //
    },
    icm::Icm,
    profile::Table, //
};

/// Where the tables are. The value also keeps the firmware running, and stops it when dropped.
pub(crate) enum ContextMemory<'a> {
    /// In host memory, mapped on demand.
    Icm(KBox<Icm<'a>>),
    /// On the card, where every table is always present.
    Ddr {
        mtt: MttAccess<'a>,
        _firmware: Owned<'a, SysDis>,
    },
}

/// The way to an MTT in the card's memory.
pub(crate) enum MttAccess<'a> {
    /// BAR 4 shows it at `offset`.
    Direct { ddr: Mmio<'a, Region>, offset: u64 },
    /// The memory is hidden, and only the firmware can write to the table at `base`.
    Command { cmd: Arc<Commands<'a>>, base: u64 },
}

impl<'a> ContextMemory<'a> {
    #[inline]
    pub(crate) fn icm(&self) -> Option<&Icm<'a>> {
        match self {
            Self::Icm(icm) => Some(icm),
            Self::Ddr { .. } => None,
        }
    }

    /// Makes `entries` usable by the card until the matching [`Self::release`].
    #[inline]
    pub(crate) fn acquire(&self, table: Table, entries: Range<u32>) -> Result {
        self.icm().map_or(Ok(()), |icm| icm.acquire(table, entries))
    }

    #[inline]
    pub(crate) fn release(&self, table: Table, entries: Range<u32>) {
        self.icm().inspect(|icm| icm.release(table, entries));
    }

    /// Enters `count` of `pages` at byte `at` of the MTT, in segments that have been acquired.
    #[inline(never)]
    pub(crate) fn write_mtt(
        &self,
        at: u64,
        count: usize,
        pages: impl Iterator<Item = u64>,
    ) -> Result {
        match self {
            Self::Icm(icm) => icm.write_mtt(at, count, pages),
            Self::Ddr {
                mtt: MttAccess::Direct { ddr, offset },
                ..
            } => {
                let (ddr, mut pages) = (*ddr, pages);
                let mut next = (offset + at) as usize;
                for _ in 0..count {
                    ddr.try_write64(mtt_entry(pages.next().ok_or(EINVAL)?).swap_bytes(), next)?;
                    next += MTT_ENTRY_SIZE;
                }
                Ok(())
            }
            Self::Ddr {
                mtt: MttAccess::Command { cmd, base },
                ..
            } => WriteMtt::send(cmd, base + at, count, &mut { pages }),
        }
    }
}
