// SPDX-License-Identifier: GPL-2.0

//! Gap: an `Arc` cannot be narrowed to parts of what it holds.

use core::{
    cell::Cell,
    hint,
    ptr::{
        self,
        NonNull, //
    },
    slice, //
};

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
};

/// A reference into the value of an `Arc`, which it keeps.
///
/// # Invariants
///
/// `part` may be read for as long as the value of `_owner` is shared.
pub(crate) struct Projection<'a, T> {
    part: NonNull<T>,
    _owner: Arc<dyn Send + Sync + 'a>,
}

// SAFETY: It stands for a shared reference, and for an `Arc` that is `Send` and `Sync`.
unsafe impl<T: Sync> Send for Projection<'_, T> {}
// SAFETY: As above.
unsafe impl<T: Sync> Sync for Projection<'_, T> {}

impl<'a, T> Projection<'a, T> {
    /// Keeps what `pick` finds in `owner`.
    pub(crate) fn new<O: Send + Sync + 'a>(
        owner: &Arc<O>,
        pick: impl FnOnce(&O) -> Option<&T>,
    ) -> Result<Self> {
        // INVARIANT: `pick` works for any lifetime, so its result lasts while the owner is shared.
        Ok(Self {
            part: pick(owner).ok_or(EINVAL)?.into(),
            _owner: owner.clone(),
        })
    }

    #[inline]
    pub(crate) fn get(&self) -> &T {
        // SAFETY: By the type invariant the part lives as long as the owner, which stays shared.
        unsafe { self.part.as_ref() }
    }
}

/// A value, and where the slices start that have been found in it.
struct Table<O, T> {
    starts: KVVec<Cell<NonNull<T>>>,
    owner: O,
}

// SAFETY: The table itself never follows its pointers.
unsafe impl<O: Send, T> Send for Table<O, T> {}
// SAFETY: Only `Projections::new` writes the cells, before any other task can see them.
unsafe impl<O: Sync, T> Sync for Table<O, T> {}

/// A list of such references to slices of one length, which finds each with one load.
///
/// # Invariants
///
/// `starts` is a part of the list in `_table`, which is never written again. `len` is at least
/// `MIN`. Each of `starts` is the start of `len` elements that may be read for as long as the
/// table's owner is shared.
pub(crate) struct Projections<'a, T, const MIN: usize> {
    starts: NonNull<[Cell<NonNull<T>>]>,
    len: usize,
    _table: Arc<dyn Send + Sync + 'a>,
}

// SAFETY: It stands for shared references, and for an `Arc` that is `Send` and `Sync`. By the type
// invariants the cells are only read.
unsafe impl<T: Sync, const MIN: usize> Send for Projections<'_, T, MIN> {}
// SAFETY: As above.
unsafe impl<T: Sync, const MIN: usize> Sync for Projections<'_, T, MIN> {}

impl<'a, T: 'a, const MIN: usize> Projections<'a, T, MIN> {
    /// Makes a list for each `(count, len)` of `sizes`. It has `count` slices, each the first `len`
    /// elements of what `pick` finds in `owner` for the number of the list and that of the slice.
    pub(crate) fn new<O: Send + Sync + 'a, const N: usize>(
        owner: O,
        sizes: [(usize, usize); N],
        pick: impl Fn(&O, usize, usize) -> Option<&[T]>,
    ) -> Result<[Self; N]> {
        let total = sizes.iter().map(|(count, _)| count).sum();
        let mut starts = KVVec::with_capacity(total, GFP_KERNEL)?;
        for _ in 0..total {
            starts.push_within_capacity(Cell::new(NonNull::dangling()))?;
        }
        let table = Arc::new(Table { starts, owner }, GFP_KERNEL)?;

        let mut rest = &*table.starts;
        let lists = sizes.map(|(count, len)| {
            let list;
            (list, rest) = rest.split_at(count);
            (list, len)
        });
        for (number, &(list, len)) in lists.iter().enumerate() {
            if len < MIN {
                return Err(EINVAL);
            }
            for (index, start) in list.iter().enumerate() {
                let part = pick(&table.owner, number, index).and_then(|part| part.get(..len));
                start.set(NonNull::from(part.ok_or(EINVAL)?).cast());
            }
        }
        // INVARIANT: `pick` works for any lifetime, so its result lasts while the owner is shared.
        Ok(lists.map(|(list, len)| Self {
            starts: list.into(),
            len,
            _table: table.clone(),
        }))
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&[T]> {
        // SAFETY: By the type invariants the list lives as long as `self`, and is only read.
        let start = unsafe { self.starts.as_ref() }.get(index)?.get();
        // SAFETY: By the type invariants, and since the owner stays shared for as long as `self`.
        unsafe {
            hint::assert_unchecked(self.len >= MIN);
            Some(slice::from_raw_parts(start.as_ptr(), self.len))
        }
    }
}

/// [`Projections`] that remember one element, which can then be had with no look-up.
///
/// # Invariants
///
/// `mark` is an element of `parts`, or is static.
pub(crate) struct Marked<'a, T, const MIN: usize> {
    parts: Projections<'a, T, MIN>,
    mark: Atomic<*mut T>,
}

// SAFETY: `mark` stands for a shared reference, as do the parts.
unsafe impl<T: Sync, const MIN: usize> Send for Marked<'_, T, MIN> {}

impl<'a, T: Sync + 'a, const MIN: usize> Marked<'a, T, MIN> {
    pub(crate) fn new(parts: Projections<'a, T, MIN>, mark: &'static T) -> Self {
        Self {
            parts,
            mark: Atomic::new(ptr::from_ref(mark).cast_mut()),
        }
    }

    /// The element at `index`, counting `MIN` for each slice.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.parts.get(index / MIN)?.get(index % MIN)
    }

    /// Remembers the element at `index`, or `otherwise` if there is none.
    #[inline]
    pub(crate) fn mark(&self, index: Option<usize>, otherwise: &'static T) {
        // INVARIANT: The element is ours or static.
        let store = |element: &T| self.mark.store(ptr::from_ref(element).cast_mut(), Relaxed);
        match index.and_then(|index| self.get(index)) {
            Some(element) => store(element),
            None => store(otherwise),
        }
    }

    #[inline]
    pub(crate) fn marked(&self) -> &T {
        // SAFETY: By the type invariant the element has been valid since `self` was made.
        unsafe { &*self.mark.load(Relaxed) }
    }
}
