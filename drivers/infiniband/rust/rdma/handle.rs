// SPDX-License-Identifier: GPL-2.0

//! What CQs, QPs and SRQs have in common: the provider's handles to them, and their events.

use core::{
    mem::ManuallyDrop,
    ptr::NonNull, //
};

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        Completion,
        Refcount,
        SpinLockIrq, //
    },
};

use crate::{
    bindings,
    cq,
    object::{
        Object,
        Resource, //
    },
    qp,
    registration::provider,
    tracker::Tracked, //
};

/// The core's part of a CQ, a QP or an SRQ. Each has a consumer's event handler.
pub(crate) trait Queue: Resource {
    /// What this crate keeps for this kind of object alone.
    type Extra: Send + Sync;

    /// Calls the event handler, if there is one.
    ///
    /// # Safety
    ///
    /// As for [`Resource::device`], and `event` must suit this kind of object. The object's data
    /// must be in place until this returns.
    unsafe fn call_handler(raw: *mut Self, event: bindings::ib_event_type);
}

macro_rules! queues {
    ($($type:ident: $extra:ty, $element:ident, $context:ident;)+) => {$(
        impl Queue for bindings::$type {
            type Extra = $extra;

            unsafe fn call_handler(raw: *mut Self, event: bindings::ib_event_type) {
                let (device, handler, context) =
                    // SAFETY: The object is alive. The core sets these before it calls `create`.
                    unsafe { ((*raw).device, (*raw).event_handler, (*raw).$context) };
                let element = bindings::ib_event__bindgen_ty_1 {
                    $element: ManuallyDrop::new(raw),
                };
                let mut event = bindings::ib_event { device, element, event };
                if let Some(handler) = handler {
                    // SAFETY: The event is complete and suits the object, whose verbs work.
                    // Handlers are written for any context.
                    unsafe { handler(&mut event, context) };
                }
            }
        }
    )+};
}

queues! {
    ib_cq: cq::Extra, cq, cq_context;
    ib_qp: qp::Extra, qp, qp_context;
    ib_srq: (), srq, srq_context;
}

#[pin_data]
struct State<E> {
    /// The provider's handles, and the object's own until [`await_handles`].
    handles: Refcount,
    #[pin]
    released: Completion,
    /// Whether the object has its data, which a handler may use by posting or polling. Locked
    /// while one runs.
    #[pin]
    takes_events: SpinLockIrq<bool>,
    #[pin]
    extra: E,
}

/// The part of a queue that does not depend on the provider.
#[repr(C)]
pub(crate) struct Header<C: Queue> {
    tracked: Tracked<C>,
    state: State<C::Extra>,
}

/// # Safety
///
/// `raw` must be a queue for which [`Object::create`] has begun, and which lives for `'a`.
#[inline]
unsafe fn state<'a, C: Queue>(raw: *mut C) -> &'a State<C::Extra> {
    // SAFETY: The queue starts with a `Header`, whose state `create` initialises first of all.
    unsafe { &(*raw.cast::<Header<C>>()).state }
}

/// # Safety
///
/// As for [`state`].
#[inline]
pub(crate) unsafe fn extra<'a, C: Queue>(raw: *mut C) -> &'a C::Extra {
    // SAFETY: The requirements are the same.
    &unsafe { state(raw) }.extra
}

/// Drops all later events, and waits for a handler that is running.
///
/// # Safety
///
/// As for [`state`], during the call.
pub(crate) unsafe fn end_events<C: Queue>(raw: *mut C) {
    // SAFETY: The requirements are the same.
    *unsafe { state(raw) }.takes_events.lock() = false;
}

/// Calls the consumer's handler of events, unless the queue is being created or destroyed.
///
/// # Safety
///
/// As for [`state`], and `event` must be one of this kind of queue.
#[inline(never)]
pub(crate) unsafe fn deliver<C: Queue>(raw: *mut C, event: bindings::ib_event_type) {
    // SAFETY: The requirements include those of `state`.
    let takes_events = unsafe { state(raw) }.takes_events.lock();
    if *takes_events {
        // SAFETY: The queue is alive. The flag is set after its data is stored, and cleared, under
        // the lock that we hold, before that is taken.
        unsafe { C::call_handler(raw, event) };
    }
}

/// Sleeps until the provider has dropped its last handle.
///
/// It normally has done so already. One that leaks a handle blocks here, instead of being left with
/// a dangling pointer.
///
/// # Safety
///
/// As for [`state`], during the call. It may be made only once for each queue.
pub(crate) unsafe fn await_handles<C: Queue>(raw: *mut C) {
    // SAFETY: The requirements are the same.
    let state = unsafe { state(raw) };
    if !state.handles.dec_and_test() {
        state.released.wait_for_completion();
    }
}

/// A pointer that holds up the destruction of its queue.
///
/// # Invariants
///
/// The pointer is to a [`Header<C>`] whose count includes this handle, and which stays valid until
/// [`await_handles`] has returned.
pub(crate) struct Handle<C: Queue>(NonNull<C>);

// SAFETY: The count is atomic, and the core's objects are not tied to a thread.
unsafe impl<C: Queue> Send for Handle<C> {}
// SAFETY: A shared handle gives access to the state, which is `Sync`, and to a raw pointer.
unsafe impl<C: Queue> Sync for Handle<C> {}

impl<C: Queue> Handle<C> {
    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut C {
        self.0.as_ptr()
    }

    #[inline]
    fn state(&self) -> &State<C::Extra> {
        // SAFETY: By the type invariant the queue lives as long as `self`.
        unsafe { state(self.as_ptr()) }
    }

    #[inline]
    pub(crate) fn extra(&self) -> &C::Extra {
        &self.state().extra
    }

    /// Reports an event, in any context, unless the queue is being created or destroyed.
    ///
    /// # Safety
    ///
    /// `event` must suit this kind of queue.
    #[inline]
    pub(crate) unsafe fn deliver(&self, event: bindings::ib_event_type) {
        // SAFETY: The handle keeps the queue alive, and the caller vouches for the event.
        unsafe { deliver(self.as_ptr(), event) }
    }
}

impl<C: Queue> Clone for Handle<C> {
    #[inline]
    fn clone(&self) -> Self {
        // INVARIANT: `self` keeps the count above zero, so the wait will see the new handle too.
        self.state().handles.inc();
        Self(self.0)
    }
}

impl<C: Queue> Drop for Handle<C> {
    fn drop(&mut self) {
        // A completion may be freed by its waiter as soon as it has been completed.
        if self.state().handles.dec_and_test() {
            self.state().released.complete_all();
        }
    }
}

impl<C: Queue, T> Object<Header<C>, T> {
    /// Borrows a queue's provider and its data.
    ///
    /// # Safety
    ///
    /// `raw` must be a fully created object of this type that belongs to a `P`, and live for `'a`.
    #[inline]
    pub(crate) unsafe fn parts<'a, P>(raw: *mut C) -> (&'a P, &'a T) {
        // SAFETY: The object is alive, and its registration outlives it.
        let provider = unsafe { provider::<P>(C::device(raw)) };
        // SAFETY: The data is in place from creation to destruction.
        (provider, unsafe { Self::data(raw) })
    }

    /// Stores the data that `create` makes with the first handle to the queue. If that fails, this
    /// waits until every handle is gone, since the core then frees the object.
    ///
    /// # Safety
    ///
    /// `raw` must be the new object of a running `create` callback of a `P`, and of this type.
    /// After a success, its destruction must go through [`Self::destroy`].
    pub(crate) unsafe fn create<P>(
        raw: *mut C,
        extra: impl PinInit<C::Extra>,
        create: impl FnOnce(&P, Handle<C>) -> Result<T>,
    ) -> Result {
        let initial = pin_init!(State {
            handles: Refcount::new(2),
            released <- Completion::new(),
            takes_events <- new_spinlock_irq!(false),
            extra <- extra,
        });
        // SAFETY: The field is in bounds, unused so far, and never moves.
        let place = unsafe { &raw mut (*raw.cast::<Header<C>>()).state };
        // SAFETY: As above. Both the failure below and `destroy` drop it in place.
        unsafe { pin_init::raw_init(place, initial) };

        // SAFETY: A live object is not at null.
        // INVARIANT: The count of two includes this handle.
        let handle = Handle(unsafe { NonNull::new_unchecked(raw) });
        // SAFETY: The core has set the device, which belongs to a `P`.
        let data = create(unsafe { provider::<P>(C::device(raw)) }, handle).inspect_err(|_| {
            // SAFETY: The object lives until the callback returns, and is never destroyed.
            unsafe { await_handles(raw) };
            // SAFETY: No handle is left to use the state.
            unsafe { place.drop_in_place() };
        })?;
        // SAFETY: The object is of this type, and no handler can use its data yet.
        unsafe { Self::init(raw, data) };
        // SAFETY: The state was initialised above.
        *unsafe { state(raw) }.takes_events.lock() = true;
        // SAFETY: The object is complete, and `destroy` removes it.
        unsafe { Tracked::add(raw) };
        Ok(())
    }

    /// Ends the queue's events, and gives its data to `destroy`.
    ///
    /// # Safety
    ///
    /// This must be the last call on an object of a `P` for which [`Self::create`] succeeded. By
    /// the time that `destroy` returns, [`await_handles`] must have.
    pub(crate) unsafe fn destroy<P>(raw: *mut C, destroy: impl FnOnce(&P, T)) {
        // SAFETY: `create` has added the object.
        unsafe { Tracked::remove(raw) };
        // SAFETY: The object is alive.
        unsafe { end_events(raw) };
        // SAFETY: The consumer makes no more calls, and no handler is running or will run.
        let data = unsafe { Self::take(raw) };
        // SAFETY: The object's registration outlives it.
        destroy(unsafe { provider::<P>(C::device(raw)) }, data);
        // SAFETY: `create` has initialised the state, and no handle is left to use it.
        unsafe { (&raw mut (*raw.cast::<Header<C>>()).state).drop_in_place() };
    }
}

#[cfg(mthca_kunit)]
mod tests;
