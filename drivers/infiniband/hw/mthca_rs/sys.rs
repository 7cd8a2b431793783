// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for what the `kernel` crate lacks.
//!
//! Nothing here knows how the card works. Everything that reaches the device holds an `Arc` of its
//! [`pci::Function`], which keeps the driver bound for as long as it lives.
//!
//! The types prove what the processor does. What the card does with an address or a register that
//! it is given is for the layers above to answer for, as in any driver of a bus master.

pub(crate) mod completion;
pub(crate) mod config;
pub(crate) mod coredump;
pub(crate) mod debugfs;
pub(crate) mod descriptors;
pub(crate) mod dma;
pub(crate) mod dma_pages;
pub(crate) mod entropy;
#[cfg(mthca_inline_helpers)]
mod inline_helpers;
pub(crate) mod irq;
pub(crate) mod irq_lock;
pub(crate) mod log;
pub(crate) mod mmio;
pub(crate) mod param;
pub(crate) mod pci;
pub(crate) mod pci_driver;
pub(crate) mod pool;
#[cfg(mthca_kunit)]
pub(crate) mod random;
pub(crate) mod segment;
pub(crate) mod sleep;
pub(crate) mod task;
pub(crate) mod trace;
pub(crate) mod user_page;
pub(crate) mod work;
