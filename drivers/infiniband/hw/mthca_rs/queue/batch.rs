// SPDX-License-Identifier: GPL-2.0

//! Dividing a list of requests among doorbells.

use crate::hal::Batch;
use kernel::prelude::*;

/// A list of requests on its way into a queue whose lock is held.
pub(super) trait Poster {
    /// What a doorbell says of the first WQE in its batch.
    type First: Copy;

    /// The most WQEs for one doorbell, if there is a limit.
    const MOST: Option<u32>;

    /// How many requests the queue has taken, modulo 2^32.
    fn head(&self) -> u32;

    /// Whether the list is used up.
    fn is_done(&self) -> bool;

    /// Writes and links the next WQE, which may be the `first` of its batch, and gives its offset
    /// in the ring. A request that is refused changes nothing that the card can reach.
    fn write(&mut self, first: bool) -> Result<(u32, Self::First)>;

    /// Tells the card of WQEs that have been written.
    fn ring(&mut self, batch: Batch<Self::First>);

    /// Posts the list, up to the first request that is refused. Those before it are rung for.
    #[inline(always)]
    fn post(&mut self) -> Result {
        while !self.is_done() {
            let (offset, first) = self.write(true)?;
            let batch = |count, head| Batch {
                offset,
                first,
                count,
                head,
            };
            if self.is_done() {
                self.ring(batch(1, self.head()));
                break;
            }

            let before = self.head().wrapping_sub(1);
            let count = |this: &Self| this.head().wrapping_sub(before);
            let mut result = Ok(());
            while result.is_ok() && !self.is_done() && Some(count(self)) != Self::MOST {
                result = self.write(false).map(drop);
            }
            self.ring(batch(count(self), self.head()));
            result?;
        }
        Ok(())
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
        length: u32,
        refused: u32,
        written: u32,
        announced: u32,
        doorbells: u32,
    }

    impl Poster for Recorder {
        type First = u32;

        const MOST: Option<u32> = Some(255);

        fn head(&self) -> u32 {
            START.wrapping_add(self.written)
        }

        fn is_done(&self) -> bool {
            self.written == self.length
        }

        fn write(&mut self, first: bool) -> Result<(u32, u32)> {
            let request = self.written;
            if request == self.refused {
                return Err(EINVAL);
            }

            assert_eq!(first, request == self.announced);
            self.written += 1;
            Ok((request * 64, request))
        }

        fn ring(&mut self, batch: Batch<u32>) {
            assert!((1..=255).contains(&batch.count));
            assert_eq!(batch.first, self.announced);
            assert_eq!(batch.offset, self.announced * 64);
            self.announced += batch.count;
            assert_eq!(batch.head, START.wrapping_add(self.announced));
            self.doorbells += 1;
        }
    }

    /// Gives the outcome, the requests that were announced, and the doorbells that did so.
    fn post(length: u32, refused: u32) -> (Result, u32, u32) {
        let mut queue = Recorder {
            length,
            refused,
            ..Recorder::default()
        };
        (queue.post(), queue.announced, queue.doorbells)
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
