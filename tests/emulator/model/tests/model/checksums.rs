// SPDX-License-Identifier: GPL-2.0

//! Checksum offload.

use card_model::layout::{cqe, init_hca, query_dev_lim};
use serde_json::json;

use crate::{queues::*, rig::*};

const HEADER_CHECKSUM: usize = 14;

/// IPoIB datagrams whose checksums are right.
const UDP: &[u8] = &[
    0x08, 0x00, 0x00, 0x00, 0x45, 0x00, 0x00, 0x21, 0x12, 0x34, 0x40, 0x00, 0x40, 0x11, 0xa4, 0x94,
    0xc0, 0x00, 0x02, 0x01, 0xc0, 0x00, 0x02, 0x02, 0x13, 0x88, 0x13, 0x89, 0x00, 0x0d, 0x10, 0xed,
    0x68, 0x65, 0x6c, 0x6c, 0x6f,
];
const TCP: &[u8] = &[
    0x08, 0x00, 0x00, 0x00, 0x45, 0x00, 0x00, 0x2a, 0x12, 0x34, 0x40, 0x00, 0x40, 0x06, 0xa4, 0x96,
    0xc0, 0x00, 0x02, 0x01, 0xc0, 0x00, 0x02, 0x02, 0x13, 0x88, 0x13, 0x89, 0x00, 0x00, 0x00, 0x01,
    0x00, 0x00, 0x00, 0x02, 0x50, 0x18, 0x03, 0xe8, 0x98, 0x61, 0x00, 0x00, 0x68, 0x69,
];

/// Returns what arrives, and whether its CQE vouches for it.
fn carry(rig: &mut Rig, (a, b): &mut (Qp, Qp), payload: &[u8]) -> (Vec<u8>, bool) {
    let (from, to) = (rig.allocate(PAGE), rig.allocate(PAGE));
    rig.poke(from, payload);
    rig.offer(b, to, PAGE as u32);
    let request = [rig.datagram_to(b), rig.data(from, payload.len() as u32)];
    rig.send(a, &[(SEND, request.concat())]);
    assert_eq!(cqe::OPCODE.get(&rig.poll(a)[0]), SEND);
    let entry = &rig.poll(b)[0];
    let verdict = [cqe::IPOK, cqe::CHECKSUM_15_8, cqe::CHECKSUM_7_0].map(|it| it.get(entry));
    rig.assert_clean();
    (rig.peek(to + 40, payload.len()), verdict == [1, 0xff, 0xff])
}

fn spoiled(payload: &[u8], places: &[usize]) -> Vec<u8> {
    let mut payload = payload.to_vec();
    places.iter().for_each(|&place| payload[place] ^= 0x5a);
    payload
}

#[test]
fn checksums_are_inserted_on_request_and_wrong_ones_are_reported() {
    let mut rig = Rig::up("sinai,checksum");
    let mut pair = rig.pair(UD);
    for (right, place) in [(UDP, 30), (TCP, 40)] {
        pair.0.checksums = true;
        let unfinished = spoiled(right, &[HEADER_CHECKSUM, place]);
        assert_eq!(
            carry(&mut rig, &mut pair, &unfinished),
            (right.to_vec(), true)
        );
        pair.0.checksums = false;
        assert_eq!(carry(&mut rig, &mut pair, right), (right.to_vec(), true));
        for place in [HEADER_CHECKSUM, place, right.len() - 1] {
            let wrong = spoiled(right, &[place]);
            assert_eq!(carry(&mut rig, &mut pair, &wrong), (wrong, false));
        }
    }
    let counts = json!({"inserted": 2, "good": 4, "bad": 6});
    assert_eq!(rig.control("status 0")["checksums"], counts);
}

#[test]
fn what_is_not_a_whole_ipv4_segment_passes_unchecked() {
    let mut rig = Rig::up("sinai,checksum");
    let mut pair = rig.pair(UD);
    pair.0.checksums = true;
    let cut = (0..UDP.len()).map(|length| UDP[..length].to_vec());
    for other in cut.chain([spoiled(UDP, &[0]), spoiled(UDP, &[4])]) {
        assert_eq!(carry(&mut rig, &mut pair, &other), (other, false));
    }
    let fragment = spoiled(UDP, &[11, 30]);
    let (arrived, vouched) = carry(&mut rig, &mut pair, &fragment);
    assert_eq!((&arrived[24..], vouched), (&fragment[24..], false));
    let counts = json!({"inserted": 0, "good": 0, "bad": 0});
    assert_eq!(rig.control("status 0")["checksums"], counts);
}

#[test]
fn only_a_card_with_the_option_offers_it() {
    for (kind, offered) in [("sinai", 0), ("sinai,checksum", 0x80)] {
        let limits = Rig::up(kind).must(QUERY_DEV_LIM, 0, &[]);
        assert_eq!(query_dev_lim::FLAGS.get(&limits) & 0x80, offered);
    }
    let mut rig = Rig::up("sinai");
    let mut pair = rig.pair(UD);
    pair.0.checksums = true;
    for payload in [UDP.to_vec(), spoiled(UDP, &[30])] {
        assert_eq!(carry(&mut rig, &mut pair, &payload), (payload, false));
    }

    let mut rig = Rig::new("sinai");
    rig.start_firmware();
    let mut profile = rig.profile();
    init_hca::CE.set(&mut profile, true);
    assert_eq!(rig.command(INIT_HCA, 0, &profile), Err(3));
    assert!(rig.violations()[0].contains("no checksum offload"));
}
