// SPDX-License-Identifier: GPL-2.0

//! Starts Tavor's firmware, which lives with the contexts in the card's DDR.

use kernel::{
    io::Io,
    prelude::*,
    sync::Arc, //
};

use super::sizing::{
    MIN_SEGMENT_SIZE,
    SIZING, //
};
use crate::{
    cmd::{
        Commands,
        Owned,
        QueryDdr,
        QueryFw,
        SysEn, //
    },
    hca::{
        self,
        ContextMemory,
        Firmware,
        MttAccess, //
    },
    hw::{
        key::KeyFormat,
        setup::HcaSetup, //
    },
    profile::{
        sizing::log,
        Chip,
        Region, //
    },
};

pub(super) fn start<'a>(cmd: &Arc<Commands<'a>>, chip: Chip) -> Result<Firmware<'a>> {
    let enabled = Owned::new(cmd, SysEn, ())?;
    let info = cmd.run(QueryFw)?;
    let ddr = cmd.run(QueryDdr)?;
    hca::check_visibility(cmd.pci(), &ddr);

    // The firmware takes the top of the memory.
    let (limits, profile) = hca::plan(cmd, &SIZING, chip, |_| {
        ddr.start..info.start_or_clear_interrupt
    })?;
    let memory = ContextMemory::Ddr {
        mtt: mtt_access(cmd, profile.mtts)?,
        _firmware: enabled,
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
        memory,
    })
}

fn mtt_access<'a>(cmd: &Arc<Commands<'a>>, mtt: Region) -> Result<MttAccess<'a>> {
    let Some(ddr) = cmd.pci().ddr() else {
        return Ok(MttAccess::Command {
            cmd: cmd.clone(),
            base: mtt.base,
        });
    };
    let offset = mtt.base.checked_rem(ddr.size() as u64).ok_or(ENODEV)?;
    if offset + mtt.size() > ddr.size() as u64 {
        dev_err!(cmd.pci().dev(), "the MTT does not fit BAR 4\n");
        return Err(EINVAL);
    }
    Ok(MttAccess::Direct { ddr, offset })
}
