// SPDX-License-Identifier: GPL-2.0

//! The buddy allocator for MTT segments.

use core::ops::Range;

use kernel::{
    kvec,
    prelude::*, //
};

use super::free_set::FreeSet;

/// A run of 2^`order` segments, aligned to its size.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    first: u32,
    order: u32,
}

impl Block {
    pub(crate) fn segments(&self) -> Range<u32> {
        self.first..self.first + (1 << self.order)
    }
}

/// Allocates blocks: the lowest of the smallest free size that fits.
///
/// Most of the table is never used, so the sets cover only its start. That part doubles when
/// nothing in it fits.
pub(crate) struct Buddy {
    /// For each order up to that of the covered part, the free blocks, numbered in units of their
    /// own size.
    free: KVec<FreeSet>,
    /// The order of the whole table.
    most: usize,
    used: u32,
}

/// The covered part has a buddy too, which is never free and so ends every merge.
const PAIR: u32 = 2;

impl Buddy {
    /// Manages `segments` segments, a power of two.
    pub(crate) fn new(segments: u32) -> Result<Self> {
        if !segments.is_power_of_two() {
            return Err(EINVAL);
        }

        let mut first = FreeSet::new(PAIR)?;
        first.insert(0);
        Ok(Self {
            free: kvec![first]?,
            most: segments.ilog2() as usize,
            used: 0,
        })
    }

    /// Allocates a block of at least `segments` segments, if the table has room for one.
    ///
    /// May sleep, and fails for want of host memory.
    pub(crate) fn alloc(&mut self, segments: u32) -> Result<Option<Block>> {
        let order = segments.checked_next_power_of_two().map(u32::ilog2);
        let Some(order) = order.filter(|order| *order as usize <= self.most) else {
            return Ok(None);
        };
        loop {
            let block = self.split_off(order);
            if block.is_some() || self.free.len() > self.most {
                return Ok(block);
            }
            self.double()?;
        }
    }

    fn split_off(&mut self, order: u32) -> Option<Block> {
        let candidates = self.free.get_mut(order as usize..)?;
        let (splits, mut index) = candidates
            .iter_mut()
            .enumerate()
            .find_map(|(splits, blocks)| Some((splits, blocks.pop_lowest()?)))?;

        for halves in candidates[..splits].iter_mut().rev() {
            index *= 2;
            halves.insert(index + 1);
        }

        self.used += 1 << order;
        Some(Block {
            first: index << order,
            order,
        })
    }

    /// Covers as many segments again, which are all free.
    fn double(&mut self) -> Result {
        for (larger, blocks) in self.free.iter_mut().rev().enumerate() {
            blocks.widen(PAIR << larger)?;
        }
        let order = self.free.len() - 1;
        self.free.push(FreeSet::new(PAIR)?, GFP_KERNEL)?;
        self.merge(order, 1);
        Ok(())
    }

    /// Takes back a block that [`Self::alloc`] returned.
    pub(crate) fn free(&mut self, block: Block) {
        self.merge(block.order as usize, block.first >> block.order);
        self.used -= 1 << block.order;
    }

    fn merge(&mut self, mut order: usize, mut index: u32) {
        while self.free[order].remove(index ^ 1) {
            index /= 2;
            order += 1;
        }
        self.free[order].insert(index);
    }

    /// The number of segments in allocated blocks.
    pub(crate) fn used(&self) -> u32 {
        self.used
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_buddy)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    #[test]
    fn rounds_up_aligns_and_fills_gaps() -> Result {
        let mut buddy = Buddy::new(16)?;
        let mut alloc = |segments| Some(buddy.alloc(segments).ok()??.segments());

        assert_eq!(alloc(1), Some(0..1));
        assert_eq!(alloc(3), Some(4..8));
        assert_eq!(alloc(2), Some(2..4));
        assert_eq!(alloc(9), None);
        assert_eq!(alloc(8), Some(8..16));
        assert_eq!(alloc(1), Some(1..2));
        assert_eq!(alloc(1), None);
        Ok(())
    }

    #[test]
    fn refuses_more_than_the_table() -> Result {
        let mut buddy = Buddy::new(1)?;

        assert!(buddy.alloc(2)?.is_none());
        assert!(buddy.alloc(1 << 31)?.is_none());
        assert!(buddy.alloc(u32::MAX)?.is_none());
        assert!(buddy.alloc(1)?.is_some());
        Ok(())
    }

    #[test]
    fn random_blocks_never_overlap_and_merge_again() -> Result {
        const SEGMENTS: u32 = 1024;

        for seed in 0..rounds(4) as u64 {
            let mut random = Random::new(seed);
            let mut buddy = Buddy::new(SEGMENTS)?;
            let mut taken = KVec::from_elem(false, SEGMENTS as usize, GFP_KERNEL)?;
            let mut held: KVec<Block> = KVec::new();
            let span = |block: Block| block.first as usize..block.segments().end as usize;

            for _ in 0..600 {
                if held.is_empty() || random.below(5) < 3 {
                    let scale = random.below(8);
                    let wanted = 1 + random.below(1 << scale);
                    let size = wanted.next_power_of_two() as usize;
                    let fits = taken.chunks(size).any(|run| !run.contains(&true));
                    let block = buddy.alloc(wanted)?;
                    assert_eq!(block.is_some(), fits);

                    let Some(block) = block else { continue };
                    assert_eq!(span(block).len(), size);
                    assert_eq!(span(block).start % size, 0);
                    assert!(!taken[span(block)].contains(&true));
                    taken[span(block)].fill(true);
                    held.push(block, GFP_KERNEL)?;
                } else {
                    let block = random.take(&mut held)?;
                    taken[span(block)].fill(false);
                    buddy.free(block);
                }
            }

            held.into_iter().for_each(|block| buddy.free(block));
            assert_eq!(buddy.used(), 0);
            assert!(buddy.alloc(SEGMENTS)?.is_some());
        }
        Ok(())
    }
}
