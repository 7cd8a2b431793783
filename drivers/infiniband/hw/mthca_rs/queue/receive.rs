// SPDX-License-Identifier: GPL-2.0

//! Posting to a QP's receive queue.

use kernel::prelude::*;
use rdma::{
    request::ReceiveRequests,
    work_queue::ReceivePosting, //
};

use super::{
    batch::Poster,
    qp::KernelQp, //
};
use crate::{
    hal::{
        on_data_path,
        Batch,
        DataPath, //
    },
    hw::descriptor::{
        write_any_list,
        write_list, //
    },
    sys::trace::PostReceive, //
};

const NAME: &str = "receive queue";

struct Receiver<'p, 'a, D> {
    qp: &'p KernelQp<'a>,
    doorbell: &'p D,
    posting: ReceivePosting<'p>,
}

impl<D: DataPath> Poster for Receiver<'_, '_, D> {
    type First = u32;

    const MOST: Option<u32> = D::MAX_RECEIVES;

    fn head(&self) -> u32 {
        self.posting.head()
    }

    fn is_done(&self) -> bool {
        self.posting.is_done()
    }

    #[inline(always)]
    fn write(&mut self, _: bool) -> Result<(u32, u32)> {
        let (qp, ring) = (self.qp, &self.qp.receive_wqes);
        let Ok(Some(next)) = self.posting.next_request() else {
            return Err(qp.full(NAME, ring));
        };
        let (index, request) = (next.index(), next.request());
        let (wqe, previous) = ring
            .with_previous(index)
            .ok_or_else(|| qp.full(NAME, ring))?;
        // Tavor may follow the link at once, so the request must have been committed.
        let link = |sges: usize| {
            let size = (sges as u32).wrapping_add(1);
            D::link_receive(wqe.control, size, previous);
            Ok((ring.offset_of(index), size))
        };

        if !PostReceive::enabled() {
            if let Some(only) = request.only_sge() {
                // In this order the entry is read once.
                next.commit();
                write_list(wqe.body, &[only], D::MARKS_LISTS);
                return link(1);
            }
        }
        let Some(list) = request.sges(ring.shape.sges) else {
            return Err(qp.invalid("too many scatter entries"));
        };
        if PostReceive::enabled() {
            qp.facts(ring.offset_of(index), request.id(), list)
                .emit_receive();
        }
        let sges = list.len();
        write_any_list(wqe.body, list, D::MARKS_LISTS);
        next.commit();
        link(sges)
    }

    #[inline]
    fn ring(&mut self, batch: Batch<u32>) {
        self.doorbell.ring_receive(batch);
    }
}

impl KernelQp<'_> {
    /// Posts `requests`, up to the first that is refused.
    #[inline(always)]
    pub(crate) fn post_receive(&self, requests: &mut ReceiveRequests<'_>) -> Result {
        let mut queue = self.rq.lock();
        let posting = queue.post(requests)?;
        on_data_path!(&self.receive_doorbell, |doorbell| Receiver {
            qp: self,
            doorbell,
            posting
        }
        .post())
    }
}
