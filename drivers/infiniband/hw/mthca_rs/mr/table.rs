// SPDX-License-Identifier: GPL-2.0

//! What the regions of one card share.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
};

use super::page_cache::PageCache;
use crate::{
    allocator::buddy::Buddy,
    hca::Hca, //
};

/// The source of a card's regions. Its lock is a leaf.
#[pin_data]
pub(crate) struct MrTable<'a> {
    #[pin]
    pub(super) mtt_segments: Mutex<Buddy>,
    pub(super) ring_pages: Arc<PageCache<'a>>,
    pub(crate) hca: Arc<Hca<'a>>,
}

impl<'a> MrTable<'a> {
    pub(crate) fn new(hca: &Arc<Hca<'a>>) -> Result<Arc<Self>> {
        let mut segments = Buddy::new(hca.profile.mtts.count)?;
        segments.alloc(hca.limits.mtts.reserved)?.ok_or(ENOMEM)?;
        let table = try_pin_init!(Self {
            mtt_segments <- new_mutex!(segments),
            ring_pages: PageCache::new(hca.pci)?,
            hca: hca.clone(),
        });
        Arc::pin_init(table, GFP_KERNEL)
    }

    /// How many MTT segments are in use, the firmware's included, and how many there are.
    pub(crate) fn mtt_usage(&self) -> (u32, u32) {
        (self.mtt_segments.lock().used(), self.hca.profile.mtts.count)
    }
}
