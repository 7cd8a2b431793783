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
use rdma::{
    request::ReceiveRequests,
    srq::SrqNotifier,
    work_queue::{
        SharedPosting,
        SharedQueue, //
    },
};

use super::{
    batch::Poster,
    ring::WqeRing, //
};
use crate::{
    hal::{
        on_data_path,
        Batch,
        DataPath,
        Doorbell,
        DynHal, //
    },
    hca::Hca,
    hw::{
        descriptor::{
            write_any_list,
            write_list, //
        },
        geometry::Shape,
        record::Kind,
        wqe::link, //
    },
    log::warn_limited,
    mr::{
        MrTable,
        RingMemory, //
    },
    sys::trace::PostSrqReceive,
    trace, //
};

struct Cursor {
    /// The WQE that was posted last, on the cards that need to know.
    previous: u32,
    /// How many requests have been posted, modulo 2^32.
    head: u32,
}

/// The WQEs of an SRQ. Dropping them may sleep.
///
/// Their links mirror the list of free slots, which is kept where the card cannot damage it.
#[pin_data]
pub(crate) struct KernelSrq<'a> {
    #[pin]
    queue: SpinLockIrq<(SharedQueue, Cursor)>,
    wqes: WqeRing<'a>,
    doorbell: Doorbell<'a>,
    srqn: u32,
    pub(crate) lkey: u32,
    hca: Arc<Hca<'a>>,
}

impl<'a> KernelSrq<'a> {
    /// Makes an empty ring for SRQ `srqn`, in the PD numbered `pd`.
    pub(crate) fn new(
        mrs: &Arc<MrTable<'a>>,
        hal: &DynHal<'a>,
        srq: &SrqNotifier,
        srqn: u32,
        pd: u32,
        shape: Shape,
    ) -> Result<Arc<Self>> {
        let doorbell = hal.doorbell(Kind::Srq, srqn)?;
        let memory = RingMemory::new(mrs, pd, shape.end() as usize)?;
        let lkey = memory.lkey();
        let [wqes] = WqeRing::list(memory, [shape])?;
        let wqes = WqeRing::new(shape, wqes);
        wqes.for_each_link(|wqe, next| {
            wqe.clear_list();
            if next != 0 {
                wqe.control.set_next_address(next | link::RECEIVE);
            }
        });
        let cursor = Cursor {
            previous: shape.last(),
            head: 0,
        };
        let queue = (SharedQueue::new(srq, shape.depth)?, cursor);

        let srq = pin_init!(Self {
            queue <- new_spinlock_irq!(queue, "KernelSrq::queue"),
            wqes,
            doorbell,
            srqn,
            lkey,
            hca: mrs.hca.clone(),
        });
        Arc::pin_init(srq, GFP_KERNEL)
    }

    /// The index of the doorbell record.
    pub(crate) fn record_index(&self) -> u32 {
        self.doorbell.record_index()
    }

    /// Posts `requests`, up to the first that is refused.
    #[inline(always)]
    pub(crate) fn post(&self, requests: &mut ReceiveRequests<'_>) -> Result {
        let (queue, cursor) = &mut *self.queue.lock();
        let posting = queue.post(requests)?;
        on_data_path!(&self.doorbell, |doorbell| SharedReceiver {
            srq: self,
            doorbell,
            cursor,
            posting
        }
        .post())
    }

    /// Has `retire` free the slot of the WQE at `offset`, which a CQE named, and links that WQE.
    #[inline(always)]
    pub(super) fn retire<R>(
        &self,
        offset: u32,
        retire: impl FnOnce(&mut SharedQueue, u32) -> R,
    ) -> R {
        let (queue, _) = &mut *self.queue.lock();
        let (index, before) = (self.wqes.shape.index_at(offset), queue.last_free());
        let outcome = retire(queue, index);
        if let Some(wqe) = self
            .wqes
            .get(before)
            .filter(|_| queue.last_free() != before)
        {
            wqe.control
                .set_next_address(self.wqes.offset_of(index) | link::RECEIVE);
        }
        outcome
    }

    #[cold]
    #[inline(never)]
    fn refuse(&self, error: Error, why: &str) -> Error {
        let srqn = self.srqn;
        warn_limited!(
            self.hca.dev(),
            "request for SRQ {srqn:#08x} refused: {why}\n"
        );
        error
    }
}

struct SharedReceiver<'p, 'a, D> {
    srq: &'p KernelSrq<'a>,
    doorbell: &'p D,
    cursor: &'p mut Cursor,
    posting: SharedPosting<'p>,
}

impl<D: DataPath> Poster for SharedReceiver<'_, '_, D> {
    type First = u32;

    const MOST: Option<u32> = D::MAX_RECEIVES;

    fn head(&self) -> u32 {
        self.cursor.head
    }

    fn is_done(&self) -> bool {
        self.posting.is_done()
    }

    #[inline(always)]
    fn write(&mut self, _: bool) -> Result<(u32, u32)> {
        let (srq, ring) = (self.srq, &self.srq.wqes);
        let Ok(Some(next)) = self.posting.next_request() else {
            return Err(srq.refuse(ENOMEM, "the SRQ is full"));
        };
        let (index, request) = (next.index(), next.request());
        if PostSrqReceive::enabled() {
            if let Some(list) = request.sges(ring.shape.sges) {
                let (dev, wqe) = (srq.hca.dev(), ring.offset_of(index));
                trace::Post {
                    dev,
                    number: srq.srqn,
                    wqe,
                    id: request.id(),
                    list,
                }
                .emit_srq_receive();
            }
        }
        let wqe = ring.get(index).ok_or(EIO)?;
        let Some(list) = request.sges(ring.shape.sges) else {
            return Err(srq.refuse(EINVAL, "too many scatter entries"));
        };

        if let &[only] = list {
            // In this order the entry is read once.
            next.commit();
            write_list(wqe.body, &[only], true);
        } else {
            write_any_list(wqe.body, list, true);
            next.commit();
        }
        wqe.control.set_next_size(0);
        self.cursor.head = self.cursor.head.wrapping_add(1);
        D::link_shared(|| {
            Some(
                ring.get(core::mem::replace(&mut self.cursor.previous, index))?
                    .control,
            )
        });
        Ok((ring.offset_of(index), 0))
    }

    #[inline]
    fn ring(&mut self, batch: Batch<u32>) {
        self.doorbell.ring_receive(batch);
    }
}
