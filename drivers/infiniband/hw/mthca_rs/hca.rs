// SPDX-License-Identifier: GPL-2.0

//! An open card, and the numbers of its objects.
//!
//! Whatever takes up room in the card is a guard that holds an `Arc<Hca>`, so that the card closes
//! only after the last of them has gone. The lock of the numbers is a leaf.

mod context_memory;
mod firmware;
pub(crate) mod numbers;

use kernel::{
    device::Device,
    new_spinlock,
    prelude::*,
    sync::{
        Arc,
        SpinLock, //
    },
};

use self::numbers::Numbers;
use crate::{
    cmd::{
        CloseHca,
        Commands,
        InitHca,
        Owned, //
    },
    counters::Counters,
    hw::{
        firmware::FirmwareInfo,
        key::KeyFormat, //
    },
    pci::Pci,
    profile::{
        Chip,
        Limits,
        Profile, //
    },
    sys::mmio::Register, //
};

pub(crate) use self::{
    context_memory::{
        ContextMemory,
        MttAccess, //
    },
    firmware::{
        check_visibility,
        plan,
        Firmware,
        Identity, //
    },
    numbers::{
        Number,
        Resource, //
    },
};

/// A card between INIT_HCA and CLOSE_HCA.
#[pin_data]
pub(crate) struct Hca<'a> {
    pub(crate) cmd: Arc<Commands<'a>>,
    pub(crate) pci: Pci<'a>,
    /// What the firmware said of itself. Its addresses have not been checked.
    pub(crate) firmware: FirmwareInfo,
    pub(crate) identity: Identity,
    pub(crate) limits: Limits,
    pub(crate) profile: KBox<Profile>,
    pub(crate) key_format: KeyFormat,
    pub(crate) memory: Owned<'a, CloseHca, ContextMemory<'a>>,
    /// The UAR that all of the kernel's queues share.
    pub(crate) kernel_uar: u32,
    /// The PD that holds the rings of EQs and of the kernel's CQs.
    pub(crate) driver_pd: u32,
    pub(crate) interrupt_pin: u8,
    #[pin]
    numbers: SpinLock<KBox<Numbers>>,
}

impl<'a> Hca<'a> {
    /// Opens a card whose firmware is running.
    pub(crate) fn open(
        cmd: &Arc<Commands<'a>>,
        chip: Chip,
        started: Firmware<'a>,
    ) -> Result<Arc<Self>> {
        let setup = started.setup();
        let memory = Owned::new(cmd, InitHca { setup }, started.memory)?;
        let (identity, interrupt_pin) =
            firmware::identify(cmd, chip, &started.info, started.reports_revision)?;

        // The kernel's UAR and the driver's PD go with the allocators.
        let mut numbers = Numbers::new(&started.limits, &started.profile)?;
        let kernel_uar = numbers.of(Resource::Uar).alloc().ok_or(ENOMEM)?;
        let driver_pd = numbers.of(Resource::Pd).alloc().ok_or(ENOMEM)?;

        let hca = pin_init!(Self {
            cmd: cmd.clone(),
            pci: cmd.pci(),
            firmware: started.info,
            identity,
            limits: started.limits,
            profile: started.profile,
            key_format: started.key_format,
            memory,
            kernel_uar,
            driver_pd,
            interrupt_pin,
            numbers <- new_spinlock!(numbers),
        });
        Arc::pin_init(hca, GFP_KERNEL)
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.pci.counters
    }

    /// The device to name in messages.
    pub(crate) fn dev(&self) -> &Device {
        self.pci.dev()
    }

    /// Whether the card has been given up until its next reset.
    #[inline]
    pub(crate) fn is_dead(&self) -> bool {
        self.cmd.is_dead()
    }

    /// The doorbell at `offset` in the kernel's UAR.
    pub(crate) fn doorbell(&self, offset: usize) -> Result<Register<'a, u64>> {
        self.pci.doorbell(self.kernel_uar, offset)
    }
}
