// SPDX-License-Identifier: GPL-2.0

//! Port 0 of a switch: its attributes, directed routes and traps.

use crate::bench::{smp, GET, PORT_INFO, SET};
use crate::switch_bench::*;
use fabric::packet::{Headers, Packet};
use fabric::*;
use std::time::Duration;

fn node_info() -> Mad {
    smp(GET, 0x11, 0, &[])
}

/// The one packet that has come out, which must be on the manager's port.
fn for_manager(out: Vec<(Place, Packet)>) -> (Headers, Mad) {
    assert_eq!(out.iter().map(|it| it.0).collect::<Vec<_>>(), [(0, 1)]);
    (*out[0].1.headers(), out[0].1.payload().try_into().unwrap())
}

#[test]
fn only_port_0_has_an_address_and_only_the_others_a_link() {
    let mut net = Net::new(1, &[]);
    let info = net.get(0, 0x11, 0);
    assert_eq!((info[2], info[3], info[36]), (2, PORTS, 1));
    assert_eq!(info[12..20], info[20..28], "the port's GUID is the node's");

    for port in [0, 2] {
        net.configure((0, port), |info| {
            (info[17], info[33], info[42]) = (33, 0x30, 0xf2)
        });
    }
    let shown = [0, 2]
        .map(|port| net.get(0, PORT_INFO, port))
        .map(|info| (info[17], info[32] & 0xf, info[42]));
    assert_eq!(shown, [(33, 4, 0), (0, 1, 0xf2)]);
}

#[test]
fn each_port_has_tables_of_its_own() {
    let mut net = Net::new(1, &[]);
    for (attribute, one, other) in [
        (0x16, 0x2_0001, 0x3_0001),
        (0x17, 0x0203, 0x0302),
        (0x18, 0x1_0002, 0x1_0003),
    ] {
        net.set(0, attribute, one, &[7; 8]);
        assert_eq!(net.get(0, attribute, one)[..8], [7; 8]);
        assert_eq!(net.get(0, attribute, other)[..8], [0; 8]);
    }
}

#[test]
fn what_lies_beyond_a_table_is_refused() {
    let mut net = Net::new(1, &[]);
    let absent = u32::from(PORTS) + 1;
    for (attribute, modifier) in [
        (SWITCH_INFO, 0),
        (PORT_INFO, absent),
        (0x16, absent << 16),
        (0x16, 0x101 << 16),
        (0x17, absent),
        (0x17, absent << 8),
        (0x18, (1 << 16) | absent),
        (LINEAR_TABLE, 768),
        (MULTICAST_TABLE, 32),
        (MULTICAST_TABLE, 2 << 28),
    ] {
        let (status, _) = net.ask(0, smp(SET, attribute, modifier, &[0xc0; 64]));
        assert_eq!(status, 0x1c, "{attribute:#x}, {modifier:#x}");
    }
    assert_eq!(net.get(0, SWITCH_INFO, 0)[6..8], [0, 63]);
}

#[test]
fn a_directed_route_is_retraced() {
    let mut net = Net::new(2, &[[(0, 5), (1, 6)]]);
    let (_, mad) = for_manager(net.send((0, 1), unrouted(&directed(node_info(), &[1, 5]))));
    assert_eq!((mad[4], mad[6], &mad[193..195]), (0x80, 1, &[1, 6][..]));
    assert_eq!(
        (mad[64 + 19], mad[64 + 36]),
        (1, 6),
        "switch 1, through its port 6"
    );

    let out = net.send((0, 1), unrouted(&directed(node_info(), &[1, 5, 9])));
    assert_eq!((out[0].0, out[0].1.payload()[6]), ((1, 9), 3));
}

#[test]
fn a_directed_route_may_begin_and_end_by_lid() {
    let mut net = Net::new(3, &[[(0, 5), (1, 6)], [(1, 7), (2, 8)]]);
    for (switch, lid, port) in [(1, SWITCH_LID + 2, 7), (2, SWITCH_LID + 1, 8)] {
        net.route(switch, lid, port);
    }
    let mut request = directed(node_info(), &[5]);
    request[6] = 0;
    request[32..36].copy_from_slice(&[0, MANAGER as u8, 0, SWITCH_LID as u8 + 2]);
    let (headers, mad) = for_manager(net.send((0, 1), from_manager(SWITCH_LID, &request)));
    assert_eq!((headers.local.dlid, mad[6], mad[64 + 19]), (MANAGER, 0, 2));
}

#[test]
fn a_bad_directed_route_is_dropped() {
    let mut net = Net::new(1, &[]);
    for (count, (offset, value)) in
        (1..).zip([(130, 0), (130, PORTS + 1), (6, 4), (7, 64), (4, 0x80)])
    {
        let mut mad = directed(node_info(), &[1, 2]);
        mad[offset] = value;
        assert_eq!(net.exits((0, 1), unrouted(&mad)), [], "offset {offset}");
        assert_eq!(net.port((0, 1)).counters().relay_errors, count);
    }
}

#[test]
fn random_management_neither_hangs_nor_multiplies() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut net = Net::new(2, &[[(0, 2), (1, 2)], [(0, 3), (1, 3)]]);
        for _ in 0..100 {
            let mut mad: Mad = std::array::from_fn(|_| random.u8(..4));
            mad[..5].copy_from_slice(&[
                1,
                [1, 0x81][random.usize(..2)],
                1,
                SET,
                random.u8(..2) << 7,
            ]);
            // Not PortInfo, as this bench cannot retrain a link.
            mad[16..22].copy_from_slice(&[
                0,
                [0x12, 0x16, 0x17, 0x19, 0x1b][random.usize(..5)],
                0,
                0,
                0,
                0,
            ]);
            let mut lid =
                || [MANAGER, SWITCH_LID, SWITCH_LID + 1, 0xc000, 0xffff][random.usize(..5)];
            mad[22..24].fill(0);
            mad[32..36].copy_from_slice(&[lid(), lid()].map(u16::to_be_bytes).concat());
            let packet = Packet::new(Headers::subnet_management(lid(), lid(), 0), &mad);
            assert!(net.send((0, 1), packet).len() <= 1);
        }
    }
}

#[test]
fn the_performance_agent_answers_those_with_the_keys() {
    let mut net = Net::new(1, &[]);
    net.send((0, 2), data(20));
    let mut mad = smp(GET, 0x12, 0, &[0, 2]);
    mad[1] = 4;
    let request = |pkey| {
        datagram(SWITCH_LID, &mad, |it| {
            (it.base.qpn, it.base.pkey) = (1, pkey)
        })
    };
    let (headers, response) = for_manager(net.send((0, 1), request(0x7fff)));
    assert_eq!(
        (headers.local.slid, headers.base.qpn, headers.base.pkey),
        (SWITCH_LID, 0x500, 0xffff)
    );
    assert_eq!(
        [13, 39].map(|offset| response[64 + offset]),
        [1, 1],
        "a relay error and a packet"
    );
    assert_eq!(net.exits((0, 1), request(0x8001)), []);
    let wrong_qkey = datagram(SWITCH_LID, &mad, |it| {
        (it.base.qpn, it.body) = (1, Headers::subnet_management(0, 0, 0).body)
    });
    assert_eq!(net.exits((0, 1), wrong_qkey), []);
}

#[test]
fn trap_128_repeats_until_it_is_repressed() {
    let mut net = Net::new(1, &[]);
    let state_change = |net: &mut Net| net.get(0, SWITCH_INFO, 0)[11] & 4 != 0;
    assert_eq!(
        (state_change(&mut net), net.switches[0].deadline()),
        (false, None)
    );
    net.port((0, 2)).sense(None);
    let (headers, trap) = for_manager(net.settle());
    assert_eq!(
        (headers.local.slid, headers.local.dlid, trap[3]),
        (SWITCH_LID, MANAGER, 5)
    );
    assert_eq!(trap[64..76], [0x81, 0, 0, 2, 0, 128, 0, 10, 0, 0, 0, 10]);

    let mut repress = trap;
    (repress[3], repress[15]) = (7, trap[15] + 1);
    assert_eq!(net.exits((0, 1), from_manager(SWITCH_LID, &repress)), []);
    net.now += Duration::from_nanos(4096 << 18);
    assert_eq!(net.switches[0].deadline(), Some(net.now));
    assert_eq!(for_manager(net.settle()).1, trap);

    repress[15] = trap[15];
    assert_eq!(net.exits((0, 1), from_manager(SWITCH_LID, &repress)), []);
    assert_eq!(net.switches[0].deadline(), None);
    for (written, stays) in [(0, true), (4, false)] {
        net.set(
            0,
            SWITCH_INFO,
            0,
            &[0, 0, 0, 0, 0, 0, 0, 63, 0, 0, 0, written],
        );
        assert_eq!(state_change(&mut net), stays);
    }

    net.configure((0, 0), |info| info[51] = 0);
    net.port((0, 2)).sense(SIGNAL);
    assert_ne!(for_manager(net.settle()).1[8..16], trap[8..16]);
    assert_eq!(
        net.switches[0].deadline(),
        Some(net.now + Duration::from_millis(100))
    );
}

#[test]
fn the_m_key_of_port_0_guards_every_port() {
    let mut net = Net::new(1, &[]);
    net.configure((0, 0), |info| info[7] = 9);
    let request = from_manager(SWITCH_LID, &smp(SET, PORT_INFO, 2, &[]));
    let (_, trap) = for_manager(net.send((0, 3), request));
    assert_eq!((trap[3], &trap[67..70]), (5, &[2, 1, 0][..]));
}
