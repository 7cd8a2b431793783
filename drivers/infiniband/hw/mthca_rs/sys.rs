// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for what the `kernel` crate lacks. Each file says which gap it fills.
//!
//! Nothing here knows how the card works. Whatever reaches the device, or is called back by the
//! kernel, is made from a [`pci::Function`], and so ends before the driver is unbound.
//!
//! The types prove what the processor does. What the card does with an address or a register that
//! it is given is for the layers above to answer for, as in any driver of a bus master.

pub(crate) mod completion;
pub(crate) mod config;
pub(crate) mod coredump;
pub(crate) mod debugfs;
pub(crate) mod dma;
#[cfg(mthca_inline_helpers)]
mod inline_helpers;
pub(crate) mod irq;
pub(crate) mod irq_table;
pub(crate) mod log;
pub(crate) mod mmio;
pub(crate) mod param;
pub(crate) mod pci;
pub(crate) mod pci_driver;
pub(crate) mod pool;
pub(crate) mod projection;
#[cfg(mthca_kunit)]
pub(crate) mod random;
pub(crate) mod sleep;
pub(crate) mod task;
pub(crate) mod trace;
pub(crate) mod work;
