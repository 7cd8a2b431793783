// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
};

use super::region::{
    Access,
    Mr, //
};
use crate::hca::{
    Hca,
    Number,
    Resource, //
};

/// A protection domain.
pub(crate) struct Pd<'a> {
    privileges: Option<Privileges<'a>>,
    number: Number<'a>,
}

/// What only the kernel's PDs have.
struct Privileges<'a> {
    /// Lets the card read address vectors and packet headers by their DMA addresses.
    all_memory: Mr<'a>,
    special_qps: Arc<Atomic<u32>>,
}

impl<'a> Pd<'a> {
    /// Allocates a PD for a process. It gives access to no memory yet.
    pub(crate) fn user(hca: &Arc<Hca<'a>>) -> Result<Self> {
        Ok(Self {
            privileges: None,
            number: Number::alloc(hca, Resource::Pd)?,
        })
    }

    /// Allocates a PD for the kernel, with local access to every DMA address.
    pub(crate) fn kernel(hca: &Arc<Hca<'a>>) -> Result<Self> {
        let number = Number::alloc(hca, Resource::Pd)?;

        Ok(Self {
            privileges: Some(Privileges {
                special_qps: Arc::new(Atomic::new(0), GFP_KERNEL)?,
                all_memory: Mr::physical(hca, number.number(), Access::LOCAL_WRITE)?,
            }),
            number,
        })
    }

    #[inline]
    pub(crate) fn number(&self) -> u32 {
        self.number.number()
    }

    /// The key for DMA addresses, which a process's PD does not have.
    #[inline]
    pub(crate) fn physical_lkey(&self) -> Option<u32> {
        Some(self.privileges.as_ref()?.all_memory.key())
    }

    /// Counts a QP0 or QP1 in this PD, which must be the kernel's.
    pub(crate) fn special_qp(&self) -> Result<SpecialQpUse> {
        let count = self.privileges.as_ref().ok_or(EINVAL)?.special_qps.clone();
        count.add(1, Relaxed);
        Ok(SpecialQpUse(count))
    }

    #[inline]
    pub(crate) fn has_special_qps(&self) -> bool {
        let privileges = self.privileges.as_ref();
        privileges.is_some_and(|privileges| privileges.special_qps.load(Relaxed) != 0)
    }
}

/// A QP0 or QP1 that its PD counts.
pub(crate) struct SpecialQpUse(Arc<Atomic<u32>>);

impl Drop for SpecialQpUse {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
