// SPDX-License-Identifier: GPL-2.0

//! Work queue entries (WQEs). Mellanox: `wqe_segment_next` and the other `wqe_segment`s.
//!
//! A WQE is a run of 16-byte segments. The first is the control segment, whose two link words
//! describe the *next* WQE of the queue: the card learns a WQE's opcode and size from its
//! predecessor, or from the doorbell if it is the first of a batch.

/// Bytes in a segment, the unit in which the card measures a WQE.
pub(crate) const SEGMENT_BYTES: u32 = 16;

/// Every WQE starts on a multiple of this many bytes, which frees the low bits of a link.
pub(crate) const MIN_STRIDE: u32 = 64;

/// Segments that carry a datagram's destination.
pub(crate) const DATAGRAM_SEGMENTS: usize = 3;

/// The two 64-bit halves of a segment, in host byte order.
pub(crate) type Halves = [u64; 2];

/// Joins two words into the 64-bit value whose big-endian form starts with `first`.
#[inline]
pub(crate) const fn join(first: u32, second: u32) -> u64 {
    (first as u64) << u32::BITS | second as u64
}

/// What a send WQE asks for. The card reports the same codes in send completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Opcode {
    RdmaWrite = 0x08,
    RdmaWriteImmediate = 0x09,
    Send = 0x0a,
    SendImmediate = 0x0b,
    RdmaRead = 0x10,
    CompareSwap = 0x11,
    FetchAdd = 0x12,
}

impl Opcode {
    /// Decodes the opcode of a send completion.
    #[inline]
    pub(crate) fn from_code(code: u8) -> Option<Self> {
        [
            Self::Send,
            Self::SendImmediate,
            Self::RdmaWrite,
            Self::RdmaWriteImmediate,
            Self::RdmaRead,
            Self::CompareSwap,
            Self::FetchAdd,
        ]
        .into_iter()
        .find(|opcode| *opcode as u8 == code)
    }
}

/// The link words of the control segment. After them come the WQE's own [`flags`], and its
/// immediate data or the destination LID of a raw packet.
pub(crate) mod control {
    /// Offset of the next WQE in the ring; in the low bits, its opcode.
    pub(crate) const NEXT_ADDRESS: usize = 0;
    /// Size of the next WQE in segments, with the [`link`](super::link) flags.
    pub(crate) const NEXT_SIZE: usize = 1;
}

/// Bits of the two link words.
pub(crate) mod link {
    /// The offset in [`NEXT_ADDRESS`](super::control::NEXT_ADDRESS).
    pub(crate) const ADDRESS: u32 = !(super::MIN_STRIDE - 1);
    /// Stands in for the opcode in a link between receive WQEs.
    pub(crate) const RECEIVE: u32 = 1;
    /// The size in [`NEXT_SIZE`](super::control::NEXT_SIZE); zero ends the chain.
    pub(crate) const SIZE: u32 = 0x3f;
    /// The next WQE waits for earlier reads and atomics.
    pub(crate) const FENCE: u32 = 1 << 6;
    /// The next WQE waits for a doorbell of its own.
    pub(crate) const NEEDS_DOORBELL: u32 = 1 << 7;
}

/// Bits of the flags word of a send WQE.
pub(crate) mod flags {
    /// Set in every WQE for which the card builds the packet headers.
    pub(crate) const TRANSPORT: u32 = 1 << 0;
    /// Ask the receiver for a solicited event.
    pub(crate) const SOLICITED: u32 = 1 << 1;
    /// Write a completion.
    pub(crate) const SIGNALED: u32 = 1 << 3;
    /// Fill in the IP and the TCP or UDP checksums.
    pub(crate) const CHECKSUMS: u32 = 1 << 4 | 1 << 5;
    /// Raw packets: position of the service level.
    pub(crate) const SERVICE_LEVEL_SHIFT: u32 = 8;
    /// Raw packets: keep the source LID of the header, and do not insert the port's.
    pub(crate) const KEEP_SOURCE_LID: u32 = 1 << 16;
    /// Raw packets: send on the management lane, VL15.
    pub(crate) const MANAGEMENT_LANE: u32 = 1 << 17;
}

/// A data segment: `length` bytes at `address` in the region `lkey`.
#[inline]
pub(crate) const fn data(address: u64, length: u32, lkey: u32) -> Halves {
    [join(length, lkey), address]
}

/// The data segment that ends a scatter list before the end of its WQE.
pub(crate) const END_OF_LIST: Halves = data(0, 0, 0x100);

/// Four inline bytes, which the card replaces with a raw packet's invariant CRC.
pub(crate) const ICRC_PLACEHOLDER: Halves = [join(1 << 31 | 4, 0), 0];

/// Bytes that inline data spends on its length word.
pub(crate) const INLINE_HEADER_BYTES: u32 = 4;

/// A remote address segment.
#[inline]
pub(crate) const fn remote(address: u64, rkey: u32) -> Halves {
    [address, join(rkey, 0)]
}

/// An atomic segment. `operand` is swapped in or added.
#[inline]
pub(crate) const fn atomic(operand: u64, compare: u64) -> Halves {
    [operand, compare]
}

/// The last segment of a datagram's destination.
#[inline]
pub(crate) const fn remote_qp(qpn: u32, qkey: u32) -> Halves {
    [join(qpn, qkey), 0]
}

/// Tavor's first destination segment, which says where the address vector is.
#[inline]
pub(crate) const fn address_vector_reference(address: u64, lkey: u32) -> Halves {
    [join(0, lkey), address]
}
