// SPDX-License-Identifier: GPL-2.0

//! How many EQs there are, and how large.

use crate::hw::eqe::EQE_WORDS;
use kernel::page::PAGE_SIZE;

/// The mem-free cards' arm register and Tavor's cause register have one bit for each EQ.
pub(super) const NUM_EQS: u32 = u32::BITS;

/// The most entries that are consumed before the card is told of it.
pub(crate) const BUDGET: u32 = 64;

/// The EQs that are not for completions: one for asynchronous events, and one for commands.
pub(crate) const CONTROL_COUNT: u32 = 2;

pub(crate) const ENTRIES_PER_PAGE: u32 = (PAGE_SIZE / size_of::<[u32; EQE_WORDS]>()) as u32;

/// What a completion EQ holds besides one event for each CQ: the entries that an interrupt has
/// consumed but not reported yet, and one that stays empty.
pub(crate) const SPARE_ENTRIES: u32 = BUDGET + 1;

/// A CQ raises one event each time that it is armed, so each has at most one waiting.
///
/// A process that forges its sequence numbers can raise more, but to overrun the EQ it would have
/// to outpace the interrupt handler by this many, each with a completion of its own.
pub(crate) fn completion_entries(cqs: u32) -> u32 {
    (cqs + SPARE_ENTRIES).next_power_of_two()
}

pub(crate) fn pages(entries: u32) -> u32 {
    entries.div_ceil(ENTRIES_PER_PAGE)
}

/// The pages of a completion EQ of a card with `cqs` usable CQs.
pub(crate) fn completion_pages(cqs: u32) -> u32 {
    pages(completion_entries(cqs))
}
