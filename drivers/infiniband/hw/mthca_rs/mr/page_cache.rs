// SPDX-License-Identifier: GPL-2.0

//! The coherent memory of rings.

use core::iter;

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

    fn take(&self, bytes: usize) -> Result<DmaBuffer<'a>> {
        let spare = (bytes == PAGE_SIZE).then(|| self.spare.lock().pop());
        let Some(mut page) = spare.flatten() else {
            return DmaBuffer::new(self.pci.function, bytes, GFP_KERNEL);
        };
        page.clear();
        Ok(page)
    }

    fn give_back(&self, block: DmaBuffer<'a>) {
        if block.range().size() == PAGE_SIZE {
            // A page for which there is no room is freed.
            let _ = self.spare.lock().push_within_capacity(block);
        }
    }
}

/// Zeroed blocks of equal size. Most rings are one block, which then needs no list.
pub(super) struct Blocks<'a> {
    first: Option<DmaBuffer<'a>>,
    rest: KVVec<DmaBuffer<'a>>,
    shift: u32,
    cache: Arc<PageCache<'a>>,
}

impl<'a> Blocks<'a> {
    /// Allocates `count` blocks, at least one, of 2^`shift` bytes, at least a page.
    pub(super) fn new(cache: &Arc<PageCache<'a>>, count: usize, shift: u32) -> Result<Self> {
        let others = count.checked_sub(1).ok_or(EINVAL)?;
        let mut blocks = Self {
            first: Some(cache.take(1 << shift)?),
            rest: KVVec::new(),
            shift,
            cache: cache.clone(),
        };
        if others > 0 {
            blocks.rest.reserve(others, GFP_KERNEL)?;
            for _ in 0..others {
                blocks.rest.push_within_capacity(cache.take(1 << shift)?)?;
            }
        }
        Ok(blocks)
    }

    /// The bus address of each.
    pub(super) fn addresses(&self) -> impl Iterator<Item = u64> + use<'_, 'a> {
        Iterator::chain(self.first.iter(), &self.rest).map(|block| block.range().address())
    }

    /// The `T`s from byte `offset` to the end of its block.
    #[inline]
    pub(super) fn cells_from<T: Cells>(&self, offset: usize) -> Option<&[T]> {
        let block = match offset.wrapping_shr(self.shift).checked_sub(1) {
            None => self.first.as_ref(),
            Some(index) => self.rest.get(index),
        };
        let within = offset & !usize::MAX.wrapping_shl(self.shift);
        block?.cells().get(within / size_of::<T>()..)
    }
}

impl Drop for Blocks<'_> {
    fn drop(&mut self) {
        let blocks = Iterator::chain(
            self.first.take().into_iter(),
            iter::from_fn(|| self.rest.pop()),
        );
        blocks.for_each(|block| self.cache.give_back(block));
    }
}
