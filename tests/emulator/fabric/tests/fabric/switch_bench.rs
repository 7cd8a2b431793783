// SPDX-License-Identifier: GPL-2.0

//! Switches whose free ports the test itself feeds and empties.

use crate::bench::{smp, GET, LIMITS, PORT_INFO, SET};
use fabric::packet::{Body, Headers, Packet, PERMISSIVE_LID};
use fabric::*;
use std::time::Instant;

/// More than one multicast mask holds.
pub const PORTS: u8 = 18;
/// The manager is on port 1 of each switch.
pub const MANAGER: u16 = 1;
/// That of switch 0. The others follow.
pub const SWITCH_LID: u16 = 10;
pub const SWITCH_INFO: u16 = 0x12;
pub const LINEAR_TABLE: u16 = 0x19;
pub const MULTICAST_TABLE: u16 = 0x1b;
pub const SIGNAL: Option<Signal> = Some(Signal {
    widths: 3,
    speeds: 1,
});

/// A switch and one of its ports.
pub type Place = (usize, u8);

pub struct Net {
    pub switches: Vec<Switch>,
    cables: Vec<[Place; 2]>,
    pub now: Instant,
}

impl Net {
    /// All ports are active, and each switch has routes to itself and to the manager. A cable
    /// names the lower switch first.
    pub fn new(count: u16, cables: &[[Place; 2]]) -> Self {
        let switch = |index| {
            Switch::new(NodeConfig {
                node_guid: 0x100 + u64::from(index),
                ports: PORTS,
                device_id: 0,
                revision: 0,
                description: String::new(),
                speeds: 1,
                limits: LIMITS,
            })
        };
        let mut net = Self {
            switches: (0..count).map(switch).collect(),
            cables: cables.to_vec(),
            now: Instant::now(),
        };
        for switch in &mut net.switches {
            for port in switch.node().cabled_ports() {
                while port.sense(SIGNAL) {}
            }
        }
        for (index, lid) in (0..count.into()).zip(SWITCH_LID..) {
            for (port, state) in (1..=PORTS).flat_map(|port| [(port, 3), (port, 4)]) {
                net.configure((index, port), |info| (info[32], info[36]) = (state, 0x40));
            }
            net.configure((index, 0), |info| {
                (info[17], info[19], info[51]) = (lid as u8, MANAGER as u8, 18)
            });
            net.set(
                index,
                SWITCH_INFO,
                0,
                &[0, 0, 0, 0, 0, 0, 0, 63, 0, 0xff, 0xff, 4],
            );
            net.route(index, MANAGER, 1);
            net.route(index, lid, 0);
        }
        net
    }

    pub fn port(&mut self, (switch, port): Place) -> &mut Port {
        self.switches[switch].node().port_mut(port).unwrap()
    }

    fn step(&mut self) -> bool {
        let mut progress = false;
        for switch in &mut self.switches {
            progress |= switch.step(self.now);
        }
        for &[(low, first), (high, second)] in &self.cables {
            let (before, after) = self.switches.split_at_mut(high);
            let [a, b] = [(&mut before[low], first), (&mut after[0], second)]
                .map(|(switch, port)| switch.node().port_mut(port).unwrap());
            progress |= Cable::default().carry(a, b, None).unwrap();
        }
        progress
    }

    /// Runs until all is quiet, and returns what has left the free ports.
    pub fn settle(&mut self) -> Vec<(Place, Packet)> {
        assert!((0..200).any(|_| !self.step()), "no end to the work");
        let mut out = Vec::new();
        for place in (0..self.switches.len()).flat_map(|it| (1..=PORTS).map(move |port| (it, port)))
        {
            while let Some(frame) = self.port(place).take_outgoing() {
                out.push((place, Packet::parse(frame.bytes).unwrap()));
            }
        }
        out
    }

    pub fn send(&mut self, place: Place, packet: Packet) -> Vec<(Place, Packet)> {
        self.port(place).accept(packet.into_bytes());
        self.settle()
    }

    /// Where a packet comes out.
    pub fn exits(&mut self, place: Place, packet: Packet) -> Vec<Place> {
        self.send(place, packet).iter().map(|it| it.0).collect()
    }

    /// Asks from the manager's port. Returns the status, less the direction, and the data.
    pub fn ask(&mut self, switch: usize, request: Mad) -> (u8, Vec<u8>) {
        let out = self.send((switch, 1), unrouted(&directed(request, &[1])));
        let [(place, response)] = &out[..] else {
            panic!("{} packets came out", out.len())
        };
        let mad = response.payload();
        assert_eq!(
            (*place, mad[3], mad[4], mad[6]),
            ((switch, 1), 0x81, 0x80, 1)
        );
        (mad[5], mad[64..128].to_vec())
    }

    pub fn get(&mut self, switch: usize, attribute: u16, modifier: u32) -> Vec<u8> {
        let (status, data) = self.ask(switch, smp(GET, attribute, modifier, &[]));
        assert_eq!(status, 0);
        data
    }

    pub fn set(&mut self, switch: usize, attribute: u16, modifier: u32, data: &[u8]) {
        assert_eq!(self.ask(switch, smp(SET, attribute, modifier, data)).0, 0);
    }

    pub fn configure(&mut self, (switch, port): Place, change: impl FnOnce(&mut [u8])) {
        let mut info = self.get(switch, PORT_INFO, port.into());
        (info[32], info[33]) = (0, 0);
        change(&mut info);
        self.set(switch, PORT_INFO, port.into(), &info);
    }

    /// `lid` is below 64.
    pub fn route(&mut self, switch: usize, lid: u16, port: u8) {
        let mut block = self.get(switch, LINEAR_TABLE, 0);
        block[usize::from(lid)] = port;
        self.set(switch, LINEAR_TABLE, 0, &block);
    }
}

/// Gives a request a directed route, as it is after its first hop.
pub fn directed(mut mad: Mad, path: &[u8]) -> Mad {
    (mad[1], mad[6], mad[7]) = (0x81, 1, path.len() as u8);
    mad[32..36].fill(0xff);
    mad[129..][..path.len()].copy_from_slice(path);
    mad
}

pub fn unrouted(mad: &Mad) -> Packet {
    Packet::new(
        Headers::subnet_management(PERMISSIVE_LID, PERMISSIVE_LID, 0),
        mad,
    )
}

pub fn from_manager(dlid: u16, mad: &Mad) -> Packet {
    Packet::new(Headers::subnet_management(MANAGER, dlid, 0), mad)
}

/// A datagram from the manager's LID, on the first data lane.
pub fn datagram(dlid: u16, payload: &[u8], change: impl FnOnce(&mut Headers)) -> Packet {
    let mut headers = Headers::subnet_management(MANAGER, dlid, 0);
    (headers.local.lane, headers.base.qpn) = (0, 0x400);
    headers.body = Body::Datagram {
        qkey: packet::GSI_QKEY,
        source_qpn: 0x500,
        immediate: None,
    };
    change(&mut headers);
    Packet::new(headers, payload)
}

pub fn data(dlid: u16) -> Packet {
    datagram(dlid, b"data", |_| {})
}
