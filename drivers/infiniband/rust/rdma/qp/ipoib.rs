// SPDX-License-Identifier: GPL-2.0

//! Closes a race in IPoIB's connected mode, which each stop of a busy device would otherwise meet.
//!
//! IPoIB leaves the QPs of its connections to a work item, which waits up to 5 s for the sends of
//! each. It meanwhile destroys an interface's UD QP, then its CQs, SRQ and PD, and only then waits
//! for that item. If a connection is left, the core warns and leaks those objects. Waiting at the
//! UD QP takes no longer, and holds no lock that the later wait does not.

use kernel::{
    io::poll::read_poll_timeout,
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
    time::Delta, //
};

use crate::bindings;

/// How long one connection may take to go.
const PATIENCE: Delta = Delta::from_secs(10);
const INTERVAL: Delta = Delta::from_millis(10);

/// If `qp` is the UD QP of an IPoIB interface, waits until it is the last on its send CQ.
///
/// # Safety
///
/// `qp` must be alive, and the name of its consumer null or a valid C string.
pub(super) unsafe fn await_connections(qp: *mut bindings::ib_qp) {
    // SAFETY: The QP is alive, and these fields are set at its creation.
    let (kind, consumer, cq) = unsafe { ((*qp).qp_type, (*qp).res.kern_name, (*qp).send_cq) };
    if kind != bindings::IB_QPT_UD || consumer.is_null() {
        return;
    }
    // SAFETY: The name is not null, so the caller vouches that it is a C string.
    if unsafe { CStr::from_char_ptr(consumer) } != c"ib_ipoib" {
        return;
    }

    // SAFETY: A UD QP keeps its send CQ alive, and the core changes the count only atomically.
    let users = unsafe { Atomic::<i32>::from_ptr(&raw mut (*cq).usecnt.counter) };
    let count = || Ok(users.load(Relaxed));
    let mut left = users.load(Relaxed);
    while left > 1 {
        match read_poll_timeout(count, |&now| now < left, INTERVAL, PATIENCE) {
            Ok(now) => left = now,
            Err(_) => return,
        }
    }
}
