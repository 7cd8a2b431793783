// SPDX-License-Identifier: GPL-2.0

//! The ring of an SRQ that belongs to the kernel.

use core::ops::Range;

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        Arc,
        SpinLockIrq, //
    },
};
use rdma::request::{
    ReceiveRequest,
    ReceiveRequests, //
};

use super::{
    batch::Poster,
    free_list::FreeList,
    geometry::Shape,
    ledger::Posted,
    model::{
        Batch,
        Bell,
        Model, //
    },
    wqe::{
        self,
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
    log::warn_limited,
    sys::descriptors::Descriptors,
    trace, //
};

struct State {
    free: FreeList,
    /// The WQE that was posted last, on the cards that need to know.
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
    wqes: Descriptors<()>,
    memory: Arc<RingMemory>,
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
        let memory = Arc::new(memory, GFP_KERNEL)?;
        let wqes = wqe::table(&memory, &shape, |_| ())?;
        for (next, descriptor) in (1..).zip(wqes.iter()) {
            let wqe = Wqe::new(&descriptor);
            wqe.clear_list();
            if next < shape.depth {
                wqe.control
                    .set_next_address(shape.offset_of(next) | link::RECEIVE);
            }
        }
        let state = State {
            free: FreeList::new(shape.depth)?,
            previous: shape.last(),
            posted: 0,
        };

        let srq = pin_init!(Self {
            shape,
            state <- new_spinlock_irq!(state, "KernelSrq::state"),
            wqes,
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
        let state = &mut *self.state.lock();
        SharedReceiver { srq: self, state }.post(requests)
    }

    #[inline(always)]
    fn wqe(&self, index: u32) -> Option<Wqe<'_>> {
        self.wqes.get(index).as_ref().map(Wqe::new)
    }

    /// Frees the WQE at `offset`, which a CQE named. Gives its request, if it held one.
    #[inline(always)]
    pub(super) fn complete(&self, offset: u32) -> Option<Posted> {
        let index = self.shape.index_at(offset);
        let mut state = self.state.lock();
        let (request, before) = state.free.give_back(index)?;
        if let Some(before) = self.wqe(before) {
            let address = self.shape.offset_of(index) | link::RECEIVE;
            before.control.set_next_address(address);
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

struct SharedReceiver<'a, M: Model> {
    srq: &'a KernelSrq<M>,
    state: &'a mut State,
}

impl<M: Model> Poster<ReceiveRequest<'_>> for SharedReceiver<'_, M> {
    type First = u32;

    /// Only the free list knows when the SRQ is full.
    #[inline(always)]
    fn vacancies(&self) -> Result<Range<u32>> {
        let start = self.state.posted;
        Ok(start..start.wrapping_add(M::MAX_RECEIVES.unwrap_or(u32::MAX)))
    }

    #[inline(always)]
    fn write(&mut self, request: ReceiveRequest<'_>, _: u32, _: bool) -> Result<(u32, u32)> {
        let (srq, state) = (self.srq, &mut *self.state);
        let Some(vacancy) = state.free.vacancy() else {
            return Err(srq.refuse(ENOMEM, "the SRQ is full"));
        };
        let Some(list) = request.sges(srq.shape.sges) else {
            return Err(srq.refuse(EINVAL, "too many scatter entries"));
        };
        let index = vacancy.index;
        let wqe = srq.wqe(index).ok_or(EIO)?;

        wqe.control.set_next_size(0);
        let room = wqe.write_scatter(list, true);
        let id = request.id();
        vacancy.fill(Posted { id, room });
        M::link_shared(|| {
            Some(
                srq.wqe(core::mem::replace(&mut state.previous, index))?
                    .control,
            )
        });

        trace::post_srq_receive(
            #[inline(always)]
            || trace::Post {
                dev: srq.hca.dev(),
                number: srq.bell.number,
                wqe: srq.shape.offset_of(index),
                id: request.id(),
                list: request.sges(u16::MAX).unwrap_or_default(),
            },
        );
        Ok((srq.shape.offset_of(index), 0))
    }

    #[inline(always)]
    fn ring(&mut self, batch: Batch<u32>) {
        self.state.posted = batch.end();
        M::ring_receive(&self.srq.bell, batch);
    }
}
