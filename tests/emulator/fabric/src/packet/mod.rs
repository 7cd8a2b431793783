// SPDX-License-Identifier: GPL-2.0

//! Packets as they are on the wire, from the local route header to the variant CRC.

mod body;
mod checksum;

pub use body::{Acknowledgement, Body, Position, Syndrome, Transport};

use crate::port::DEFAULT_PKEY;
use bytes::{Buf, BufMut, TryGetError};
use checksum::{ICRC_SIZE, VCRC_SIZE};
use std::ops::Range;

/// A global identifier, as it is on the wire.
pub type Gid = [u8; 16];

/// The LID that every port accepts on VL15.
pub const PERMISSIVE_LID: u16 = 0xffff;
/// The LIDs of multicast groups.
pub const MULTICAST_LIDS: Range<u16> = 0xc000..PERMISSIVE_LID;
/// The destination QP of multicast packets.
pub const MULTICAST_QPN: u32 = 0xff_ffff;
/// The virtual lane of subnet management packets.
pub const MANAGEMENT_LANE: u8 = 15;
/// The Q_Key of every QP1.
pub const GSI_QKEY: u32 = 0x8001_0000;
/// The size of a global route header.
pub const GRH_SIZE: usize = 40;
/// PSNs, MSNs and QP numbers have 24 bits.
pub const MASK_24: u32 = 0xff_ffff;

const LRH_SIZE: usize = 8;
/// LRH, GRH, BTH and AtomicETH.
const MAX_HEADER_SIZE: usize = 88;
const WORD: usize = 4;
const LRH_LENGTH: Range<usize> = 4..6;
const LRH_LENGTH_MASK: u16 = 0x7ff;
const LRH_NEXT_BTH: u8 = 2;
const LRH_NEXT_GRH: u8 = 3;
const GRH_LENGTH: Range<usize> = LRH_SIZE + 4..LRH_SIZE + 6;
const GRH_VERSION: u32 = 6;
const GRH_NEXT_BTH: u8 = 0x1b;
const FLOW_LABEL_MASK: u32 = 0xf_ffff;

/// Why bytes are not a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    /// A length field disagrees with the size, or a header is cut short.
    Length,
    /// A version, next header or opcode is not one of those defined.
    Header,
    /// The ICRC or the VCRC is wrong.
    Checksum,
}

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Self {
        Self::Length
    }
}

/// The local route header (LRH).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalHeader {
    /// The virtual lane.
    pub lane: u8,
    /// The service level.
    pub service_level: u8,
    /// The destination LID.
    pub dlid: u16,
    /// The source LID.
    pub slid: u16,
}

/// The global route header (GRH).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalHeader {
    /// The traffic class.
    pub traffic_class: u8,
    /// The flow label.
    pub flow_label: u32,
    /// The hop limit.
    pub hop_limit: u8,
    /// The source GID.
    pub source: Gid,
    /// The destination GID.
    pub destination: Gid,
}

/// The base transport header (BTH), less what follows from the [`Body`] and the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BaseHeader {
    /// The service that the opcode belongs to.
    pub transport: Transport,
    /// The solicited event bit.
    pub solicited: bool,
    /// The migration request bit.
    pub migrated: bool,
    /// The P_Key.
    pub pkey: u16,
    /// The destination QP.
    pub qpn: u32,
    /// The acknowledge request bit.
    pub ack_request: bool,
    /// The packet sequence number.
    pub psn: u32,
}

/// All the headers of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headers {
    /// The LRH.
    pub local: LocalHeader,
    /// The GRH.
    pub global: Option<GlobalHeader>,
    /// The BTH.
    pub base: BaseHeader,
    /// The operation, with its extended headers.
    pub body: Body,
}

/// A well-formed packet with correct CRCs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    headers: Headers,
    bytes: Vec<u8>,
    payload: Range<usize>,
}

impl Packet {
    /// Builds a packet. `payload` must not exceed the largest MTU.
    pub fn new(headers: Headers, payload: &[u8]) -> Self {
        let pad = payload.len().next_multiple_of(WORD) - payload.len();
        let mut bytes =
            Vec::with_capacity(MAX_HEADER_SIZE + payload.len() + pad + ICRC_SIZE + VCRC_SIZE);
        headers.encode(&mut bytes, pad as u8);
        let start = bytes.len();
        bytes.put_slice(payload);
        bytes.put_bytes(0, pad + ICRC_SIZE);

        let size = bytes.len();
        bytes[LRH_LENGTH].copy_from_slice(&((size / WORD) as u16).to_be_bytes());
        if headers.global.is_some() {
            bytes[GRH_LENGTH].copy_from_slice(&((size - LRH_SIZE - GRH_SIZE) as u16).to_be_bytes());
        }
        checksum::seal(&mut bytes, headers.global.is_some());
        Self {
            headers,
            bytes,
            payload: start..start + payload.len(),
        }
    }

    /// Takes a packet off the wire.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Malformed> {
        let size = bytes.len().saturating_sub(VCRC_SIZE);
        let (headers, payload) = decode(&bytes[..size])?;
        if !checksum::verify(&bytes, headers.global.is_some()) {
            return Err(Malformed::Checksum);
        }
        Ok(Self {
            headers,
            bytes,
            payload,
        })
    }

    /// Finishes a packet that software built, and that ends with room for the ICRC.
    ///
    /// `route` may change the virtual lane and the source LID. All else is sent as it stands.
    pub fn finish(
        mut bytes: Vec<u8>,
        route: impl FnOnce(&mut LocalHeader),
    ) -> Result<Self, Malformed> {
        let (mut headers, payload) = decode(&bytes)?;
        route(&mut headers.local);
        bytes[0] = headers.local.lane << 4;
        bytes[LRH_LENGTH.end..LRH_SIZE].copy_from_slice(&headers.local.slid.to_be_bytes());
        checksum::seal(&mut bytes, headers.global.is_some());
        Ok(Self {
            headers,
            bytes,
            payload,
        })
    }

    /// Moves the packet to a virtual lane, which changes the VCRC but not the ICRC.
    pub(crate) fn set_lane(&mut self, lane: u8) {
        if std::mem::replace(&mut self.headers.local.lane, lane) != lane {
            self.bytes[0] = lane << 4;
            self.bytes.truncate(self.bytes.len() - VCRC_SIZE);
            checksum::seal(&mut self.bytes, self.headers.global.is_some());
        }
    }

    /// The headers.
    pub fn headers(&self) -> &Headers {
        &self.headers
    }

    /// The payload, without padding.
    pub fn payload(&self) -> &[u8] {
        &self.bytes[self.payload.clone()]
    }

    /// The GRH as it is on the wire.
    pub fn grh(&self) -> Option<&[u8]> {
        self.headers
            .global
            .map(|_| &self.bytes[LRH_SIZE..][..GRH_SIZE])
    }

    /// The size as the LRH and the port counters measure it.
    pub fn words(&self) -> u64 {
        (self.bytes.len() / WORD) as u64
    }

    /// The packet as it is on the wire.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

impl Headers {
    /// The headers of a subnet management packet, from QP0 to QP0.
    pub fn subnet_management(slid: u16, dlid: u16, service_level: u8) -> Self {
        Self {
            local: LocalHeader {
                lane: MANAGEMENT_LANE,
                service_level,
                dlid,
                slid,
            },
            global: None,
            base: BaseHeader {
                transport: Transport::Ud,
                solicited: false,
                migrated: false,
                pkey: DEFAULT_PKEY,
                qpn: 0,
                ack_request: false,
                psn: 0,
            },
            body: Body::Datagram {
                qkey: 0,
                source_qpn: 0,
                immediate: None,
            },
        }
    }

    /// The BTH opcode.
    pub fn opcode(&self) -> u8 {
        self.body.opcode(self.base.transport)
    }

    /// Leaves the length fields 0.
    fn encode(&self, out: &mut Vec<u8>, pad: u8) {
        let Self { local, base, .. } = self;
        let next = self.global.map_or(LRH_NEXT_BTH, |_| LRH_NEXT_GRH);
        out.put_u8(local.lane << 4);
        out.put_u8((local.service_level << 4) | next);
        out.put_u16(local.dlid);
        out.put_u16(0);
        out.put_u16(local.slid);

        if let Some(global) = &self.global {
            let class = u32::from(global.traffic_class);
            out.put_u32(
                (GRH_VERSION << 28) | (class << 20) | (global.flow_label & FLOW_LABEL_MASK),
            );
            out.put_u16(0);
            out.put_u8(GRH_NEXT_BTH);
            out.put_u8(global.hop_limit);
            out.put_slice(&global.source);
            out.put_slice(&global.destination);
        }

        out.put_u8(self.opcode());
        out.put_u8((u8::from(base.solicited) << 7) | (u8::from(base.migrated) << 6) | (pad << 4));
        out.put_u16(base.pkey);
        out.put_u32(base.qpn & MASK_24);
        out.put_u32((u32::from(base.ack_request) << 31) | (base.psn & MASK_24));
        self.body.encode(out);
    }
}

/// Finds the headers and the payload in a packet that ends with its ICRC.
fn decode(bytes: &[u8]) -> Result<(Headers, Range<usize>), Malformed> {
    let mut rest = bytes;
    let [lane_version, level_next] = rest.try_get_u16()?.to_be_bytes();
    let dlid = rest.try_get_u16()?;
    let words = rest.try_get_u16()? & LRH_LENGTH_MASK;
    let local = LocalHeader {
        lane: lane_version >> 4,
        service_level: level_next >> 4,
        dlid,
        slid: rest.try_get_u16()?,
    };
    if usize::from(words) * WORD != bytes.len() {
        return Err(Malformed::Length);
    }
    let global = match (lane_version & 0xf, level_next & 3) {
        (0, LRH_NEXT_BTH) => None,
        (0, LRH_NEXT_GRH) => Some(decode_global(&mut rest)?),
        _ => return Err(Malformed::Header),
    };

    let [opcode, flags] = rest.try_get_u16()?.to_be_bytes();
    let (pad, version) = (usize::from((flags >> 4) & 3), flags & 0xf);
    if version != 0 {
        return Err(Malformed::Header);
    }
    let pkey = rest.try_get_u16()?;
    let qpn = rest.try_get_u32()? & MASK_24;
    let sequence = rest.try_get_u32()?;
    let (transport, body) = Body::decode(opcode, &mut rest)?;
    let base = BaseHeader {
        transport,
        solicited: flags & (1 << 7) != 0,
        migrated: flags & (1 << 6) != 0,
        pkey,
        qpn,
        ack_request: sequence & (1 << 31) != 0,
        psn: sequence & MASK_24,
    };

    let start = bytes.len() - rest.len();
    let length = rest.len().checked_sub(pad + ICRC_SIZE);
    let headers = Headers {
        local,
        global,
        base,
        body,
    };
    Ok((headers, start..start + length.ok_or(Malformed::Length)?))
}

fn decode_global(rest: &mut &[u8]) -> Result<GlobalHeader, Malformed> {
    let flow = rest.try_get_u32()?;
    let length = rest.try_get_u16()?;
    let next = rest.try_get_u8()?;
    let header = GlobalHeader {
        traffic_class: (flow >> 20) as u8,
        flow_label: flow & FLOW_LABEL_MASK,
        hop_limit: rest.try_get_u8()?,
        source: rest.try_get_u128()?.to_be_bytes(),
        destination: rest.try_get_u128()?.to_be_bytes(),
    };
    if flow >> 28 != GRH_VERSION || next != GRH_NEXT_BTH {
        return Err(Malformed::Header);
    }
    if usize::from(length) != rest.len() {
        return Err(Malformed::Length);
    }
    Ok(header)
}
