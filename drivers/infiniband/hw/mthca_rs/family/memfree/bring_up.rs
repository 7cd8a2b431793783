// SPDX-License-Identifier: GPL-2.0

//! Starts mem-free firmware, which lives with the contexts in host memory.

use core::ops::Range;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::MemFree;
use crate::{
    cmd::{
        store_u64s,
        CommandError,
        Commands,
        DisableLam,
        EnableLam,
        IcmMapping,
        Owned,
        QueryFw,
        RunFw,
        SetIcmSize,
        Status,
        UnmapFa,
        UnmapIcmAux, //
    },
    hca::{
        icm::{
            IcmTable,
            Mapper, //
        },
        sizing::log,
        ContextMemory,
        Firmware,
        KeyFormat,
        Limits,
        Link,
        Profile,
        Resource,
        Table, //
    },
    hw::{
        firmware::ICM_PAGE_SIZE,
        mpt::{
            mtt_entry,
            MTT_ENTRY_SIZE, //
        },
        setup::HcaSetup, //
    },
    log::debug,
    sys::{
        dma::DmaBlocks,
        pci::Function, //
    },
};

/// Auxiliary memory holds the firmware's page tables for ICM, about 1/500 of its size. A request
/// for more than this fraction, beyond a fixed allowance, is taken for garbage rather than left to
/// drain the host's memory.
const MAX_AUXILIARY_FRACTION: u64 = 32;
const AUXILIARY_ALLOWANCE: u64 = 16 << 20;

pub(super) fn start(link: &Link) -> Result<Firmware> {
    let info = link.cmd.run(QueryFw)?;
    let attached_memory = enable_attached_memory(link)?;
    let area = allocate(link, info.pages.into(), "the firmware")?;
    let area = link.cmd.map_firmware_area(area)?;
    link.cmd.run(RunFw)?;

    let (limits, profile) = link.plan::<MemFree>(|limits| 0..limits.max_icm_size)?;
    let auxiliary = map_auxiliary(link, profile.size)?;
    let memory = Icm {
        tables: Tables::map(link, &limits, &profile)?,
        _auxiliary: auxiliary,
        _area: area,
        _attached_memory: attached_memory,
    };

    let records = profile.uar_contexts;
    Ok(Firmware {
        own_setup: HcaSetup {
            log_uarc_size: log(records.entry_size / ICM_PAGE_SIZE as u32),
            log_uars: log(records.count),
            uarc_base: records.base,
            ..HcaSetup::default()
        },
        key_format: if profile.sinai_key_rule {
            KeyFormat::Sinai
        } else {
            KeyFormat::Rotated
        },
        reports_revision: false,
        info,
        limits,
        profile,
        memory: KBox::new(memory, GFP_KERNEL)?,
    })
}

/// Some boards carry memory although they need none.
fn enable_attached_memory(link: &Link) -> Result<Option<Owned<DisableLam>>> {
    match Owned::with_answer(&link.cmd, EnableLam) {
        Ok((enabled, memory)) => {
            link.check_visibility(&memory);
            Ok(Some(enabled))
        }
        Err(CommandError::Status(Status::NoAttachedMemory)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn allocate(link: &Link, icm_pages: u64, purpose: &str) -> Result<DmaBlocks> {
    let dev = link.pci.dev();
    let bytes = icm_pages as usize * ICM_PAGE_SIZE;

    debug!(dev, "{} KiB for {}\n", bytes >> 10, purpose);
    DmaBlocks::new(&link.pci, bytes)
        .inspect_err(|_| dev_err!(dev, "cannot allocate {} KiB for {}\n", bytes >> 10, purpose))
}

fn map_auxiliary(link: &Link, bytes: u64) -> Result<Owned<UnmapIcmAux, DmaBlocks>> {
    let pages = link.cmd.run(SetIcmSize { bytes })?;
    if pages > (bytes / MAX_AUXILIARY_FRACTION + AUXILIARY_ALLOWANCE) / ICM_PAGE_SIZE as u64 {
        dev_err!(
            link.pci.dev(),
            "the firmware asks for {pages} auxiliary pages for {bytes} bytes of context\n"
        );
        return Err(ENODEV);
    }

    let memory = allocate(link, pages, "the context's page tables")?;
    link.cmd.map_auxiliary(memory)
}

/// Backs ICM with host memory, which is zeroed because the firmware counts on that.
struct HostMemory {
    cmd: Arc<Commands>,
    pci: Arc<Function>,
}

impl Mapper for HostMemory {
    type Mapping = IcmMapping<DmaBlocks>;

    fn map(&self, address: u64, bytes: usize) -> Result<Self::Mapping> {
        self.cmd.map_icm(address, DmaBlocks::new(&self.pci, bytes)?)
    }
}

type HostTable = Pin<KBox<IcmTable<HostMemory>>>;

/// The fields are in the order of teardown.
struct Tables {
    multicast: HostTable,
    srqs: HostTable,
    cqs: HostTable,
    rdbs: HostTable,
    extended_qps: HostTable,
    qps: HostTable,
    mpts: HostTable,
    mtts: HostTable,
    eqs: HostTable,
}

impl Tables {
    /// Maps the firmware's own entries, and all of those tables that are not mapped on demand.
    fn map(link: &Link, limits: &Limits, profile: &Profile) -> Result<Self> {
        let table = |region, reserved| {
            let memory = HostMemory {
                cmd: link.cmd.clone(),
                pci: link.pci.clone(),
            };
            IcmTable::new(memory, region, reserved)
        };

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

    fn get(&self, table: Table) -> &HostTable {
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

    fn all(&self) -> [&HostTable; 9] {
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

/// All the host memory that the firmware has been lent. The fields are in the order of teardown.
struct Icm {
    tables: Tables,
    _auxiliary: Owned<UnmapIcmAux, DmaBlocks>,
    _area: Owned<UnmapFa, DmaBlocks>,
    _attached_memory: Option<Owned<DisableLam>>,
}

impl ContextMemory for Icm {
    fn tables_to_acquire(&self, resource: Resource) -> &'static [Table] {
        match resource {
            Resource::Qp => &[Table::Qp, Table::ExtendedQp, Table::Rdb],
            Resource::Cq => &[Table::Cq],
            Resource::Srq => &[Table::Srq],
            Resource::Mpt => &[Table::Mpt],
            Resource::Pd | Resource::Uar => &[],
        }
    }

    fn acquire(&self, table: Table, entries: Range<u32>) -> Result {
        self.tables.get(table).acquire(entries)
    }

    fn release(&self, table: Table, entries: Range<u32>) {
        self.tables.get(table).release(entries);
    }

    /// The card reads no entry before the command that registers its region.
    fn write_mtt(&self, offset: u64, pages: &[u64]) -> Result {
        self.tables
            .mtts
            .write(offset, pages, |chunk, offset, pages| {
                let words = chunk.memory()?.words_from(offset).ok_or(EINVAL)?;
                store_u64s(words, pages.iter().copied().map(mtt_entry));
                Ok(pages.len().min(size_of_val(words) / MTT_ENTRY_SIZE))
            })
    }

    fn mapped_bytes(&self) -> Option<usize> {
        let tables = self.tables.all();
        Some(tables.iter().map(|table| table.mapped_bytes()).sum())
    }
}
