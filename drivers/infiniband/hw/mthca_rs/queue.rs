// SPDX-License-Identifier: GPL-2.0

//! The rings of the kernel's QPs, SRQs and CQs: posting, polling and arming.
//!
//! A process drives its own rings through `libmthca`, and shares only [`geometry`] with this.
//! Nothing here sends a firmware command; the verbs lend these rings to the card.
//!
//! # Locks
//!
//! Each send queue, receive queue, SRQ and CQ has a spinlock that disables interrupts. Posting
//! takes only its own queue's, and meets the poller in a lock-free ledger. They nest in this order:
//!
//! 1. a QP's send lock, or its receive lock, never both;
//! 2. a CQ's lock, of one CQ at a time;
//! 3. an SRQ's lock.

mod batch;
mod completion;
mod cq;
mod cq_ring;
mod free_list;
pub(crate) mod geometry;
mod ledger;
mod model;
mod number_map;
mod qp;
mod raw;
mod receive;
mod send;
mod srq;
mod wqe;

pub(crate) use self::{
    cq::{
        KernelCq,
        Membership, //
    },
    model::{
        Batch,
        Bell,
        Model, //
    },
    number_map::NumberMap,
    qp::KernelQp,
    raw::RawHeaders,
    send::Destination,
    srq::KernelSrq,
    wqe::{
        Control,
        Wqe, //
    },
};
