// SPDX-License-Identifier: GPL-2.0

//! The WQEs of a work queue, and the record of which hold outstanding requests.

use core::ops::Range;

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Relaxed,
            Release, //
        },
        Arc, //
    },
};

use super::{
    geometry::Shape,
    wqe::{
        self,
        Wqe, //
    },
};
use crate::sys::descriptors::{
    Descriptors,
    Words, //
};

/// Never outstanding in a line that is unused: a ring has used them all before it counts so far.
const NO_SERIAL: u32 = u32::MAX;

/// What is remembered of a request until it completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Posted {
    /// The consumer's name for it.
    pub(super) id: u64,
    /// The bytes that its buffers can take, if it is a receive or an RDMA read.
    pub(super) room: u64,
}

/// The last request in one WQE, on its way from the poster to the poller.
struct Line {
    id: Atomic<u64>,
    room: Atomic<u64>,
    /// How many requests the ring took before it.
    serial: Atomic<u32>,
    offset: u32,
}

/// The requests of one ring, between posting and completion.
///
/// Two parties use it with no lock in common. The poster holds the work queue's lock and writes
/// `lines` and `posted`. The poller holds the CQ's lock and writes `retired` and `flushed`. Each
/// releases its counter and acquires the other's. Both counters run freely through 2^32, and the
/// serials between them are outstanding.
pub(super) struct Ledger {
    pub(super) shape: Shape,
    lines: Descriptors<Line>,
    posted: Atomic<u32>,
    retired: Atomic<u32>,
    /// Where [`Self::retire_oldest`] found its last request.
    flushed: Atomic<u32>,
}

/// A WQE with its line.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) index: u32,
    pub(super) wqe: Wqe<'a>,
    line: &'a Line,
}

impl Place<'_> {
    /// Where the WQE is in the ring, in bytes.
    #[inline(always)]
    pub(super) fn offset(self) -> u32 {
        self.line.offset
    }

    /// Notes how many bytes the request can take in.
    #[inline(always)]
    pub(super) fn set_room(self, bytes: u64) {
        self.line.room.store(bytes, Relaxed);
    }

    /// Enters the request `id`, which is outstanding once its `serial` is published.
    #[inline(always)]
    pub(super) fn fill(self, id: u64, serial: u32) {
        self.line.id.store(id, Relaxed);
        self.line.serial.store(serial, Relaxed);
    }
}

impl Ledger {
    /// Starts an empty record of the ring that has this `shape` in `memory`.
    pub(super) fn new(memory: &Arc<impl Words>, shape: Shape) -> Result<Self> {
        let line = |offset| Line {
            id: Atomic::new(0),
            room: Atomic::new(0),
            serial: Atomic::new(NO_SERIAL),
            offset,
        };
        Ok(Self {
            shape,
            lines: wqe::table(memory, &shape, line)?,
            posted: Atomic::new(0),
            retired: Atomic::new(0),
            flushed: Atomic::new(0),
        })
    }

    /// WQE `index`.
    #[inline(always)]
    pub(super) fn place(&self, index: u32) -> Option<Place<'_>> {
        self.lines.get(index).map(|descriptor| Place {
            index,
            wqe: Wqe::new(&descriptor),
            line: descriptor.notes,
        })
    }

    /// The WQE that follows `index`.
    #[inline(always)]
    pub(super) fn after(&self, index: u32) -> Option<Place<'_>> {
        self.place(index.wrapping_add(1)).or_else(|| self.place(0))
    }

    /// The WQE at `offset`, which came from the card.
    #[inline(always)]
    pub(super) fn at(&self, offset: u32) -> Option<Place<'_>> {
        self.place(self.shape.index_at(offset))
    }

    /// Passes each WQE to `visit`, with the offset of the one that follows it.
    #[inline]
    pub(super) fn for_each_link(&self, visit: impl Fn(Wqe<'_>, u32)) {
        let Some(mut previous) = self.place(self.shape.last()) else {
            return;
        };
        for place in (0..self.shape.depth).map_while(|index| self.place(index)) {
            visit(previous.wqe, place.offset());
            previous = place;
        }
    }

    /// For the poster: the next serials that have a WQE free, up to `limit`, if there are any.
    #[inline(always)]
    pub(super) fn vacancies(&self, limit: Option<u32>) -> Option<Range<u32>> {
        let start = self.posted.load(Relaxed);
        let busy = start.wrapping_sub(self.retired.load(Acquire));
        let free = self.shape.depth.saturating_sub(busy);
        let count = limit.map_or(free, |limit| limit.min(free));
        (free > 0).then_some(start..start.wrapping_add(count))
    }

    /// For the poster: makes the serials before `end` outstanding, before the card can reach them.
    #[inline(always)]
    pub(super) fn publish(&self, end: u32) {
        self.posted.store(end, Release);
    }

    /// How many requests await completion. The caller holds either party's lock.
    pub(super) fn outstanding(&self) -> u32 {
        self.posted
            .load(Acquire)
            .wrapping_sub(self.retired.load(Relaxed))
    }

    /// For the poller: retires the request in `place`, with the unsignaled ones before it.
    ///
    /// Gives `None` if that WQE holds no outstanding request. Its old ID may be a pointer that the
    /// consumer has freed, so a card must never be able to make us report it again.
    #[inline(always)]
    pub(super) fn retire(&self, place: Place<'_>) -> Option<Posted> {
        let (posted, retired) = (self.posted.load(Acquire), self.retired.load(Relaxed));
        let serial = place.line.serial.load(Relaxed);
        if serial.wrapping_sub(retired) >= posted.wrapping_sub(retired) {
            return None;
        }

        let request = Posted {
            id: place.line.id.load(Relaxed),
            room: place.line.room.load(Relaxed),
        };
        self.retired.store(serial.wrapping_add(1), Release);
        Some(request)
    }

    /// For the poller: retires the oldest request, if there is one, and gives its ID.
    ///
    /// Only the first of a series of calls has to search for it.
    pub(super) fn retire_oldest(&self) -> Option<u64> {
        if self.outstanding() == 0 {
            return None;
        }
        let oldest = core::iter::successors(self.after(self.flushed.load(Relaxed)), |place| {
            self.after(place.index)
        })
        .take(self.shape.depth as usize)
        .find(|place| place.line.serial.load(Relaxed) == self.retired.load(Relaxed))?;
        self.flushed.store(oldest.index, Relaxed);
        Some(self.retire(oldest)?.id)
    }

    /// Forgets every request. The caller holds both locks.
    pub(super) fn reset(&self) {
        for descriptor in self.lines.iter() {
            descriptor.notes.serial.store(NO_SERIAL, Relaxed);
        }
        self.posted.store(0, Relaxed);
        self.retired.store(0, Relaxed);
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_ledger)]
mod tests {
    use super::*;
    use crate::sys::{
        descriptors::fake_memory,
        random::Random, //
    };

    fn ledger(depth: u32) -> Result<Ledger> {
        let shape = Shape {
            offset: 0,
            depth,
            shift: 6,
            sges: 1,
        };
        Ledger::new(&fake_memory(shape.end() as usize)?, shape)
    }

    /// Posts request `id` in WQE `index`, and gives its serial.
    fn post(ledger: &Ledger, index: u32, id: u64) -> Option<u32> {
        let serial = ledger.vacancies(None)?.start;
        ledger.place(index)?.fill(id, serial);
        ledger.publish(serial.wrapping_add(1));
        Some(serial)
    }

    fn retire(ledger: &Ledger, index: u32) -> Option<u64> {
        Some(ledger.retire(ledger.at(index * 64)?)?.id)
    }

    #[test]
    fn empty_ring_takes_nothing() -> Result {
        let ledger = ledger(0)?;
        assert!(ledger.vacancies(None).is_none() && ledger.after(0).is_none());
        assert_eq!(ledger.retire_oldest(), None);
        Ok(())
    }

    #[test]
    fn request_completes_only_once_and_only_when_published() -> Result {
        let ledger = ledger(1)?;
        let place = ledger.place(0).ok_or(ENOMEM)?;
        place.set_room(64);
        place.fill(7, 0);
        assert_eq!(ledger.retire(place), None);
        ledger.publish(1);
        assert_eq!(ledger.retire(place), Some(Posted { id: 7, room: 64 }));
        assert_eq!(ledger.retire(place), None);
        Ok(())
    }

    #[test]
    fn reset_forgets_the_old_serials() -> Result {
        let ledger = ledger(3)?;
        assert_eq!(post(&ledger, 2, 7), Some(0));
        ledger.reset();
        assert_eq!(post(&ledger, 0, 8), Some(0));
        assert_eq!((retire(&ledger, 2), retire(&ledger, 0)), (None, Some(8)));
        Ok(())
    }

    #[test]
    fn any_use_stays_exact_through_the_wrap_of_the_counters() -> Result {
        const START: u32 = u32::MAX - 100;
        let mut random = Random::new(3);
        let first = random.below(5) as usize;
        for depth in [1, 2, 5, 8, 13].into_iter().cycle().skip(first).take(5) {
            let ledger = ledger(depth)?;
            ledger.posted.store(START, Relaxed);
            ledger.retired.store(START, Relaxed);
            // Requests are named by their place in line, in counters that cannot wrap.
            let (mut posted, mut retired) = (0u64, 0u64);
            let wqe = |request: u64| (request % u64::from(depth)) as u32;
            for _ in 0..3000 {
                match random.below(8) {
                    0 => {
                        let expected = (retired < posted).then_some(retired);
                        assert_eq!(ledger.retire_oldest(), expected);
                        retired += u64::from(expected.is_some());
                    }
                    1..=4 => {
                        let fits = posted - retired < u64::from(depth);
                        let serial = post(&ledger, wqe(posted), posted);
                        assert_eq!(serial, fits.then_some(START.wrapping_add(posted as u32)));
                        posted += u64::from(fits);
                    }
                    _ => {
                        let index = random.below(depth + 1);
                        let expected = (retired..posted).find(|request| wqe(*request) == index);
                        assert_eq!(retire(&ledger, index), expected);
                        retired = expected.map_or(retired, |request| request + 1);
                    }
                }
                assert_eq!(u64::from(ledger.outstanding()), posted - retired);
            }
            assert!(ledger.retired.load(Relaxed) < START);
        }
        Ok(())
    }
}
