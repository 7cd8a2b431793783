// SPDX-License-Identifier: GPL-2.0

//! The objects that a device has, so that it can destroy those that a consumer has leaked.
//!
//! The core destroys what a process leaves behind, but not what a kernel consumer does. Whatever
//! the provider's data of such an object holds would then be held for ever.

use core::ptr;

use kernel::{
    container_of,
    new_spinlock,
    prelude::*,
    sync::SpinLock,
    types::Opaque, //
};

use crate::{
    object::Resource,
    registration::roster, //
};

/// How an object that was leaked comes to its end.
enum Step {
    Silence,
    Destroy,
}

struct Entry {
    older: *mut Entry,
    newer: *mut Entry,
    end: unsafe fn(*mut Entry, Step),
}

/// A C structure, and its place on the roster of its device.
#[repr(C)]
pub(crate) struct Listed<C> {
    inner: Opaque<C>,
    entry: Opaque<Entry>,
}

impl<C: Resource> Listed<C> {
    /// An object that is not on a roster yet.
    pub(crate) fn zeroed() -> Self {
        Self {
            inner: Opaque::zeroed(),
            entry: Opaque::zeroed(),
        }
    }

    /// Puts a new object on the roster.
    ///
    /// # Safety
    ///
    /// `raw` must be a `Listed<C>` of a registration's device, on no roster and fit to be
    /// destroyed. Its `destroy` callback must call [`Self::leave`].
    pub(crate) unsafe fn join(raw: *mut C) {
        // SAFETY: By the safety requirements, and by the roster's invariants under its lock.
        unsafe {
            let entry = Self::entry(raw);
            let mut newest = roster(C::device(raw)).newest.lock();
            entry.write(Entry {
                older: *newest,
                newer: ptr::null_mut(),
                end: Self::end,
            });
            if !newest.is_null() {
                (**newest).newer = entry;
            }
            // INVARIANT: The entry is linked both ways, and the caller vouches for the object.
            *newest = entry;
        }
    }

    /// Takes an object off the roster.
    ///
    /// # Safety
    ///
    /// `raw` must be on it.
    pub(crate) unsafe fn leave(raw: *mut C) {
        // SAFETY: By the safety requirements, and by the roster's invariants under its lock.
        unsafe {
            let mut newest = roster(C::device(raw)).newest.lock();
            let Entry { older, newer, .. } = *Self::entry(raw);
            // INVARIANT: The neighbours are linked to each other.
            if !older.is_null() {
                (*older).newer = newer;
            }
            if newer.is_null() {
                *newest = older;
            } else {
                (*newer).older = older;
            }
        }
    }

    /// # Safety
    ///
    /// `raw` must point to a `Listed<C>`.
    unsafe fn entry(raw: *mut C) -> *mut Entry {
        // SAFETY: By the safety requirements the field is in bounds.
        Opaque::cast_into(unsafe { &raw const (*raw.cast::<Self>()).entry })
    }

    /// # Safety
    ///
    /// `entry` must be that of a `Listed<C>` on a roster, which this task is destroying. For
    /// [`Step::Destroy`], nobody else may use the object again.
    unsafe fn end(entry: *mut Entry, step: Step) {
        // SAFETY: By the safety requirements.
        unsafe {
            let raw = container_of!(entry.cast::<Opaque<Entry>>(), Self, entry).cast();
            match step {
                Step::Silence => C::silence(raw),
                Step::Destroy => C::destroy(raw),
            }
        }
    }
}

/// The PDs, MRs, CQs, QPs and SRQs of a device, by age.
///
/// # Invariants
///
/// `newest` is null or starts a doubly linked list of entries, which its lock guards. Each belongs
/// to a live object that can be destroyed, and then leaves the list.
#[pin_data]
pub(crate) struct Roster {
    #[pin]
    newest: SpinLock<*mut Entry>,
}

impl Roster {
    pub(crate) fn new() -> impl PinInit<Self> {
        // INVARIANT: The list is empty.
        pin_init!(Self {
            newest <- new_spinlock!(ptr::null_mut()),
        })
    }

    /// Destroys every object, each before those that it was made from. Returns their number.
    ///
    /// The memory that the core allocated for them stays allocated.
    ///
    /// # Safety
    ///
    /// The device's provider must be alive. Nobody else may create or destroy an object, or use
    /// one other than from a handler or in the core's polling of a CQ.
    pub(crate) unsafe fn destroy_all(&self) -> usize {
        // The handler of one object may use any other.
        let mut entry = *self.newest.lock();
        while !entry.is_null() {
            // SAFETY: By the type invariants. By the safety requirements the list does not change.
            unsafe {
                ((*entry).end)(entry, Step::Silence);
                entry = (*entry).older;
            }
        }

        let mut count = 0;
        loop {
            let entry = *self.newest.lock();
            if entry.is_null() {
                return count;
            }
            // SAFETY: By the type invariants. No handler and no polling is left.
            unsafe { ((*entry).end)(entry, Step::Destroy) };
            count += 1;
        }
    }
}
