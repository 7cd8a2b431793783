// SPDX-License-Identifier: GPL-2.0

//! The card, a poller that holds the CQ's lock, and one that only looks whether the CQ is empty.

use std::rc::Rc;

use super::cq_ring::{CqRing, Entry};
use crate::{
    hca::Entries,
    hw::cqe::{word, WORDS},
    model::{model, race},
    sys::dma::Be32,
};

const SIZE: u32 = 4;
const LENGTH: u32 = 7;

type Memory = [Entry; SIZE as usize];
type Ring = CqRing<Memory>;

impl Entries<WORDS> for Memory {
    fn entry(&self, slot: u32) -> Option<&Entry> {
        self.get(slot as usize)
    }
}

fn ring() -> Rc<Ring> {
    let entry = |_| std::array::from_fn(|_| Be32::new(0));
    Rc::new(CqRing::new(std::array::from_fn(entry), SIZE))
}

/// The card writes these entries, each with its ownership bit last.
fn fill(ring: &Ring, count: usize) {
    for entry in &ring.memory[..count] {
        entry[word::LENGTH].set(LENGTH);
        entry[word::STATUS].release(0);
    }
}

/// Takes the oldest entry, and gives its length.
fn poll(ring: &Ring) -> Option<u32> {
    let index = ring.consumed();
    let (entry, _) = ring.filled(index)?;
    let length = entry[word::LENGTH].get();
    ring.consume(index, entry);
    Some(length)
}

#[test]
fn an_entry_is_seen_whole_or_not_at_all() {
    model(|| {
        let ring = ring();
        let ((), early) = race(&ring, |ring| fill(ring, 1), poll);
        assert_eq!(early.or_else(|| poll(&ring)), Some(LENGTH));
    });
}

#[test]
fn a_ring_is_not_empty_because_another_poller_took_its_oldest_entry() {
    model(|| {
        let ring = ring();
        fill(&ring, 2);
        assert_eq!(race(&ring, poll, Ring::is_empty), (Some(LENGTH), false));
    });
}

#[test]
fn a_ring_is_not_empty_while_it_holds_what_another_poller_has_left() {
    model(|| {
        let take_two = |ring: &Ring| {
            fill(ring, 3);
            poll(ring).and(poll(ring))
        };
        let look = |ring: &Ring| ring.consumed() == 2 && ring.is_empty();
        assert_eq!(race(&ring(), take_two, look), (Some(LENGTH), false));
    });
}

#[test]
fn a_ring_is_empty_once_all_has_been_taken() {
    model(|| {
        let ring = ring();
        fill(&ring, 1);
        let look = |ring: &Ring| !ring.is_empty() || ring.consumed() == 1;
        assert_eq!(race(&ring, poll, look), (Some(LENGTH), true));
        assert!(ring.is_empty());
    });
}
