// SPDX-License-Identifier: GPL-2.0

//! A table that finds a descriptor in scattered DMA memory with one load.

use core::{
    hint,
    ptr::NonNull,
    slice, //
};

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::{
    dma::Be32,
    segment::Segment, //
};

/// The fewest segments that follow the first of a descriptor.
const MIN_BODY: usize = 3;

/// Memory that is read and written as big-endian words.
pub(crate) trait Words: Send + Sync + 'static {
    /// Returns `count` words from byte `offset`, if they are contiguous.
    fn words(&self, offset: usize, count: usize) -> Option<&[Be32]>;
}

/// One of [`Descriptors`].
pub(crate) struct Descriptor<'a, T> {
    pub(crate) head: &'a Segment,
    pub(crate) body: &'a [Segment],
    /// What the driver keeps about it, out of the card's reach.
    pub(crate) notes: &'a T,
}

/// Descriptors of equal size, each with a `T` beside it. Their places are checked once.
///
/// # Invariants
///
/// `body` is at least [`MIN_BODY`]. Each pointer is the start of `1 + body` segments, which
/// `_memory` has lent for as long as it is shared.
pub(crate) struct Descriptors<T> {
    table: KVVec<(NonNull<Segment>, T)>,
    body: usize,
    _memory: Arc<dyn Words>,
}

// SAFETY: The pointers stand for shared references to `Segment`, which is `Sync`.
unsafe impl<T: Send> Send for Descriptors<T> {}
// SAFETY: As above.
unsafe impl<T: Sync> Sync for Descriptors<T> {}

impl<T> Descriptors<T> {
    /// Lists the descriptors of `segments` each that start at these byte `offsets` in `memory`.
    pub(crate) fn new<W: Words>(
        memory: &Arc<W>,
        segments: usize,
        offsets: impl ExactSizeIterator<Item = u32>,
        notes: impl Fn(u32) -> T,
    ) -> Result<Self> {
        let words = segments.checked_mul(Segment::WORDS).ok_or(EINVAL)?;
        if segments <= MIN_BODY {
            return Err(EINVAL);
        }

        let mut table = KVVec::with_capacity(offsets.len(), GFP_KERNEL)?;
        for offset in offsets {
            let descriptor = memory
                .words(offset as usize, words)
                .and_then(Segment::view)
                .filter(|found| found.len() == segments)
                .ok_or(EINVAL)?;
            table.push_within_capacity((NonNull::from(descriptor).cast(), notes(offset)))?;
        }
        // INVARIANT: Both sizes were checked above. Our reference keeps `memory` in place, and
        // nobody can borrow it exclusively meanwhile.
        Ok(Self {
            table,
            body: segments - 1,
            _memory: memory.clone(),
        })
    }

    /// The descriptor at `index` in the list.
    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> Option<Descriptor<'_, T>> {
        let (start, notes) = self.table.get(index as usize)?;
        // SAFETY: By the type invariants.
        unsafe {
            hint::assert_unchecked(self.body >= MIN_BODY);
            Some(Descriptor {
                head: start.as_ref(),
                body: slice::from_raw_parts(start.add(1).as_ptr(), self.body),
                notes,
            })
        }
    }

    /// Every descriptor, in order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Descriptor<'_, T>> {
        (0..).map_while(|index| self.get(index))
    }
}

#[cfg(mthca_kunit)]
impl Words for KVec<Be32> {
    fn words(&self, offset: usize, count: usize) -> Option<&[Be32]> {
        self.get(offset / size_of::<Be32>()..)?.get(..count)
    }
}

/// Makes `bytes` of zeroed memory, for tests that have no device.
#[cfg(mthca_kunit)]
pub(crate) fn fake_memory(bytes: usize) -> Result<Arc<KVec<Be32>>> {
    let mut words = KVec::with_capacity(bytes / size_of::<Be32>(), GFP_KERNEL)?;
    for _ in 0..bytes / size_of::<Be32>() {
        words.push_within_capacity(Be32::default())?;
    }
    Ok(Arc::new(words, GFP_KERNEL)?)
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_descriptors)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_aligned_descriptors_are_listed() -> Result {
        let memory = fake_memory(256)?;
        let list = |segments, offsets: &[u32]| {
            Descriptors::new(&memory, segments, offsets.iter().copied(), |offset| offset)
        };
        assert!(list(3, &[0]).is_err());
        assert!(list(4, &[4]).is_err());
        assert!(list(4, &[0, 208]).is_err());

        let table = list(4, &[192, 0])?;
        assert!(table.get(2).is_none());
        let first = table.get(0).ok_or(ENOENT)?;
        assert_eq!((*first.notes, first.body.len()), (192, 3));
        first.body[2].set([0, 7]);
        assert_eq!(memory[63].get(), 7);
        Ok(())
    }
}
