// SPDX-License-Identifier: GPL-2.0

//! Gathering linked WQEs into doorbells.

use super::model::Batch;

/// WQEs that the card has not been told of.
///
/// Dropping this rings for them, so that a list in which a request is refused still starts the
/// requests before it.
pub(super) struct Unrung<First: Copy, Ring: Fn(Batch<First>)> {
    batch: Option<Batch<First>>,
    limit: Option<u32>,
    ring: Ring,
}

impl<First: Copy, Ring: Fn(Batch<First>)> Unrung<First, Ring> {
    /// Starts with no WQE. `ring` announces a batch, of no more than `limit`.
    #[inline(always)]
    pub(super) fn new(limit: Option<u32>, ring: Ring) -> Self {
        Self {
            batch: None,
            limit,
            ring,
        }
    }

    /// Whether the next WQE will be the first of a batch.
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.batch.is_none()
    }

    /// Adds the WQE at `offset`, before which the queue took `earlier` others.
    #[inline(always)]
    pub(super) fn add(&mut self, offset: u32, first: First, earlier: u32) {
        let batch = self.batch.get_or_insert(Batch {
            offset,
            first,
            count: 0,
            earlier,
        });
        batch.count = batch.count.wrapping_add(1);
        if Some(batch.count) == self.limit {
            self.flush();
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        if let Some(batch) = self.batch.take() {
            (self.ring)(batch);
        }
    }
}

impl<First: Copy, Ring: Fn(Batch<First>)> Drop for Unrung<First, Ring> {
    #[inline(always)]
    fn drop(&mut self) {
        self.flush();
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_batch)]
mod tests {
    use core::cell::Cell;

    use super::*;

    #[test]
    fn long_lists_split_at_the_limit_and_wrap() {
        const START: u32 = u32::MAX - 300;
        for (length, doorbells) in [(0, 0), (1, 1), (254, 1), (255, 1), (256, 2), (512, 3)] {
            let (rung, announced) = (Cell::new(0), Cell::new(0));
            let mut unrung = Unrung::new(Some(255), |batch: Batch<u32>| {
                assert!((1..=255).contains(&batch.count));
                assert_eq!(
                    (batch.first, batch.offset),
                    (announced.get(), announced.get() * 64)
                );
                assert_eq!(batch.earlier, START.wrapping_add(announced.get()));
                rung.set(rung.get() + 1);
                announced.set(announced.get() + batch.count);
            });
            for wqe in 0..length {
                unrung.add(wqe * 64, wqe, START.wrapping_add(wqe));
            }
            drop(unrung);
            assert_eq!((rung.get(), announced.get()), (doorbells, length));
        }
    }
}
