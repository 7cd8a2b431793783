// SPDX-License-Identifier: GPL-2.0

//! Coherent memory in many blocks, addressed as one range.

use core::ptr::NonNull;

use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::Arc, //
};

use super::{
    dma::{
        Be32,
        DmaBuffer,
        DmaMemory,
        DmaRange, //
    },
    pci::Function,
};

const PAGE_WORDS: usize = PAGE_SIZE / size_of::<Be32>();

type Page = [Be32; PAGE_WORDS];

/// Zeroed blocks of equal size, with a table of their pages that makes a look-up one load.
///
/// # Invariants
///
/// Each of `pages` points into the memory of one of `blocks`.
pub(crate) struct DmaPages {
    pages: KVVec<NonNull<Page>>,
    blocks: KVVec<DmaBuffer>,
}

// SAFETY: `pages` only repeats what is in `blocks`, which are `Send` and `Sync`.
unsafe impl Send for DmaPages {}
// SAFETY: As above.
unsafe impl Sync for DmaPages {}

impl DmaPages {
    /// Allocates `count` blocks of `block_size` bytes, which is a whole number of pages.
    pub(crate) fn new(function: &Arc<Function>, count: usize, block_size: usize) -> Result<Self> {
        let page_count = count.checked_mul(block_size / PAGE_SIZE).ok_or(ENOMEM)?;
        let mut pages = KVVec::with_capacity(page_count, GFP_KERNEL)?;
        let mut blocks = KVVec::with_capacity(count, GFP_KERNEL)?;

        for _ in 0..count {
            let block = DmaBuffer::new(function, block_size)?;
            for page in block.words().chunks_exact(PAGE_WORDS) {
                pages.push_within_capacity(NonNull::from(page).cast())?;
            }
            blocks.push_within_capacity(block)?;
        }
        // INVARIANT: Moving a `DmaBuffer` does not move its memory.
        Ok(Self { pages, blocks })
    }

    /// Returns `count` words from byte `offset`, unless they leave the page that they start in.
    #[inline(always)]
    pub(crate) fn words(&self, offset: usize, count: usize) -> Option<&[Be32]> {
        // SAFETY: By the type invariant the page lives as long as `self`. It is only ever shared.
        let page = unsafe { self.pages.get(offset / PAGE_SIZE)?.as_ref() };
        page[offset % PAGE_SIZE / size_of::<Be32>()..].get(..count)
    }
}

impl DmaMemory for DmaPages {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        self.blocks.iter().map(DmaBuffer::range)
    }
}
