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
use crate::sys::{
    descriptors::Words,
    dma::{
        Be32,
        DmaMemory,
        DmaRange, //
    },
    dma_pages::{
        DmaPages,
        IndexedPages, //
    },
};

/// A ring up to this size is one block of memory, and takes one translation. A larger one is made
/// of single pages, so that it does not depend on contiguous memory.
const MAX_CONTIGUOUS: usize = 4 * PAGE_SIZE;

/// Zeroed memory that the card sees as a region at address zero.
pub(crate) struct RingMemory<P = DmaPages> {
    /// Withdrawn before the memory is freed.
    region: Mr,
    memory: P,
}

/// The memory of a CQ or an EQ, whose entries are looked up on the data path.
pub(crate) type EntryMemory = RingMemory<IndexedPages>;

impl<P> RingMemory<P>
where
    P: DmaMemory + TryFrom<DmaPages>,
    Error: From<P::Error>,
{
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
        let memory = P::try_from(DmaPages::new(&hca.ring_pages, count, block_size)?)?;

        // The DMA API aligns a coherent block to its size, so each can be one page of the region.
        let extent = Extent {
            iova: 0,
            length: bytes as u64,
            page_shift: block_size.ilog2(),
            pages: count,
        };
        let addresses = memory.ranges().map(DmaRange::address);

        Ok(Self {
            region: Mr::translated(hca, pd, access, extent, addresses)?,
            memory,
        })
    }

    pub(crate) fn lkey(&self) -> u32 {
        self.region.key()
    }
}

impl Words for RingMemory {
    /// Words are contiguous at least as far as the end of their page.
    #[inline]
    fn words(&self, offset: usize, count: usize) -> Option<&[Be32]> {
        self.memory.words(offset, count)
    }
}

/// Memory that holds the entries of a CQ or an EQ, of `WORDS` each.
pub(crate) trait Entries<const WORDS: usize> {
    /// The entry in `slot`.
    fn entry(&self, slot: u32) -> Option<&[Be32; WORDS]>;
}

impl<const WORDS: usize> Entries<WORDS> for EntryMemory {
    #[inline(always)]
    fn entry(&self, slot: u32) -> Option<&[Be32; WORDS]> {
        self.memory
            .words(slot as usize * size_of::<[Be32; WORDS]>(), WORDS)?
            .first_chunk()
    }
}
