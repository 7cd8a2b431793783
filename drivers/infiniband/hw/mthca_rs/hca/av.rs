// SPDX-License-Identifier: GPL-2.0

//! Where a Tavor card finds its address vectors.
//!
//! A datagram request names its vector by address, and the card fetches it for every packet. That
//! is quickest from the card's own memory; host memory serves when that is hidden or full.

use core::mem;

use kernel::{
    new_spinlock_irq,
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNode, //
    },
    sync::{
        Arc,
        SpinLockIrq, //
    },
};

use super::{
    allocator::Allocator,
    Hca,
    Pd, //
};
use crate::{
    hw::{
        av::{
            AddressVector,
            AV_SIZE, //
        },
        layout::Layout, //
    },
    sys::{
        mmio::Window,
        pci::Bar,
        pool::{
            DmaPool,
            PoolBlock, //
        },
    },
};

/// The vectors of one card. Its last reference must be dropped in process context.
pub(crate) struct AvTable {
    /// The table in the card's memory, if the host can see it.
    window: Option<Window>,
    /// The card's address of that table.
    base: u64,
    host: Arc<DmaPool>,
    homes: Arc<Homes>,
}

/// The places that are in use.
///
/// A vector refers to nothing else, and the table empties this as it goes. So an address handle
/// that a consumer leaks does not keep the driver bound.
#[pin_data]
struct Homes {
    #[pin]
    slots: SpinLockIrq<Allocator>,
    /// By their addresses.
    #[pin]
    blocks: SpinLockIrq<RBTree<u64, PoolBlock>>,
}

impl AvTable {
    /// Maps the table that the profile has set aside.
    pub(crate) fn new(hca: &Arc<Hca>) -> Result<Arc<Self>> {
        let (pci, profile) = (hca.pci(), hca.profile());
        let table = profile.avs;
        let offset = table.base.checked_sub(profile.memory_base).ok_or(EINVAL)?;
        let shown = pci.bar(Bar::Ddr).map_or(0, |(_, size)| size);
        let window = (offset.saturating_add(table.size()) <= shown)
            .then(|| Window::map(pci, Bar::Ddr, offset, table.size().try_into()?))
            .transpose()?;
        let slots = Allocator::new(table.count, table.count.saturating_sub(1), 0)?;
        let host = DmaPool::new(pci, c"mthca_av", AV_SIZE)?;

        let homes = pin_init!(Homes {
            slots <- new_spinlock_irq!(slots, "Homes::slots"),
            blocks <- new_spinlock_irq!(RBTree::new(), "Homes::blocks"),
        });
        let table = Self {
            window,
            base: table.base,
            host,
            homes: Arc::pin_init(homes, GFP_KERNEL)?,
        };
        Ok(Arc::new(table, GFP_KERNEL)?)
    }

    /// Puts `vector` where the QPs of `pd`, which must be the kernel's, can use it. Does not sleep.
    #[inline]
    pub(crate) fn place(&self, pd: &Pd, vector: &AddressVector) -> Result<PlacedAv> {
        let lkey = pd.physical_lkey().ok_or(EINVAL)?;
        // Software builds the headers of QP0 and QP1, so their vectors would waste a slot.
        let slot = if pd.has_special_qps() {
            None
        } else {
            self.place_on_card(vector)
        };
        let address = match slot {
            Some(slot) => self.base + u64::from(slot) * AV_SIZE as u64,
            None => self.place_on_host(vector)?,
        };
        Ok(PlacedAv {
            address,
            lkey,
            slot,
            homes: self.homes.clone(),
        })
    }

    #[inline]
    fn place_on_card(&self, vector: &AddressVector) -> Option<u32> {
        let window = self.window.as_ref()?;
        let slot = self.homes.slots.lock().alloc()?;
        window.write_all(slot as usize * AV_SIZE, vector.to_u64s());
        Some(slot)
    }

    fn place_on_host(&self, vector: &AddressVector) -> Result<u64> {
        let block = self.host.alloc_atomic()?;
        vector.store(block.words());
        let address = block.range().address();
        let node = RBTreeNode::new(address, block, GFP_ATOMIC)?;
        self.homes.blocks.lock().insert(node);
        Ok(address)
    }

    /// Returns how many vectors are in the card's memory.
    pub(crate) fn used(&self) -> u32 {
        self.homes.slots.lock().used()
    }
}

impl Drop for AvTable {
    fn drop(&mut self) {
        let _leaked = mem::take(&mut *self.homes.blocks.lock());
    }
}

/// An address vector that the card can read while its table lasts. May be dropped in any context.
pub(crate) struct PlacedAv {
    address: u64,
    lkey: u32,
    /// Its entry of the table in the card's memory, unless it is in the host's.
    slot: Option<u32>,
    homes: Arc<Homes>,
}

impl Drop for PlacedAv {
    fn drop(&mut self) {
        match self.slot {
            Some(slot) => self.homes.slots.lock().free(slot),
            None => drop(self.homes.blocks.lock().remove_node(&self.address)),
        }
    }
}

impl PlacedAv {
    /// Returns the address for a request to name.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// Returns the key that goes with it.
    #[inline]
    pub(crate) fn lkey(&self) -> u32 {
        self.lkey
    }
}
