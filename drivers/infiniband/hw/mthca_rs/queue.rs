// SPDX-License-Identifier: GPL-2.0

//! The rings of the kernel's QPs, SRQs and CQs: posting, polling and arming.
//!
//! A process drives its own rings through `libmthca`, and shares only their geometry with this.
//! Nothing here sends a firmware command; the verbs give these rings to the card.
//!
//! # Locks
//!
//! Each send queue, receive queue, SRQ and CQ has a spinlock that disables interrupts. Posting
//! takes only its own queue's, and meets the poller in `rdma`'s lock-free record of the
//! requests. The locks nest in this order:
//!
//! 1. a QP's send lock, or its receive lock, never both;
//! 2. a CQ's lock, of one CQ at a time;
//! 3. an SRQ's lock.

mod attached;
mod batch;
mod completion;
mod cq;
mod cq_ring;
mod number_map;
mod qp;
mod raw;
mod receive;
mod ring;
mod send;
mod srq;
mod writer;

pub(crate) use self::{
    attached::AttachedQp,
    cq::KernelCq,
    qp::QpSetup,
    raw::RawHeaders,
    srq::KernelSrq,
    writer::Destination, //
};
