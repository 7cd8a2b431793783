// SPDX-License-Identifier: GPL-2.0

//! Where the families differ in posting.

use crate::hw::{
    descriptor::{
        Control,
        Wqe, //
    },
    doorbell::FirstSend, //
};

/// WQEs that are written and linked, and that one doorbell announces.
#[derive(Clone, Copy)]
pub(crate) struct Batch<First> {
    /// Where the first one is in the ring.
    pub(crate) offset: u32,
    /// What the doorbell says of the first one.
    pub(crate) first: First,
    /// How many there are.
    pub(crate) count: u32,
    /// How many the queue has taken, these included, modulo 2^32.
    pub(crate) head: u32,
}

/// A family's part in posting, implemented by the doorbell of a work queue.
///
/// Each method that makes work visible to the card orders that after the stores that wrote it.
pub(crate) trait DataPath {
    /// The most send WQEs for one doorbell, if there is a limit.
    const MAX_SENDS: Option<u32>;
    /// The most receive WQEs for one doorbell, if there is a limit.
    const MAX_RECEIVES: Option<u32>;
    /// Whether the scatter list of a QP's receive WQE ends at a mark, and not by the WQE's size.
    const MARKS_LISTS: bool;
    /// Whether the card computes and checks IP checksums.
    const CHECKSUMS: bool;

    /// Prepares a send WQE of a new ring. `next` is the offset of its successor.
    fn prepare_send(&self, _control: Control<'_>, _next: u32) {}
    /// Prepares a receive WQE of a new ring, whose WQEs are up to `size` segments long.
    fn prepare_receive(&self, wqe: Wqe<'_>, next: u32, size: u32);

    /// Readies the link words of a send WQE that is about to become the last of its chain.
    fn open_send(_control: Control<'_>) {}
    /// The flags of the link to a send WQE, which may be the `first` of its batch.
    fn send_link(first: bool) -> u32;
    /// Announces send WQEs.
    fn ring_send(&self, batch: Batch<FirstSend>);

    /// Chains a QP's receive WQE, of `size` segments, to the one that was posted before it.
    fn link_receive(_control: Control<'_>, _size: u32, _previous: Control<'_>) {}
    /// Chains an SRQ's WQE to the one that was posted before it.
    fn link_shared<'w>(_previous: impl FnOnce() -> Option<Control<'w>>) {}
    /// Announces receive WQEs. The batch gives the first one's size, or zero for an SRQ.
    fn ring_receive(&self, batch: Batch<u32>);
}
