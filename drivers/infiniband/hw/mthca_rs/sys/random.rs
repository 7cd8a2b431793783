// SPDX-License-Identifier: GPL-2.0

//! Gap: KUnit gives Rust no repeatable pseudo-random numbers for property tests.
//!
//! With `mthca_fuzz` a fuzzer chooses them, for each test whose name begins with `any_`. It ends
//! a test that has drawn 4 KiB, so such a test must not draw less and then judge how often
//! something happened.

use kernel::prelude::*;

use super::param::int_param;

int_param!(
    SEED,
    "test_seed",
    0,
    ReadOnly,
    "varies the inputs of the KUnit property tests"
);
int_param!(
    EFFORT,
    "test_effort",
    1,
    ReadOnly,
    "multiplies the rounds of the KUnit property tests"
);

/// Returns how many rounds a test that needs at least `quick` should run.
pub(crate) fn rounds(quick: usize) -> usize {
    quick.saturating_mul(EFFORT.get().max(1).unsigned_abs() as usize)
}

/// The SplitMix64 generator.
pub(crate) struct Random(u64);

impl Random {
    /// Starts the sequence that `seed` and the `test_seed` parameter name.
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed ^ (u64::from(SEED.get() as u32) << 32))
    }

    /// Returns a number that fits `bytes`, from one to eight.
    #[cfg(not(mthca_fuzz))]
    fn draw(&mut self, bytes: u32) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) >> (u64::BITS - 8 * bytes)
    }

    #[cfg(mthca_fuzz)]
    fn draw(&mut self, bytes: u32) -> u64 {
        extern "C" {
            fn mthca_fuzz_draw(bytes: u32) -> u64;
        }
        // SAFETY: The callee takes up to eight bytes. If it does not return, nothing of the test
        // is used again, and it frees the test's memory.
        unsafe { mthca_fuzz_draw(bytes) }
    }

    /// Returns 64 random bits.
    pub(crate) fn u64(&mut self) -> u64 {
        self.draw(8)
    }

    /// Returns 32 random bits.
    pub(crate) fn u32(&mut self) -> u32 {
        self.draw(4) as u32
    }

    /// Returns 16 random bits.
    pub(crate) fn u16(&mut self) -> u16 {
        self.draw(2) as u16
    }

    /// Returns 8 random bits.
    pub(crate) fn u8(&mut self) -> u8 {
        self.draw(1) as u8
    }

    /// Returns a random bit.
    pub(crate) fn bool(&mut self) -> bool {
        self.u8() % 2 == 1
    }

    /// Returns random bytes.
    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        core::array::from_fn(|_| self.u8())
    }

    /// Returns a number below `bound`, or zero if that is zero.
    pub(crate) fn below(&mut self, bound: u32) -> u32 {
        ((u64::from(self.u32()) * u64::from(bound)) >> 32) as u32
    }

    /// Returns one of `choices`.
    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.u8()) % choices.len()]
    }

    /// Removes one of `items`.
    pub(crate) fn take<T>(&mut self, items: &mut KVec<T>) -> Result<T> {
        let index = self.below(items.len().try_into()?);
        Ok(items.remove(index as usize)?)
    }

    /// Returns what `make` does, half of the time.
    pub(crate) fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.bool().then(|| make(self))
    }
}
