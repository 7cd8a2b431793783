// SPDX-License-Identifier: GPL-2.0

//! The records of one work queue, between a poster and a poller that share no lock.
//!
//! Each request gets the next *sequence number*, which never repeats. The poster fills a record and
//! releases its number. The poller retires requests by releasing the tail, the number of the oldest
//! that is left. So a record is outstanding exactly while its number is not below the tail.

use core::{
    ops::Deref,
    ptr, //
};

use kernel::{
    prelude::*,
    sync::atomic::{
        Acquire,
        Atomic,
        Relaxed,
        Release, //
    },
};

/// After a reset the numbers go on from a multiple of this, so that their low bits start at zero.
const EPOCH: u64 = 1 << u32::BITS;

/// What is remembered of a request until it completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Request {
    pub(super) id: u64,
    /// The bytes that its buffers can take, if it is a receive or an RDMA read.
    pub(super) length: u32,
    /// What a send asked for.
    pub(super) kind: u32,
}

pub(super) struct Record {
    sequence: Atomic<u64>,
    id: Atomic<u64>,
    length: Atomic<u32>,
    kind: Atomic<u32>,
}

impl Record {
    #[inline]
    fn request(&self) -> Request {
        Request {
            id: self.id(),
            length: self.length(),
            kind: self.kind(),
        }
    }

    #[inline]
    pub(super) fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    #[inline]
    pub(super) fn length(&self) -> u32 {
        self.length.load(Relaxed)
    }

    #[inline]
    pub(super) fn kind(&self) -> u32 {
        self.kind.load(Relaxed)
    }

    #[inline]
    pub(super) fn set_length(&self, length: u32) {
        self.length.store(length, Relaxed);
    }

    #[inline]
    pub(super) fn set_kind(&self, kind: u32) {
        self.kind.store(kind, Relaxed);
    }
}

/// What the two ends share.
pub(super) struct Ring {
    records: KVVec<Record>,
    tail: Atomic<u64>,
}

impl Ring {
    pub(super) fn new(depth: u32) -> Result<Self> {
        let mut records = KVVec::with_capacity(depth as usize, GFP_KERNEL)?;
        for _ in 0..depth {
            records.push_within_capacity(Record {
                sequence: Atomic::new(0),
                id: Atomic::new(0),
                length: Atomic::new(0),
                kind: Atomic::new(0),
            })?;
        }
        let tail = Atomic::new(EPOCH);
        Ok(Self { records, tail })
    }
}

/// Makes both ends of a new ring, which must get no others.
pub(super) fn ends<R: Clone>(ring: R) -> (Poster<R>, Poller<R>) {
    let cursor = Cursor::at(EPOCH);
    let poller = Poller {
        ring: ring.clone(),
        first: EPOCH,
    };
    (Poster { ring, cursor }, poller)
}

/// Keeps the branch that calls it off the straight path.
#[cold]
#[inline]
fn rarely() {}

struct Cursor {
    /// The number for the next request.
    head: u64,
    /// Its slot, or the depth for the first.
    index: u32,
    /// The first number that may find its slot taken. It saves looking at the tail each time.
    limit: u64,
}

impl Cursor {
    fn at(head: u64) -> Self {
        Self {
            head,
            index: 0,
            limit: head,
        }
    }
}

pub(super) struct Poster<R> {
    pub(super) ring: R,
    cursor: Cursor,
}

/// A record that is free for the next request.
pub(super) struct Vacancy<'a> {
    pub(super) record: &'a Record,
    pub(super) index: u32,
    cursor: &'a mut Cursor,
}

impl Vacancy<'_> {
    /// Makes the request `id` outstanding.
    #[inline]
    pub(super) fn fill(self, id: u64) {
        let head = self.cursor.head;
        self.record.id.store(id, Relaxed);
        self.record.sequence.store(head, Release);
        self.cursor.head = head.wrapping_add(1);
        self.cursor.index = self.index.wrapping_add(1);
    }
}

impl<R: Deref<Target = Ring>> Poster<R> {
    #[inline]
    pub(super) fn head(&self) -> u64 {
        self.cursor.head
    }

    /// The oldest number that is outstanding, unless it equals the head.
    #[inline]
    pub(super) fn tail(&self) -> u64 {
        self.ring.tail.load(Acquire)
    }

    /// The next record, unless the ring is full.
    #[inline]
    pub(super) fn vacancy(&mut self) -> Option<Vacancy<'_>> {
        let records = &*self.ring.records;
        if self.cursor.head == self.cursor.limit {
            rarely();
            self.cursor.limit = self.tail().wrapping_add(records.len() as u64);
            if self.cursor.head == self.cursor.limit {
                return None;
            }
        }
        let (index, record) = match records.get(self.cursor.index as usize) {
            Some(record) => (self.cursor.index, record),
            None => {
                rarely();
                (0, records.first()?)
            }
        };
        Some(Vacancy {
            record,
            index,
            cursor: &mut self.cursor,
        })
    }

    /// Forgets every request, and starts again at the first slot. Fails for another ring's poller.
    pub(super) fn reset(&mut self, poller: &mut Poller<R>) -> Result {
        if !ptr::eq(&*self.ring, &*poller.ring) {
            return Err(EINVAL);
        }
        poller.first = self
            .head()
            .checked_next_multiple_of(EPOCH)
            .ok_or(EOVERFLOW)?;
        self.cursor = Cursor::at(poller.first);
        self.ring.tail.store(poller.first, Relaxed);
        Ok(())
    }
}

pub(super) struct Poller<R> {
    pub(super) ring: R,
    /// The number that the first slot got after the last reset.
    first: u64,
}

impl<R: Deref<Target = Ring>> Poller<R> {
    /// The request in slot `index` and its number, if that is outstanding.
    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<(u64, Request)> {
        let record = self.ring.records.get(index as usize)?;
        let sequence = record.sequence.load(Acquire);
        (sequence >= self.tail()).then(|| (sequence, record.request()))
    }

    /// The record in slot `index` and its number, if that is the oldest that is outstanding.
    #[inline]
    pub(super) fn get_oldest(&self, index: u32) -> Option<(u64, &Record)> {
        let record = self.ring.records.get(index as usize)?;
        let sequence = record.sequence.load(Acquire);
        (sequence == self.tail()).then_some((sequence, record))
    }

    #[inline]
    pub(super) fn tail(&self) -> u64 {
        self.ring.tail.load(Relaxed)
    }

    /// The slot of the request with the number `sequence`.
    pub(super) fn index_of(&self, sequence: u64) -> Option<u32> {
        let index = sequence
            .wrapping_sub(self.first)
            .checked_rem(self.ring.records.len() as u64)?;
        // CAST: The depth is a `u32`.
        Some(index as u32)
    }

    /// The oldest request that is outstanding.
    pub(super) fn oldest(&self) -> Option<Request> {
        Some(self.get_oldest(self.index_of(self.tail())?)?.1.request())
    }

    /// Frees the slots up to that of request `sequence`, which the caller has found outstanding.
    #[inline]
    pub(super) fn retire(&mut self, sequence: u64) {
        self.ring.tail.store(sequence.wrapping_add(1), Release);
    }
}

#[cfg(mthca_kunit)]
mod tests;
