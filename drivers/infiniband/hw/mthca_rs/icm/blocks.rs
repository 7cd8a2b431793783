// SPDX-License-Identifier: GPL-2.0

//! The host memory that the firmware and its tables live in.

use kernel::{
    alloc::flags::__GFP_NOWARN,
    page::PAGE_SIZE,
    prelude::*, //
};

use crate::{
    pci::Pci,
    sys::dma::{
        Be64,
        DmaBuffer,
        DmaMemory,
        DmaRange, //
    },
};

/// Size of the first block that is tried.
const LARGEST: usize = 256 << 10;

/// Zeroed coherent memory in as few blocks as the allocator can spare, each aligned to its size.
pub(crate) struct DmaBlocks<'a>(KVec<DmaBuffer<'a>>);

impl<'a> DmaBlocks<'a> {
    /// Allocates `bytes`, rounded up to whole pages.
    pub(crate) fn new(pci: Pci<'a>, bytes: usize) -> Result<Self> {
        let mut left = bytes.checked_next_multiple_of(PAGE_SIZE).ok_or(ENOMEM)?;
        let mut size = LARGEST.max(PAGE_SIZE);
        let mut blocks = KVec::new();
        while left > 0 {
            size = size.min(1 << left.ilog2());
            match DmaBuffer::new(pci.function, size, GFP_KERNEL | __GFP_NOWARN) {
                Ok(block) => {
                    blocks.push(block, GFP_KERNEL)?;
                    left -= size;
                }
                Err(_) if size > PAGE_SIZE => size /= 2,
                Err(error) => return Err(error),
            }
        }
        Ok(Self(blocks))
    }

    /// Returns the cells from byte `offset` to the end of its block.
    pub(super) fn cells_from(&self, offset: usize) -> Option<&[Be64]> {
        let mut index = offset / size_of::<Be64>();
        for cells in self.0.iter().map(DmaBuffer::cells) {
            if index < cells.len() {
                return cells.get(index..);
            }
            index -= cells.len();
        }
        None
    }
}

impl DmaMemory for DmaBlocks<'_> {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        self.0.iter().map(DmaBuffer::range)
    }
}
