// SPDX-License-Identifier: GPL-2.0

//! The ring of entries that is common to CQs and EQs.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fabric::Access;

use crate::{card::Card, layout::cqe, memory::Abort, report::Rule, tally::Purpose, tpt::Key};

pub const ENTRY: usize = cqe::SIZE;
/// The word with the owner bit, which is written last.
const LAST_WORD: usize = ENTRY - 4;

/// How long a consumer index may be on its way. See [`Debts`].
const PATIENCE: Duration = Duration::from_secs(5);

/// The queue that a ring belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Cq(u32),
    Eq(u32),
}

/// Why a queue has stopped. The values are those of its context's status field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Overrun = 9,
    WriteFailure = 10,
}

impl From<Abort> for Failure {
    fn from(_: Abort) -> Self {
        Self::WriteFailure
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ring {
    pub owner: Owner,
    /// Absent if `start` is a bus address.
    pub key: Option<Key>,
    pub start: u64,
    pub log_size: u32,
    pub ignore_overrun: bool,
    /// Whether the consumer index comes by a posted write, rather than from a record.
    pub posted_index: bool,
    /// The producer index. It follows `produced`, except that Tavor reduces it at a resize.
    pub position: u32,
    pub produced: u64,
    pub consumed: u64,
    pub failure: Option<Failure>,
    /// The consumer index that is awaited, and until when.
    owed: Option<(u64, Instant)>,
}

/// Rings that look full only because their consumer index has not arrived.
///
/// The host hands entries back through memory, which the model sees at once, and moves the index
/// by a posted write, which can wait in a socket for far longer than on a bus. So a ring whose
/// oldest entry has been handed back is not overrun, provided that the index follows.
#[derive(Debug, Default)]
pub struct Debts(VecDeque<(Instant, Owner)>);

impl Debts {
    pub fn deadline(&self) -> Option<Instant> {
        self.0.front().map(|debt| debt.0)
    }
}

impl Ring {
    pub fn new(owner: Owner, key: Option<Key>, start: u64, log_size: u32) -> Self {
        Self {
            owner,
            key,
            start,
            log_size,
            ignore_overrun: false,
            posted_index: true,
            position: 0,
            produced: 0,
            consumed: 0,
            failure: None,
            owed: None,
        }
    }

    /// The size less one, which is also how many entries the ring holds.
    pub fn mask(&self) -> u32 {
        (1 << self.log_size) - 1
    }

    pub fn outstanding(&self) -> u64 {
        self.produced - self.consumed
    }

    fn consumer(&self) -> u32 {
        self.position.wrapping_sub(self.outstanding() as u32)
    }

    fn index_mask(&self, memfree: bool) -> u32 {
        if memfree {
            u32::MAX
        } else {
            self.mask()
        }
    }

    /// The consumer and producer indices as a context shows them: modulo the size on Tavor.
    pub fn indices(&self, memfree: bool) -> (u32, u32) {
        let mask = self.index_mask(memfree);
        (self.consumer() & mask, self.position & mask)
    }

    /// How many entries a new consumer index consumes.
    pub fn distance(&self, index: u32, memfree: bool) -> u64 {
        (index.wrapping_sub(self.consumer()) & self.index_mask(memfree)).into()
    }

    fn purpose(&self) -> Purpose {
        match self.owner {
            Owner::Cq(_) => Purpose::Cq,
            Owner::Eq(_) => Purpose::Eq,
        }
    }

    fn address(&self, position: u32) -> u64 {
        self.start
            .wrapping_add(u64::from(position & self.mask()) * ENTRY as u64)
    }
}

impl Card {
    /// Moves a ring's consumer index on.
    pub fn consume(&self, ring: &mut Ring, count: u64) {
        if count > ring.outstanding() {
            let Ring {
                owner,
                produced,
                consumed,
                ..
            } = ring;
            let text =
                format!("{owner:x?} consumes {count} after {consumed} of {produced} entries");
            return self.report.violation(Rule::ConsumerIndex, text);
        }
        ring.consumed += count;
        ring.owed = ring.owed.filter(|&(needed, _)| ring.consumed < needed);
    }

    fn handed_back(&self, ring: &Ring, position: u32) -> Result<bool, Abort> {
        let mut entry = [0; ENTRY];
        let address = ring.address(position).wrapping_add(LAST_WORD as u64);
        match ring.key {
            Some(key) => self.read_by_key(
                ring.purpose(),
                key,
                address,
                &mut entry[LAST_WORD..],
                Access::LocalWrite,
            ),
            None => self.dma_read(ring.purpose(), address, &mut entry[LAST_WORD..]),
        }?;
        Ok(cqe::OWNER.is_set(&entry))
    }

    /// Writes a part of the entry at a ring's producer index.
    pub fn write_entry(&mut self, ring: &Ring, offset: usize, part: &[u8]) -> Result<(), Abort> {
        let address = ring.address(ring.position).wrapping_add(offset as u64);
        match ring.key {
            Some(key) => self.write_by_key(ring.purpose(), key, address, part, Access::LocalWrite),
            None => self.dma_write(ring.purpose(), address, part),
        }
    }

    /// Adds an entry to a ring.
    pub fn produce(&mut self, ring: &mut Ring, entry: &[u8; ENTRY]) -> Result<(), Failure> {
        if !ring.ignore_overrun {
            self.check_room(ring)?;
        }
        if !self.begin_entry(ring, entry)? {
            self.write_entry(ring, 0, &entry[..LAST_WORD])?;
            self.write_entry(ring, LAST_WORD, &entry[LAST_WORD..])?;
        }
        ring.position = ring.position.wrapping_add(1);
        ring.produced += 1;
        Ok(())
    }

    fn check_room(&mut self, ring: &mut Ring) -> Result<(), Failure> {
        let capacity = u64::from(ring.mask());
        if ring.outstanding() >= capacity {
            self.finish_entries();
            if !ring.posted_index || !self.handed_back(ring, ring.position.wrapping_add(1))? {
                return Err(Failure::Overrun);
            }
            if ring.owed.is_none() {
                ring.owed = Some((ring.produced + 1 - capacity, self.now + PATIENCE));
                self.hca
                    .debts
                    .0
                    .push_back((self.now + PATIENCE, ring.owner));
            }
        } else if !self.handed_back(ring, ring.position)? {
            let slot = ring.position & ring.mask();
            let text = format!(
                "entry {slot} of {:x?} has not been given to the card",
                ring.owner
            );
            self.report.violation(Rule::Ownership, text);
        }
        Ok(())
    }

    /// Declares an overrun of each ring whose consumer index never came.
    pub fn collect_debts(&mut self) {
        while let Some(&(due, owner)) = self.hca.debts.0.front().filter(|debt| debt.0 <= self.now) {
            self.hca.debts.0.pop_front();
            let unpaid = |ring: &Ring| ring.owed.is_some_and(|owed| owed.1 == due);
            match owner {
                Owner::Cq(cqn) if self.cq(cqn).is_some_and(|cq| unpaid(&cq.ring)) => {
                    self.fail_cq(cqn, Failure::Overrun);
                }
                Owner::Eq(eqn)
                    if self
                        .hca
                        .events
                        .eqs
                        .get(&eqn)
                        .is_some_and(|eq| unpaid(&eq.ring)) =>
                {
                    self.fail_eq(eqn, Failure::Overrun);
                }
                _ => {}
            }
        }
    }
}
