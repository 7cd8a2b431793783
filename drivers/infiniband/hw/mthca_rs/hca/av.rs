// SPDX-License-Identifier: GPL-2.0

//! Where a Tavor card finds its address vectors.
//!
//! A datagram request names its vector by address, and the card fetches it for every packet. That
//! is quickest from the card's own memory; host memory serves when that is hidden or full.

use kernel::{
    prelude::*,
    sync::Arc, //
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
        hot_lock::{
            new_hot_lock,
            HotLock, //
        },
        mmio::Window,
        pci::Bar,
        pool::{
            DmaPool,
            PoolBlock, //
        }, //
    }, //
};

/// The vectors of one card. Its last reference must be dropped in process context.
#[pin_data]
pub(crate) struct AvTable {
    /// The table in the card's memory, if the host can see it.
    window: Option<Window>,
    /// The card's address of that table.
    base: u64,
    #[pin]
    slots: HotLock<Allocator>,
    host: Arc<DmaPool>,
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

        let table = pin_init!(Self {
            window,
            base: table.base,
            slots <- new_hot_lock!(slots, c"AvTable::slots"),
            host,
        });
        Arc::pin_init(table, GFP_KERNEL)
    }

    /// Puts `vector` where the QPs of `pd`, which must be the kernel's, can use it. Does not sleep.
    #[inline]
    pub(crate) fn place(self: &Arc<Self>, pd: &Pd, vector: &AddressVector) -> Result<PlacedAv> {
        let lkey = pd.physical_lkey().ok_or(EINVAL)?;
        // Software builds the headers of QP0 and QP1, so their vectors would waste a slot.
        let on_card = if pd.has_special_qps() {
            None
        } else {
            self.place_on_card(vector)
        };

        let (address, home) = match on_card {
            Some(slot) => (
                self.base + u64::from(slot.index) * AV_SIZE as u64,
                Home::Card { _slot: slot },
            ),
            None => {
                let block = self.host.alloc_atomic()?;
                vector.store(block.words());
                (block.range().address(), Home::Host { _block: block })
            }
        };
        Ok(PlacedAv {
            address,
            lkey,
            _home: home,
        })
    }

    #[inline]
    fn place_on_card(self: &Arc<Self>, vector: &AddressVector) -> Option<Slot> {
        let window = self.window.as_ref()?;
        let index = self.slots.lock().alloc()?;
        window.write_all(index as usize * AV_SIZE, vector.to_u64s());
        Some(Slot {
            table: self.clone(),
            index,
        })
    }

    /// Returns how many vectors are in the card's memory.
    pub(crate) fn used(&self) -> u32 {
        self.slots.lock().used()
    }
}

/// An entry of the table in the card's memory.
struct Slot {
    table: Arc<AvTable>,
    index: u32,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.table.slots.lock().free(self.index);
    }
}

enum Home {
    Card { _slot: Slot },
    Host { _block: PoolBlock },
}

/// An address vector that the card can read. May be dropped in any context.
pub(crate) struct PlacedAv {
    address: u64,
    lkey: u32,
    _home: Home,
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
