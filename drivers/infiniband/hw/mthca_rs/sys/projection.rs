// SPDX-License-Identifier: GPL-2.0

//! Gap: an `Arc` cannot be narrowed to parts of what it holds.

use core::ptr::NonNull;

use kernel::{
    prelude::*,
    sync::Arc, //
};

/// A reference into the value of an `Arc`, which it keeps.
///
/// # Invariants
///
/// `part` was borrowed from a shared reference to the value of `_owner`.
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
        // INVARIANT: `pick` works for any lifetime, so it cannot have borrowed from elsewhere.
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

/// A table of such references, which finds each with one load.
///
/// # Invariants
///
/// Each of `parts` was borrowed from a shared reference to the value of `_owner`.
pub(crate) struct Projections<'a, T: ?Sized> {
    parts: KVVec<NonNull<T>>,
    _owner: Arc<dyn Send + Sync + 'a>,
}

// SAFETY: It stands for shared references, and for an `Arc` that is `Send` and `Sync`.
unsafe impl<T: Sync + ?Sized> Send for Projections<'_, T> {}
// SAFETY: As above.
unsafe impl<T: Sync + ?Sized> Sync for Projections<'_, T> {}

impl<'a, T: ?Sized> Projections<'a, T> {
    /// Keeps what `pick` finds in `owner` for each index below `count`.
    pub(crate) fn new<O: Send + Sync + 'a>(
        owner: &Arc<O>,
        count: usize,
        pick: impl Fn(&O, usize) -> Option<&T>,
    ) -> Result<Self> {
        let mut parts = KVVec::with_capacity(count, GFP_KERNEL)?;
        for index in 0..count {
            parts.push_within_capacity(pick(owner, index).ok_or(EINVAL)?.into())?;
        }
        // INVARIANT: `pick` works for any lifetime, so it cannot have borrowed from elsewhere.
        Ok(Self {
            parts,
            _owner: owner.clone(),
        })
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: By the type invariant the part lives as long as the owner, which stays shared.
        self.parts.get(index).map(|part| unsafe { part.as_ref() })
    }
}
