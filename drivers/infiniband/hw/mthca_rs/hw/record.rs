// SPDX-License-Identifier: GPL-2.0

//! Doorbell records: a counter, and a word that says whose it is.
//!
//! Mellanox: `qp_db_record`, `cq_arm_db_record`, `cq_ci_db_record`.

const NUMBER_SHIFT: u32 = 8;
const KIND_SHIFT: u32 = 5;

/// What a record counts.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// The entries that have been taken from a CQ.
    CqConsumer = 1,
    /// A CQ's request for an event.
    CqArm = 2,
    /// The requests posted to a send queue.
    Send = 3,
    /// The requests posted to a receive queue.
    Receive = 4,
    /// The requests posted to an SRQ.
    Srq = 5,
}

impl Kind {
    /// Returns the second word of the record of the queue with this `number`.
    #[inline]
    pub(crate) const fn label(self, number: u32) -> u32 {
        (number << NUMBER_SHIFT) | ((self as u32) << KIND_SHIFT)
    }
}
