// SPDX-License-Identifier: GPL-2.0

//! A view of DMA memory in 16-byte segments, for filling descriptors with 64-bit stores.

use super::dma::Be32;

/// Four big-endian words, aligned so that each pair can be stored at once.
#[derive(Default)]
#[repr(C, align(8))]
pub(crate) struct Segment([Be32; Self::WORDS]);

impl Segment {
    /// The number of words in a segment.
    pub(crate) const WORDS: usize = 4;

    /// The whole segments in `words`, or `None` if they are not aligned.
    #[inline(always)]
    pub(crate) fn view(words: &[Be32]) -> Option<&[Self]> {
        let start = words.as_ptr().cast::<Self>();
        if !start.is_aligned() {
            return None;
        }
        // SAFETY: `start` is aligned, and the segments lie within `words`, which is borrowed for
        // as long as they are. `Self` is an array of `Be32` with no padding.
        Some(unsafe { core::slice::from_raw_parts(start, words.len() / Self::WORDS) })
    }

    /// The segment's words.
    #[inline(always)]
    pub(crate) fn words(&self) -> &[Be32; Self::WORDS] {
        &self.0
    }

    /// Stores `value` in the first or the `second` half, most significant byte first.
    #[inline(always)]
    pub(crate) fn set_half(&self, second: bool, value: u64) {
        let halves = core::ptr::from_ref(self).cast::<u64>().cast_mut();
        // SAFETY: A segment is two aligned `u64` long. It consists of `Be32` cells, which may be
        // written through a shared reference and are only ever accessed as volatile.
        unsafe {
            halves
                .add(usize::from(second))
                .write_volatile(value.to_be())
        }
    }

    /// Stores the contents of `source`.
    #[inline(always)]
    pub(crate) fn copy_from(&self, source: &Self) {
        let from = core::ptr::from_ref(source).cast::<u64>();
        for half in 0..2 {
            // SAFETY: As in `set_half`.
            let value = unsafe { from.add(half).read_volatile() };
            self.set_half(half == 1, u64::from_be(value));
        }
    }

    /// Stores both halves.
    #[inline(always)]
    pub(crate) fn set(&self, [first, second]: [u64; 2]) {
        self.set_half(false, first);
        self.set_half(true, second);
    }
}
