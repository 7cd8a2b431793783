// SPDX-License-Identifier: GPL-2.0

//! Tests of the layouts. Expected words are written out, not taken from the driver.

mod answers;
mod contexts;
mod places;

use kernel::prelude::*;

use super::layout::Layout;
use crate::sys::dma::Be32;

/// Returns `N` words that are zero but for those given by byte offset.
fn sparse<const N: usize>(given: &[(usize, u32)]) -> [u32; N] {
    let mut words = [0; N];
    for &(offset, word) in given {
        words[offset / 4] = word;
    }
    words
}

/// Returns `words` as the card would have written them.
fn cells<const N: usize>(words: [u32; N]) -> [Be32; N] {
    words.map(|word| {
        let cell = Be32::default();
        cell.set(word);
        cell
    })
}
