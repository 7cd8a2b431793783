// SPDX-License-Identifier: GPL-2.0

//! The last few commands, for whoever has to find out what went wrong.

use kernel::{
    fmt, new_spinlock,
    prelude::*,
    sync::SpinLock,
    time::{
        Instant,
        Monotonic, //
    },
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
    /// The outcome and the microseconds that it took, once the command has ended.
    end: Option<(Result<(), CommandError>, u32)>,
}

/// The history at one moment. Prints the last commands, one to a line, the oldest first.
#[derive(Clone)]
pub(crate) struct Snapshot {
    /// The sequence number of the next command.
    next: u64,
    ring: [Option<Record>; DEPTH],
}

fn position(sequence: u64) -> usize {
    (sequence % DEPTH as u64) as usize
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (newer, older) = self.ring.split_at(position(self.next));
        for Record { header, end } in [older, newer].into_iter().flatten().flatten() {
            match end {
                None => f.write_fmt(fmt!("{}: in flight\n", header)),
                Some((Ok(()), us)) => f.write_fmt(fmt!("{}: done in {} us\n", header, us)),
                Some((Err(why), us)) => f.write_fmt(fmt!("{}: {} in {} us\n", header, why, us)),
            }?;
        }
        Ok(())
    }
}

/// A command that has begun.
pub(super) struct Entry {
    header: Header,
    sequence: u64,
    start: Instant<Monotonic>,
}

/// A command that has ended.
pub(crate) struct Ended {
    pub(super) header: Header,
    pub(super) outcome: Result<(), CommandError>,
    /// The outcome is an error, and not one of the command's normal answers.
    pub(super) failed: bool,
    pub(super) micros: u32,
}

/// The history of one command interface. For process context only.
#[pin_data]
pub(super) struct History {
    #[pin]
    current: SpinLock<Snapshot>,
}

impl History {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            current <- new_spinlock!(Snapshot {
                next: 0,
                ring: [None; DEPTH],
            }),
        })
    }

    #[inline]
    pub(super) fn begin(&self, header: Header) -> Entry {
        let mut current = self.current.lock();
        let sequence = current.next;
        current.next += 1;
        current.ring[position(sequence)] = Some(Record { header, end: None });
        Entry {
            header,
            sequence,
            start: Instant::now(),
        }
    }

    pub(super) fn end(
        &self,
        entry: Entry,
        outcome: Result<(), CommandError>,
        expected: bool,
    ) -> Ended {
        let micros = entry.start.elapsed().as_micros_ceil();
        let ended = Ended {
            header: entry.header,
            outcome,
            failed: outcome.is_err() && !expected,
            micros: micros.try_into().unwrap_or(u32::MAX),
        };

        let mut current = self.current.lock();
        if current.next - entry.sequence <= DEPTH as u64 {
            if let Some(record) = &mut current.ring[position(entry.sequence)] {
                record.end = Some((outcome, ended.micros));
            }
        }
        ended
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        self.current.lock().clone()
    }
}
