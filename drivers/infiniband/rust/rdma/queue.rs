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
};

/// The core's part of a CQ, a QP or an SRQ. Each has a consumer's event handler.
pub(crate) trait Queue: Resource {
    /// Calls the event handler, if there is one. This takes no lock, and works in any context.
    ///
    /// # Safety
    ///
    /// As for [`Resource::device`], and `event` must suit this kind of object.
    unsafe fn deliver(raw: *mut Self, event: bindings::ib_event_type);
}

macro_rules! queues {
    ($($type:ident: $element:ident, $context:ident;)+) => {$(
        impl Queue for bindings::$type {
            unsafe fn deliver(raw: *mut Self, event: bindings::ib_event_type) {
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
    /// this type, `H` must start with a `Counted<C>`, and its destruction must wait for handles.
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
        unsafe { Self::init(raw, data) };
        Ok(())
    }
}
