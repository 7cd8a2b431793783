// SPDX-License-Identifier: GPL-2.0

//! Repeatable pseudo-random numbers for property tests.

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

    /// Returns 64 random bits.
    pub(crate) fn u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Returns 32 random bits.
    pub(crate) fn u32(&mut self) -> u32 {
        (self.u64() >> 32) as u32
    }

    /// Returns a number below `bound`, or zero if that is zero.
    pub(crate) fn below(&mut self, bound: u32) -> u32 {
        ((u64::from(self.u32()) * u64::from(bound)) >> 32) as u32
    }
}
