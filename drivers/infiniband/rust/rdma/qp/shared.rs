// SPDX-License-Identifier: GPL-2.0

//! When a QP takes requests from its SRQ, and when its consumer may hear that it has stopped.
//!
//! IPoIB puts a connection on a list at each `LAST_WQE_REACHED`, even one that it is freeing. It
//! frees one whose move to RTR has failed without looking at any list. So each *life* of a QP, from
//! one reset to the next, earns one event, and only once it is ready to receive or being stopped.

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        SpinLockIrq, //
    },
};

use super::QpState;

#[derive(Default)]
struct LastWqe {
    /// This life has earned its event.
    earned: bool,
    /// The events that have not come. That of one life may arrive in the next.
    owed: u64,
    /// An event has come that was not owed.
    early: bool,
}

/// A QP's use of its SRQ.
#[pin_data]
pub(crate) struct SharedReceives {
    /// The address of the SRQ, or zero.
    srq: usize,
    /// That of the receive CQ.
    cq: usize,
    /// The same while the SRQ's requests may complete there, and otherwise zero.
    open_cq: Atomic<usize>,
    /// Hardware fills its CQs by itself, and the provider vouches for when.
    software: bool,
    #[pin]
    last_wqe: SpinLockIrq<LastWqe>,
}

impl SharedReceives {
    pub(super) fn new(srq: usize, cq: usize, software: bool) -> impl PinInit<Self> {
        pin_init!(Self {
            srq,
            cq,
            open_cq: Atomic::new(0),
            software,
            last_wqe <- new_spinlock_irq!(LastWqe::default(), "SharedReceives::last_wqe"),
        })
    }

    /// The SRQ, and the CQ on which its requests may complete in this QP's name.
    #[inline]
    pub(crate) fn queues(&self) -> (usize, usize) {
        (self.srq, self.open_cq.load(Relaxed))
    }

    fn earn(&self, last_wqe: &mut LastWqe) {
        if !core::mem::replace(&mut last_wqe.earned, true) {
            last_wqe.owed += 1;
            self.open_cq.store(self.cq, Relaxed);
        }
    }

    /// The consumer asks for the state `to`.
    pub(super) fn begin_move(&self, to: QpState) {
        if self.srq == 0 {
            return;
        }
        let mut last_wqe = self.last_wqe.lock();
        last_wqe.early = false;
        if to == QpState::Err {
            self.earn(&mut last_wqe);
        }
    }

    /// The move has succeeded. Tells whether an event that came during it is now due.
    pub(super) fn end_move(&self, to: QpState) -> bool {
        if self.srq == 0 {
            return false;
        }
        let mut last_wqe = self.last_wqe.lock();
        match to {
            QpState::Reset => {
                last_wqe.earned = false;
                self.open_cq.store(0, Relaxed);
            }
            QpState::Init if !self.software => self.open_cq.store(self.cq, Relaxed),
            QpState::Rtr => self.earn(&mut last_wqe),
            _ => {}
        }
        last_wqe.early && self.spend(&mut last_wqe)
    }

    /// The provider says that the last WQE has been reached. Tells whether to pass that on.
    pub(super) fn reach_last_wqe(&self) -> bool {
        self.spend(&mut self.last_wqe.lock())
    }

    fn spend(&self, last_wqe: &mut LastWqe) -> bool {
        last_wqe.early = last_wqe.owed == 0;
        last_wqe.owed = last_wqe.owed.saturating_sub(1);
        if self.software && last_wqe.owed == 0 {
            self.open_cq.store(0, Relaxed);
        }
        !last_wqe.early
    }
}
