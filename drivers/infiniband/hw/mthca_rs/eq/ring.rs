// SPDX-License-Identifier: GPL-2.0

//! The consuming end of an EQ's ring.

use kernel::sync::{
    atomic::{
        Atomic,
        Relaxed, //
    },
    barrier::{
        dma_mb,
        Read, //
    },
};

use crate::{
    hw::eqe::{
        Eqe,
        EQE_WORDS, //
    },
    mr::Entries,
    profile::eq::BUDGET,
    sys::dma::Be32, //
};

/// A ring that has no more than this left is taken to have been full. By the time that software
/// looks, it has taken a batch, and the card may not have heard of some earlier ones.
const CROWDED_ROOM: u32 = 4 * BUDGET;

pub(super) type Entry = [Be32; EQE_WORDS];

/// How far software has got in a ring.
pub(super) struct Cursor {
    mask: u32,
    /// Counts entries modulo 2^32. Only whoever serves the EQ changes it.
    consumed: Atomic<u32>,
}

impl Cursor {
    /// Hands the `size` entries of `memory`, a power of two, to the card.
    pub(super) fn new(memory: &impl Entries, size: u32) -> Self {
        let cursor = Self {
            mask: size - 1,
            consumed: Atomic::new(0),
        };
        cursor.restart(memory);
        cursor
    }

    /// Empties a ring that the card does not own.
    pub(super) fn restart(&self, memory: &impl Entries) {
        (0..self.size())
            .filter_map(|slot| memory.entry(slot))
            .for_each(Eqe::release);
        self.consumed.store(0, Relaxed);
    }

    /// Whether so many entries wait that the ring may have been full.
    pub(super) fn is_crowded(&self, memory: &impl Entries) -> bool {
        // A small ring is crowded at three eighths. Most of a card's CQs firing at once can look so.
        let far = (self.size() / 8 * 3).max(self.size().saturating_sub(CROWDED_ROOM));
        self.ready(memory, self.consumed().wrapping_add(far))
            .is_some()
    }

    pub(super) fn size(&self) -> u32 {
        self.mask.wrapping_add(1)
    }

    pub(super) fn consumed(&self) -> u32 {
        self.consumed.load(Relaxed)
    }

    /// The entry with the running number `index`, if the card has filled it.
    #[inline]
    fn ready<'m>(&self, memory: &'m impl Entries, index: u32) -> Option<&'m Entry> {
        memory
            .entry(index & self.mask)
            .filter(|entry| Eqe::is_ready(entry))
    }

    /// Whether an entry waits.
    pub(super) fn has_entry(&self, memory: &impl Entries) -> bool {
        self.ready(memory, self.consumed()).is_some()
    }

    /// Passes the new entries to `handle`, and hands them back to the card. `report` is given the
    /// consumer index after each [`BUDGET`] of them and after the last. Says whether there were any.
    ///
    /// Arming is known to raise an interrupt only for an entry that is newer than the last
    /// interrupt, so none of the older ones may be left. A card that never stops cannot hold the
    /// caller all the same, for after one lap of the ring all that are left are newer.
    ///
    /// If the entries all but fill the ring, `crowded` is called, and must see to the rest.
    #[inline(always)]
    pub(super) fn drain(
        &self,
        memory: &impl Entries,
        mut handle: impl FnMut(&Entry),
        mut report: impl FnMut(u32),
        crowded: impl FnOnce(),
    ) -> bool {
        let first = self.consumed.load(Relaxed);
        let Some(mut entry) = self.ready(memory, first) else {
            return false;
        };
        let mut next = first;

        loop {
            // The card writes the owner bit last. The ring is coherent memory, so this is enough.
            dma_mb(Read);
            handle(entry);
            Eqe::release(entry);

            next = next.wrapping_add(1);
            let count = next.wrapping_sub(first);
            if count % BUDGET == 0 {
                self.consumed.store(next, Relaxed);
                if self.is_crowded(memory) {
                    crowded();
                    break;
                }
                if count > self.mask || !self.has_entry(memory) {
                    break;
                }
                report(next);
            }
            match self.ready(memory, next) {
                Some(ready) => entry = ready,
                None => break,
            }
        }

        self.consumed.store(next, Relaxed);
        report(next);
        true
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_eq_ring)]
mod tests {
    use kernel::prelude::*;

    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    const SIZE: u32 = 256;

    impl Entries for KVec<Entry> {
        fn entry(&self, slot: u32) -> Option<&Entry> {
            self.get(slot as usize)
        }
    }

    fn ring(size: u32, consumed: u32) -> Result<(KVec<Entry>, Cursor)> {
        let mut memory = KVec::new();
        for _ in 0..size {
            memory.push(Entry::default(), GFP_KERNEL)?;
        }
        let cursor = Cursor::new(&memory, size);
        cursor.consumed.store(consumed, Relaxed);
        Ok((memory, cursor))
    }

    /// Writes the entry numbered `index` as the card would, unless software still owns its slot.
    fn produce(memory: &[Entry], index: u32) -> bool {
        let [_, subject, .., owner] = &memory[index as usize % memory.len()];
        let free = owner.get() != 0;
        subject.set(index);
        owner.set(0);
        free
    }

    #[test]
    fn new_ring_is_empty() -> Result {
        let (memory, cursor) = ring(SIZE, 0)?;

        assert!(!memory.iter().any(Eqe::is_ready));
        assert!(!cursor.drain(&memory, |_| (), |_| (), || ()));
        Ok(())
    }

    #[test]
    fn card_that_never_stops_cannot_hold_the_handler() -> Result {
        let (memory, cursor) = ring(SIZE, 0)?;
        let mut produced = 0;

        assert!(produce(&memory, produced));
        let replace = |_: &Entry| {
            produced += 1;
            produce(&memory, produced);
        };
        assert!(cursor.drain(&memory, replace, |_| (), || ()));
        assert_eq!(cursor.consumed(), SIZE);
        assert!(cursor.has_entry(&memory));
        Ok(())
    }

    #[test]
    fn full_ring_is_reported_and_a_lawful_load_is_not() -> Result {
        // The lawful loads: every CQ of the smallest EQ, two rounds of commands, and a burst.
        for (size, lawful) in [(128, 63), (256, 128), (8192, 8000)] {
            for (waiting, expected) in [(lawful, false), (size - 1, true)] {
                let start = u32::MAX - 10;
                let (memory, cursor) = ring(size, start)?;
                assert!((0..waiting).all(|n| produce(&memory, start.wrapping_add(n))));

                let mut reported = false;
                cursor.drain(&memory, |_| (), |_| (), || reported = true);
                assert_eq!((reported, cursor.has_entry(&memory)), (expected, expected));

                cursor.restart(&memory);
                assert!(cursor.consumed() == 0 && !memory.iter().any(Eqe::is_ready));
            }
        }
        Ok(())
    }

    #[test]
    fn each_entry_is_seen_once_and_in_order_through_the_wrap() -> Result {
        for seed in 0..rounds(8) as u64 {
            let mut random = Random::new(seed);
            let start = u32::MAX - random.below(3 * SIZE);
            let (memory, cursor) = ring(SIZE, start)?;
            let (mut produced, mut seen) = (start, start);

            while seen.wrapping_sub(start) < 6 * SIZE {
                let room = SIZE - produced.wrapping_sub(cursor.consumed());
                for _ in 0..random.below(room + 1) {
                    assert!(produce(&memory, produced));
                    produced = produced.wrapping_add(1);
                }

                let (mut reported, mut crowded) = (seen, false);
                cursor.drain(
                    &memory,
                    |entry| {
                        assert_eq!(entry[1].get(), seen);
                        seen = seen.wrapping_add(1);
                    },
                    |index| {
                        assert!((1..=BUDGET).contains(&index.wrapping_sub(reported)));
                        reported = index;
                    },
                    || crowded = true,
                );
                assert_eq!((reported, cursor.consumed()), (seen, seen));
                assert!(crowded || seen == produced);
            }
        }
        Ok(())
    }
}
