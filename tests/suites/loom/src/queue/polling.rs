// SPDX-License-Identifier: GPL-2.0

//! The card, a poller that holds the CQ's lock, and one that only looks whether the CQ is empty.

use std::rc::Rc;

use super::cq_ring::CqRing;
use crate::{
    hw::cqe::word,
    model::{model, race},
    mr::{Entries, EntryMemory, SIZE},
    sync::barrier::{dma_mb, Write},
};

const LENGTH: u32 = 7;

type Ring = CqRing<EntryMemory>;

fn ring() -> Rc<Ring> {
    Rc::new(CqRing::new(EntryMemory::new().unwrap(), SIZE as u32))
}

/// The card writes these entries, each with its ownership bit last.
fn fill(ring: &Ring, count: u32) {
    for entry in (0..count).map(|slot| ring.memory.entry(slot).unwrap()) {
        entry[word::LENGTH].set(LENGTH);
        dma_mb(Write);
        entry[word::STATUS].set(0);
    }
}

/// Takes the oldest entry of an open ring, and gives its length.
fn take(ring: &Ring) -> Option<u32> {
    let index = ring.consumed();
    let (entry, _) = ring.filled(index)?;
    let length = entry[word::LENGTH].get();
    ring.consume(index, entry);
    Some(length)
}

fn opened<R>(ring: &Ring, work: impl FnOnce(&Ring) -> R) -> R {
    ring.open();
    let result = work(ring);
    ring.close();
    result
}

fn poll(ring: &Ring) -> Option<u32> {
    opened(ring, take)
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

#[test]
fn a_ring_is_not_empty_in_the_middle_of_a_poll() {
    model(|| {
        let ring = ring();
        fill(&ring, 3);
        let take_two = |ring: &Ring| opened(ring, |ring| take(ring).and(take(ring)));
        assert_eq!(race(&ring, take_two, Ring::is_empty), (Some(LENGTH), false));
    });
}

#[test]
fn a_ring_is_not_empty_while_an_entry_survives_a_purge() {
    model(|| {
        let ring = ring();
        fill(&ring, 2);
        ring.memory.entry(1).unwrap()[word::LENGTH].set(0);
        let purge = |ring: &Ring| {
            opened(ring, |it| {
                it.remove(|entry, _| entry[word::LENGTH].get() == 0)
            })
        };
        assert_eq!(race(&ring, purge, Ring::is_empty), (1, false));
        assert_eq!([poll(&ring), poll(&ring)], [Some(LENGTH), None]);
    });
}
