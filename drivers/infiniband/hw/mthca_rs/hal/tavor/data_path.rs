// SPDX-License-Identifier: GPL-2.0

//! Tavor's queues: chains of WQEs, announced by doorbells alone.
//!
//! A doorbell is a `writeq()`, which the kernel's memory model orders after earlier stores to
//! coherent memory. None of them needs a barrier of its own.

use crate::{
    hal::data_path::{
        Batch,
        DataPath, //
    },
    hw::{
        descriptor::{
            Control,
            Wqe, //
        },
        doorbell::{
            tavor,
            Arm,
            FirstSend, //
        },
        wqe::link, //
    },
    sys::mmio::Register, //
};

/// The doorbell for queues of one kind, and the number of one of them.
pub(crate) struct Doorbell<'a> {
    pub(super) register: Register<'a, u64>,
    pub(super) number: u32,
}

impl Doorbell<'_> {
    #[inline]
    pub(in crate::hal) fn consumed(&self, count: u32) {
        self.register.write64(tavor::consumed(self.number, count));
    }
}

impl DataPath for Doorbell<'_> {
    const MAX_SENDS: Option<u32> = None;
    const MAX_RECEIVES: Option<u32> = Some(tavor::MAX_RECEIVES);
    const MARKS_LISTS: bool = false;
    const CHECKSUMS: bool = false;

    /// The card reads ahead, so a receive WQE must name its successor at all times.
    #[inline]
    fn prepare_receive(&self, wqe: Wqe<'_>, next: u32, _: u32) {
        wqe.control.set_next_address(next | link::RECEIVE);
    }

    #[inline]
    fn open_send(control: Control<'_>) {
        control.end_chain();
    }

    /// One doorbell starts a whole chain, so only its first WQE is marked as having one.
    #[inline]
    fn send_link(first: bool) -> u32 {
        if first {
            link::NEEDS_DOORBELL
        } else {
            0
        }
    }

    #[inline]
    fn ring_send(&self, batch: Batch<FirstSend>) {
        self.register
            .write64(tavor::send(self.number, batch.offset, batch.first));
    }

    #[inline]
    fn link_receive(control: Control<'_>, size: u32, previous: Control<'_>) {
        control.set_next_size(link::NEEDS_DOORBELL);
        previous.set_next_size(link::NEEDS_DOORBELL | size);
    }

    #[inline]
    fn link_shared<'w>(previous: impl FnOnce() -> Option<Control<'w>>) {
        if let Some(previous) = previous() {
            previous.set_next_size(link::NEEDS_DOORBELL);
        }
    }

    #[inline]
    fn ring_receive(&self, batch: Batch<u32>) {
        self.register.write64(tavor::receive(
            self.number,
            batch.offset,
            batch.first,
            batch.count,
        ));
    }
}

/// The CQ doorbell, and its value for each of [`Arm::ALL`] in the card's byte order.
#[derive(Clone)]
pub(crate) struct Arming<'a>(Register<'a, u64>, [u64; 2]);

impl<'a> Arming<'a> {
    pub(super) fn new(register: Register<'a, u64>, cqn: u32) -> Self {
        Self(register, Arm::ALL.map(|arm| tavor::arm(cqn, arm).to_be()))
    }

    #[inline]
    pub(in crate::hal) fn arm(&self, arm: Arm) {
        self.0.write64(u64::from_be(self.1[arm as usize]));
    }
}
