// SPDX-License-Identifier: GPL-2.0

//! Coherent memory in many blocks, addressed as one range.

use core::{
    iter,
    mem::ManuallyDrop,
    ptr::NonNull, //
};

use kernel::{
    new_mutex,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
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

/// The source of [`DmaPages`]. It keeps a few freed pages for the next ring, since the DMA API
/// would unmap each, map it again and clear it twice.
#[pin_data]
pub(crate) struct PageStock {
    #[pin]
    spare: Mutex<KVec<DmaBuffer>>,
    function: Arc<Function>,
}

impl PageStock {
    const MOST_SPARE: usize = 16;

    pub(crate) fn new(function: &Arc<Function>) -> Result<Arc<Self>> {
        let spare = KVec::with_capacity(Self::MOST_SPARE, GFP_KERNEL)?;
        let stock = pin_init!(Self {
            spare <- new_mutex!(spare, "PageStock::spare"),
            function: function.clone(),
        });
        Arc::pin_init(stock, GFP_KERNEL)
    }

    fn take(&self, bytes: usize) -> Result<DmaBuffer> {
        let spare = (bytes == PAGE_SIZE).then(|| self.spare.lock().pop());
        let Some(mut page) = spare.flatten() else {
            return DmaBuffer::new(&self.function, bytes);
        };
        page.clear();
        Ok(page)
    }

    fn give_back(&self, block: DmaBuffer) {
        if block.range().size() == PAGE_SIZE {
            // A page for which there is no room is freed.
            let _ = self.spare.lock().push_within_capacity(block);
        }
    }
}

/// Zeroed blocks of equal size. Most rings are one block, which then needs no list.
pub(crate) struct DmaPages {
    first: ManuallyDrop<DmaBuffer>,
    rest: Option<KVVec<DmaBuffer>>,
    stock: Arc<PageStock>,
}

impl DmaPages {
    /// Allocates `count` blocks, at least one, of `block_size` bytes, a whole number of pages.
    pub(crate) fn new(stock: &Arc<PageStock>, count: usize, block_size: usize) -> Result<Self> {
        let others = count.checked_sub(1).ok_or(EINVAL)?;
        let mut pages = Self {
            first: ManuallyDrop::new(stock.take(block_size)?),
            rest: None,
            stock: stock.clone(),
        };
        if others > 0 {
            let rest = pages.rest.insert(KVVec::with_capacity(others, GFP_KERNEL)?);
            for _ in 0..others {
                rest.push_within_capacity(stock.take(block_size)?)?;
            }
        }
        Ok(pages)
    }

    fn rest(&self) -> &[DmaBuffer] {
        self.rest.as_deref().unwrap_or_default()
    }

    fn blocks(&self) -> impl Iterator<Item = &DmaBuffer> {
        Iterator::chain(iter::once(&*self.first), self.rest())
    }

    /// Returns `count` words from byte `offset`, unless they leave the block that they start in.
    #[inline]
    pub(crate) fn words(&self, offset: usize, count: usize) -> Option<&[Be32]> {
        let (word, per_block) = (offset / size_of::<Be32>(), self.first.words().len());
        let block = match word.checked_div(per_block)?.checked_sub(1) {
            None => &*self.first,
            Some(index) => self.rest().get(index)?,
        };
        block.words()[word % per_block..].get(..count)
    }
}

impl Drop for DmaPages {
    fn drop(&mut self) {
        // SAFETY: Nothing uses the field after this.
        let first = unsafe { ManuallyDrop::take(&mut self.first) };
        self.stock.give_back(first);
        while let Some(block) = self.rest.as_mut().and_then(KVVec::pop) {
            self.stock.give_back(block);
        }
    }
}

impl DmaMemory for DmaPages {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        self.blocks().map(DmaBuffer::range)
    }
}

/// [`DmaPages`] with a table of their pages, which makes a look-up one load.
///
/// # Invariants
///
/// Each of `pages` points into the memory of `blocks`.
pub(crate) struct IndexedPages {
    pages: KVVec<NonNull<Page>>,
    blocks: DmaPages,
}

// SAFETY: `pages` only repeats what is in `blocks`, which are `Send` and `Sync`.
unsafe impl Send for IndexedPages {}
// SAFETY: As above.
unsafe impl Sync for IndexedPages {}

impl TryFrom<DmaPages> for IndexedPages {
    type Error = Error;

    fn try_from(blocks: DmaPages) -> Result<Self> {
        let count = (1 + blocks.rest().len()) * (blocks.first.words().len() / PAGE_WORDS);
        let mut pages = KVVec::with_capacity(count, GFP_KERNEL)?;
        for block in blocks.blocks() {
            for page in block.words().chunks_exact(PAGE_WORDS) {
                pages.push_within_capacity(NonNull::from(page).cast())?;
            }
        }
        // INVARIANT: Moving a `DmaBuffer` does not move its memory.
        Ok(Self { pages, blocks })
    }
}

impl IndexedPages {
    /// Returns `count` words from byte `offset`, unless they leave the page that they start in.
    #[inline(always)]
    pub(crate) fn words(&self, offset: usize, count: usize) -> Option<&[Be32]> {
        // SAFETY: By the type invariant the page lives as long as `self`. It is only ever shared.
        let page = unsafe { self.pages.get(offset / PAGE_SIZE)?.as_ref() };
        page[offset % PAGE_SIZE / size_of::<Be32>()..].get(..count)
    }
}

impl DmaMemory for IndexedPages {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        self.blocks.ranges()
    }
}
