// SPDX-License-Identifier: GPL-2.0

//! A set of small numbers that finds its lowest member quickly.

use kernel::prelude::*;

const WORD_BITS: usize = u64::BITS as usize;

/// A set of numbers below a bound.
///
/// `kernel::bitmap` cannot test one bit, which merging buddies needs. And a plain bitmap is
/// searched from its start, so each allocation would cost more as a table fills.
/// A second bitmap with one bit per word shortens that search 64 times.
pub(super) struct FreeSet {
    words: KVVec<u64>,
    /// Bit `n` is set when `words[n]` is not zero.
    summary: KVVec<u64>,
}

/// Splits a bit number into a word index and a mask.
fn locate(bit: usize) -> (usize, u64) {
    (bit / WORD_BITS, 1 << (bit % WORD_BITS))
}

/// The number of the lowest bit that is set in `bits`, the word at `index`.
fn join(index: usize, bits: u64) -> usize {
    index.wrapping_mul(WORD_BITS) | bits.trailing_zeros() as usize
}

fn clear_lowest(bits: &mut u64) {
    *bits &= bits.wrapping_sub(1);
}

impl FreeSet {
    /// Makes an empty set for the numbers below `bound`.
    pub(super) fn new(bound: u32) -> Result<Self> {
        let mut set = Self {
            words: KVVec::new(),
            summary: KVVec::new(),
        };
        set.widen(bound)?;
        Ok(set)
    }

    /// Raises the bound to `bound`, which must not be lower than it was.
    pub(super) fn widen(&mut self, bound: u32) -> Result {
        let words = (bound as usize).div_ceil(WORD_BITS);
        self.summary
            .resize(words.div_ceil(WORD_BITS), 0, GFP_KERNEL)?;
        Ok(self.words.resize(words, 0, GFP_KERNEL)?)
    }

    /// Adds `number`, which must be below the bound.
    pub(super) fn insert(&mut self, number: u32) {
        let (word, bit) = locate(number as usize);
        let (group, word_bit) = locate(word);
        self.words[word] |= bit;
        self.summary[group] |= word_bit;
    }

    /// Removes `number`, which must be below the bound, and says whether it was there.
    pub(super) fn remove(&mut self, number: u32) -> bool {
        let (word, bit) = locate(number as usize);
        if self.words[word] & bit == 0 {
            return false;
        }

        self.words[word] &= !bit;
        if self.words[word] == 0 {
            let (group, word_bit) = locate(word);
            self.summary[group] &= !word_bit;
        }
        true
    }

    /// Removes and returns the lowest member.
    pub(super) fn pop_lowest(&mut self) -> Option<u32> {
        let mut groups = self.summary.iter_mut().enumerate();
        let (group, summary) = groups.find(|(_, summary)| **summary != 0)?;
        let index = join(group, *summary);
        let word = self.words.get_mut(index)?;
        let number = join(index, *word);

        clear_lowest(word);
        if *word == 0 {
            clear_lowest(summary);
        }

        // CAST: Members were inserted as `u32`.
        Some(number as u32)
    }
}
