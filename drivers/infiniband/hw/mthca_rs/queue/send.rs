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
        let index = next.index();
        let (wqe, previous) = ring
            .with_previous(index)
            .ok_or_else(|| qp.full(NAME, ring))?;

        // Tavor may follow the link at once, so the request must have been committed.
        let link = |Written { opcode, size }, flags| {
            let (offset, fence) = (
                ring.offset_of(index),
                bits_if(flags, SendFlag::Fence, link::FENCE),
            );
            D::open_send(wqe.control);
            previous.link_send(offset | opcode as u32, D::send_link(first) | fence | size);
            Ok((offset, FirstSend::new(opcode, fence != 0, size)))
        };

        if !PostSend::enabled() {
            if let Some(plain) = self.writer.begin_plain(wqe, next.request()) {
                // In this order the gather entry is read once.
                next.commit();
                let (written, flags) = plain.finish(D::CHECKSUMS, wqe.control);
                return link(written, flags);
            }
        }

        // Looking the WQE up again spares the path above from keeping all of it.
        let wqe = ring.get(index).ok_or_else(|| qp.full(NAME, ring))?;
        let request = next.request();
        let Some(list) = request.sges(ring.shape.sges) else {
            return Err(qp.invalid("too many gather entries"));
        };
        let written = self
            .writer
            .write(D::CHECKSUMS, wqe, index, next.request(), list)
            .map_err(|why| qp.invalid(why.text()))?;
        let flags = request.flags();
        if PostSend::enabled() {
            qp.facts(ring.offset_of(index), request.id(), list)
                .emit_send(written.opcode);
        }
        next.commit();
        link(written, flags)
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
        match self.kind {
            QpType::Ud => self.send_by(&Datagrams, requests),
            QpType::Rc | QpType::Uc => {
                let reliable = self.kind == QpType::Rc;
                self.send_by(&Connected { reliable }, requests)
            }
            QpType::Smi | QpType::Gsi => self.send_by(self.raw.as_deref().ok_or(EINVAL)?, requests),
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
