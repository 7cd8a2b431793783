// SPDX-License-Identifier: GPL-2.0

//! Hands out the numbers of QPs, CQs, PDs and the card's other objects.

use kernel::prelude::*;

use super::free_set::FreeSet;

/// Allocates the entries of a table whose size is a power of two.
///
/// The low bits of a number are its index in the table. The lowest free index goes first, which
/// keeps the mapped part of the table small. The bits above change whenever a number is freed, so
/// that a late packet or event for a destroyed object does not match its successor.
pub(crate) struct Allocator {
    free: FreeSet,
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

        let mut free = FreeSet::new(count)?;
        free.insert_range(reserved..count);

        Ok(Self {
            free,
            count,
            reserved,
            generation: 0,
            mask,
        })
    }

    pub(crate) fn alloc(&mut self) -> Option<u32> {
        Some(self.free.pop_lowest()? | self.generation)
    }

    /// Takes back a number that [`Self::alloc`] returned. Only its index bits matter.
    pub(crate) fn free(&mut self, number: u32) {
        self.free.insert(number & (self.count - 1));
        self.generation = self.generation.wrapping_add(self.count) & self.mask;
    }

    /// How many numbers can be in use at once.
    pub(crate) fn capacity(&self) -> u32 {
        self.count - self.reserved
    }

    pub(crate) fn used(&self) -> u32 {
        self.capacity() - self.free.len()
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_allocator)]
mod tests {
    use super::*;
    use crate::{
        hca::testing::take_any,
        sys::random::{
            rounds,
            Random, //
        },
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
        // More than one summary word.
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
                    let number = take_any(&mut random, &mut held)?;
                    taken[(number % COUNT) as usize] = false;
                    numbers.free(number);
                }
                assert_eq!(numbers.used() as usize, held.len());
            }
        }
        Ok(())
    }
}
