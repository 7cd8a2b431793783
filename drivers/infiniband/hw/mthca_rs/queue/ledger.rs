// SPDX-License-Identifier: GPL-2.0

//! The record of which requests a work queue has outstanding.

use kernel::prelude::*;

use super::geometry::Shape;
use crate::sys::order::Shared;

/// What is remembered of a request until it completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Posted {
    /// The consumer's name for it.
    pub(super) id: u64,
    /// The bytes that its buffers can take, if it is a receive or an RDMA read.
    pub(super) room: u64,
}

/// A [`Posted`] that passes from the poster to the poller.
struct Line {
    id: Shared<u64>,
    room: Shared<u64>,
}

/// The requests of one ring, between posting and completion.
///
/// Two parties use it with no lock in common. The poster holds the work queue's lock and writes
/// `lines` and `posted`. The poller holds the CQ's lock and writes `oldest` and `retired`. Each
/// releases its counter and acquires the other's. Both counters run freely through 2^32.
pub(super) struct Ledger {
    pub(super) shape: Shape,
    /// The request in each WQE.
    lines: KVVec<Line>,
    posted: Shared<u32>,
    retired: Shared<u32>,
    /// The WQE of the first request that is not retired.
    oldest: Shared<u32>,
}

/// Room for a request that may yet be refused.
pub(super) struct Vacancy<'a> {
    line: &'a Line,
    posted: &'a Shared<u32>,
    earlier: u32,
}

impl Vacancy<'_> {
    /// Notes how many bytes the request can take in.
    #[inline(always)]
    pub(super) fn set_room(&self, bytes: u64) {
        self.line.room.set(bytes);
    }

    /// Accepts the request `id`. Gives the number of requests that the ring took before it.
    #[inline(always)]
    pub(super) fn fill(self, id: u64) -> u32 {
        self.line.id.set(id);
        self.posted.release(self.earlier.wrapping_add(1));
        self.earlier
    }
}

impl Ledger {
    pub(super) fn new(shape: Shape) -> Result<Self> {
        let mut lines = KVVec::with_capacity(shape.depth as usize, GFP_KERNEL)?;
        for _ in 0..shape.depth {
            let (id, room) = (Shared::new(0), Shared::new(0));
            lines.push(Line { id, room }, GFP_KERNEL)?;
        }
        Ok(Self {
            shape,
            lines,
            posted: Shared::new(0),
            retired: Shared::new(0),
            oldest: Shared::new(0),
        })
    }

    /// For the poster: the place of the next request, in WQE `index`, unless the ring is full.
    #[inline(always)]
    pub(super) fn vacancy(&self, index: u32) -> Option<Vacancy<'_>> {
        let earlier = self.posted.get();
        if earlier.wrapping_sub(self.retired.acquire()) >= self.shape.depth {
            return None;
        }
        Some(Vacancy {
            line: self.lines.get(index as usize)?,
            posted: &self.posted,
            earlier,
        })
    }

    /// For the poller: how many requests await completion.
    #[inline(always)]
    pub(super) fn outstanding(&self) -> u32 {
        self.posted.acquire().wrapping_sub(self.retired.get())
    }

    /// For the poller: retires the request in WQE `index`, with the unsignaled ones before it.
    ///
    /// Gives `None` if that WQE holds no outstanding request. Its old ID may be a pointer that the
    /// consumer has freed, so a card must never be able to make us report it again.
    #[inline(always)]
    pub(super) fn retire(&self, index: u32) -> Option<Posted> {
        let line = self.lines.get(index as usize)?;
        let (ahead, wrapped) = index.overflowing_sub(self.oldest.get());
        let ahead = ahead.wrapping_add(if wrapped { self.shape.depth } else { 0 });
        if ahead >= self.outstanding() {
            return None;
        }

        let posted = Posted {
            id: line.id.get(),
            room: line.room.get(),
        };
        self.oldest.set(self.shape.after(index));
        let retired = self.retired.get().wrapping_add(ahead).wrapping_add(1);
        self.retired.release(retired);
        Some(posted)
    }

    /// For the poller: retires the oldest request, if there is one, and gives its ID.
    pub(super) fn retire_oldest(&self) -> Option<u64> {
        Some(self.retire(self.oldest.get())?.id)
    }

    /// Forgets every request. The caller holds both locks.
    pub(super) fn reset(&self) {
        self.posted.set(0);
        self.retired.set(0);
        self.oldest.set(0);
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_ledger)]
mod tests {
    use super::*;
    use crate::sys::random::Random;

    fn ledger(depth: u32, start: u32) -> Result<Ledger> {
        let ledger = Ledger::new(Shape {
            offset: 0,
            depth,
            shift: 6,
            sges: 1,
        })?;
        ledger.posted.set(start);
        ledger.retired.set(start);
        Ok(ledger)
    }

    #[test]
    fn empty_ring_takes_nothing() -> Result {
        let ledger = ledger(0, 0)?;
        assert!(ledger.vacancy(0).is_none());
        assert_eq!(ledger.retire_oldest(), None);
        Ok(())
    }

    #[test]
    fn request_completes_only_once() -> Result {
        let ledger = ledger(1, 0)?;
        let vacancy = ledger.vacancy(0).ok_or(ENOMEM)?;
        vacancy.set_room(64);
        vacancy.fill(7);
        assert_eq!(ledger.retire(0), Some(Posted { id: 7, room: 64 }));
        assert_eq!(ledger.retire(0), None);
        Ok(())
    }

    #[test]
    fn random_use_stays_exact_through_the_wrap_of_the_counters() -> Result {
        const START: u32 = u32::MAX - 100;
        let mut random = Random::new(3);
        for depth in [1, 2, 5, 8, 13] {
            let ledger = ledger(depth, START)?;
            // Requests are named by their place in line, in counters that cannot wrap.
            let (mut posted, mut retired) = (0u64, 0u64);
            let wqe = |request: u64| (request % u64::from(depth)) as u32;
            for _ in 0..3000 {
                if random.below(2) == 0 {
                    let fits = posted - retired < u64::from(depth);
                    let earlier = ledger.vacancy(wqe(posted)).map(|room| room.fill(posted));
                    assert_eq!(earlier, fits.then_some(START.wrapping_add(posted as u32)));
                    posted += u64::from(fits);
                } else {
                    let index = random.below(depth + 1);
                    let expected = (retired..posted).find(|request| wqe(*request) == index);
                    assert_eq!(ledger.retire(index).map(|posted| posted.id), expected);
                    retired = expected.map_or(retired, |request| request + 1);
                }
                assert_eq!(u64::from(ledger.outstanding()), posted - retired);
            }
            assert!(ledger.retired.get() < START);
        }
        Ok(())
    }
}
