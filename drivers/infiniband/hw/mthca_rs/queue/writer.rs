// SPDX-License-Identifier: GPL-2.0

//! The part of a send WQE that depends on the type of its QP.

use kernel::prelude::*;
use rdma::{
    ah::Path,
    request::{
        Datagram,
        Operation,
        Remote,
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
            write_any_list,
            write_list,
            Control,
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

/// Why a request cannot be written.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    NoRoom,
    Opcode,
    TooLong,
    PkeyIndex,
    Dead,
}

impl Refusal {
    pub(super) fn text(self) -> &'static str {
        match self {
            Self::NoRoom => "it does not fit a WQE",
            Self::Opcode => "the QP's transport has no such opcode",
            Self::TooLong => "it is longer than the MTU",
            Self::PkeyIndex => "the port has no such P_Key index",
            Self::Dead => "the card is dead",
        }
    }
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

/// The flags of a WQE whose packets the card builds, for each set of a request's, in the card's
/// byte order.
static TRANSPORT_FLAGS: [u32; 2 * SendFlag::IpChecksum as usize] = {
    let mut table = [flags::TRANSPORT; 2 * SendFlag::IpChecksum as usize];
    let mut set = 0;
    while set < table.len() {
        table[set] |= flags::SIGNALED * (set & SendFlag::Signaled as usize != 0) as u32;
        table[set] |= flags::SOLICITED * (set & SendFlag::Solicited as usize != 0) as u32;
        table[set] |= flags::CHECKSUMS * (set & SendFlag::IpChecksum as usize != 0) as u32;
        table[set] = table[set].to_be();
        set += 1;
    }
    table
};

#[inline]
fn transport_flags(flags: SendFlags, checksums: bool) -> u32 {
    let known = TRANSPORT_FLAGS.len() / if checksums { 1 } else { 2 };
    u32::from_be(TRANSPORT_FLAGS[u32::from(flags) as usize % known])
}

/// The commonest request: a send with one gather entry and no immediate data.
pub(super) struct Plain<'w> {
    sge: Sge,
    flags: SendFlags,
    /// The segment for `sge`.
    data: &'w Segment,
    /// The number of the transport's own segments, which come before that.
    others: usize,
}

impl<'w> Plain<'w> {
    #[inline(always)]
    fn new(
        wqe: Wqe<'w>,
        others: usize,
        request: &SendRequest<'_, Destination<'_>>,
    ) -> Option<Self> {
        let Some(Operation::Send) = request.operation() else {
            return None;
        };
        Some(Self {
            data: wqe.body.get(others)?,
            others,
            sge: request.only_sge()?,
            flags: request.flags(),
        })
    }

    /// Writes the rest of the WQE.
    #[inline(always)]
    pub(super) fn finish(self, checksums: bool, control: Control<'_>) -> (Written, SendFlags) {
        let Self { sge, flags, .. } = self;
        store(self.data, wqe::data(sge.address, sge.length, sge.lkey));
        control.set_flags(transport_flags(flags, checksums), 0);
        (Written::new(Opcode::Send, self.others, &[sge]), flags)
    }
}

/// Writes the WQEs of one type of QP.
pub(super) trait WqeWriter {
    /// Writes the transport's own segments, if `request` is plain and that has a short cut.
    #[inline]
    fn begin_plain<'w>(
        &self,
        _wqe: Wqe<'w>,
        _request: SendRequest<'_, Destination<'_>>,
    ) -> Option<Plain<'w>> {
        None
    }

    /// Writes `request`, whose gather `list` is within the ring's limit, to WQE `index`, or says why
    /// not. `checksums` tells whether the card can compute those of IP.
    fn write(
        &self,
        checksums: bool,
        wqe: Wqe<'_>,
        index: u32,
        request: SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, Refusal>;
}

/// RC or UC.
#[derive(Clone, Copy)]
pub(super) struct Connected {
    pub(super) reliable: bool,
}

impl WqeWriter for Connected {
    #[inline(always)]
    fn begin_plain<'w>(
        &self,
        wqe: Wqe<'w>,
        request: SendRequest<'_, Destination<'_>>,
    ) -> Option<Plain<'w>> {
        Plain::new(wqe, 0, &request)
    }

    #[inline(always)]
    fn write(
        &self,
        checksums: bool,
        wqe: Wqe<'_>,
        _: u32,
        request: SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, Refusal> {
        let flags = transport_flags(request.flags(), checksums);

        if let Some(Operation::Send) = request.operation() {
            write_any_list(wqe.body, list, false);
            wqe.control.set_flags(flags, 0);
            return Ok(Written::new(Opcode::Send, 0, list));
        }
        self.write_other(flags, wqe.control, wqe.body, request, list)
    }
}

impl Connected {
    /// Out of line, since each family has two copies of its caller. A whole [`Wqe`] would be passed
    /// in memory, at the caller's cost.
    #[cold]
    #[inline(never)]
    fn write_other(
        self,
        flags: u32,
        control: Control<'_>,
        body: &[Segment],
        request: SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, Refusal> {
        let [first, second, rest @ ..] = body else {
            return Err(Refusal::NoRoom);
        };
        let rdma = |opcode, remote: Remote, immediate| {
            store(first, wqe::remote(remote.address, remote.rkey));
            (opcode, immediate, 1)
        };
        let atomic = |opcode, remote, operands| {
            rdma(opcode, remote, 0);
            store(second, operands);
            (opcode, 0, 2)
        };
        let (opcode, immediate, heads) = match request.operation() {
            Some(Operation::SendWithImmediate(data)) => (Opcode::SendImmediate, data, 0),
            Some(Operation::Write(remote)) => rdma(Opcode::RdmaWrite, remote, 0),
            Some(Operation::WriteWithImmediate(remote, data)) => {
                rdma(Opcode::RdmaWriteImmediate, remote, data)
            }
            Some(Operation::Read(remote)) if self.reliable => rdma(Opcode::RdmaRead, remote, 0),
            // The operands take a segment that the limit on the list did not allow for.
            Some(Operation::CompareSwap { .. } | Operation::FetchAdd { .. })
                if list.len() > rest.len() =>
            {
                return Err(Refusal::NoRoom)
            }
            Some(Operation::CompareSwap {
                remote,
                compare,
                swap,
            }) if self.reliable => atomic(Opcode::CompareSwap, remote, wqe::atomic(swap, compare)),
            Some(Operation::FetchAdd { remote, add }) if self.reliable => {
                atomic(Opcode::FetchAdd, remote, wqe::atomic(add, 0))
            }
            _ => return Err(Refusal::Opcode),
        };
        write_list(body.get(heads..).ok_or(Refusal::NoRoom)?, list, false);
        control.set_flags(flags, immediate);
        Ok(Written::new(opcode, heads, list))
    }
}

/// UD.
pub(super) struct Datagrams;

/// Writes the segments that say where a datagram goes.
#[inline(always)]
fn write_address(
    [first, second, remote]: &[Segment; DATAGRAM_SEGMENTS],
    to: Datagram<'_, Destination<'_>>,
) {
    store(remote, wqe::remote_qp(to.qpn, to.qkey));
    to.ah.av.write(first, second);
}

impl WqeWriter for Datagrams {
    #[inline(always)]
    fn begin_plain<'w>(
        &self,
        wqe: Wqe<'w>,
        request: SendRequest<'_, Destination<'_>>,
    ) -> Option<Plain<'w>> {
        let plain = Plain::new(wqe, DATAGRAM_SEGMENTS, &request)?;
        write_address(wqe.body.first_chunk()?, request.datagram()?);
        Some(plain)
    }

    #[inline(always)]
    fn write(
        &self,
        checksums: bool,
        wqe: Wqe<'_>,
        _: u32,
        request: SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, Refusal> {
        let (own, rest) = wqe.body.split_first_chunk().ok_or(Refusal::NoRoom)?;

        let (opcode, immediate) = match request.operation() {
            Some(Operation::Send) => (Opcode::Send, 0),
            Some(Operation::SendWithImmediate(data)) => (Opcode::SendImmediate, data),
            // `ib_drain_sq()` posts this to a QP of any type, in the error state, to be flushed.
            Some(Operation::Write(_)) if list.is_empty() => (Opcode::RdmaWrite, 0),
            _ => return Err(Refusal::Opcode),
        };
        if let Some(datagram) = request.datagram() {
            write_address(own, datagram);
        } else {
            // An earlier request's address vector may be gone.
            for segment in own {
                store(segment, [0, 0]);
            }
        }
        write_any_list(rest, list, false);
        wqe.control
            .set_flags(transport_flags(request.flags(), checksums), immediate);
        Ok(Written::new(opcode, DATAGRAM_SEGMENTS, list))
    }
}
