// SPDX-License-Identifier: GPL-2.0

//! The memory translation table, which lists the pages of memory regions.

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::table::MrTable;
use crate::{
    allocator::buddy::Block,
    log::warn_limited,
    profile::{
        sizing::MTT_ENTRY_SIZE,
        Table, //
    },
};

/// The translations of one memory region.
pub(super) struct Mtt<'a> {
    mrs: Arc<MrTable<'a>>,
    block: Block,
}

impl<'a> Mtt<'a> {
    /// Allocates `count` entries and fills them from `pages`, which must yield that many.
    pub(super) fn new(
        mrs: &Arc<MrTable<'a>>,
        count: usize,
        pages: impl Iterator<Item = u64>,
    ) -> Result<Self> {
        let mtt = Self::alloc(mrs, count)?;
        mrs.hca.memory.write_mtt(mtt.offset(), count, pages)?;
        Ok(mtt)
    }

    fn alloc(mrs: &Arc<MrTable<'a>>, count: usize) -> Result<Self> {
        if count == 0 {
            return Err(EINVAL);
        }

        let per_segment = mrs.hca.profile.mtts.entry_size / MTT_ENTRY_SIZE;
        let segments = u32::try_from(count.div_ceil(per_segment as usize)).map_err(|_| ENOMEM)?;
        let Some(block) = mrs.mtt_segments.lock().alloc(segments)? else {
            warn_limited!(
                mrs.hca.dev(),
                "no room for {} MTT segments; raise num_mtt or log_mtts_per_seg\n",
                segments
            );
            return Err(ENOMEM);
        };
        if let Err(error) = mrs.hca.memory.acquire(Table::Mtt, block.segments()) {
            mrs.mtt_segments.lock().free(block);
            return Err(error);
        }

        Ok(Self {
            mrs: mrs.clone(),
            block,
        })
    }

    /// The first entry's place in the table, in bytes.
    fn offset(&self) -> u64 {
        u64::from(self.block.segments().start) * u64::from(self.mrs.hca.profile.mtts.entry_size)
    }

    /// How many segments it takes up, which is a power of two.
    pub(super) fn segments(&self) -> u32 {
        let segments = self.block.segments();
        segments.end - segments.start
    }

    /// The first entry's address in context memory.
    pub(super) fn address(&self) -> u64 {
        self.mrs.hca.profile.mtts.base + self.offset()
    }
}

impl Drop for Mtt<'_> {
    fn drop(&mut self) {
        self.mrs
            .hca
            .memory
            .release(Table::Mtt, self.block.segments());
        self.mrs.mtt_segments.lock().free(self.block);
    }
}
