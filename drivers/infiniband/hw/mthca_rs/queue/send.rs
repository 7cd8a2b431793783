// SPDX-License-Identifier: GPL-2.0

//! Posting to a QP's send queue.
//!
//! Each request goes through three steps. It is checked and *written* into a WQE that the card
//! cannot reach. It is *linked* to its predecessor, after which it can no longer be refused. Its
//! batch is *rung*.

use kernel::prelude::*;
use rdma::{
    qp::QpType,
    request::{
        SendFlag,
        SendRequests, //
    },
    work_queue::SendPosting, //
};

use super::{
    batch::Poster,
    qp::KernelQp,
    writer::{
        bits_if,
        Connected,
        Datagrams,
        Destination,
        WqeWriter,
        Written, //
    },
};
use crate::{
    hal::{
        on_data_path,
        Batch,
        DataPath, //
    },
    hw::{
        doorbell::FirstSend,
        wqe::link, //
    },
    sys::trace::PostSend, //
};

const NAME: &str = "send queue";

struct Sender<'p, 'a, D, W> {
    qp: &'p KernelQp<'a>,
    doorbell: &'p D,
    writer: &'p W,
    posting: SendPosting<'p, Destination<'a>>,
}

impl<D: DataPath, W: WqeWriter> Poster for Sender<'_, '_, D, W> {
    type First = FirstSend;

    const MOST: Option<u32> = D::MAX_SENDS;

    fn head(&self) -> u32 {
        self.posting.head()
    }

    fn is_done(&self) -> bool {
        self.posting.is_done()
    }

    #[inline(always)]
    fn write(&mut self, first: bool) -> Result<(u32, FirstSend)> {
        let (qp, ring) = (self.qp, &self.qp.send_wqes);
        let Ok(Some(next)) = self.posting.next_request() else {
            return Err(qp.full(NAME, ring));
        };
        let (index, request) = (next.index(), next.request());
        let (wqe, previous) = ring
            .with_previous(index)
            .ok_or_else(|| qp.full(NAME, ring))?;
        let Some(list) = request.sges(ring.shape.sges) else {
            return Err(qp.invalid("too many gather entries"));
        };
        let Written { opcode, size } =
            match self
                .writer
                .write(D::CHECKSUMS, wqe, index, next.request(), list)
            {
                Ok(written) => written,
                Err(why) => return Err(qp.invalid(why.text())),
            };
        D::open_send(wqe.control);
        let offset = ring.offset_of(index);
        if PostSend::enabled() {
            qp.facts(
                offset,
                request.id(),
                request.sges(u16::MAX).unwrap_or_default(),
            )
            .emit_send(opcode);
        }
        let fence = bits_if(request.flags(), SendFlag::Fence, link::FENCE);

        // Tavor may follow the link at once, and its completion must find the request.
        next.commit();
        previous.link_send(offset | opcode as u32, D::send_link(first) | fence | size);
        Ok((offset, FirstSend::new(opcode, fence != 0, size)))
    }

    #[inline(always)]
    fn ring(&mut self, batch: Batch<FirstSend>) {
        self.doorbell.ring_send(batch);
    }
}

impl<'a> KernelQp<'a> {
    /// Posts `requests`, up to the first that is refused.
    #[inline(always)]
    pub(crate) fn post_send(&self, requests: &mut SendRequests<'_, Destination<'a>>) -> Result {
        match (self.kind, &self.raw) {
            (QpType::Rc | QpType::Uc, _) => {
                let reliable = self.kind == QpType::Rc;
                self.send_by(&Connected { reliable }, requests)
            }
            (_, None) => self.send_by(&Datagrams, requests),
            (_, Some(raw)) => self.send_by(&**raw, requests),
        }
    }

    #[inline(always)]
    fn send_by(
        &self,
        writer: &impl WqeWriter,
        requests: &mut SendRequests<'_, Destination<'a>>,
    ) -> Result {
        let mut queue = self.sq.lock();
        let posting = queue.post(requests)?;
        on_data_path!(&self.send_doorbell, |doorbell| Sender {
            qp: self,
            doorbell,
            writer,
            posting
        }
        .post())
    }
}
