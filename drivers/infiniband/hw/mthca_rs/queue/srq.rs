// SPDX-License-Identifier: GPL-2.0

//! The ring of an SRQ that belongs to the kernel.

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        Arc,
        SpinLockIrq, //
    },
};
use rdma::request::ReceiveRequests;

use super::{
    batch::Unrung,
    free_list::FreeList,
    geometry::Shape,
    ledger::Posted,
    model::{
        Bell,
        Model, //
    },
    wqe::{
        list_bytes,
        write_list,
        Control,
        Wqe, //
    },
};
use crate::{
    hca::{
        doorbell_records::Kind,
        Hca,
        RingMemory, //
    },
    hw::wqe::link,
    sys::log::warn_limited,
};

struct State {
    free: FreeList,
    /// The WQE that was posted last.
    previous: u32,
    /// How many requests have been posted, modulo 2^32.
    posted: u32,
}

/// The WQEs of an SRQ. Dropping them may sleep.
#[pin_data]
pub(crate) struct KernelSrq<M: Model> {
    shape: Shape,
    #[pin]
    state: SpinLockIrq<State>,
    memory: RingMemory,
    bell: Bell<M>,
    hca: Arc<Hca>,
}

impl<M: Model> KernelSrq<M> {
    /// Makes an empty ring for SRQ `srqn`, in the PD numbered `pd`.
    pub(crate) fn new(
        hca: &Arc<Hca>,
        model: &M,
        srqn: u32,
        pd: u32,
        shape: Shape,
    ) -> Result<Arc<Self>> {
        let bell = Bell::new(hca, model, Kind::Srq, srqn)?;
        let memory = RingMemory::new(hca, pd, shape.end() as usize, true)?;
        for index in 0..shape.depth {
            let wqe = Wqe::at(&memory, &shape, index)?;
            wqe.clear_list();
            if index + 1 < shape.depth {
                wqe.control
                    .set_next_address(shape.offset_of(index + 1) | link::RECEIVE);
            }
        }
        let state = State {
            free: FreeList::new(shape.depth)?,
            previous: shape.before(0),
            posted: 0,
        };

        let srq = pin_init!(Self {
            shape,
            state <- new_spinlock_irq!(state, "KernelSrq::state"),
            memory,
            bell,
            hca: hca.clone(),
        });
        Arc::pin_init(srq, GFP_KERNEL)
    }

    /// The key of the ring's region.
    pub(crate) fn lkey(&self) -> u32 {
        self.memory.lkey()
    }

    /// The index of the doorbell record.
    pub(crate) fn record_index(&self) -> u32 {
        M::record_index(&self.bell.record)
    }

    /// Posts `requests`, up to the first that is refused.
    #[inline(always)]
    pub(crate) fn post(&self, requests: &mut ReceiveRequests<'_>) -> Result {
        let shape = &self.shape;
        let mut state = self.state.lock();
        let mut unrung = Unrung::new(M::MAX_RECEIVES, |batch| M::ring_receive(&self.bell, batch));

        for request in requests {
            let Some(index) = state.free.peek() else {
                return Err(self.refuse(ENOMEM, "the SRQ is full"));
            };
            let Some(list) = request.sges(shape.sges) else {
                return Err(self.refuse(EINVAL, "too many scatter entries"));
            };
            let wqe = Wqe::at(&self.memory, shape, index)?;
            state.free.take(Posted {
                id: request.id(),
                room: list_bytes(list),
            });

            wqe.control.set_next_size(0);
            write_list(wqe.body, list);
            wqe.end_list(list.len(), shape.sges);
            let previous = core::mem::replace(&mut state.previous, index);
            M::link_shared(|| Control::at(&self.memory, shape, previous).ok());

            let earlier = state.posted;
            state.posted = earlier.wrapping_add(1);
            unrung.add(shape.offset_of(index), 0, earlier);
        }
        Ok(())
    }

    /// Frees the WQE at `offset`, which a CQE named. Gives its request, if it held one.
    #[inline(always)]
    pub(super) fn complete(&self, offset: u32) -> Option<Posted> {
        let index = self.shape.index_at(offset)?;
        let mut state = self.state.lock();
        let (request, before) = state.free.give_back(index)?;
        if let Ok(before) = Control::at(&self.memory, &self.shape, before) {
            before.set_next_address(self.shape.offset_of(index) | link::RECEIVE);
        }
        Some(request)
    }

    #[cold]
    fn refuse(&self, error: Error, why: &str) -> Error {
        warn_limited!(
            self.hca.dev(),
            "request for SRQ {:#08x} refused: {}\n",
            self.bell.number,
            why
        );
        error
    }
}
