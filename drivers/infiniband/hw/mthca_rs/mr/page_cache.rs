// SPDX-License-Identifier: GPL-2.0

//! The coherent memory of rings.

use kernel::{
    new_mutex,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
};

use crate::{
    pci::Pci,
    sys::dma::{
        Cells,
        DmaBuffer, //
    },
};

const MOST_SPARE: usize = 16;

/// Keeps a few freed pages for the next ring, since the DMA API would unmap each, map it again and
/// clear it twice.
#[pin_data]
pub(super) struct PageCache<'a> {
    #[pin]
    spare: Mutex<KVec<DmaBuffer<'a>>>,
    pci: Pci<'a>,
}

impl<'a> PageCache<'a> {
    pub(super) fn new(pci: Pci<'a>) -> Result<Arc<Self>> {
        let spare = KVec::with_capacity(MOST_SPARE, GFP_KERNEL)?;
        let cache = pin_init!(Self {
            spare <- new_mutex!(spare, "PageCache::spare"),
            pci,
        });
        Arc::pin_init(cache, GFP_KERNEL)
    }

    /// Gives a block of `size` bytes, of which the first `used` are zero.
    fn take(&self, size: usize, used: usize) -> Result<DmaBuffer<'a>> {
        let spare = (size == PAGE_SIZE).then(|| self.spare.lock().pop());
        let Some(mut page) = spare.flatten() else {
            return DmaBuffer::new(self.pci.function, size, GFP_KERNEL);
        };
        page.clear(used);
        Ok(page)
    }

    fn give_back(&self, block: DmaBuffer<'a>) {
        if block.range().size() == PAGE_SIZE {
            // A page for which there is no room is freed.
            let _ = self.spare.lock().push_within_capacity(block);
        }
    }
}

/// Blocks of equal size. Most rings are one block, which then needs no list.
pub(super) struct Blocks<'a> {
    first: Option<DmaBuffer<'a>>,
    rest: Option<KVVec<DmaBuffer<'a>>>,
    shift: u32,
    cache: Arc<PageCache<'a>>,
}

impl<'a> Blocks<'a> {
    /// Allocates `bytes` of zeroes, in one or more blocks of 2^`shift` bytes, at least a page.
    pub(super) fn new(cache: &Arc<PageCache<'a>>, bytes: usize, shift: u32) -> Result<Self> {
        let take = || cache.take(1 << shift, bytes);
        let others = bytes.saturating_sub(1) >> shift;
        let mut blocks = Self {
            first: Some(take()?),
            rest: None,
            shift,
            cache: cache.clone(),
        };
        if others > 0 {
            let rest = blocks
                .rest
                .insert(KVVec::with_capacity(others, GFP_KERNEL)?);
            for _ in 0..others {
                rest.push_within_capacity(take()?)?;
            }
        }
        Ok(blocks)
    }

    fn rest(&self) -> &[DmaBuffer<'a>] {
        self.rest.as_deref().unwrap_or_default()
    }

    pub(super) fn count(&self) -> usize {
        1 + self.rest().len()
    }

    /// The bus address of each.
    pub(super) fn addresses(&self) -> impl Iterator<Item = u64> + use<'_, 'a> {
        Iterator::chain(self.first.iter(), self.rest()).map(|block| block.range().address())
    }

    /// The `T`s from byte `offset` to the end of its block.
    #[inline]
    pub(super) fn cells_from<T: Cells>(&self, offset: usize) -> Option<&[T]> {
        let block = match offset.wrapping_shr(self.shift).checked_sub(1) {
            None => self.first.as_ref(),
            Some(index) => self.rest().get(index),
        };
        let within = offset & !usize::MAX.wrapping_shl(self.shift);
        block?.cells().get(within / size_of::<T>()..)
    }
}

impl Drop for Blocks<'_> {
    fn drop(&mut self) {
        if let Some(block) = self.first.take() {
            self.cache.give_back(block);
        }
        while let Some(block) = self.rest.as_mut().and_then(KVVec::pop) {
            self.cache.give_back(block);
        }
    }
}
