// SPDX-License-Identifier: GPL-2.0

//! The ring of a completion queue, and who owns each entry.
//!
//! The card fills entries in order and clears the ownership bit of each last. Software takes them
//! in the same order, sets the bit again, and reports how far it has got.

use kernel::sync::{
    atomic::{
        Acquire,
        Atomic,
        Relaxed,
        Release, //
    },
    barrier::{
        dma_mb,
        Read,
        Write, //
    },
};

use crate::{
    hw::cqe::{
        self,
        word,
        Status, //
    },
    mr::Entries,
    sys::dma::Be32, //
};

/// The words of a CQE.
pub(super) type Entry = [Be32; cqe::WORDS];

/// A ring of CQEs. Methods that change it are for the holder of the CQ's lock.
pub(super) struct CqRing<E> {
    pub(super) memory: E,
    /// One less than the number of entries, which is a power of two.
    mask: u32,
    /// How many entries software has taken, modulo 2^32.
    consumed: Atomic<u32>,
}

impl<E: Entries> CqRing<E> {
    /// Hands all `size` entries of `memory` to the card.
    pub(super) fn new(memory: E, size: u32) -> Self {
        for entry in (0..size).map_while(|slot| memory.entry(slot)) {
            entry[word::STATUS].set(Status::CARD_OWNS);
        }
        memory.mark(Some(0));
        Self {
            memory,
            mask: size - 1,
            consumed: Atomic::new(0),
        }
    }

    /// The number of entries.
    #[inline]
    pub(super) fn size(&self) -> u32 {
        self.mask.wrapping_add(1)
    }

    /// The consumer index.
    #[inline]
    pub(super) fn consumed(&self) -> u32 {
        self.consumed.load(Relaxed)
    }

    /// The entry with the running number `index`, if the card has filled it.
    #[inline]
    pub(super) fn filled(&self, index: u32) -> Option<(&Entry, Status)> {
        let entry = self.memory.entry(index & self.mask)?;
        let status = Status::from_raw(entry[word::STATUS].get());
        // The other words are valid only once the ownership bit has been seen clear.
        dma_mb(Read);
        (!status.card_owns()).then_some((entry, status))
    }

    /// Whether the ring was empty at some moment during the call. Needs no lock.
    ///
    /// The memory's mark is at the oldest entry, so that this need not look for it. If the card owns
    /// that, it may be one that another poller has just taken, with more behind it. That poller
    /// moved the index first, which the second look notices.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let index = self.consumed.load(Acquire);
        if !Status::from_raw(self.memory.marked()[word::STATUS].get()).card_owns() {
            return false;
        }
        dma_mb(Read);
        self.consumed.load(Relaxed) == index
    }

    /// Makes [`Self::is_empty`] false, as it must be before entries are consumed.
    #[inline]
    pub(super) fn open(&self) {
        self.memory.mark(None);
    }

    /// Undoes [`Self::open`].
    #[inline]
    pub(super) fn close(&self) {
        self.memory.mark(Some(self.consumed() & self.mask));
    }

    /// Takes `entry`, the oldest, whose running number is `index`, from an open ring.
    #[inline]
    pub(super) fn consume(&self, index: u32, entry: &Entry) {
        self.consumed.store(index.wrapping_add(1), Release);
        // Pairs with the barrier in `is_empty`.
        dma_mb(Write);
        entry[word::STATUS].set(Status::CARD_OWNS);
    }

    /// Takes the filled entries of an open ring that `discard` picks, keeping the order of the
    /// others. Gives the number taken.
    ///
    /// The card goes on writing at the young end, so the survivors move that way to close the
    /// gaps, and the room that is left at the old end is consumed.
    pub(super) fn remove(&self, mut discard: impl FnMut(&Entry, Status) -> bool) -> u32 {
        let start = self.consumed();
        let at = |age: u32| self.filled(start.wrapping_add(age));
        let filled = (0..self.size())
            .take_while(|age| at(*age).is_some())
            .count() as u32;

        let mut gap = 0;
        for age in (0..filled).rev() {
            let Some((entry, status)) = at(age) else {
                continue;
            };
            if discard(entry, status) {
                gap += 1;
            } else if let Some((target, _)) = at(age + gap).filter(|_| gap > 0) {
                for (to, from) in target.iter().zip(entry) {
                    to.set(from.get());
                }
            }
        }

        for index in (0..gap).map(|age| start.wrapping_add(age)) {
            if let Some(entry) = self.memory.entry(index & self.mask) {
                self.consume(index, entry);
            }
        }
        gap
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_cq_ring)]
mod tests {
    use kernel::prelude::*;

    use super::*;
    use crate::sys::random::Random;

    const SIZE: u32 = 8;

    struct Memory([Entry; SIZE as usize], core::cell::Cell<u32>);

    impl Entries for Memory {
        fn entry(&self, slot: u32) -> Option<&Entry> {
            self.0.get(slot as usize)
        }

        fn mark(&self, slot: Option<u32>) {
            self.1.set(slot.unwrap_or_default());
        }

        fn marked(&self) -> &Entry {
            &self.0[self.1.get() as usize]
        }
    }

    #[test]
    fn any_removal_keeps_the_index_exact_through_its_wrap() -> Result {
        const START: u32 = u32::MAX - 200;
        let memory: [Entry; SIZE as usize] =
            core::array::from_fn(|_| core::array::from_fn(|_| Be32::default()));
        let ring = CqRing::new(Memory(memory, 0.into()), SIZE);
        ring.consumed.store(START, Relaxed);

        let mut produced = START;
        let mut expected = KVec::new();
        let mut random = Random::new(5);
        for serial in 0..4000 {
            match random.below(8) {
                0 => {
                    let victim = random.below(3);
                    let before = expected.len();
                    expected.retain(|serial| *serial % 3 != victim);
                    let removed = ring.remove(|entry, _| entry[word::LENGTH].get() % 3 == victim);
                    assert_eq!(removed as usize, before - expected.len());
                }
                1 | 2 => {
                    let index = ring.consumed();
                    let oldest = ring.filled(index).map(|(entry, _)| entry);
                    assert_eq!(
                        oldest.map(|e| e[word::LENGTH].get()),
                        expected.remove(0).ok()
                    );
                    if let Some(entry) = oldest {
                        ring.consume(index, entry);
                    }
                }
                _ if expected.len() < SIZE as usize => {
                    let entry = &ring.memory.0[(produced % SIZE) as usize];
                    assert!(Status::from_raw(entry[word::STATUS].get()).card_owns());
                    entry[word::LENGTH].set(serial);
                    entry[word::STATUS].set(0);
                    produced = produced.wrapping_add(1);
                    expected.push(serial, GFP_KERNEL)?;
                }
                _ => {}
            }
            assert_eq!(
                produced.wrapping_sub(ring.consumed()) as usize,
                expected.len()
            );
            ring.close();
            assert_eq!(ring.is_empty(), expected.is_empty());
        }
        assert!(ring.consumed() < START);
        Ok(())
    }
}
