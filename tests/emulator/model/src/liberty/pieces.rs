// SPDX-License-Identifier: GPL-2.0

//! Entries that are written in pieces.
//!
//! The rest of one comes after a pause. Later entries and interrupts wait behind it, and a read by
//! the host or a command ends the pause, so nothing overtakes it that could not on a bus.

use std::time::{Duration, Instant};

use super::Liberty;
use crate::{
    card::Card,
    layout::cqe,
    memory::Abort,
    ring::{Ring, ENTRY},
};

const LONGEST_PAUSE: Duration = Duration::from_micros(300);

/// The entries whose owner bit is yet to be written, each with its ring at that position.
#[derive(Debug, Default)]
pub struct Unfinished {
    entries: Vec<(Ring, [u8; ENTRY])>,
    pub due: Option<Instant>,
}

impl Card {
    /// Writes some words of a ring's next entry and tells so, or leaves it to the caller.
    pub fn begin_entry(&mut self, ring: &Ring, entry: &[u8; ENTRY]) -> Result<bool, Abort> {
        if self.hca.unfinished.due.is_none() && !self.takes(Liberty::TornEntries) {
            return Ok(false);
        }
        let mut unready = *entry;
        cqe::OWNER.set(&mut unready, true);
        let (first, count) = (
            self.liberties.dice.usize(..ENTRY / 4),
            self.liberties.dice.usize(1..ENTRY / 4),
        );
        for offset in (first..first + count).map(|word| word * 4 % ENTRY) {
            self.write_entry(ring, offset, &unready[offset..][..4])?;
        }
        let due = self.now + self.liberties.pause(LONGEST_PAUSE);
        self.hca.unfinished.due.get_or_insert(due);
        self.hca.unfinished.entries.push((*ring, *entry));
        Ok(true)
    }

    pub fn finish_entries(&mut self) {
        for (ring, entry) in std::mem::take(&mut self.hca.unfinished).entries {
            // The first piece has passed the same checks, so this fails only if DMA has stopped.
            let (body, owner) = entry.split_at(ENTRY - 1);
            self.write_entry(&ring, 0, body)
                .and_then(|()| self.write_entry(&ring, body.len(), owner))
                .ok();
        }
    }
}
