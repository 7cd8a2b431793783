// SPDX-License-Identifier: GPL-2.0

//! Takes a card from reset to a registered InfiniBand device, at probe and at each restart.
//!
//! Each stage is a guard. A stage that fails drops the ones before it, latest first.

use kernel::{
    prelude::*,
    sync::Arc, //
};

use crate::{
    cmd::{
        ClearSpecialQp,
        CloseIb,
        Commands,
        ConfSpecialQp,
        Owned,
        SpecialQp, //
    },
    eq::Interrupts,
    events::Events,
    hal::{
        self,
        DynHal, //
    },
    hca::Hca,
    hw::firmware::Version,
    mr::{
        Access,
        Mr,
        MrTable, //
    },
    profile::Chip,
    sys::work::{
        DelayedWork,
        WorkRegistration, //
    },
    verbs::{
        self,
        DeviceConfig,
        Verbs, //
    },
    watchdog::Watchdog, //
};

/// A registered device. Dropping it unregisters it and closes the card.
///
/// The fields are in the order of teardown.
pub(crate) struct Running<'a> {
    registration: verbs::Registration<'a>,
    _ports: Ports<'a>,
    _special_qps: [Owned<'a, ClearSpecialQp>; 2],
    pub(crate) interrupts: Interrupts<'a>,
    _driver_region: Mr<'a>,
    watchdog: Watchdog<'a>,
    _event_work: [WorkRegistration<'a>; 2],
    hal: Arc<DynHal<'a>>,
}

impl<'a> Running<'a> {
    /// Starts a card that has been reset. `cmd` schedules `watchdog` when the card dies, and
    /// `recovery` is scheduled once the consumers know of that.
    pub(crate) fn start(
        cmd: &Arc<Commands<'a>>,
        chip: Chip,
        watchdog: &Arc<DelayedWork<'a>>,
        recovery: &Arc<DelayedWork<'a>>,
        config: Option<&DeviceConfig>,
    ) -> Result<KBox<Self>> {
        let hal = hal::open(cmd, chip)?;
        let hca = hal.hca();
        warn_of_old_firmware(hca);

        let mrs = MrTable::new(hca)?;
        let (events, event_work) = Events::new(hca)?;
        let watchdog = Watchdog::start(hca, &events, watchdog, recovery)?;
        let driver_region = Mr::physical(hca, hca.driver_pd, Access::LOCAL_WRITE)?;
        let interrupts = Interrupts::new(&*hal, &mrs, &events)?;
        let special_qps = [
            place_special_qp(hca, SpecialQp::Smi)?,
            place_special_qp(hca, SpecialQp::Gsi)?,
        ];
        let vectors = interrupts.completion_vectors();

        let running = Self {
            registration: verbs::register(&hal, &mrs, &events, vectors, config)?,
            _ports: Ports(hca.clone()),
            _special_qps: special_qps,
            interrupts,
            _driver_region: driver_region,
            watchdog,
            _event_work: event_work,
            hal,
        };
        Ok(KBox::new(running, GFP_KERNEL)?)
    }

    pub(crate) fn hca(&self) -> &Hca<'a> {
        self.hal.hca()
    }

    pub(crate) fn verbs(&self) -> &Verbs<'a> {
        self.registration.provider()
    }

    /// Warns the consumers and unregisters the device. Only the drop is left to do.
    pub(crate) fn withdraw(&mut self) -> DeviceConfig {
        self.watchdog.check_now();
        verbs::withdraw(&mut self.registration)
    }

    /// Whether the card is dead, and the device's consumers have been told.
    pub(crate) fn has_failed(&self) -> bool {
        self.watchdog.has_fired()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // Otherwise the first command to a card that has just failed would wait for the next poll.
        self.watchdog.check_now();
    }
}

fn warn_of_old_firmware(hca: &Hca<'_>) {
    let identity = &hca.identity;
    let (found, current) = (identity.firmware, identity.chip.current_firmware());

    if found < current {
        let (Version(a, b, c), Version(x, y, z)) = (found, current);
        dev_warn!(
            hca.dev(),
            "HCA FW version {a}.{b}.{c:03} is old ({x}.{y}.{z:03} is current).\n"
        );
    }
}

fn place_special_qp<'a>(hca: &Hca<'a>, kind: SpecialQp) -> Result<Owned<'a, ClearSpecialQp>> {
    let qpn = hca.special_qpn(kind);
    Ok(Owned::new(&hca.cmd, ConfSpecialQp { kind, qpn }, ())?)
}

/// Takes every port's link down when dropped, whatever state its QP0 was left in.
struct Ports<'a>(Arc<Hca<'a>>);

impl Drop for Ports<'_> {
    fn drop(&mut self) {
        for port in 1..=self.0.limits.num_ports {
            // A failure is logged, and the card is about to close anyway.
            let _ = self.0.cmd.run(CloseIb { port });
        }
    }
}
