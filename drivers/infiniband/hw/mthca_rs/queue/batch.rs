// SPDX-License-Identifier: GPL-2.0

//! Dividing a list of requests among doorbells.

use core::ops::Range;

use kernel::prelude::*;

use super::model::Batch;

/// A work queue whose lock is held.
///
/// Requests have *serials*: each is the number of those that the queue took before, modulo 2^32.
pub(super) trait Poster<Request> {
    /// What a doorbell says of the first WQE in its batch.
    type First: Copy;

    /// The serials that the next doorbell may announce, of which there is at least one.
    fn vacancies(&self) -> Result<Range<u32>>;

    /// Writes and links a WQE, which may be the `first` of its batch, and gives its offset in the
    /// ring. A request that is refused changes nothing that the card can reach.
    fn write(&mut self, request: Request, serial: u32, first: bool) -> Result<(u32, Self::First)>;

    /// Tells the card of WQEs that have been written.
    fn ring(&mut self, batch: Batch<Self::First>);

    /// Posts `requests`, up to the first that is refused. Those before it are still rung for.
    #[inline(always)]
    fn post(&mut self, mut requests: impl Iterator<Item = Request>) -> Result {
        let Some(mut request) = requests.next() else {
            return Ok(());
        };
        loop {
            let Range { start, end } = self.vacancies()?;
            let (offset, first) = self.write(request, start, true)?;
            let batch = |end: u32| Batch {
                offset,
                first,
                count: end.wrapping_sub(start),
                earlier: start,
            };

            let mut serial = start;
            loop {
                serial = serial.wrapping_add(1);
                let Some(next) = requests.next() else {
                    self.ring(batch(serial));
                    return Ok(());
                };
                if serial == end {
                    self.ring(batch(serial));
                    request = next;
                    break;
                }
                if let Err(error) = self.write(next, serial, false) {
                    self.ring(batch(serial));
                    return Err(error);
                }
            }
        }
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_batch)]
mod tests {
    use super::*;

    const START: u32 = u32::MAX - 300;

    /// Takes the numbers from zero up as requests, but for `refused`.
    #[derive(Default)]
    struct Recorder {
        refused: u32,
        written: u32,
        announced: u32,
        doorbells: u32,
    }

    impl Poster<u32> for Recorder {
        type First = u32;

        fn vacancies(&self) -> Result<Range<u32>> {
            let start = START.wrapping_add(self.announced);
            Ok(start..start.wrapping_add(255))
        }

        fn write(&mut self, request: u32, serial: u32, first: bool) -> Result<(u32, u32)> {
            if request == self.refused {
                return Err(EINVAL);
            }
            assert_eq!(request, self.written);
            assert_eq!(serial, START.wrapping_add(request));
            assert_eq!(first, request == self.announced);
            self.written += 1;
            Ok((request * 64, request))
        }

        fn ring(&mut self, batch: Batch<u32>) {
            assert!((1..=255).contains(&batch.count));
            assert_eq!(batch.first, self.announced);
            assert_eq!(batch.offset, self.announced * 64);
            assert_eq!(batch.earlier, START.wrapping_add(self.announced));
            self.announced += batch.count;
            self.doorbells += 1;
        }
    }

    /// Gives the outcome, the requests that were announced, and the doorbells that did so.
    fn post(length: u32, refused: u32) -> (Result, u32, u32) {
        let mut queue = Recorder {
            refused,
            ..Recorder::default()
        };
        (queue.post(0..length), queue.announced, queue.doorbells)
    }

    #[test]
    fn long_lists_split_at_the_limit_and_wrap() {
        for (length, doorbells) in [(0, 0), (1, 1), (254, 1), (255, 1), (256, 2), (512, 3)] {
            assert_eq!(post(length, u32::MAX), (Ok(()), length, doorbells));
        }
    }

    #[test]
    fn requests_before_a_refused_one_are_announced() {
        for (refused, doorbells) in [(0, 0), (1, 1), (255, 1), (256, 2)] {
            assert_eq!(post(512, refused), (Err(EINVAL), refused, doorbells));
        }
    }
}
