// SPDX-License-Identifier: GPL-2.0

//! Starts mem-free firmware, which lives with the contexts in host memory.

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::sizing::SIZING;
use crate::{
    cmd::{
        CommandError,
        Commands,
        DisableLam,
        EnableLam,
        Owned,
        QueryFw,
        RunFw,
        Status, //
    },
    hca::{
        self,
        ContextMemory,
        Firmware, //
    },
    hw::{
        firmware::ICM_PAGE_SIZE,
        key::KeyFormat,
        setup::HcaSetup, //
    },
    icm::{
        self,
        Icm, //
    },
    profile::{
        sizing::log,
        Chip, //
    },
};

pub(super) fn start<'a>(cmd: &Arc<Commands<'a>>, chip: Chip) -> Result<Firmware<'a>> {
    let info = cmd.run(QueryFw)?;
    let attached_memory = enable_attached_memory(cmd)?;
    let area = icm::allocate(cmd, info.pages.into(), "the firmware")?;
    let area = cmd.map_firmware_area(area)?;
    cmd.run(RunFw)?;

    let (limits, profile) = hca::plan(cmd, &SIZING, chip, |limits| 0..limits.max_icm_size)?;
    let icm = Icm::new(cmd, &limits, &profile, attached_memory, area)?;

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
        memory: ContextMemory::Icm(KBox::new(icm, GFP_KERNEL)?),
    })
}

/// Some boards carry memory although they need none.
fn enable_attached_memory<'a>(cmd: &Arc<Commands<'a>>) -> Result<Option<Owned<'a, DisableLam>>> {
    match Owned::with_answer(cmd, EnableLam) {
        Ok((enabled, memory)) => {
            hca::check_visibility(cmd.pci(), &memory);
            Ok(Some(enabled))
        }
        Err(CommandError::Status(Status::NoAttachedMemory)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
