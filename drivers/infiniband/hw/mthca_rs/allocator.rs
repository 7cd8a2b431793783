// SPDX-License-Identifier: GPL-2.0

//! Hands out the numbers of QPs, CQs, PDs and the card's other objects, and MTT segments.

pub(crate) mod buddy;
mod free_set;
pub(crate) mod index_map;

use kernel::{
    id_pool::IdPool,
    prelude::*, //
};

/// Allocates the entries of a table whose size is a power of two.
///
/// The low bits of a number are its index in the table. The lowest free index goes first, which
/// keeps the mapped part of the table small. The bits above change whenever a number is freed, so
/// that a late packet or event for a destroyed object does not match its successor.
pub(crate) struct Allocator {
    indices: IdPool,
    /// No free index is lower, so that a search does not cost more as the table fills.
    lowest: u32,
    used: u32,
    count: u32,
    reserved: u32,
    generation: u32,
    mask: u32,
}

impl Allocator {
    /// Manages a table of `count` entries, of which the first `reserved` are never handed out.
    ///
    /// `mask` has a one for each bit that a number may use.
    pub(crate) fn new(count: u32, mask: u32, reserved: u32) -> Result<Self> {
        if !count.is_power_of_two() || reserved > count || count - 1 > mask {
            return Err(EINVAL);
        }

        Ok(Self {
            indices: IdPool::with_capacity(count as usize, GFP_KERNEL)?,
            lowest: reserved,
            used: 0,
            count,
            reserved,
            generation: 0,
            mask,
        })
    }

    #[inline(always)]
    pub(crate) fn alloc(&mut self) -> Option<u32> {
        if self.used == self.capacity() {
            return None;
        }
        // CAST: There are no more than `count` indices.
        let index = self.indices.find_unused_id(self.lowest as usize)?.acquire() as u32;
        self.lowest = index.wrapping_add(1);
        self.used = self.used.wrapping_add(1);
        Some(index | self.generation)
    }

    /// Takes back a number that [`Self::alloc`] returned. Only its index bits matter.
    #[inline]
    pub(crate) fn free(&mut self, number: u32) {
        let index = number & self.count.wrapping_sub(1);
        self.indices.release_id(index as usize);
        self.lowest = self.lowest.min(index);
        self.used = self.used.wrapping_sub(1);
        self.generation = self.generation.wrapping_add(self.count) & self.mask;
    }

    /// How many numbers can be in use at once.
    pub(crate) fn capacity(&self) -> u32 {
        self.count.wrapping_sub(self.reserved)
    }

    pub(crate) fn used(&self) -> u32 {
        self.used
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_allocator)]
mod tests {
    use super::*;
    use crate::hw::key::KeyFormat;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    const MASK_24: u32 = (1 << 24) - 1;

    #[test]
    fn skips_reserved_entries_and_runs_out() -> Result {
        let mut numbers = Allocator::new(8, MASK_24, 5)?;

        assert_eq!(numbers.alloc(), Some(5));
        assert_eq!(numbers.alloc(), Some(6));
        assert_eq!(numbers.alloc(), Some(7));
        assert_eq!(numbers.alloc(), None);
        assert_eq!(numbers.used(), 3);
        Ok(())
    }

    #[test]
    fn refuses_impossible_tables() {
        assert!(Allocator::new(0, MASK_24, 0).is_err());
        assert!(Allocator::new(24, MASK_24, 0).is_err());
        assert!(Allocator::new(512, MASK_24, 1024).is_err());
        assert!(Allocator::new(512, 0xff, 0).is_err());
    }

    #[test]
    fn reused_index_gets_new_upper_bits_within_the_mask() -> Result {
        let mut numbers = Allocator::new(16, 0x3f, 2)?;

        for expected in [0x02, 0x12, 0x22, 0x32, 0x02] {
            assert_eq!(numbers.alloc(), Some(expected));
            numbers.free(expected);
        }
        Ok(())
    }

    #[test]
    fn upper_bits_wrap_at_32_bits() -> Result {
        let mut numbers = Allocator::new(1 << 16, u32::MAX, 16)?;

        for generation in 0..=1u32 << 16 {
            let expected = (generation << 16) | 16;
            assert_eq!(numbers.alloc(), Some(expected));
            numbers.free(expected);
        }
        Ok(())
    }

    #[test]
    fn random_use_always_yields_the_lowest_free_index() -> Result {
        const COUNT: u32 = 8192;

        for seed in 0..rounds(2) as u64 {
            let mut random = Random::new(seed);
            let reserved = 4000 + random.below(90);
            let mut numbers = Allocator::new(COUNT, MASK_24, reserved)?;
            let mut taken = KVec::from_elem(false, COUNT as usize, GFP_KERNEL)?;
            let mut held = KVec::new();

            for _ in 0..1500 {
                if held.is_empty() || random.below(3) != 0 {
                    let lowest = (reserved..COUNT).find(|&index| !taken[index as usize]);
                    let number = numbers.alloc().ok_or(ENOMEM)?;
                    assert_eq!(Some(number % COUNT), lowest);
                    assert!(number <= MASK_24);
                    taken[(number % COUNT) as usize] = true;
                    held.push(number, GFP_KERNEL)?;
                } else {
                    let number = random.take(&mut held)?;
                    taken[(number % COUNT) as usize] = false;
                    numbers.free(number);
                }
                assert_eq!(numbers.used() as usize, held.len());
            }
        }
        Ok(())
    }

    #[test]
    fn sinai_rule_holds_while_the_allocator_wraps() -> Result {
        const COUNT: u32 = 1 << 17;
        let mut numbers = Allocator::new(COUNT, u32::MAX, 23)?;
        let mut previous = [0; 2];

        // Two frees a round take the upper bits through 2^32 twice.
        for _ in 0..=u32::MAX / COUNT {
            let pair = [numbers.alloc(), numbers.alloc()];
            for (number, previous) in pair.into_iter().zip(&mut previous) {
                let number = number.ok_or(ENOMEM)?;
                let entry = KeyFormat::Sinai.entry_key(number);

                assert_eq!((entry >> 3) & 1, (entry >> 23) & 1);
                assert_eq!(entry % COUNT, number % COUNT);
                assert!(entry != *previous);
                *previous = entry;
                numbers.free(number);
            }
        }
        Ok(())
    }
}
