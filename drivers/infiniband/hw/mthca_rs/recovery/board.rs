// SPDX-License-Identifier: GPL-2.0

//! What a card keeps from one reset to the next.

use kernel::{
    bindings::PCI_VENDOR_ID,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            AtomicFlag,
            Relaxed, //
        },
        Arc, //
    },
};

use crate::{
    cmd::{
        self,
        Commands, //
    },
    counters::Counters,
    hca::{
        reset::{
            self,
            Settings, //
        },
        Chip,
        Link, //
    },
    log::debug,
    params::TUNE_PCI,
    running::{
        self,
        Running, //
    },
    sys::{
        pci::Function,
        work::Alarm, //
    },
    verbs::DeviceConfig, //
};

/// A bound card. It must outlive its devices: its drop leaves the card fit for another driver.
pub(super) struct Board {
    pub(super) pci: Arc<Function>,
    /// Rung when a running device has failed.
    pub(super) recovery: Arc<Alarm>,
    pub(super) counters: Arc<Counters>,
    chip: Chip,
    settings_at_probe: KBox<Settings>,
    /// The card was not closed in order, and may still know memory that has been freed.
    needs_reset: Arc<AtomicFlag>,
}

impl Board {
    #[inline(never)]
    pub(super) fn new(pci: &Arc<Function>, chip: Chip) -> Result<Self> {
        Ok(Self {
            pci: pci.clone(),
            recovery: Alarm::new(static_lock_class!())?,
            counters: Arc::new(Counters::new(), GFP_KERNEL)?,
            chip,
            settings_at_probe: KBox::new(Settings::save(pci)?, GFP_KERNEL)?,
            needs_reset: Arc::new(AtomicFlag::new(false), GFP_KERNEL)?,
        })
    }

    /// Resets the card and registers it, with its last device's `config` if there was one.
    pub(super) fn start(&self, config: Option<&DeviceConfig>) -> Result<KBox<dyn Running>> {
        // A boot ROM may have left the card in any state.
        self.reset()?;
        self.pci.start_bus_mastering();
        if TUNE_PCI.get() != 0 {
            reset::tune(&self.pci, self.chip.is_pci_express())?;
        }

        let death = Alarm::new(static_lock_class!())?;
        let transport = cmd::Pci::new(&self.pci, &death, &self.needs_reset, &self.counters)?;
        let cmd = Commands::new(transport)?;
        let link = Link {
            chip: self.chip,
            cmd: cmd.clone(),
            counters: self.counters.clone(),
            pci: self.pci.clone(),
        };
        running::start(link, &death, &self.recovery, config).inspect_err(|_| self.log_answers(&cmd))
    }

    /// A card that does not start has no other way to show them.
    #[inline(never)]
    fn log_answers(&self, cmd: &Commands) {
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
        self.settings_at_probe.repair(&self.pci);
        self.pci.config().read(PCI_VENDOR_ID) == Ok(self.settings_at_probe.id())
    }

    /// Resets a card that was not closed in order, since `ib_mthca` switches bus mastering on
    /// before it does that itself. The card must have no device.
    pub(super) fn leave(&self) {
        if self.needs_reset.load(Relaxed) && self.reach() {
            // The failure has been logged, and nothing else can be done.
            let _ = self.reset();
        }
    }

    fn reset(&self) -> Result {
        reset::reset(&self.pci)?;
        self.needs_reset.store(false, Relaxed);
        Ok(())
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.leave();
    }
}
