// SPDX-License-Identifier: GPL-2.0

//! Checksum offload for IPv4 in IPoIB's datagrams.

use crate::{
    card::Card,
    layout::{control, init_hca, put},
};

/// IPoIB's encapsulation header, which starts with the EtherType.
const ENCAPSULATION: usize = 4;
const IPV4: [u8; 2] = [0x08, 0x00];
const SHORTEST_HEADER: usize = 20;
const HEADER_CHECKSUM: usize = 10;
/// The flag for more fragments, and the fragment's offset.
const FRAGMENT: u16 = 0x3fff;
const TCP: u8 = 6;
const UDP: u8 = 17;
/// The sum of something whose checksum is right.
const RIGHT: u16 = 0xffff;

/// What `INIT_HCA` has switched on.
#[derive(Clone, Copy, Debug)]
pub struct Offload {
    /// Whether the card adds the pseudo-header itself, when it sends and when it receives.
    pseudo_header_out: bool,
    pseudo_header_in: bool,
}

impl Offload {
    pub fn parse(input: &[u8]) -> Option<Self> {
        init_hca::CE.is_set(input).then(|| Self {
            pseudo_header_out: init_hca::SPH.is_set(input),
            pseudo_header_in: init_hca::RPH.is_set(input),
        })
    }
}

/// The checksums that a WQE asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub header: bool,
    pub segment: bool,
}

impl Wanted {
    pub fn parse(flags: &[u8]) -> Self {
        Self {
            header: control::IP.is_set(flags),
            segment: control::TCP_UDP.is_set(flags),
        }
    }
}

/// Of TCP and UDP packets.
#[derive(Debug, Default)]
pub struct Counters {
    pub inserted: u64,
    pub good: u64,
    pub bad: u64,
}

fn half(bytes: &[u8], offset: usize) -> u16 {
    u16::from_be_bytes([bytes[offset], bytes.get(offset + 1).copied().unwrap_or(0)])
}

/// The ones' complement sum.
fn sum(start: u16, bytes: &[u8]) -> u16 {
    (0..bytes.len()).step_by(2).fold(start, |sum, offset| {
        let (sum, carry) = sum.overflowing_add(half(bytes, offset));
        sum + u16::from(carry)
    })
}

/// The lengths of the IPv4 header in a datagram, and of the whole packet.
fn measure(payload: &[u8]) -> Option<(usize, usize)> {
    let packet = payload.get(ENCAPSULATION..)?;
    let first = packet.get(..SHORTEST_HEADER)?[0];
    let (header, whole) = (usize::from(first & 0xf) * 4, usize::from(half(packet, 2)));
    let fits = (SHORTEST_HEADER..=whole).contains(&header) && whole <= packet.len();
    (payload.starts_with(&IPV4) && first >> 4 == 4 && fits).then_some((header, whole))
}

fn protocol(header: &[u8]) -> u8 {
    header[9]
}

/// Where the checksum is in what follows a header, if that is all of a TCP or UDP segment.
fn checksum_place(header: &[u8], segment: &[u8]) -> Option<usize> {
    let place = match protocol(header) {
        TCP => 16,
        UDP => 6,
        _ => return None,
    };
    (half(header, 6) & FRAGMENT == 0 && place + 2 <= segment.len()).then_some(place)
}

fn pseudo_header(header: &[u8], segment: &[u8]) -> u16 {
    let rest = sum(segment.len() as u16, &[0, protocol(header)]);
    sum(rest, &header[12..SHORTEST_HEADER])
}

impl Card {
    /// Completes a datagram that is about to leave. One that is not IPv4 stays as it is.
    pub fn insert_checksums(&mut self, wanted: Wanted, payload: &mut [u8]) {
        let (Some(offload), Some((length, whole))) = (self.hca.profile.offload, measure(payload))
        else {
            return;
        };
        let (header, segment) = payload[ENCAPSULATION..][..whole].split_at_mut(length);
        if wanted.header {
            header[HEADER_CHECKSUM..][..2].fill(0);
            let checksum = !sum(0, header);
            header[HEADER_CHECKSUM..][..2].copy_from_slice(&checksum.to_be_bytes());
        }
        if let Some(place) = checksum_place(header, segment).filter(|_| wanted.segment) {
            if offload.pseudo_header_out {
                let start = pseudo_header(header, segment);
                segment[place..][..2].copy_from_slice(&start.to_be_bytes());
            }
            // To UDP, zero means that there is no checksum.
            let checksum = match !sum(0, segment) {
                0 if protocol(header) == UDP => RIGHT,
                checksum => checksum,
            };
            segment[place..][..2].copy_from_slice(&checksum.to_be_bytes());
            self.counters.checksums.inserted += 1;
        }
    }

    /// Says in a CQE whether the IP header of a datagram is right, and what its segment sums to.
    pub fn report_checksums(&mut self, payload: &[u8], entry: &mut [u8]) {
        let (Some(offload), Some((length, whole))) = (self.hca.profile.offload, measure(payload))
        else {
            return;
        };
        let (header, segment) = payload[ENCAPSULATION..][..whole].split_at(length);
        let Some(place) = checksum_place(header, segment) else {
            return;
        };
        let header_is_right = sum(0, header) == RIGHT;
        let bare = sum(0, segment);
        let full = sum(bare, &pseudo_header(header, segment).to_be_bytes());
        let [high, low] = if offload.pseudo_header_in { full } else { bare }.to_be_bytes();
        put!(
            entry,
            cqe {
                IPOK: header_is_right,
                CHECKSUM_15_8: high,
                CHECKSUM_7_0: low
            }
        );
        let has_none = protocol(header) == UDP && half(segment, place) == 0;
        let counters = &mut self.counters.checksums;
        counters.good += u64::from(header_is_right && full == RIGHT);
        counters.bad += u64::from(!header_is_right || full != RIGHT && !has_none);
    }
}
