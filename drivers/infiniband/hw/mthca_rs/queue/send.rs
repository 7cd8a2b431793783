// SPDX-License-Identifier: GPL-2.0

//! Posting to a QP's send queue.
//!
//! Each request goes through three steps. It is checked and *written* into a WQE that the card
//! cannot reach. It is *linked* to its predecessor, after which it can no longer be refused. Its
//! batch is *rung*.

use kernel::prelude::*;
use rdma::{
    ah::Path,
    qp::QpType,
    request::{
        Operation,
        SendFlag,
        SendFlags,
        SendRequest,
        SendRequests,
        Sge, //
    },
};

use super::{
    batch::Unrung,
    model::Model,
    qp::KernelQp,
    wqe::{
        list_bytes,
        write_list,
        Control,
        Wqe, //
    },
};
use crate::{
    hw::{
        doorbell::FirstSend,
        wqe::{
            self,
            flags,
            link,
            Opcode,
            DATAGRAM_SEGMENTS, //
        },
    },
    sys::segment::Segment,
};

/// What an address handle holds.
pub(crate) struct Destination<M: Model> {
    /// The address vector, for the card.
    pub(crate) av: M::Av,
    /// The same for software, which builds the packet headers of QP0 and QP1.
    pub(crate) path: Path,
}

type Request<'a, M> = SendRequest<'a, Destination<M>>;

/// A WQE that is complete, but not yet linked.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub(super) opcode: Opcode,
    /// In segments.
    pub(super) size: u32,
}

impl Written {
    /// A WQE with a control segment, `others` of its transport, and the gather `list`.
    #[inline(always)]
    pub(super) fn new(opcode: Opcode, others: usize, list: &[Sge]) -> Self {
        Self {
            opcode,
            size: (list.len() as u32).wrapping_add(1 + others as u32),
        }
    }
}

/// `bits`, if `flag` is among `flags`.
#[inline(always)]
pub(super) fn bits_if(flags: SendFlags, flag: SendFlag, bits: u32) -> u32 {
    if flags.contains(flag) {
        bits
    } else {
        0
    }
}

/// The flags of a WQE whose packets the card builds.
#[inline(always)]
fn transport_flags<M: Model>(flags: SendFlags) -> u32 {
    let checksums = if M::CHECKSUMS { flags::CHECKSUMS } else { 0 };
    flags::TRANSPORT
        | bits_if(flags, SendFlag::Signaled, flags::SIGNALED)
        | bits_if(flags, SendFlag::Solicited, flags::SOLICITED)
        | bits_if(flags, SendFlag::IpChecksum, checksums)
}

impl<M: Model> KernelQp<M> {
    /// Posts `requests`, up to the first that is refused.
    #[inline(always)]
    pub(crate) fn post_send(&self, requests: &mut SendRequests<'_, Destination<M>>) -> Result {
        let shape = &self.send.shape;
        let mut next = self.next_send.lock();
        let mut unrung = Unrung::new(M::MAX_SENDS, |batch| M::ring_send(&self.send_bell, batch));
        let mut last = None;

        for request in requests {
            let index = *next;
            let Some(vacancy) = self.send.vacancy(index) else {
                return Err(self.full("send queue", &self.send));
            };
            let Some(list) = request.sges(shape.sges) else {
                return Err(self.invalid("too many gather entries"));
            };
            let wqe = Wqe::at(&self.memory, shape, index)?;
            let previous = match last.replace(wqe.control) {
                Some(control) => control,
                None => Control::at(&self.memory, shape, shape.before(index))?,
            };

            let written = match (self.kind, &self.raw) {
                (QpType::Rc | QpType::Uc, _) => self.write_connected(wqe, &request, list),
                (_, None) => self.write_datagram(wqe, &request, list),
                (_, Some(raw)) => raw.write(wqe, index, &request, list),
            };
            let Written { opcode, size } = written.map_err(|why| self.invalid(why))?;
            M::open_send(wqe.control);
            if opcode == Opcode::RdmaRead {
                vacancy.set_room(list_bytes(list));
            }

            let offset = shape.offset_of(index);
            let earlier = vacancy.fill(request.id());
            let fence = bits_if(request.flags(), SendFlag::Fence, link::FENCE);
            let link = M::send_link(unrung.is_empty()) | fence;
            previous.link_send(offset | opcode as u32, link | size);

            *next = shape.after(index);
            unrung.add(offset, FirstSend::new(opcode, fence != 0, size), earlier);
        }
        Ok(())
    }

    #[inline(always)]
    fn write_connected(
        &self,
        wqe: Wqe<'_>,
        request: &Request<'_, M>,
        list: &[Sge],
    ) -> Result<Written, &'static str> {
        let reliable = self.kind == QpType::Rc;
        let finish = |opcode, immediate, heads: &[wqe::Halves]| {
            let (head, rest) = wqe.body.split_at_checked(heads.len()).ok_or(NO_ROOM)?;
            for (segment, halves) in head.iter().zip(heads) {
                segment.set(*halves);
            }
            write_list(rest, list);
            wqe.control
                .set_flags(transport_flags::<M>(request.flags()), immediate);
            Ok(Written::new(opcode, heads.len(), list))
        };
        let at = |remote: rdma::request::Remote| wqe::remote(remote.address, remote.rkey);

        match request.operation() {
            Some(Operation::Send) => finish(Opcode::Send, 0, &[]),
            Some(Operation::SendWithImmediate(data)) => finish(Opcode::SendImmediate, data, &[]),
            Some(Operation::Write(remote)) => finish(Opcode::RdmaWrite, 0, &[at(remote)]),
            Some(Operation::WriteWithImmediate(remote, data)) => {
                finish(Opcode::RdmaWriteImmediate, data, &[at(remote)])
            }
            Some(Operation::Read(remote)) if reliable => finish(Opcode::RdmaRead, 0, &[at(remote)]),
            // The operands take a segment that the limit on the list did not allow for.
            Some(Operation::CompareSwap { .. } | Operation::FetchAdd { .. })
                if list.len() + 2 > wqe.body.len() =>
            {
                Err(NO_ROOM)
            }
            Some(Operation::CompareSwap {
                remote,
                compare,
                swap,
            }) if reliable => finish(
                Opcode::CompareSwap,
                0,
                &[at(remote), wqe::atomic(swap, compare)],
            ),
            Some(Operation::FetchAdd { remote, add }) if reliable => {
                finish(Opcode::FetchAdd, 0, &[at(remote), wqe::atomic(add, 0)])
            }
            _ => Err(BAD_OPCODE),
        }
    }

    #[inline(always)]
    fn write_datagram(
        &self,
        wqe: Wqe<'_>,
        request: &Request<'_, M>,
        list: &[Sge],
    ) -> Result<Written, &'static str> {
        let ([first, second, remote], rest): (&[Segment; DATAGRAM_SEGMENTS], _) =
            wqe.body.split_first_chunk().ok_or(NO_ROOM)?;

        let (opcode, immediate) = match request.operation() {
            Some(Operation::Send) => (Opcode::Send, 0),
            Some(Operation::SendWithImmediate(data)) => (Opcode::SendImmediate, data),
            // `ib_drain_sq()` posts this to a QP of any type, in the error state, to be flushed.
            Some(Operation::Write(_)) if list.is_empty() => (Opcode::RdmaWrite, 0),
            _ => return Err(BAD_OPCODE),
        };
        if let Some(datagram) = request.datagram() {
            M::write_av(&datagram.ah.av, [first, second]);
            remote.set(wqe::remote_qp(datagram.qpn, datagram.qkey));
        }
        write_list(rest, list);
        wqe.control
            .set_flags(transport_flags::<M>(request.flags()), immediate);
        Ok(Written::new(opcode, DATAGRAM_SEGMENTS, list))
    }
}

pub(super) const NO_ROOM: &str = "it does not fit a WQE";
pub(super) const BAD_OPCODE: &str = "the QP's transport has no such opcode";
