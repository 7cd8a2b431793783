// SPDX-License-Identifier: GPL-2.0

//! Closes two races of the core's own consumers, which each stop of a busy device could meet.
//!
//! The MAD layer destroys its QPs before it waits for its completion handler, which may be asleep
//! in `process_mad` and then posts to them. A handler that starts later returns at once.
//!
//! IPoIB leaves the QPs of its connections to a work item, which waits up to 5 s for the sends of
//! each. It meanwhile destroys an interface's UD QP, then its CQs, SRQ and PD, and only then waits
//! for that item. If a connection is left, the core warns and leaks those objects. Waiting at the
//! UD QP takes no longer, and holds no lock that the later wait does not.

use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
    time::msecs_to_jiffies, //
};

use crate::{
    bindings,
    handle, //
};

/// How long one connection may take to go, in milliseconds.
const PATIENCE: u32 = 10_000;

/// Waits until the consumer of `qp` can do without it.
///
/// # Safety
///
/// `qp` must be one of ours that this task is destroying, and the name of its consumer null or a
/// valid C string.
pub(super) unsafe fn await_consumer(qp: *mut bindings::ib_qp) {
    // SAFETY: The QP is alive, and these fields are set at its creation.
    let (kind, consumer, send_cq, receive_cq) = unsafe {
        (
            (*qp).qp_type,
            (*qp).res.kern_name,
            (*qp).send_cq,
            (*qp).recv_cq,
        )
    };
    if consumer.is_null() {
        return;
    }
    // SAFETY: The name is not null, so the caller vouches that it is a C string.
    let is_ipoib = || unsafe { kernel::bindings::strcmp(consumer, c"ib_ipoib".as_char_ptr()) } == 0;
    match kind {
        // SAFETY: A QP keeps its CQs alive.
        bindings::IB_QPT_SMI | bindings::IB_QPT_GSI => unsafe { await_handler(receive_cq) },
        // SAFETY: A QP keeps its CQs alive.
        bindings::IB_QPT_RC if is_ipoib() => unsafe { handle::extra(send_cq) }.departures.signal(),
        // SAFETY: This is IPoIB's UD QP, which keeps the CQ alive.
        bindings::IB_QPT_UD if is_ipoib() => unsafe { await_connections(send_cq) },
        _ => {}
    }
}

/// # Safety
///
/// `cq` must be alive.
unsafe fn await_handler(cq: *mut bindings::ib_cq) {
    // SAFETY: The CQ is alive, and the core has set these fields for good.
    let (array, context) = unsafe { ((*cq).wc, (*cq).poll_ctx) };
    if !array.is_null() && context == bindings::IB_POLL_UNBOUND_WORKQUEUE {
        // SAFETY: The core polls this CQ, so `__ib_alloc_cq()` has made the union a work item.
        unsafe { bindings::flush_work((&raw mut (*cq).__bindgen_anon_1).cast()) };
    }
}

/// # Safety
///
/// `cq` must be the send CQ of an IPoIB interface that still has its UD QP.
unsafe fn await_connections(cq: *mut bindings::ib_cq) {
    // SAFETY: The CQ is alive, and one of ours.
    let departures = &unsafe { handle::extra(cq) }.departures;
    // SAFETY: The CQ is alive, and the core changes the count only atomically.
    let users = unsafe { Atomic::<i32>::from_ptr(&raw mut (*cq).usecnt.counter) };
    while users.load(Relaxed) > 1 {
        let Some(work) = departures.wait(msecs_to_jiffies(PATIENCE)) else {
            return;
        };
        // The core counts a QP off only after we have destroyed it.
        // SAFETY: IPoIB destroys connections in work items that are part of their interface.
        unsafe { bindings::flush_work(work.as_ptr()) };
    }
}
