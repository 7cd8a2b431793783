// SPDX-License-Identifier: GPL-2.0

//! The last few commands, for whoever has to find out what went wrong.

use kernel::{
    fmt,
    prelude::*,
    time::Delta, //
};

use super::{
    error::CommandError,
    opcode::Header, //
};

/// Commands that are remembered.
const DEPTH: usize = 16;

#[derive(Clone, Copy)]
struct Record {
    header: Header,
    /// The outcome and the time that it took, once the command has ended.
    end: Option<(Result<(), CommandError>, Delta)>,
}

/// The last commands. Prints them one to a line, the oldest first.
#[derive(Clone, Default)]
pub(crate) struct History {
    /// The sequence number of the next command.
    next: u64,
    ring: [Option<Record>; DEPTH],
}

fn position(sequence: u64) -> usize {
    (sequence % DEPTH as u64) as usize
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (newer, older) = self.ring.split_at(position(self.next));
        for Record { header, end } in [older, newer].into_iter().flatten().flatten() {
            match end.map(|(outcome, took)| (outcome, took.as_micros_ceil())) {
                None => f.write_fmt(fmt!("{}: in flight\n", header)),
                Some((Ok(()), us)) => f.write_fmt(fmt!("{}: done in {} us\n", header, us)),
                Some((Err(why), us)) => f.write_fmt(fmt!("{}: {} in {} us\n", header, why, us)),
            }?;
        }
        Ok(())
    }
}

/// A command that has ended.
#[derive(Clone, Copy)]
pub(crate) struct Ended {
    pub(super) header: Header,
    pub(super) outcome: Result<(), CommandError>,
    /// The outcome is an error, and not one of the command's normal answers.
    pub(super) failed: bool,
    pub(super) took: Delta,
}

impl History {
    /// Notes that a command has begun, and returns its sequence number.
    #[inline]
    pub(super) fn begin(&mut self, header: Header) -> u64 {
        let sequence = self.next;
        self.next = sequence.wrapping_add(1);
        self.ring[position(sequence)] = Some(Record { header, end: None });
        sequence
    }

    #[inline]
    pub(super) fn end(&mut self, sequence: u64, command: &Ended) {
        if self.next.wrapping_sub(sequence) <= DEPTH as u64 {
            if let Some(record) = &mut self.ring[position(sequence)] {
                record.end = Some((command.outcome, command.took));
            }
        }
    }
}
