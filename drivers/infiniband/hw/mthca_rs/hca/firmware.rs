// SPDX-License-Identifier: GPL-2.0

//! The steps towards an open card that both families share.

use core::{
    mem::MaybeUninit,
    ops::Range, //
};

use kernel::{
    device::Device,
    io::Io,
    page::PAGE_SIZE,
    prelude::*,
    str::{
        BStr,
        CString, //
    },
};

use super::ContextMemory;
use crate::{
    cmd::{
        Commands,
        QueryAdapter,
        QueryDevLim, //
    },
    hw::{
        firmware::{
            AdapterInfo,
            AttachedMemory,
            BoardId,
            FirmwareInfo,
            Version,
            ICM_PAGE_SIZE, //
        },
        key::KeyFormat,
        limits::DeviceLimits,
        setup::{
            ContextTable,
            HcaSetup, //
        },
    },
    log::{
        debug,
        debug_enabled, //
    },
    params::Request,
    pci::Pci,
    profile::{
        sizing::{
            log,
            Sizing, //
        },
        Chip,
        Limits,
        Profile,
        ProfileError,
        Region, //
    },
};

/// Logs the card's limits in several lines, as the kernel would cut one short.
fn show_limits(dev: &Device, limits: &DeviceLimits) {
    const FIELDS_PER_LINE: u32 = 12;

    let Ok(text) = CString::try_from_fmt(fmt!("{}", limits)) else {
        return;
    };
    let mut fields = 0;
    let ends_line = |byte: &u8| {
        fields += u32::from(*byte == b' ');
        *byte == b' ' && fields % FIELDS_PER_LINE == 0
    };
    for line in text.to_bytes().split(ends_line) {
        debug!(dev, "limits: {}\n", BStr::from_bytes(line));
    }
}

/// Asks running firmware for its limits, and lays the tables out in `context_memory`.
#[inline(never)]
pub(crate) fn plan(
    cmd: &Commands<'_>,
    sizing: &Sizing,
    chip: Chip,
    context_memory: impl FnOnce(&Limits) -> Range<u64>,
) -> Result<(Limits, KBox<Profile>)> {
    let dev = cmd.pci().dev();
    let request = Request::current();
    let uar_bar_size = cmd.pci().uars().size() as u64;

    let raw = cmd.run(QueryDevLim)?;
    if debug_enabled() {
        show_limits(dev, &raw);
    }
    let limits = Limits::new(sizing, chip, &raw, &request, uar_bar_size)
        .inspect_err(|error| dev_err!(dev, "{}\n", error))?;
    let place = KBox::new_uninit(GFP_KERNEL)?;
    let profile = lay_out(
        sizing,
        chip,
        place,
        &limits,
        &request,
        context_memory(&limits),
    )
    .inspect_err(|error| dev_err!(dev, "{}\n", error))?;

    debug!(dev, "context memory: {} KiB\n", profile.size >> 10);
    if chip == Chip::Sinai && !profile.sinai_key_rule {
        dev_warn!(
            dev,
            "num_mpt is too large for the memory key throughput optimization\n"
        );
    }
    Ok((limits, profile))
}

/// Keeps the copies of a profile off the stack of whatever sleeps or allocates.
#[inline(never)]
fn lay_out(
    sizing: &Sizing,
    chip: Chip,
    place: KBox<MaybeUninit<Profile>>,
    limits: &Limits,
    request: &Request,
    memory: Range<u64>,
) -> Result<KBox<Profile>, ProfileError> {
    Profile::new(sizing, chip, limits, request, memory).map(|it| KBox::write(place, it))
}

/// Asks an open card what it is, and for the number of its interrupt pin.
#[inline(never)]
pub(super) fn identify(
    cmd: &Commands<'_>,
    chip: Chip,
    info: &FirmwareInfo,
    revision: bool,
) -> Result<(Identity, u8)> {
    let adapter = cmd.run(QueryAdapter)?;
    let identity = Identity::new(chip, info, &adapter, revision);
    Ok((identity, adapter.interrupt_pin))
}

/// Says so if the firmware and the BARs disagree on whether the host can see the card's memory.
pub(crate) fn check_visibility(pci: Pci<'_>, memory: &AttachedMemory) {
    if memory.hidden == pci.ddr().is_some() {
        let state = if memory.hidden { "hidden" } else { "visible" };
        dev_info!(
            pci.dev(),
            "the firmware says that the card's memory is {state}, but BAR 4 disagrees\n"
        );
    }
}

/// Running firmware, ready for INIT_HCA.
pub(crate) struct Firmware<'a> {
    pub(crate) info: FirmwareInfo,
    pub(crate) limits: Limits,
    pub(crate) profile: KBox<Profile>,
    pub(crate) memory: ContextMemory<'a>,
    /// The fields of INIT_HCA that only this family has.
    pub(crate) own_setup: HcaSetup,
    pub(crate) key_format: KeyFormat,
    /// Whether QUERY_ADAPTER gives the chip's revision.
    pub(crate) reports_revision: bool,
}

impl Firmware<'_> {
    /// The input of INIT_HCA.
    pub(super) fn setup(&self) -> HcaSetup {
        let profile = &self.profile;
        let table = |region: Region| ContextTable::new(region.base, log(region.count));

        HcaSetup {
            sinai_keys: profile.sinai_key_rule,
            checksums: match self.limits.features.ip_checksum {
                true => HcaSetup::ALL_CHECKSUMS,
                false => 0,
            },
            big_endian_host: cfg!(target_endian = "big"),
            check_av_port: true,
            qpc: table(profile.qps),
            eec: table(profile.eecs),
            srqc: table(profile.srqs),
            cqc: table(profile.cqs),
            eqpc_base: profile.extended_qps.base,
            eeec_base: profile.extended_eecs.base,
            eqc: table(profile.eqs),
            rdb_base: profile.rdbs.base,
            mgm_base: profile.multicast.base,
            log_mgm_entry_size: log(profile.multicast.entry_size).into(),
            mgm_buckets: profile.multicast.count / 2,
            log_mgms: log(profile.multicast.count),
            mpt_base: profile.mpts.base,
            log_mpts: log(profile.mpts.count),
            mtt_base: profile.mtts.base,
            log_uar_page_size: log((PAGE_SIZE / ICM_PAGE_SIZE) as u32),
            uar_scratch_base: profile.uar_scratch.base,
            ..self.own_setup
        }
    }
}

/// What a card is.
pub(crate) struct Identity {
    pub(crate) chip: Chip,
    pub(crate) firmware: Version,
    /// Mem-free firmware gives the revision in NodeInfo only.
    pub(crate) revision: Option<u32>,
    pub(crate) board_id: BoardId,
}

impl Identity {
    pub(super) fn new(
        chip: Chip,
        firmware: &FirmwareInfo,
        adapter: &AdapterInfo,
        has_revision: bool,
    ) -> Self {
        Self {
            chip,
            firmware: firmware.version(),
            revision: has_revision.then_some(adapter.revision),
            board_id: adapter.board_id(),
        }
    }
}
