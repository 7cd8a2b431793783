// SPDX-License-Identifier: GPL-2.0

//! What the driver has of a card's PCI function, from probe to unbinding.

use core::ops::Deref;

use kernel::{
    io::{
        register::FixedRegister,
        IoBase,
        Mmio,
        Region, //
    },
    page::PAGE_SIZE,
    pci::Bar,
    prelude::*,
    sync::atomic::{
        Atomic,
        AtomicFlag,
        Relaxed, //
    },
    ModuleMetadata, //
};

use crate::{
    counters::Counters,
    hw::regs::{
        bar,
        CONTROL_BAR_SIZE, //
    },
    sys::{
        mmio::Register,
        pci::Function, //
    },
    MthcaModule, //
};

/// Largest scatter list segment. The card's own limit, a message, is twice as large.
pub(crate) const MAX_SEGMENT_SIZE: u32 = 1 << 30;

/// The whole driver borrows this, for as long as it is bound.
pub(crate) type Pci<'a> = &'a PciDev<'a>;

/// A card's function with its BARs, and the state that outlasts its resets.
pub(crate) struct PciDev<'a> {
    pub(crate) function: Function<'a>,
    pub(crate) counters: Counters,
    /// The card was not closed in order, and may still know memory that has been freed.
    pub(crate) needs_reset: AtomicFlag,
    /// How many callers are in [`Self::hurry`].
    hurrying: Atomic<i32>,
    control: Bar<'a, CONTROL_BAR_SIZE>,
    uar: Bar<'a>,
    ddr: Option<Bar<'a>>,
}

impl<'a> PciDev<'a> {
    /// Claims and maps the BARs.
    pub(crate) fn new(function: Function<'a>) -> Result<Self> {
        let (pdev, name) = (function.pci(), MthcaModule::NAME);
        if function.memory_size(bar::CONTROL) != Some(CONTROL_BAR_SIZE as u64) {
            dev_err!(pdev, "Missing DCS: BAR 0 is not 1 MiB of memory\n");
            return Err(ENODEV);
        }
        if function.memory_size(bar::UAR).is_none() {
            dev_err!(pdev, "Missing UAR: BAR 2 is not memory\n");
            return Err(ENODEV);
        }

        let claim = || -> Result<Self> {
            let ddr = function.memory_size(bar::DDR);
            Ok(Self {
                function,
                counters: Counters::new(),
                needs_reset: AtomicFlag::new(false),
                hurrying: Atomic::new(0),
                control: pdev.iomap_region_sized(bar::CONTROL, name)?,
                uar: pdev.iomap_region(bar::UAR, name)?,
                ddr: ddr.map(|_| pdev.iomap_region(bar::DDR, name)).transpose()?,
            })
        };
        claim().inspect_err(|_| dev_err!(pdev, "cannot claim the PCI resources\n"))
    }

    /// The control register `R`.
    pub(crate) fn register<R: FixedRegister>(&self) -> Result<Register<'_>> {
        self.register_at(R::OFFSET as u64, 0)
    }

    /// The control register `index` words after `address`, unless that is misaligned or too far.
    ///
    /// The firmware gives addresses as the card sees them. Their low bits are the offset in BAR 0.
    pub(crate) fn register_at(&self, address: u64, index: usize) -> Result<Register<'_>> {
        let offset = address as usize % CONTROL_BAR_SIZE + index * size_of::<u32>();
        Register::new(self.control.as_view(), offset)
            .inspect_err(|_| dev_err!(self.dev(), "there is no register at {address:#x}\n"))
    }

    /// The user access regions (UAR): one page of doorbells for each.
    pub(crate) fn uars(&self) -> Mmio<'_, Region> {
        self.uar.as_view()
    }

    /// The doorbell at `offset` in the page of `uar`.
    pub(crate) fn doorbell(&self, uar: u32, offset: usize) -> Result<Register<'_, u64>> {
        Register::new(self.uars(), uar as usize * PAGE_SIZE + offset)
    }

    /// The memory on the card, unless it has none or hides it.
    pub(crate) fn ddr(&self) -> Option<Mmio<'_, Region>> {
        self.ddr.as_ref().map(IoBase::as_view)
    }

    /// Runs `let_go`, for which the kernel is waiting, with [`Self::is_hurried`] true.
    pub(crate) fn hurry(&self, let_go: impl FnOnce()) {
        self.hurrying.add(1, Relaxed);
        let_go();
        self.hurrying.add(-1, Relaxed);
    }

    /// Whether the kernel is waiting for the driver to let go of the function.
    pub(crate) fn is_hurried(&self) -> bool {
        self.hurrying.load(Relaxed) != 0
    }
}

impl<'a> Deref for PciDev<'a> {
    type Target = Function<'a>;

    #[inline]
    fn deref(&self) -> &Function<'a> {
        &self.function
    }
}
