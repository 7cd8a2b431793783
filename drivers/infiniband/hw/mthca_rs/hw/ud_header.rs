// SPDX-License-Identifier: GPL-2.0

//! The headers of an unreliable datagram, which software builds for QP0 and QP1.

/// The most bytes that the headers take: LRH, GRH, BTH, DETH and immediate data.
pub(crate) const MAX_BYTES: usize = 72;

/// The LID that every port answers to, before the subnet manager has given it one.
pub(crate) const PERMISSIVE_LID: u16 = 0xffff;

/// The virtual lane of subnet management packets.
pub(crate) const MANAGEMENT_LANE: u8 = 15;

/// The bits of a service level.
pub(crate) const SERVICE_LEVEL_MASK: u8 = 0xf;

/// The bits of a source LID that software chooses.
pub(crate) const PATH_BITS_MASK: u8 = 0x7f;

const LRH_WORDS: u32 = 2;
const GRH_WORDS: u32 = 10;
const BTH_WORDS: u32 = 3;
const DETH_WORDS: u32 = 2;
const ICRC_WORDS: u32 = 1;

const NEXT_IS_BTH: u32 = 2;
const NEXT_IS_GRH: u32 = 3;
const GRH_VERSION: u32 = 6;
const GRH_NEXT_IS_BTH: u32 = 0x1b;
const SEND_ONLY: u32 = 0x64;
const SEND_ONLY_IMMEDIATE: u32 = 0x65;
const PSN_MASK: u32 = 0x00ff_ffff;

/// The fields of a global route header.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) traffic_class: u8,
    pub(crate) flow_label: u32,
    pub(crate) hop_limit: u8,
    pub(crate) source: [u8; 16],
    pub(crate) destination: [u8; 16],
}

/// Everything that comes before a datagram's payload.
pub(crate) struct UdHeader {
    pub(crate) lane: u8,
    pub(crate) service_level: u8,
    pub(crate) dlid: u16,
    /// The path bits, to which the card adds the port's LID, or the permissive LID.
    pub(crate) slid: u16,
    pub(crate) route: Option<Route>,
    pub(crate) solicited: bool,
    pub(crate) pkey: u16,
    pub(crate) destination_qp: u32,
    pub(crate) psn: u32,
    pub(crate) qkey: u32,
    pub(crate) source_qp: u32,
    pub(crate) immediate: Option<u32>,
    pub(crate) payload_bytes: u16,
}

impl UdHeader {
    /// Gives `emit` each word of the headers in turn, in host byte order.
    pub(crate) fn pack(&self, mut emit: impl FnMut(u32)) {
        let payload = u32::from(self.payload_bytes);
        let padding = payload.wrapping_neg() % 4;
        let transport_words = BTH_WORDS
            + DETH_WORDS
            + u32::from(self.immediate.is_some())
            + payload.div_ceil(4)
            + ICRC_WORDS;
        let (next, route_words) = match self.route {
            Some(_) => (NEXT_IS_GRH, GRH_WORDS),
            None => (NEXT_IS_BTH, 0),
        };

        let lanes = u32::from(self.lane) << 28 | u32::from(self.service_level) << 20;
        emit(lanes | next << 16 | u32::from(self.dlid));
        emit((LRH_WORDS + route_words + transport_words) << 16 | u32::from(self.slid));

        if let Some(route) = &self.route {
            let class = u32::from(route.traffic_class) << 20;
            emit(GRH_VERSION << 28 | class | route.flow_label & 0xf_ffff);
            emit((transport_words * 4) << 16 | GRH_NEXT_IS_BTH << 8 | u32::from(route.hop_limit));
            for gid in [route.source, route.destination] {
                let gid = u128::from_be_bytes(gid);
                for shift in [96, 64, 32, 0] {
                    emit((gid >> shift) as u32);
                }
            }
        }

        let opcode = match self.immediate {
            Some(_) => SEND_ONLY_IMMEDIATE,
            None => SEND_ONLY,
        };
        emit(opcode << 24 | u32::from(self.solicited) << 23 | padding << 20 | u32::from(self.pkey));
        emit(self.destination_qp & super::NUMBER_MASK);
        emit(self.psn & PSN_MASK);

        emit(self.qkey);
        emit(self.source_qp);
        if let Some(immediate) = self.immediate {
            emit(immediate);
        }
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_ud_header)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    const SMP: UdHeader = UdHeader {
        lane: MANAGEMENT_LANE,
        service_level: 0,
        dlid: PERMISSIVE_LID,
        slid: PERMISSIVE_LID,
        route: None,
        solicited: false,
        pkey: 0xffff,
        destination_qp: 0,
        psn: 0x0100_0007,
        qkey: 0,
        source_qp: 0,
        immediate: None,
        payload_bytes: 256,
    };

    fn packed(header: &UdHeader) -> ([u32; MAX_BYTES / 4], usize) {
        let mut words = [0; MAX_BYTES / 4];
        let mut count = 0;
        header.pack(|word| {
            words[count] = word;
            count += 1;
        });
        (words, count)
    }

    #[test]
    fn directed_route_smp() {
        let (words, count) = packed(&SMP);
        assert_eq!(
            words[..count],
            [0xf002_ffff, 0x0048_ffff, 0x6400_ffff, 0, 7, 0, 0]
        );
    }

    #[test]
    fn largest_header_counts_route_immediate_and_padding() {
        let (words, count) = packed(&UdHeader {
            lane: 0,
            service_level: 3,
            route: Some(Route {
                traffic_class: 0xab,
                flow_label: !0,
                hop_limit: 9,
                source: [1; 16],
                destination: 2u128.to_be_bytes(),
            }),
            solicited: true,
            immediate: Some(0x1234),
            payload_bytes: 5,
            ..SMP
        });
        assert_eq!(count * 4, MAX_BYTES);
        assert_eq!(
            words[..4],
            [0x0033_ffff, 0x0015_ffff, 0x6abf_ffff, 0x0024_1b09]
        );
        assert_eq!(words[7..13], [0x0101_0101, 0, 0, 0, 2, 0x65b0_ffff]);
        assert_eq!(words[17], 0x1234);
    }

    #[test]
    fn any_header_fits_its_buffer_and_counts_its_packet() {
        let mut random = Random::new(1);
        for _ in 0..rounds(500) {
            let header = UdHeader {
                route: random.maybe(|it| Route {
                    traffic_class: it.u8(),
                    flow_label: it.u32(),
                    hop_limit: it.u8(),
                    source: it.bytes(),
                    destination: it.bytes(),
                }),
                destination_qp: random.u32(),
                psn: random.u32(),
                immediate: random.maybe(Random::u32),
                payload_bytes: random.u16() % 2049,
                ..SMP
            };
            let (mut words, mut count) = ([0; MAX_BYTES / 4], 0);
            header.pack(|word| {
                words[count] = word;
                count += 1;
            });
            let packet = count + usize::from(header.payload_bytes).div_ceil(4) + 1;
            assert_eq!((words[1] >> 16) as usize, packet);
            assert!(header.route.is_none() || words[2] >> 28 == GRH_VERSION);
        }
    }
}
