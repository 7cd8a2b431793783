// SPDX-License-Identifier: GPL-2.0

//! Starts Tavor's firmware, which lives with the contexts in the card's DDR.

use core::ops::Range;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::{
    sizing::MIN_SEGMENT_SIZE,
    Tavor, //
};
use crate::{
    cmd::{
        Commands,
        Owned,
        QueryDdr,
        QueryFw,
        SysDis,
        SysEn,
        WriteMtt, //
    },
    hca::{
        sizing::log,
        ContextMemory,
        Firmware,
        KeyFormat,
        Link,
        Region,
        Resource,
        Table, //
    },
    hw::{
        mpt::{
            mtt_entry,
            MTT_ENTRY_SIZE, //
        },
        setup::HcaSetup,
    },
    sys::{
        mmio::Window,
        pci::Bar, //
    },
};

pub(super) fn start(link: &Link) -> Result<Firmware> {
    let enabled = Owned::new(&link.cmd, SysEn, ())?;
    let info = link.cmd.run(QueryFw)?;
    let ddr = link.cmd.run(QueryDdr)?;
    link.check_visibility(&ddr);

    // The firmware takes the top of the memory.
    let (limits, profile) = link.plan::<Tavor>(|_| ddr.start..info.start_or_clear_interrupt)?;
    let memory = Ddr {
        mtt: MttAccess::new(link, profile.mtts)?,
        _enabled: enabled,
    };

    Ok(Firmware {
        own_setup: HcaSetup {
            log_mtt_segment_size: log(profile.mtts.entry_size / MIN_SEGMENT_SIZE),
            ..HcaSetup::default()
        },
        key_format: KeyFormat::Plain,
        reports_revision: true,
        info,
        limits,
        profile,
        memory: KBox::new(memory, GFP_KERNEL)?,
    })
}

/// The card's memory, in which every table is always present.
struct Ddr {
    mtt: MttAccess,
    _enabled: Owned<SysDis>,
}

enum MttAccess {
    /// The table, as BAR 4 shows it.
    Direct(Window),
    /// The memory is hidden, and only the firmware can write to the table at `base`.
    Command { cmd: Arc<Commands>, base: u64 },
}

impl MttAccess {
    fn new(link: &Link, mtt: Region) -> Result<Self> {
        let Some((_, bar_size)) = link.pci.bar(Bar::Ddr) else {
            return Ok(Self::Command {
                cmd: link.cmd.clone(),
                base: mtt.base,
            });
        };

        let offset = mtt.base.checked_rem(bar_size).ok_or(ENODEV)?;
        Window::map(&link.pci, Bar::Ddr, offset, mtt.size() as usize)
            .map(Self::Direct)
            .inspect_err(|_| dev_err!(link.pci.dev(), "cannot map the MTT in BAR 4\n"))
    }
}

impl ContextMemory for Ddr {
    fn tables_to_acquire(&self, _: Resource) -> &'static [Table] {
        &[]
    }

    fn acquire(&self, _: Table, _: Range<u32>) -> Result {
        Ok(())
    }

    fn release(&self, _: Table, _: Range<u32>) {}

    fn write_mtt(&self, offset: u64, pages: &[u64]) -> Result {
        match &self.mtt {
            MttAccess::Direct(window) => {
                for (index, &page) in pages.iter().enumerate() {
                    window.write64(offset as usize + index * MTT_ENTRY_SIZE, mtt_entry(page));
                }
            }
            MttAccess::Command { cmd, base } => {
                WriteMtt::batches(base + offset, pages).try_for_each(|batch| cmd.run(batch))?;
            }
        }
        Ok(())
    }

    fn mapped_bytes(&self) -> Option<usize> {
        None
    }
}
