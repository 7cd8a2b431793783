// SPDX-License-Identifier: GPL-2.0

//! The part of a send WQE that depends on the type of its QP.

use kernel::prelude::*;
use rdma::{
    ah::Path,
    request::{
        Operation,
        SendFlag,
        SendFlags,
        SendRequest,
        Sge, //
    },
};

use crate::{
    hal::Av,
    hw::{
        descriptor::{
            store,
            write_list,
            Segment,
            Wqe, //
        },
        wqe::{
            self,
            flags,
            Opcode,
            DATAGRAM_SEGMENTS, //
        },
    },
};

/// What an address handle holds.
pub(crate) struct Destination<'a> {
    /// The address vector, for the card.
    pub(crate) av: Av<'a>,
    /// The same for software, which builds the packet headers of QP0 and QP1.
    pub(crate) path: Path,
}

/// A WQE that is complete, but not yet linked.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub(super) opcode: Opcode,
    /// In segments.
    pub(super) size: u32,
}

impl Written {
    /// A WQE with a control segment, `others` of its transport, and the gather `list`.
    #[inline]
    pub(super) fn new(opcode: Opcode, others: usize, list: &[Sge]) -> Self {
        Self {
            opcode,
            size: (list.len() as u32).wrapping_add(1 + others as u32),
        }
    }
}

/// `bits`, if `flag` is among `flags`.
#[inline]
pub(super) fn bits_if(flags: SendFlags, flag: SendFlag, bits: u32) -> u32 {
    if flags.contains(flag) {
        bits
    } else {
        0
    }
}

/// The flags of a WQE whose packets the card builds.
#[inline]
fn transport_flags(flags: SendFlags, checksums: bool) -> u32 {
    let checksums = if checksums { flags::CHECKSUMS } else { 0 };
    flags::TRANSPORT
        | bits_if(flags, SendFlag::Signaled, flags::SIGNALED)
        | bits_if(flags, SendFlag::Solicited, flags::SOLICITED)
        | bits_if(flags, SendFlag::IpChecksum, checksums)
}

/// Writes the WQEs of one type of QP.
pub(super) trait WqeWriter {
    /// Writes `request`, whose gather `list` is within the ring's limit, to WQE `index`, or says why
    /// not. `checksums` tells whether the card can compute those of IP.
    fn write(
        &self,
        checksums: bool,
        wqe: Wqe<'_>,
        index: u32,
        request: &SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, &'static str>;
}

/// RC or UC.
#[derive(Clone, Copy)]
pub(super) struct Connected {
    pub(super) reliable: bool,
}

impl WqeWriter for Connected {
    #[inline(always)]
    fn write(
        &self,
        checksums: bool,
        wqe: Wqe<'_>,
        _: u32,
        request: &SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, &'static str> {
        let reliable = self.reliable;
        let finish = |opcode, immediate, heads: &[wqe::Halves]| {
            let (head, rest) = wqe.body.split_at_checked(heads.len()).ok_or(NO_ROOM)?;
            for (segment, halves) in head.iter().zip(heads) {
                store(segment, *halves);
            }
            write_list(rest, list, false);
            wqe.control
                .set_flags(transport_flags(request.flags(), checksums), immediate);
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
}

/// UD.
pub(super) struct Datagrams;

impl WqeWriter for Datagrams {
    #[inline(always)]
    fn write(
        &self,
        checksums: bool,
        wqe: Wqe<'_>,
        _: u32,
        request: &SendRequest<'_, Destination<'_>>,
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
            datagram.ah.av.write(first, second);
            store(remote, wqe::remote_qp(datagram.qpn, datagram.qkey));
        } else {
            // An earlier request's address vector may be gone.
            for segment in [first, second, remote] {
                store(segment, [0, 0]);
            }
        }
        write_list(rest, list, false);
        wqe.control
            .set_flags(transport_flags(request.flags(), checksums), immediate);
        Ok(Written::new(opcode, DATAGRAM_SEGMENTS, list))
    }
}

pub(super) const NO_ROOM: &str = "it does not fit a WQE";
pub(super) const BAD_OPCODE: &str = "the QP's transport has no such opcode";
