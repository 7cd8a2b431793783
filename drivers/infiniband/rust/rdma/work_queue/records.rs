// SPDX-License-Identifier: GPL-2.0

//! The part of a work queue that lies in its QP, where both ends find it.

use core::{
    cell::UnsafeCell,
    marker::PhantomData,
    ops::Deref, //
};

use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
};

use super::{
    ring::Ring,
    Kind, //
};
use crate::qp::QpHandle;

/// What a QP holds of one of its queues. Its state ensures that no request outlasts a reset.
///
/// # Invariants
///
/// Only the task that takes `state` from `UNUSED`, to which it never returns, writes `ring`. Only
/// a [`RingOf`] reads it.
pub(crate) struct Records {
    state: Atomic<u32>,
    ring: UnsafeCell<Option<Ring>>,
}

// SAFETY: A `Ring` is `Send` and `Sync`. By the type invariants the one write of the cell comes
// before there is a `RingOf`, and so before every read.
unsafe impl Sync for Records {}

impl Records {
    const UNUSED: u32 = 0;
    const LIVE: u32 = 1;
    const RESETTING: u32 = 2;

    pub(crate) const fn new() -> Self {
        Self {
            state: Atomic::new(Self::UNUSED),
            ring: UnsafeCell::new(None),
        }
    }

    fn change(&self, from: u32, to: u32) -> bool {
        self.state.cmpxchg(from, to, Relaxed).is_ok()
    }

    pub(crate) fn begin_reset(&self) {
        self.change(Self::LIVE, Self::RESETTING);
    }

    /// Tells whether the queue, if there is one, has been emptied since [`Self::begin_reset`].
    pub(crate) fn end_reset(&self) -> bool {
        !self.change(Self::RESETTING, Self::LIVE)
    }

    /// Has `empty` empty the queue. Fails with `EINVAL` unless its QP is being reset.
    pub(super) fn reset(&self, empty: impl FnOnce() -> Result) -> Result {
        if self.state.load(Relaxed) != Self::RESETTING {
            return Err(EINVAL);
        }
        empty()?;
        self.change(Self::RESETTING, Self::LIVE);
        Ok(())
    }
}

/// The ring of a QP's queue of the kind `K`.
///
/// # Invariants
///
/// The QP's [`Records`] for that queue have their ring.
pub(super) struct RingOf<K>(QpHandle, PhantomData<K>);

impl<K: Kind> RingOf<K> {
    /// Gives `qp` a ring with `depth` slots. Fails with `EBUSY` if it has had one.
    pub(super) fn new(qp: &QpHandle, depth: u32) -> Result<Self> {
        let (ring, records) = (Ring::new(depth)?, &qp.extra().queues[K::INDEX]);
        if !records.change(Records::UNUSED, Records::LIVE) {
            return Err(EBUSY);
        }
        // SAFETY: This task has taken the state from `UNUSED`, so nobody else uses the cell yet.
        unsafe { records.ring.get().write(Some(ring)) };
        // INVARIANT: The ring is in place.
        Ok(Self(qp.clone(), PhantomData))
    }

    #[inline]
    pub(super) fn qp(&self) -> &QpHandle {
        &self.0
    }
}

impl<K> Clone for RingOf<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<K: Kind> Deref for RingOf<K> {
    type Target = Ring;

    #[inline]
    fn deref(&self) -> &Ring {
        let records = &self.0.extra().queues[K::INDEX];
        // SAFETY: By the invariants of both types the cell holds a ring, and is not written again.
        unsafe { (*records.ring.get()).as_ref().unwrap_unchecked() }
    }
}
