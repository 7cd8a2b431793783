// SPDX-License-Identifier: GPL-2.0

//! Gap: an `Arc` cannot be narrowed to parts of what it holds.

use core::{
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

/// A table of such references to slices of one length, which finds each with one load.
///
/// # Invariants
///
/// `len` is at least `MIN`. Each of `starts` is the start of `len` elements that may be read for as
/// long as the value of `_owner` is shared.
pub(crate) struct Projections<'a, T, const MIN: usize> {
    starts: KVVec<NonNull<T>>,
    len: usize,
    _owner: Arc<dyn Send + Sync + 'a>,
}

// SAFETY: It stands for shared references, and for an `Arc` that is `Send` and `Sync`.
unsafe impl<T: Sync, const MIN: usize> Send for Projections<'_, T, MIN> {}
// SAFETY: As above.
unsafe impl<T: Sync, const MIN: usize> Sync for Projections<'_, T, MIN> {}

impl<'a, T, const MIN: usize> Projections<'a, T, MIN> {
    /// Keeps the first `len` elements of what `pick` finds in `owner`, for each index below `count`.
    pub(crate) fn new<O: Send + Sync + 'a>(
        owner: &Arc<O>,
        count: usize,
        len: usize,
        pick: impl Fn(&O, usize) -> Option<&[T]>,
    ) -> Result<Self> {
        if len < MIN {
            return Err(EINVAL);
        }
        let mut starts = KVVec::with_capacity(count, GFP_KERNEL)?;
        for index in 0..count {
            let part = pick(owner, index).and_then(|part| part.get(..len));
            starts.push_within_capacity(NonNull::from(part.ok_or(EINVAL)?).cast())?;
        }
        // INVARIANT: `pick` works for any lifetime, so its result lasts while the owner is shared.
        Ok(Self {
            starts,
            len,
            _owner: owner.clone(),
        })
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&[T]> {
        let start = self.starts.get(index)?;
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

impl<'a, T: Sync, const MIN: usize> Marked<'a, T, MIN> {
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
