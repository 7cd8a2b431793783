// SPDX-License-Identifier: GPL-2.0

//! Memory for the rings of the kernel's queues.

use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::Arc, //
};

use super::{
    Access,
    Extent,
    Hca,
    Mr, //
};
use crate::sys::dma::{
    Be32,
    DmaBuffer, //
};

/// A ring up to this size is one block of memory, and takes one translation. A larger one is made
/// of single pages, so that it does not depend on contiguous memory.
const MAX_CONTIGUOUS: usize = 4 * PAGE_SIZE;

/// Zeroed memory that the card sees as a region at address zero.
pub(crate) struct RingMemory {
    /// Withdrawn before the blocks are freed.
    region: Mr,
    blocks: KVVec<DmaBuffer>,
    /// Log2 of the distance between blocks in the region.
    block_shift: u32,
}

impl RingMemory {
    /// Allocates `bytes` and registers them in the PD numbered `pd`.
    pub(crate) fn new(hca: &Arc<Hca>, pd: u32, bytes: usize, hca_writes: bool) -> Result<Self> {
        let access = Access {
            local_write: hca_writes,
            ..Access::default()
        };
        let block_size = match bytes {
            ..=MAX_CONTIGUOUS => bytes.next_power_of_two().max(PAGE_SIZE),
            _ => PAGE_SIZE,
        };

        Self::from_blocks(hca, pd, access, bytes, block_size)
    }

    /// Allocates whole pages for an EQ.
    pub(super) fn for_events(hca: &Arc<Hca>, pages: usize) -> Result<Self> {
        let bytes = pages * PAGE_SIZE;
        Self::from_blocks(hca, hca.driver_pd(), Access::LOCAL_WRITE, bytes, PAGE_SIZE)
    }

    fn from_blocks(
        hca: &Arc<Hca>,
        pd: u32,
        access: Access,
        bytes: usize,
        block_size: usize,
    ) -> Result<Self> {
        let count = bytes.div_ceil(block_size);
        let mut blocks = KVVec::with_capacity(count, GFP_KERNEL)?;
        for _ in 0..count {
            blocks.push_within_capacity(DmaBuffer::new(hca.pci(), block_size)?)?;
        }

        // The DMA API aligns a coherent block to its size, so each can be one page of the region.
        let block_shift = block_size.ilog2();
        let extent = Extent {
            iova: 0,
            length: bytes as u64,
            page_shift: block_shift,
            pages: count,
        };
        let addresses = blocks.iter().map(|block| block.range().address());

        Ok(Self {
            region: Mr::translated(hca, pd, access, extent, addresses)?,
            blocks,
            block_shift,
        })
    }

    pub(crate) fn lkey(&self) -> u32 {
        self.region.key()
    }

    /// Returns `count` words from byte `offset`, unless they leave the block that they start in.
    /// No block is smaller than a page.
    #[inline(always)]
    pub(crate) fn words(&self, offset: usize, count: usize) -> Option<&[Be32]> {
        let index = offset.wrapping_shr(self.block_shift);
        let first = (offset ^ index.wrapping_shl(self.block_shift)) / size_of::<Be32>();

        self.blocks
            .get(index)?
            .words()
            .get(first..first.checked_add(count)?)
    }
}
