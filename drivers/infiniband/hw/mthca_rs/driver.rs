// SPDX-License-Identifier: GPL-2.0

//! Binding to a card's PCI function.

use kernel::{
    device::Core,
    pci::{
        self,
        DeviceId,
        Vendor, //
    },
    prelude::*,
    ModuleMetadata, //
};

use crate::{
    debugfs,
    hca::Chip,
    hw::{
        id,
        regs::CONTROL_BAR_SIZE, //
    },
    recovery::Supervisor,
    sys::pci::{
        Bar,
        Binding,
        Function, //
    },
    MthcaModule,
};

kernel::pci_device_table!(
    PCI_TABLE,
    Chip,
    [
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT23108),
            Chip::Tavor
        ),
        (DeviceId::from_id(Vendor::TOPSPIN, id::MT23108), Chip::Tavor),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25208_COMPAT),
            Chip::ArbelCompat
        ),
        (
            DeviceId::from_id(Vendor::TOPSPIN, id::MT25208_COMPAT),
            Chip::ArbelCompat
        ),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25208),
            Chip::Arbel
        ),
        (DeviceId::from_id(Vendor::TOPSPIN, id::MT25208), Chip::Arbel),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25204),
            Chip::Sinai
        ),
        (DeviceId::from_id(Vendor::TOPSPIN, id::MT25204), Chip::Sinai),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25204_OLD),
            Chip::Sinai
        ),
        (
            DeviceId::from_id(Vendor::TOPSPIN, id::MT25204_OLD),
            Chip::Sinai
        ),
    ]
);

pub(crate) struct Driver;

/// A bound card. Unbinding drops the fields in order.
pub(crate) struct BoundCard<'bound> {
    _debugfs: debugfs::Folder,
    _supervisor: Supervisor,
    _binding: Binding<'bound>,
}

impl pci::Driver for Driver {
    type IdInfo = Chip;
    type Data<'bound> = BoundCard<'bound>;

    const ID_TABLE: pci::IdTable<Chip> = &PCI_TABLE;

    #[expect(unsafe_code)]
    fn probe<'bound>(
        pdev: &'bound pci::Device<Core<'_>>,
        chip: Option<&'bound Chip>,
    ) -> impl PinInit<BoundCard<'bound>, Error> + 'bound {
        let chip = *chip.ok_or(ENODEV)?;

        // SAFETY: Nothing uses the DMA API for a device before its probe. The binding is dropped
        // here on failure, and otherwise by the driver core as it unbinds the device.
        let binding = unsafe { Binding::new(pdev, MthcaModule::NAME) }?;
        check_bars(&binding)?;
        let supervisor = Supervisor::start(&binding, chip)?;

        Ok(BoundCard {
            _debugfs: debugfs::Folder::new(supervisor.card())?,
            _supervisor: supervisor,
            _binding: binding,
        })
    }
}

/// The third BAR, which shows the card's memory, is optional.
fn check_bars(pci: &Function) -> Result {
    if !matches!(pci.bar(Bar::Control), Some((_, CONTROL_BAR_SIZE))) {
        dev_err!(pci.dev(), "Missing DCS: BAR 0 is not 1 MiB of memory\n");
        return Err(ENODEV);
    }
    if pci.bar(Bar::Uar).is_none() {
        dev_err!(pci.dev(), "Missing UAR: BAR 2 is not memory\n");
        return Err(ENODEV);
    }
    Ok(())
}
