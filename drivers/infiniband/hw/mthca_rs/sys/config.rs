// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate's accessors of PCI configuration space discard errors, and reach neither
//! bridges nor capabilities.

use core::ptr;

use kernel::{
    bindings,
    error::to_result,
    pci,
    prelude::*,
    sync::aref::ARef, //
};

/// Returns the `struct pci_dev` behind `pdev`, valid for as long as `pdev` is.
pub(super) fn raw_pci(pdev: &pci::Device) -> *mut bindings::pci_dev {
    // CAST: `pci::Device` is a transparent wrapper of an `Opaque<pci_dev>`.
    ptr::from_ref(pdev).cast_mut().cast()
}

/// A capability in the standard list.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(crate) enum Capability {
    /// PCI-X.
    PciX = bindings::PCI_CAP_ID_PCIX,
    /// PCI Express.
    Express = bindings::PCI_CAP_ID_EXP,
}

/// The configuration space of a function or a bridge.
pub(crate) struct Config(ARef<pci::Device>);

/// The accessors fail with positive BIOS codes, all of which mean that nothing answered.
fn answered(code: c_int) -> Result {
    if code == 0 {
        Ok(())
    } else {
        Err(ENODEV)
    }
}

/// The PCI core checks only an offset's alignment, and some hosts add it to an address as it is.
fn bounded(offset: u32) -> Result<c_int> {
    if offset >= bindings::PCI_CFG_SPACE_EXP_SIZE {
        return Err(EINVAL);
    }
    Ok(offset as c_int)
}

impl Config {
    pub(super) fn new(pdev: ARef<pci::Device>) -> Self {
        Self(pdev)
    }

    /// Returns the device, for its identity.
    pub(crate) fn pci(&self) -> &pci::Device {
        &self.0
    }

    /// Returns the bridge that leads to the device's bus, unless that is a root bus.
    pub(crate) fn parent_bridge(&self) -> Option<Self> {
        // SAFETY: A device holds a reference to its bus, and a bus to the bridge that leads to it.
        // CAST: `pci::Device` is a transparent wrapper of `pci_dev`.
        let bridge = unsafe {
            let bus = (*raw_pci(&self.0)).bus;
            (*bus).self_.cast::<pci::Device>().as_ref()
        };
        Some(Self(bridge?.into()))
    }

    /// Reads the 32-bit register at `offset`.
    pub(crate) fn read(&self, offset: u32) -> Result<u32> {
        let offset = bounded(offset)?;
        let mut value = 0;
        // SAFETY: The pointers are valid, and the offset is in bounds.
        answered(unsafe { bindings::pci_read_config_dword(raw_pci(&self.0), offset, &mut value) })?;
        Ok(value)
    }

    /// Writes the 32-bit register at `offset`.
    pub(crate) fn write(&self, offset: u32, value: u32) -> Result {
        let offset = bounded(offset)?;
        // SAFETY: The device is valid, and the offset is in bounds.
        answered(unsafe { bindings::pci_write_config_dword(raw_pci(&self.0), offset, value) })
    }

    /// Writes the 16-bit register at `offset`.
    pub(crate) fn write16(&self, offset: u32, value: u16) -> Result {
        let offset = bounded(offset)?;
        // SAFETY: The device is valid, and the offset is in bounds.
        answered(unsafe { bindings::pci_write_config_word(raw_pci(&self.0), offset, value) })
    }

    /// Returns the offset of `capability`.
    pub(crate) fn find(&self, capability: Capability) -> Option<u32> {
        // SAFETY: The device is valid.
        let offset =
            unsafe { bindings::pci_find_capability(raw_pci(&self.0), capability as c_int) };
        (offset != 0).then_some(offset.into())
    }

    /// Raises the PCI-X memory read byte count to the most that the device allows.
    pub(crate) fn maximise_read_byte_count(&self) -> Result {
        // SAFETY: The device is valid.
        let most = unsafe { bindings::pcix_get_max_mmrbc(raw_pci(&self.0)) };
        to_result(most)?;
        // SAFETY: The device is valid.
        answered(unsafe { bindings::pcix_set_mmrbc(raw_pci(&self.0), most) })
    }

    /// Sets the PCI Express maximum read request size.
    pub(crate) fn set_read_request_size(&self, bytes: u16) -> Result {
        // SAFETY: The device is valid. The PCI core checks the size.
        answered(unsafe { bindings::pcie_set_readrq(raw_pci(&self.0), bytes.into()) })
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_config)]
mod tests {
    use super::*;

    #[test]
    fn offsets_end_with_the_extended_space() {
        assert_eq!(bounded(0xffc), Ok(0xffc));
        assert_eq!(bounded(0x1000), Err(EINVAL));
    }
}
