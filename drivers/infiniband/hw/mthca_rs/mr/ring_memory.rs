// SPDX-License-Identifier: GPL-2.0

//! Memory for the rings of the kernel's queues.

use kernel::{
    page::{
        PAGE_SHIFT,
        PAGE_SIZE, //
    },
    prelude::*,
    sync::Arc, //
};

use super::{
    page_cache::Blocks,
    region::{
        Access,
        Extent,
        Mr, //
    },
    table::MrTable, //
};
use crate::{
    hw::{
        descriptor::Segment,
        geometry::QpShape, //
    },
    sys::{
        dma::Be32,
        projection::{
            Marked,
            Projections, //
        },
    },
};

/// A ring up to this size is one block of memory, and takes one translation. A larger one is made
/// of single pages, so that it does not depend on contiguous memory.
const MAX_CONTIGUOUS: usize = 4 * PAGE_SIZE;

fn block_shift(bytes: usize) -> u32 {
    match bytes {
        ..=MAX_CONTIGUOUS => bytes.next_power_of_two().max(PAGE_SIZE).ilog2(),
        _ => PAGE_SIZE.ilog2(),
    }
}

/// A ring, at first all zeroes, that the card sees at address zero of a region.
pub(crate) struct RingMemory<'a> {
    /// Withdrawn before the memory is freed.
    region: Mr<'a>,
    blocks: Blocks<'a>,
}

impl<'a> RingMemory<'a> {
    /// Allocates `bytes` that the card may write, and registers them in the PD numbered `pd`.
    pub(crate) fn new(mrs: &Arc<MrTable<'a>>, pd: u32, bytes: usize) -> Result<Self> {
        Self::from_blocks(mrs, pd, bytes, bytes, true, block_shift(bytes))
    }

    /// The same for a QP, whose WQEs the card only reads. Its region is made of whole pages.
    pub(crate) fn for_qp(mrs: &Arc<MrTable<'a>>, pd: u32, shape: &QpShape) -> Result<Self> {
        let end = shape.send.end() as usize;
        let length = end.max(1).next_multiple_of(PAGE_SIZE);
        // A mem-free card is told that an empty ring has one WQE, which may lie past the end.
        let empty = shape.send.depth == 0 || shape.receive.depth == 0;
        let used = if empty { length } else { end };
        Self::from_blocks(mrs, pd, used, length, false, block_shift(length))
    }

    /// Of the region's `length`, only the first `used` bytes are sure to be zero.
    fn from_blocks(
        mrs: &Arc<MrTable<'a>>,
        pd: u32,
        used: usize,
        length: usize,
        local_write: bool,
        page_shift: u32,
    ) -> Result<Self> {
        let blocks = Blocks::new(&mrs.ring_pages, used, page_shift)?;

        // The DMA API aligns a coherent block to its size, so each can be one page of the region.
        let extent = Extent {
            iova: 0,
            length: length as u64,
            page_shift,
            pages: blocks.count(),
        };
        let access = Access {
            local_write,
            ..Access::default()
        };
        let region = Mr::translated(mrs, pd, access, extent, blocks.addresses())?;
        Ok(Self { region, blocks })
    }

    pub(crate) fn lkey(&self) -> u32 {
        self.region.key()
    }

    /// The segments from byte `offset` to the end of its block.
    #[inline]
    pub(crate) fn segments(&self, offset: u32) -> Option<&[Segment]> {
        self.blocks.cells_from(offset as usize)
    }
}

/// A CQE or an EQE.
type Entry = [Be32; 8];

const ENTRIES_PER_PAGE: usize = PAGE_SIZE / size_of::<Entry>();

static ZEROED: Entry = [const { Be32::zero() }; 8];

/// Memory that holds the entries of a CQ or an EQ.
pub(crate) trait Entries {
    /// The entry in `slot`.
    fn entry(&self, slot: u32) -> Option<&Entry>;

    /// Remembers the entry in `slot`, or with `None` one that software owns for good.
    fn mark(&self, _slot: Option<u32>) {}

    /// That entry.
    fn marked(&self) -> &Entry {
        &ZEROED
    }
}

/// The ring of a CQ or an EQ, in the driver's PD.
pub(crate) struct EntryMemory<'a> {
    pages: Marked<'a, Entry, ENTRIES_PER_PAGE>,
    pub(crate) lkey: u32,
}

impl<'a> EntryMemory<'a> {
    pub(crate) fn for_completions(mrs: &Arc<MrTable<'a>>, entries: u32) -> Result<Self> {
        let bytes = entries as usize * size_of::<Entry>();
        Self::new(RingMemory::new(mrs, mrs.hca.driver_pd, bytes)?, entries)
    }

    /// An EQ is made of whole pages.
    pub(crate) fn for_events(mrs: &Arc<MrTable<'a>>, entries: u32) -> Result<Self> {
        let bytes = (entries as usize * size_of::<Entry>()).next_multiple_of(PAGE_SIZE);
        Self::new(
            RingMemory::from_blocks(
                mrs,
                mrs.hca.driver_pd,
                bytes,
                bytes,
                true,
                PAGE_SHIFT as u32,
            )?,
            entries,
        )
    }

    fn new(memory: RingMemory<'a>, entries: u32) -> Result<Self> {
        let count = (entries as usize).div_ceil(ENTRIES_PER_PAGE);
        let lkey = memory.lkey();
        let [pages] = Projections::new(memory, [(count, ENTRIES_PER_PAGE)], |memory, _, page| {
            memory.blocks.cells_from(page * PAGE_SIZE)
        })?;
        Ok(Self {
            pages: Marked::new(pages, &ZEROED),
            lkey,
        })
    }
}

impl Entries for EntryMemory<'_> {
    #[inline]
    fn entry(&self, slot: u32) -> Option<&Entry> {
        self.pages.get(slot as usize)
    }

    #[inline]
    fn mark(&self, slot: Option<u32>) {
        self.pages.mark(slot.map(|slot| slot as usize), &ZEROED);
    }

    #[inline]
    fn marked(&self) -> &Entry {
        self.pages.marked()
    }
}
