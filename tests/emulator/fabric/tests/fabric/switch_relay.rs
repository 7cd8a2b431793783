// SPDX-License-Identifier: GPL-2.0

//! What a switch forwards by LID, and what it drops.

use crate::switch_bench::*;

const GROUP: u16 = 0xc021;

/// Puts the ports in `mask` into [`GROUP`].
fn join(net: &mut Net, switch: usize, mask: u32) {
    for position in 0..2 {
        let [high, low] = ((mask >> (16 * position)) as u16).to_be_bytes();
        net.set(
            switch,
            MULTICAST_TABLE,
            (position << 28) | 1,
            &[0, 0, high, low],
        );
    }
}

#[test]
fn unicast_follows_the_tables_unchanged() {
    let mut net = Net::new(2, &[[(0, 5), (1, 6)]]);
    net.route(0, 63, 5);
    net.route(1, 63, PORTS);
    assert_eq!(net.send((0, 2), data(63)), [((1, PORTS), data(63))]);
    assert_eq!(net.port((0, 2)).counters().receive_packets, 1);
    assert_eq!(
        net.port((1, PORTS)).counters().transmit_words,
        data(63).words()
    );
}

#[test]
fn a_packet_without_a_way_out_is_a_relay_error() {
    let mut net = Net::new(1, &[]);
    for (lid, port) in [(0, 3), (21, PORTS + 1), (22, 2)] {
        net.route(0, lid, port);
    }
    net.set(0, LINEAR_TABLE, 1, &[3; 64]);
    let (unset, beyond_the_top) = (20, 64);
    for (count, lid) in (1..).zip([0, unset, 21, 22, beyond_the_top, 0xffff]) {
        assert_eq!(net.exits((0, 2), data(lid)), [], "LID {lid}");
        assert_eq!(net.port((0, 2)).counters().relay_errors, count);
    }
}

#[test]
fn multicast_leaves_by_every_member_but_the_sender() {
    let mut net = Net::new(1, &[]);
    join(
        &mut net,
        0,
        1 | (1 << 2) | (1 << 15) | (1 << 17) | (1 << 31),
    );
    assert_eq!(net.exits((0, 2), data(GROUP)), [(0, 15), (0, 17)]);
    assert_eq!(net.exits((0, 2), data(GROUP + 1)), []);
    assert_eq!(net.exits((0, 2), from_manager(GROUP, &[0; 256])), []);

    net.set(0, SWITCH_INFO, 0, &[0, 0, 0, 0, 0, 0, 0, 63, 0, 4, 5]);
    assert_eq!(net.exits((0, 2), data(0xfffe)), [(0, 4)]);
    assert_eq!(net.exits((0, 4), data(0xfffe)), [(0, 5)]);
}

#[test]
fn a_unicast_loop_ends() {
    let mut net = Net::new(2, &[[(0, 5), (1, 5)], [(0, 6), (1, 6)]]);
    net.route(0, 20, 5);
    net.route(1, 20, 6);
    assert_eq!(net.exits((0, 2), data(20)), []);
    assert_eq!(net.exits((0, 2), from_manager(20, &[0; 256])), []);
    assert_eq!(net.switches[0].looped(), 2);
}

#[test]
fn a_flood_in_a_mesh_passes_each_switch_once() {
    let pairs = (0..6).flat_map(|high| (0..high).map(move |low| (low, high)));
    let mesh: Vec<_> = pairs
        .map(|(low, high)| [(low, 10 + high as u8), (high, 10 + low as u8)])
        .collect();
    let mut net = Net::new(6, &mesh);
    for switch in 0..6 {
        join(
            &mut net,
            switch,
            (0x3f << 10) & !(1 << (10 + switch)) | (1 << 2),
        );
    }
    let others: Vec<_> = (1..6).map(|switch| (switch, 2)).collect();
    assert_eq!(net.exits((0, 2), data(GROUP)), others);
}

#[test]
fn the_lane_depends_on_both_ports_and_must_be_in_use() {
    let mut net = Net::new(1, &[]);
    net.route(0, 20, 3);
    net.set(0, 0x17, 0x0203, &[0x03, 0x4f]);
    let mut lanes = |input, level| {
        let packet = datagram(20, &[], |headers| headers.local.service_level = level);
        let out = net.send((0, input), packet);
        out.first().map(|(_, packet)| packet.headers().local.lane)
    };
    assert_eq!(
        [0, 1, 2, 3].map(|level| lanes(2, level)),
        [Some(0), Some(3), None, None]
    );
    assert_eq!(lanes(4, 1), Some(0));
    assert_eq!(net.port((0, 3)).counters().transmit_discards, 2);
}

#[test]
fn data_needs_an_active_link_with_room() {
    let mut net = Net::new(1, &[]);
    net.route(0, 20, 3);
    assert_eq!(net.exits((0, 2), datagram(20, &[0; 2052], |_| {})), []);
    net.configure((0, 3), |info| info[32] = 1);
    assert_eq!(net.exits((0, 2), data(20)), []);
    assert_eq!(net.port((0, 3)).counters().transmit_discards, 2);
    assert_eq!(net.exits((0, 2), from_manager(20, &[0; 256])), [(0, 3)]);
}

#[test]
fn partitions_are_enforced_as_port_info_says() {
    let (inbound, outbound) = (8, 4);
    // The table has a full and a limited membership.
    let pkeys = [0x8001, 0x0001, 0x8002, 0x0002, 0x8003, 0x8000];
    for (port, bits, passing, errors) in [
        (2, outbound, &pkeys[..], (0, 0)),
        (3, inbound, &pkeys[..], (0, 0)),
        (2, inbound, &[0x8001, 0x0001, 0x0002], (3, 0)),
        (3, outbound, &[0x8001, 0x0001, 0x8002], (0, 3)),
    ] {
        let mut net = Net::new(1, &[]);
        net.route(0, 20, 3);
        net.set(0, 0x16, u32::from(port) << 16, &[0x80, 1, 0, 2]);
        net.configure((0, port), |info| info[43] |= bits);
        let passes = |&pkey: &u16| {
            let packet = datagram(20, &[], |headers| headers.base.pkey = pkey);
            !net.send((0, 2), packet).is_empty()
        };
        assert_eq!(
            pkeys.into_iter().filter(passes).collect::<Vec<_>>(),
            passing
        );
        let counted = *net.port((0, port)).counters();
        assert_eq!(
            (
                counted.receive_constraint_errors,
                counted.transmit_constraint_errors
            ),
            errors
        );
        assert_eq!(net.exits((0, 2), from_manager(20, &[0; 256])), [(0, 3)]);
    }
}
