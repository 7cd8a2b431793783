// SPDX-License-Identifier: GPL-2.0

//! User access regions: the pages of the card that hold the doorbells.

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::{
    Hca,
    Number,
    Resource, //
};
use crate::sys::{
    mmio::DoorbellPage,
    pci::Function, //
};

/// The UAR of one user context.
pub(crate) struct Uar(Number);

impl Uar {
    pub(crate) fn new(hca: &Arc<Hca>) -> Result<Self> {
        Number::alloc(hca, Resource::Uar).map(Self)
    }

    /// Which page of the UAR BAR this is.
    pub(crate) fn index(&self) -> u32 {
        self.0.number()
    }
}

/// The UAR that all of the kernel's queues share.
pub(crate) struct KernelUar {
    index: u32,
    page: DoorbellPage,
}

impl KernelUar {
    pub(super) fn map(pci: &Arc<Function>, index: u32) -> Result<Self> {
        Ok(Self {
            index,
            page: DoorbellPage::map(pci, index)?,
        })
    }

    pub(crate) fn index(&self) -> u32 {
        self.index
    }

    pub(crate) fn page(&self) -> &DoorbellPage {
        &self.page
    }
}
