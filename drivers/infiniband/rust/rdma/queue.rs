// SPDX-License-Identifier: GPL-2.0

//! What the callbacks of CQs, QPs and SRQs have in common.

use core::mem::ManuallyDrop;

use kernel::prelude::*;

use crate::{
    bindings,
    object::{
        Counted,
        Handle,
        Object,
        Resource, //
    },
    registration::provider,
    roster::Listed,
};

/// The core's part of a CQ, a QP or an SRQ. Each has a consumer's event handler.
pub(crate) trait Queue: Resource {
    /// Calls the event handler, if there is one.
    ///
    /// # Safety
    ///
    /// As for [`Resource::device`], and `event` must suit this kind of object. The object's data
    /// must be in place until this returns.
    unsafe fn call_handler(raw: *mut Self, event: bindings::ib_event_type);
}

macro_rules! queues {
    ($($type:ident: $element:ident, $context:ident;)+) => {$(
        impl Queue for bindings::$type {
            unsafe fn call_handler(raw: *mut Self, event: bindings::ib_event_type) {
                // SAFETY: The core sets these fields before `create`, and the rest is by the
                // safety requirements. Handlers are written for any context.
                unsafe {
                    let mut event = bindings::ib_event {
                        device: (*raw).device,
                        element: bindings::ib_event__bindgen_ty_1 {
                            $element: ManuallyDrop::new(raw),
                        },
                        event,
                    };
                    if let Some(handler) = (*raw).event_handler {
                        handler(&mut event, (*raw).$context);
                    }
                }
            }
        }
    )+};
}

queues! {
    ib_cq: cq, cq_context;
    ib_qp: qp, qp_context;
    ib_srq: srq, srq_context;
}

impl<C: Queue> Handle<C> {
    /// Reports an event, unless the queue is being created or destroyed. This takes no lock, and
    /// works in any context.
    ///
    /// # Safety
    ///
    /// `event` must suit this kind of queue.
    pub(crate) unsafe fn deliver(&self, event: bindings::ib_event_type) {
        let raw = self.as_ptr();
        // SAFETY: The handle keeps the queue alive. The gate opens after the data is stored, and
        // before the data is taken either the gate is shut or every handle is gone.
        unsafe { Counted::gate(raw).pass(|| C::call_handler(raw, event)) };
    }
}

impl<H, T> Object<H, T> {
    /// Borrows a queue's provider and its data.
    ///
    /// # Safety
    ///
    /// `raw` must be an object of this type that belongs to a `P`, and live for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn parts<'a, P>(raw: *mut impl Queue) -> (&'a P, &'a T) {
        // SAFETY: By the safety requirements.
        unsafe { (provider::<P>(Resource::device(raw)), Self::data(raw)) }
    }

    /// Stores the data that `create` makes with the first handle to the queue. If that fails, this
    /// waits until every handle is gone, since the core then frees the object.
    ///
    /// # Safety
    ///
    /// `raw` must be the new, zeroed object of a running `create` callback of a `P`. It must be of
    /// this type, `H` must start with a `Counted<C>`, and its destruction must leave the roster
    /// and wait for handles.
    pub(crate) unsafe fn create<P, C: Queue>(
        raw: *mut C,
        create: impl FnOnce(&P, Handle<C>) -> Result<T>,
    ) -> Result {
        // SAFETY: By the safety requirements, and the error path below waits for the handle.
        let (provider, handle) = unsafe { (provider::<P>(C::device(raw)), Handle::new(raw)) };
        let data = create(provider, handle)
            // SAFETY: The object lives until the callback returns.
            .inspect_err(|_| unsafe { Counted::wait_for_handles(raw) })?;
        // SAFETY: By the safety requirements.
        unsafe {
            Self::init(raw, data);
            Counted::gate(raw).open();
            Listed::join(raw);
        }
        Ok(())
    }

    /// Ends the queue's events, gives its data to `destroy`, and waits until every handle is gone.
    ///
    /// # Safety
    ///
    /// This must be the last call on an object of a `P` for which [`Self::create`] succeeded.
    pub(crate) unsafe fn destroy<P, C: Queue>(raw: *mut C, destroy: impl FnOnce(&P, T)) {
        // SAFETY: By the safety requirements only a handler can still use the data, and none runs
        // once the gate is shut.
        unsafe {
            Listed::leave(raw);
            Counted::shut_gate(raw);
            destroy(provider::<P>(C::device(raw)), Self::take(raw));
            Counted::wait_for_handles(raw);
        }
    }
}

#[cfg(mthca_kunit)]
mod tests;
