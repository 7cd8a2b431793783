// SPDX-License-Identifier: GPL-2.0

//! The link's state machine and the two agents.

use crate::bench::*;
use fabric::*;
use std::time::Duration;

const INVALID_VALUE: u16 = 0x1c;

fn events(end: &mut End) -> Vec<(u8, bool)> {
    std::iter::from_fn(|| end.node.next_event())
        .map(|event| (event.port, event.active))
        .collect()
}

#[test]
fn the_link_needs_both_ends_and_the_cable() {
    let mut bench = Bench::new(Service::Ud);
    assert_eq!(events(&mut bench.a), [(1, true), (2, true)]);
    let mut expect = |change: fn(&mut Bench), state, physical| {
        change(&mut bench);
        bench.settle();
        let port = bench.a.port(1);
        assert_eq!((port.state(), port.physical_state()), (state, physical));
    };
    use {LinkState::*, PhysicalState::*};
    expect(|bench| bench.b.port(1).close(), Down, Polling);
    expect(|bench| bench.b.port(1).open(LIMITS), Init, LinkUp);
    expect(|bench| bench.cables[0].set_plugged(false), Down, Polling);
    expect(|bench| bench.cables[0].set_plugged(true), Init, LinkUp);
    expect(|bench| bench.a.port(1).close(), Down, Disabled);
    assert_eq!(events(&mut bench.a), [(1, false)]);
    assert_eq!(bench.a.port(1).counters().link_downed, 2);
}

#[test]
fn setting_a_port_down_retrains_both_ends() {
    let mut bench = Bench::new(Service::Ud);
    let info = bench.b.port_info(1);
    assert_eq!((info[31], info[35] >> 4), (2, 2), "4X DDR");
    let status = (bench.a).configure(1, |info| (info[29], info[32], info[35]) = (1, 1, 1));
    assert_eq!(status, 0);
    bench.settle();
    let info = bench.b.port_info(1);
    assert_eq!((info[31], info[35] >> 4), (1, 1), "1X SDR");
    assert_eq!(bench.b.port(1).state(), LinkState::Init);
    assert_eq!(bench.b.port(2).state(), LinkState::Active);
}

/// OpenSM restarts each adapter's link when it first sets the MTU.
#[test]
fn a_restart_is_not_counted_as_a_lost_link() {
    let mut bench = Bench::new(Service::Ud);
    let downed = |bench: &mut Bench| {
        bench.settle();
        [&mut bench.a, &mut bench.b].map(|end| end.port(1).counters().link_downed)
    };
    assert_eq!(bench.a.configure(1, |info| info[32] = 1), 0);
    assert_eq!(downed(&mut bench), [0, 0]);
    assert_eq!(bench.b.configure(1, |info| info[32] = 1), 0);
    assert_eq!(downed(&mut bench), [0, 0]);
    bench.cables[0].set_plugged(false);
    assert_eq!(downed(&mut bench), [1, 1]);
}

#[test]
fn the_node_describes_itself() {
    let mut end = Bench::unmanaged(Service::Ud).a;
    let guids = [3, 0, 2].map(|offset| (GUIDS[0] + offset).to_be_bytes());
    let tail = [0, 64, 0x62, 0x82, 0, 0, 0, 0xa0, 2, 0, 2, 0xc9];
    let expected = [&[1, 1, 1, 2][..], &guids.concat(), &tail].concat();
    assert_eq!(end.ask(2, &smp(GET, 0x11, 0, &[])).1[..40], expected);
    assert_eq!(end.ask(1, &smp(GET, 0x10, 0, &[])).1[..6], *b"bench\0");

    let (_, info) = end.ask(1, &smp(GET, PORT_INFO, 2, &[]));
    assert_eq!(info[8..10], [0xfe, 0x80]);
    assert_eq!(info[20..24], [0x02, 0x50, 0x0a, 0x68]);
    assert_eq!(info[28..38], [1, 3, 3, 2, 0x32, 0x52, 0, 0x23, 0x20, 0x30]);
    assert_eq!((info[41], info[50]), (4, 32));
}

#[test]
fn an_invalid_port_info_changes_nothing() {
    let mut end = Bench::unmanaged(Service::Ud).a;
    let before = end.port_info(1);
    let multicast_lid = (16, 0xc0);
    let width_12x = (29, 8);
    let straight_to_active = (32, 4);
    let link_up = (33, 0x50);
    let mtu_4096 = (36, 0x50);
    let eight_lanes = (43, 0x40);
    for (offset, value) in [
        multicast_lid,
        width_12x,
        straight_to_active,
        link_up,
        mtu_4096,
        eight_lanes,
    ] {
        let status = end.configure(1, |info| (info[17], info[offset]) = (1, value));
        assert_eq!(status, INVALID_VALUE, "offset {offset}");
        assert_eq!(end.port_info(1), before);
    }
}

#[test]
fn tables_keep_what_is_set_within_their_size() {
    let mut end = Bench::unmanaged(Service::Ud).a;
    let data: Vec<u8> = (1..=64).collect();
    for (attribute, modifier, size) in [
        (0x14, 3, 64),
        (0x16, 1, 64),
        (0x17, 0, 8),
        (0x18, 3 << 16, 16),
    ] {
        let mut expected = data[..size].to_vec();
        expected.resize(64, 0);
        assert_eq!(end.ask(1, &smp(SET, attribute, modifier, &data)).0, 0);
        let get = smp(GET, attribute, modifier, &[]);
        assert_eq!(end.ask(1, &get), (0, expected));
        assert_eq!(end.ask(2, &get), (0, vec![0; 64]));
    }
    let (_, guids) = end.ask(1, &smp(SET, 0x14, 0, &data));
    assert_eq!(guids[..8], (GUIDS[0] + 1).to_be_bytes());
    assert_eq!(guids[8..], data[8..]);
    for (attribute, modifier) in [(0x14, 4), (0x15, 3), (0x16, 2), (0x18, 0)] {
        let get = smp(GET, attribute, modifier, &[]);
        assert_eq!(end.ask(1, &get).0, INVALID_VALUE);
    }
}

#[test]
fn requests_that_cannot_be_served_say_why() {
    let Bench { mut a, now, .. } = Bench::unmanaged(Service::Ud);
    assert_eq!(a.ask(1, &smp(SET, 0x11, 0, &[])).0, 0x0c);
    assert_eq!(a.ask(1, &smp(GET, 0x12, 0, &[])).0, 0x0c);
    let mut mad = smp(GET, 0x11, 0, &[]);
    mad[2] = 2;
    assert_eq!(a.ask(1, &mad).0, 0x04);
    mad[1] = 0x09;
    for (port, reason) in [(1, Unanswered::NoAgent), (3, Unanswered::NoSuchPort)] {
        assert_eq!(a.node.process_mad(port, &mad, LOCAL, now), Err(reason));
    }
}

#[test]
fn the_m_key_protects_until_its_lease_ends() {
    let mut bench = Bench::new(Service::Smi);
    let origin = MadOrigin {
        check_m_key: true,
        source_lid: 0x77,
    };
    let shown_key = |bench: &mut Bench, method, key| {
        let mut mad = smp(method, PORT_INFO, 0, &[]);
        mad[31] = key;
        let response = bench.b.node.process_mad(1, &mad, origin, bench.now);
        response.map(|response| response[71])
    };
    for (protection, expected) in [(0, Ok(9)), (1, Ok(0)), (2, Err(Unanswered::BadKey))] {
        (bench.b).configure(1, |info| {
            (info[7], info[27], info[34]) = (9, 5, protection << 6)
        });
        assert_eq!(shown_key(&mut bench, GET, 9), Ok(9));
        assert_eq!(shown_key(&mut bench, GET, 8), expected);
        assert_eq!(shown_key(&mut bench, SET, 8), Err(Unanswered::BadKey));
    }
    assert_eq!(bench.b.port_info(1)[45], 4);
    let trap = bench.b.node.next_delivery().unwrap().packet;
    assert_eq!(trap.payload()[68..70], 256u16.to_be_bytes());
    assert_eq!(trap.payload()[76..78], [0, 0x77]);

    bench.now += Duration::from_secs(5);
    assert_eq!(shown_key(&mut bench, GET, 8), Ok(9));
}

#[test]
fn a_changed_capability_mask_is_trapped_to_qp0() {
    let mut bench = Bench::new(Service::Smi);
    bench.b.post_receive(1, 0, 296);
    bench.b.post_receive(2, 1000, 296);
    bench.b.port(1).set_capability_mask(0x0251_0a6a);
    bench.b.port(1).set_capability_mask(0x0251_0a6a);
    bench.settle();
    assert_eq!(bench.b.results(), [(1, None)]);
    assert_eq!(bench.b.received(0).source_lid, 0);
    let mad = &bench.b.host.memory[40..296];
    assert_eq!((mad[1], mad[3], mad[17]), (1, 5, 2));
    assert_eq!(mad[64..72], [0x84, 0, 0, 1, 0, 144, 0, 0x20]);
    assert_eq!(mad[76..84], [0, 0x20, 0, 0, 0x02, 0x51, 0x0a, 0x6a]);
}

#[test]
fn port_counters_count_words_and_clear_by_selection() {
    let mut bench = Bench::new(Service::Rc);
    (bench.a).post(request(1, Operation::Write(remote(0)), 0, 100));
    bench.finish();
    bench.a.port(1).accept(vec![0; 30]);
    let mut counters = |method, port, select: u16| {
        let [high, low] = select.to_be_bytes();
        let mut mad = smp(method, 0x12, 0, &[0, port, high, low]);
        mad[1] = 4;
        let (status, data) = bench.a.ask(2, &mad);
        (status, [9, 27, 31, 35, 39].map(|offset| data[offset]))
    };
    assert_eq!(counters(GET, 1, 0xffff), (0, [1, 35, 7, 1, 1]));
    assert_eq!(counters(SET, 1, 0x1008), (0, [0, 0, 7, 1, 1]));
    assert_eq!(counters(GET, 2, 0), (0, [0; 5]));
    assert_eq!(counters(GET, 3, 0).0, INVALID_VALUE);
}
