// SPDX-License-Identifier: GPL-2.0

//! Where a Tavor card finds its address vectors.
//!
//! A datagram request names its vector by address, and the card fetches it for every packet. That
//! is quickest from the card's own memory; host memory serves when that is hidden or full.

use core::mem;

use kernel::{
    io::{
        Io,
        Mmio,
        Region, //
    },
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

use crate::{
    allocator::Allocator,
    cmd::store_u64s,
    hca::Hca,
    hw::av::AV_SIZE,
    mr::Pd,
    sys::{
        mmio::Register,
        pool::{
            DmaPool,
            PoolBlock, //
        },
    },
};

/// The vectors of one card. It must be dropped in process context.
pub(crate) struct AvTable<'a> {
    /// BAR 4 and the table's offset in it, if the host can see the table.
    window: Option<(Mmio<'a, Region>, usize)>,
    /// The card's address of that table.
    base: u64,
    host: Arc<DmaPool<'a>>,
    used: Arc<AvSlots<'a>>,
}

/// The places that are in use.
///
/// A vector refers to nothing else, and the table empties this as it goes. So an address handle
/// that a consumer leaks keeps no DMA memory past the binding.
#[pin_data]
struct AvSlots<'a> {
    #[pin]
    slots: SpinLockIrq<Allocator>,
    /// By their addresses.
    #[pin]
    blocks: SpinLockIrq<RBTree<u64, PoolBlock<'a>>>,
}

impl<'a> AvTable<'a> {
    /// Takes over the table that the profile has set aside.
    pub(crate) fn new(hca: &Arc<Hca<'a>>) -> Result<Self> {
        let (pci, profile) = (hca.pci, &hca.profile);
        let table = profile.avs;
        let offset = table.base.checked_sub(profile.memory_base).ok_or(EINVAL)?;
        let shown = pci
            .ddr()
            .filter(|ddr| offset.saturating_add(table.size()) <= ddr.size() as u64);
        let slots = Allocator::new(table.count, table.count.saturating_sub(1), 0)?;
        let host = DmaPool::new(pci.function, c"mthca_av", AV_SIZE)?;

        let used = pin_init!(AvSlots {
            slots <- new_spinlock_irq!(slots, "AvSlots::slots"),
            blocks <- new_spinlock_irq!(RBTree::new(), "AvSlots::blocks"),
        });
        Ok(Self {
            window: shown.map(|ddr| (ddr, offset as usize)),
            base: table.base,
            host,
            used: Arc::pin_init(used, GFP_KERNEL)?,
        })
    }

    /// Puts `vector` where the QPs of `pd`, which must be the kernel's, can use it. Does not sleep.
    #[inline(always)]
    pub(crate) fn place(&self, pd: &Pd<'_>, vector: [u64; 4]) -> Result<PlacedAv<'a>> {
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
            slot,
            used: self.used.clone(),
        })
    }

    #[inline(always)]
    fn place_on_card(&self, vector: [u64; 4]) -> Option<u32> {
        let (ddr, table) = self.window?;
        let slot = self.used.slots.lock().alloc()?;
        // The whole table lies within the BAR.
        let _ = Register::new(ddr, table.wrapping_add(slot as usize * AV_SIZE))
            .and_then(|entry| entry.write_all(vector));
        Some(slot)
    }

    #[inline(never)]
    fn place_on_host(&self, vector: [u64; 4]) -> Result<u64> {
        let block = self.host.alloc_atomic()?;
        store_u64s(block.words(), vector);
        let address = block.range().address();
        let node = RBTreeNode::new(address, block, GFP_ATOMIC)?;
        self.used.blocks.lock().insert(node);
        Ok(address)
    }

    /// Returns how many vectors are in the card's memory.
    pub(crate) fn used(&self) -> u32 {
        self.used.slots.lock().used()
    }
}

impl Drop for AvTable<'_> {
    fn drop(&mut self) {
        let _leaked = mem::take(&mut *self.used.blocks.lock());
    }
}

/// An address vector that the card can read while its table lasts. May be dropped in any context.
pub(crate) struct PlacedAv<'a> {
    pub(in crate::hal) address: u64,
    /// Its entry of the table in the card's memory, unless it is in the host's.
    slot: Option<u32>,
    used: Arc<AvSlots<'a>>,
}

impl Drop for PlacedAv<'_> {
    #[inline]
    fn drop(&mut self) {
        match self.slot {
            Some(slot) => self.used.slots.lock().free(slot),
            None => self.used.free_on_host(self.address),
        }
    }
}

impl AvSlots<'_> {
    #[inline(never)]
    fn free_on_host(&self, address: u64) {
        drop(self.blocks.lock().remove_node(&address));
    }
}
