// SPDX-License-Identifier: GPL-2.0

//! Gap: `kernel::pci` cannot disable a function or stop its DMA, and a driver's data cannot borrow
//! from other parts of itself.

use core::ptr::{
    self,
    NonNull, //
};

use kernel::{
    bindings,
    device::{
        Bound,
        Core,
        Device, //
    },
    dma::{
        Device as _,
        DmaMask, //
    },
    error::to_result,
    pci,
    prelude::*, //
};
use rdma::{
    device::{
        Options,
        Registration, //
    },
    BaseOps, //
};

use super::config::{
    raw_pci,
    Config, //
};

/// Returns the `struct device` behind `dev`, valid for as long as `dev` is.
pub(super) fn raw_device(dev: &Device) -> *mut bindings::device {
    // CAST: `Device` is a transparent wrapper of an `Opaque<device>`.
    ptr::from_ref(dev).cast_mut().cast()
}

/// After a bus error the PCI core resets the bus, but leaves it to a bound driver to put a function's
/// configuration back.
fn has_lost_its_bars(pdev: &pci::Device) -> bool {
    const ADDRESS: u32 = !0xf;

    let config = Config::new(pdev.into());
    let low = config.read(bindings::PCI_BASE_ADDRESS_0);
    let high = config.read(bindings::PCI_BASE_ADDRESS_1);
    let assigned = pdev.resource_start(0);
    assigned.is_ok_and(|start| start != 0) && low.map(|low| low & ADDRESS) == Ok(0) && high == Ok(0)
}

/// An enabled PCI function. Only a [`Binding`] gives one.
///
/// # Invariants
///
/// Whatever is made from it is dropped before `'bound` ends, and the device's DMA is as
/// [`Registration::new`] requires.
#[derive(Clone, Copy)]
pub(crate) struct Function<'bound>(&'bound pci::Device<Bound>);

impl<'bound> Function<'bound> {
    pub(crate) fn pci(self) -> &'bound pci::Device<Bound> {
        self.0
    }

    pub(crate) fn dev(self) -> &'bound Device<Bound> {
        self.0.as_ref()
    }

    pub(super) fn as_raw(self) -> *mut bindings::pci_dev {
        raw_pci(self.0)
    }

    /// Returns the size of the BAR numbered `bar`, if it decodes memory.
    pub(crate) fn memory_size(self, bar: u32) -> Option<u64> {
        // SAFETY: The device is valid, and its resources do not move while a driver is bound.
        let flags = unsafe { &(*self.as_raw()).resource }
            .get(bar as usize)?
            .flags;
        let size = usize::try_from(self.0.resource_len(bar).ok()?).ok()?;
        (flags & bindings::IORESOURCE_MEM as c_ulong != 0).then_some(size as u64)
    }

    /// Returns the function's configuration space.
    pub(crate) fn config(self) -> Config {
        Config::new(self.pci().into())
    }

    /// Lets the function reach host memory.
    pub(crate) fn start_bus_mastering(self) {
        // SAFETY: The device is valid.
        unsafe { bindings::pci_set_master(self.as_raw()) };
    }

    /// Cuts the function off from host memory. Does not sleep.
    pub(crate) fn stop_bus_mastering(self) {
        // SAFETY: The device is valid.
        unsafe { bindings::pci_clear_master(self.as_raw()) };
        // The answer to a read cannot pass the writes that the function has already posted. If
        // the read fails, the function is gone and they never arrive.
        let _ = self.config().read(bindings::PCI_COMMAND);
    }

    /// Keeps the function off its interrupt pin, until that is allocated or it is enabled again.
    pub(crate) fn disable_pin(self) {
        // SAFETY: The device is valid.
        unsafe { bindings::pci_intx(self.as_raw(), 0) };
    }

    /// Whether the kernel knows that the function has gone for good: `pci_dev_is_disconnected()`.
    ///
    /// `pci_channel_offline()` would not do. It stays true for a function that works, after a
    /// recovery that has failed only because some driver on the bus had no callbacks.
    pub(crate) fn is_disconnected(self) -> bool {
        // SAFETY: The device is valid. The field is one word, which the PCI core changes atomically.
        let state = unsafe { (&raw const (*self.as_raw()).error_state).read_volatile() };
        state == bindings::pci_channel_io_perm_failure
    }

    /// Whether every bridge on the way to the function passes on accesses to memory.
    pub(crate) fn is_routed(self) -> bool {
        core::iter::successors(self.config().parent_bridge(), Config::parent_bridge).all(|bridge| {
            let command = bridge.read(bindings::PCI_COMMAND);
            command.is_ok_and(|command| command & bindings::PCI_COMMAND_MEMORY != 0)
        })
    }

    /// Registers the function with the RDMA core.
    pub(crate) fn register_provider<P: BaseOps + 'bound>(
        self,
        provider: P,
        options: Options<'_, P>,
    ) -> Result<Registration<'bound, P>> {
        // SAFETY: The requirements are the type invariants.
        unsafe { Registration::new(self.dev(), provider, options) }
    }
}

/// Keeps a function enabled, and owns a `T` that the rest of the driver borrows.
///
/// # Invariants
///
/// The function has been enabled once. `data`, if it is set, comes from a `KBox` that we own.
pub(crate) struct Binding<'bound, T> {
    function: Function<'bound>,
    data: Option<NonNull<T>>,
}

// SAFETY: Any thread may disable a device, and the `T` is owned.
unsafe impl<T: Send> Send for Binding<'_, T> {}

impl<'bound, T: 'bound> Binding<'bound, T> {
    /// Enables `pdev` for 64-bit DMA in segments of up to `max_segment` bytes, without bus
    /// mastering, and has `claim` make the `T`.
    ///
    /// # Safety
    ///
    /// - Nothing may allocate or map DMA memory for `pdev` during the call.
    /// - Whatever is made from the [`Function`] or borrows the `T` must be dropped, and not leaked,
    ///   before the binding is. That must happen before `'bound` ends.
    /// - The device's DMA must be as [`Registration::new`] requires.
    pub(crate) unsafe fn new(
        pdev: &'bound pci::Device<Core<'_>>,
        max_segment: u32,
        claim: impl FnOnce(Function<'bound>) -> Result<T>,
    ) -> Result<(Self, &'bound T)> {
        // SAFETY: The caller rules out concurrent use of the DMA API.
        unsafe { pdev.dma_set_mask_and_coherent(DmaMask::new::<64>()) }
            .inspect_err(|_| dev_err!(pdev, "cannot set the DMA mask\n"))?;
        // SAFETY: As above.
        unsafe { pdev.dma_set_max_seg_size(max_segment) };

        if has_lost_its_bars(pdev) {
            dev_warn!(
                pdev,
                "restoring the PCI configuration, which has been lost\n"
            );
            // SAFETY: The device is valid and locked. The PCI core saved its state when it found it.
            unsafe { bindings::pci_restore_state(raw_pci(pdev)) };
        }

        // SAFETY: The device is valid.
        to_result(unsafe { bindings::pci_enable_device(raw_pci(pdev)) })
            .inspect_err(|_| dev_err!(pdev, "cannot enable the PCI device\n"))?;
        // INVARIANT: The device has just been enabled, and the caller promises the rest.
        let mut this = Self {
            function: Function(pdev),
            data: None,
        };
        let data = NonNull::from(KBox::leak(KBox::new(claim(this.function)?, GFP_KERNEL)?));
        this.data = Some(data);
        // SAFETY: The box stays until the drop, by when the caller is done with the reference.
        Ok((this, unsafe { data.as_ref() }))
    }
}

impl<T> Drop for Binding<'_, T> {
    fn drop(&mut self) {
        if let Some(data) = self.data {
            // SAFETY: By the type invariant the box is ours, and by `new`'s rules nobody borrows it.
            drop(unsafe { KBox::from_raw(data.as_ptr()) });
        }
        // SAFETY: By the type invariant there is one enable to undo.
        unsafe { bindings::pci_disable_device(self.function.as_raw()) };
    }
}
