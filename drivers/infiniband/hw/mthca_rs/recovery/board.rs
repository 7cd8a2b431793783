// SPDX-License-Identifier: GPL-2.0

//! What a card keeps from one reset to the next.

use kernel::{
    bindings::PCI_VENDOR_ID,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::Relaxed,
        Arc, //
    },
};

use super::reset::{
    self,
    Settings, //
};
use crate::{
    cmd::{
        Commands,
        PciTransport, //
    },
    log::debug,
    params::TUNE_PCI,
    pci::Pci,
    profile::Chip,
    running::Running,
    sys::work::DelayedWork,
    verbs::DeviceConfig, //
};

/// A bound card. It must outlive its devices: its drop leaves the card fit for another driver.
pub(super) struct Board<'a> {
    pub(super) pci: Pci<'a>,
    /// Scheduled when a running device has failed.
    pub(super) recovery: Arc<DelayedWork<'a>>,
    chip: Chip,
    settings_at_probe: KBox<Settings>,
}

impl<'a> Board<'a> {
    #[inline(never)]
    pub(super) fn new(pci: Pci<'a>, chip: Chip) -> Result<Self> {
        Ok(Self {
            pci,
            recovery: DelayedWork::new(static_lock_class!())?,
            chip,
            settings_at_probe: KBox::new(Settings::save(pci)?, GFP_KERNEL)?,
        })
    }

    /// Resets the card and registers it, with its last device's `config` if there was one.
    pub(super) fn start(&self, config: Option<&DeviceConfig>) -> Result<KBox<Running<'a>>> {
        // A boot ROM may have left the card in any state.
        self.reset()?;
        self.pci.start_bus_mastering();
        if TUNE_PCI.get() != 0 {
            reset::tune(self.pci, self.chip.is_pci_express())?;
        }

        let watchdog = DelayedWork::new(static_lock_class!())?;
        let cmd = Commands::new(PciTransport::new(self.pci, &watchdog)?)?;
        Running::start(&cmd, self.chip, &watchdog, &self.recovery, config)
            .inspect_err(|_| self.log_answers(&cmd))
    }

    /// A card that does not start has no other way to show them.
    #[inline(never)]
    fn log_answers(&self, cmd: &Commands<'a>) {
        let dev = self.pci.dev();
        let _ = cmd.answers().show(dev.name(), &mut |line| {
            debug!(dev, "{}\n", line);
            Ok(())
        });
    }

    /// Whether the card answers on the bus. It gets back a configuration that it has lost.
    pub(super) fn reach(&self) -> bool {
        if self.pci.is_disconnected() {
            return false;
        }
        self.settings_at_probe.repair(self.pci);
        self.pci.config().read(PCI_VENDOR_ID) == Ok(self.settings_at_probe.id())
    }

    /// Resets a card that was not closed in order, since `ib_mthca` switches bus mastering on
    /// before it does that itself. The card must have no device.
    pub(super) fn leave(&self) {
        if self.pci.needs_reset.load(Relaxed) && self.reach() {
            // The failure has been logged, and nothing else can be done.
            let _ = self.reset();
        }
    }

    fn reset(&self) -> Result {
        reset::reset(self.pci)?;
        self.pci.needs_reset.store(false, Relaxed);
        Ok(())
    }
}

impl Drop for Board<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
