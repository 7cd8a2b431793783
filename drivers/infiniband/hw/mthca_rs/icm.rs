// SPDX-License-Identifier: GPL-2.0

//! InfiniHost context memory (ICM): the host memory that a mem-free card keeps its tables in.
//!
//! A table's mutex is held across the commands that map and unmap its chunks.

mod blocks;
mod table;

use core::ops::Range;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use self::table::{
    IcmTable,
    Mapper, //
};
use crate::{
    cmd::{
        Commands,
        DisableLam,
        IcmMapping,
        Owned,
        SetIcmSize,
        UnmapFa,
        UnmapIcmAux, //
    },
    hw::{
        firmware::ICM_PAGE_SIZE,
        mpt::mtt_entry, //
    },
    log::debug,
    profile::{
        Limits,
        Profile,
        Table, //
    },
    sys::dma::Be64, //
};

pub(crate) use self::blocks::DmaBlocks;

/// Auxiliary memory holds the firmware's page tables for ICM, about 1/500 of its size. A request
/// for more than this fraction, beyond a fixed allowance, is taken for garbage rather than left to
/// drain the host's memory.
const MAX_AUXILIARY_FRACTION: u64 = 32;
const AUXILIARY_ALLOWANCE: u64 = 16 << 20;

/// Allocates memory for the firmware, and names the `purpose` if that fails.
pub(crate) fn allocate<'a>(
    cmd: &Arc<Commands<'a>>,
    icm_pages: u64,
    purpose: &str,
) -> Result<DmaBlocks<'a>> {
    let dev = cmd.pci().dev();
    let bytes = icm_pages as usize * ICM_PAGE_SIZE;

    debug!(dev, "{} KiB for {}\n", bytes >> 10, purpose);
    DmaBlocks::new(cmd.pci(), bytes)
        .inspect_err(|_| dev_err!(dev, "cannot allocate {} KiB for {}\n", bytes >> 10, purpose))
}

fn map_auxiliary<'a>(
    cmd: &Arc<Commands<'a>>,
    bytes: u64,
) -> Result<Owned<'a, UnmapIcmAux, DmaBlocks<'a>>> {
    let pages = cmd.run(SetIcmSize { bytes })?;
    if pages > (bytes / MAX_AUXILIARY_FRACTION + AUXILIARY_ALLOWANCE) / ICM_PAGE_SIZE as u64 {
        dev_err!(
            cmd.pci().dev(),
            "the firmware asks for {pages} auxiliary pages for {bytes} bytes of context\n"
        );
        return Err(ENODEV);
    }

    let memory = allocate(cmd, pages, "the context's page tables")?;
    cmd.map_auxiliary(memory)
}

/// Backs ICM with host memory, which is zeroed because the firmware counts on that.
impl<'a> Mapper for Arc<Commands<'a>> {
    type Mapping = IcmMapping<'a, DmaBlocks<'a>>;

    fn map(&self, address: u64, bytes: usize) -> Result<Self::Mapping> {
        self.map_icm(address, DmaBlocks::new(self.pci(), bytes)?)
    }
}

type HostTable<'a> = Pin<KBox<IcmTable<Arc<Commands<'a>>>>>;

/// The fields are in the order of teardown.
struct Tables<'a> {
    multicast: HostTable<'a>,
    srqs: HostTable<'a>,
    cqs: HostTable<'a>,
    rdbs: HostTable<'a>,
    extended_qps: HostTable<'a>,
    qps: HostTable<'a>,
    mpts: HostTable<'a>,
    mtts: HostTable<'a>,
    eqs: HostTable<'a>,
}

impl<'a> Tables<'a> {
    /// Maps the firmware's own entries, and all of those tables that are not mapped on demand.
    fn map(cmd: &Arc<Commands<'a>>, limits: &Limits, profile: &Profile) -> Result<Self> {
        let table = |region, reserved| IcmTable::new(cmd.clone(), region, reserved);

        Ok(Self {
            eqs: table(profile.eqs, profile.eqs.count)?,
            mtts: table(profile.mtts, limits.mtts.reserved)?,
            mpts: table(profile.mpts, limits.mpts.reserved)?,
            qps: table(profile.qps, limits.qps.reserved)?,
            extended_qps: table(profile.extended_qps, limits.qps.reserved)?,
            rdbs: table(profile.rdbs, 0)?,
            cqs: table(profile.cqs, limits.cqs.reserved)?,
            srqs: table(profile.srqs, limits.srqs.reserved.min(profile.srqs.count))?,
            // The card looks up any group that a packet names.
            multicast: table(profile.multicast, profile.multicast.count)?,
        })
    }

    fn get(&self, table: Table) -> &HostTable<'a> {
        match table {
            Table::Qp => &self.qps,
            Table::ExtendedQp => &self.extended_qps,
            Table::Rdb => &self.rdbs,
            Table::Cq => &self.cqs,
            Table::Srq => &self.srqs,
            Table::Mpt => &self.mpts,
            Table::Mtt => &self.mtts,
        }
    }

    fn all(&self) -> [&HostTable<'a>; 9] {
        [
            &self.multicast,
            &self.srqs,
            &self.cqs,
            &self.rdbs,
            &self.extended_qps,
            &self.qps,
            &self.mpts,
            &self.mtts,
            &self.eqs,
        ]
    }
}

/// All the host memory that the firmware has been given. The fields are in the order of teardown.
pub(crate) struct Icm<'a> {
    tables: Tables<'a>,
    _auxiliary: Owned<'a, UnmapIcmAux, DmaBlocks<'a>>,
    _area: Owned<'a, UnmapFa, DmaBlocks<'a>>,
    _attached_memory: Option<Owned<'a, DisableLam>>,
}

impl<'a> Icm<'a> {
    /// Maps the tables for firmware that runs in `area`.
    pub(crate) fn new(
        cmd: &Arc<Commands<'a>>,
        limits: &Limits,
        profile: &Profile,
        attached_memory: Option<Owned<'a, DisableLam>>,
        area: Owned<'a, UnmapFa, DmaBlocks<'a>>,
    ) -> Result<Self> {
        let auxiliary = map_auxiliary(cmd, profile.size)?;
        Ok(Self {
            tables: Tables::map(cmd, limits, profile)?,
            _auxiliary: auxiliary,
            _area: area,
            _attached_memory: attached_memory,
        })
    }

    /// Makes `entries` usable by the card until the matching [`Self::release`].
    pub(crate) fn acquire(&self, table: Table, entries: Range<u32>) -> Result {
        self.tables.get(table).acquire(entries)
    }

    pub(crate) fn release(&self, table: Table, entries: Range<u32>) {
        self.tables.get(table).release(entries);
    }

    /// The card reads no entry before the command that registers its region.
    pub(crate) fn write_mtt(
        &self,
        offset: u64,
        count: usize,
        mut pages: impl Iterator<Item = u64>,
    ) -> Result {
        let mtts = &self.tables.mtts;
        mtts.write::<Be64>(offset, count, |chunk, offset, left| {
            let cells = chunk.memory()?.cells_from(offset).ok_or(EINVAL)?;
            for cell in cells.iter().take(left) {
                cell.set(mtt_entry(pages.next().ok_or(EINVAL)?));
            }
            Ok(left.min(cells.len()))
        })
    }

    /// The host memory that backs the tables now.
    pub(crate) fn mapped_bytes(&self) -> usize {
        self.tables
            .all()
            .iter()
            .map(|table| table.mapped_bytes())
            .sum()
    }
}
