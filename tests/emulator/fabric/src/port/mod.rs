// SPDX-License-Identifier: GPL-2.0

//! A port: its tables, and the rules for what may leave and enter it.

mod link;
mod partition;

pub(crate) use link::Link;
pub use link::{LinkState, PhysicalState, Signal};

use crate::frame::Trail;
use crate::management::{self, Settings};
use crate::packet::{
    GlobalHeader, Headers, LocalHeader, Packet, Transport, MANAGEMENT_LANE, MULTICAST_LIDS,
    MULTICAST_QPN, PERMISSIVE_LID,
};
use crate::{Address, Delivery, Frame, Gid, NodeConfig, PortEvent};
use std::collections::VecDeque;

pub(crate) const DEFAULT_GID_PREFIX: u64 = 0xfe80 << 48;
pub(crate) const DEFAULT_PKEY: u16 = 0xffff;
const MULTICAST_GID_PREFIX: u8 = 0xff;

/// What real cards report, less the bit that the kernel's connection manager sets: traps, path
/// migration, SL mapping, LED, system image GUID, vendor class, capability mask notice and client
/// reregistration.
const INITIAL_CAPABILITIES: u32 = 0x0250_0a68;
/// Traps, SL mapping, LED and system image GUID.
const SWITCH_CAPABILITIES: u32 = 0x0a48;

/// What a port is to its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A port of a channel adapter.
    Adapter,
    /// Port 0 of a switch, which has an address and no link.
    Management,
    /// Any other port of a switch, which has a link and no address.
    External,
}

/// The capacities of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortLimits {
    /// The code of the largest MTU: 1 for 256 bytes, up to 5 for 4096.
    pub mtu: u8,
    /// The link widths: 1 for 1X, 3 for 1X and 4X.
    pub widths: u8,
    /// The number of data VLs.
    pub virtual_lanes: u8,
    /// The size of the GID table.
    pub gids: u16,
    /// The size of the P_Key table.
    pub pkeys: u16,
}

/// What a port has counted since the performance agent last cleared each count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Times that the link was lost. A restart is no failure, and does not count.
    pub link_downed: u64,
    /// Malformed packets received.
    pub receive_errors: u64,
    /// Packets received for which a switch had no way out.
    pub relay_errors: u64,
    /// Packets that a switch did not let in because of their P_Key.
    pub receive_constraint_errors: u64,
    /// Packets that a switch did not let out because of their P_Key.
    pub transmit_constraint_errors: u64,
    /// Packets not sent because of the link's state, its MTU or the SL mapping.
    pub transmit_discards: u64,
    /// Subnet management packets for which QP0 had no receive request.
    pub vl15_dropped: u64,
    /// Words of four bytes sent.
    pub transmit_words: u64,
    /// Words of four bytes received.
    pub receive_words: u64,
    /// Packets sent.
    pub transmit_packets: u64,
    /// Packets received.
    pub receive_packets: u64,
}

/// A port of a [`Node`](crate::Node).
#[derive(Debug)]
pub struct Port {
    pub(crate) number: u8,
    pub(crate) role: Role,
    pub(crate) limits: PortLimits,
    pub(crate) link: Link,
    pub(crate) settings: Settings,
    pub(crate) capabilities: u32,
    pub(crate) guids: Vec<u64>,
    pub(crate) pkeys: Vec<u16>,
    pub(crate) counters: Counters,
    /// The link has come or gone by itself since a switch last looked.
    pub(crate) link_changed: bool,
    outgoing: VecDeque<Frame>,
    incoming: VecDeque<(Packet, Trail)>,
}

impl Port {
    pub(crate) fn new(number: u8, role: Role, config: &NodeConfig) -> Self {
        let (capabilities, guid) = match role {
            Role::Adapter => (INITIAL_CAPABILITIES, config.node_guid + u64::from(number)),
            Role::Management => (SWITCH_CAPABILITIES, config.node_guid),
            Role::External => (0, config.node_guid),
        };
        let mut port = Self {
            number,
            role,
            limits: config.limits,
            link: Link::new(config.limits.widths, config.speeds),
            settings: Settings::new(config.limits),
            capabilities,
            guids: vec![guid],
            pkeys: vec![DEFAULT_PKEY],
            counters: Counters::default(),
            link_changed: false,
            outgoing: VecDeque::new(),
            incoming: VecDeque::new(),
        };
        port.set_limits(config.limits);
        port
    }

    fn set_limits(&mut self, limits: PortLimits) {
        self.limits = limits;
        self.guids.resize(usize::from(limits.gids.max(1)), 0);
        self.pkeys.resize(usize::from(limits.pkeys.max(1)), 0);
    }

    /// Lets the link come up.
    pub fn open(&mut self, limits: PortLimits) {
        self.set_limits(limits);
        self.link.open(limits.widths);
    }

    /// Takes the link down and keeps it so. Only the far end gets an event.
    pub fn close(&mut self) {
        self.link.close();
        self.outgoing.clear();
        self.incoming.clear();
    }

    /// Whether [`Port::open`] is in force.
    pub fn is_open(&self) -> bool {
        self.link.is_open()
    }

    /// The logical state.
    pub fn state(&self) -> LinkState {
        self.link.state()
    }

    /// The physical state.
    pub fn physical_state(&self) -> PhysicalState {
        self.link.physical_state()
    }

    /// The base LID, which is 0 until a subnet manager assigns one.
    pub fn lid(&self) -> u16 {
        self.settings.lid
    }

    /// The performance counters.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Replaces the capability mask, and tells the subnet manager of a change.
    pub fn set_capability_mask(&mut self, mask: u32) {
        if std::mem::replace(&mut self.capabilities, mask) != mask {
            management::report_capabilities(self);
        }
    }

    /// Has the agent report its capabilities in a trap, as it does when they change.
    pub fn emit_trap(&mut self) {
        management::report_capabilities(self);
    }

    /// Clears the count of Q_Key violations.
    pub fn reset_qkey_violations(&mut self) {
        self.settings.qkey_violations = 0;
    }

    /// What the far end can sense of this port; nothing if it is not trying to link.
    pub fn signal(&self) -> Option<Signal> {
        self.link.signal()
    }

    /// Trains the link against the far end's [`Port::signal`]. Returns whether anything changed.
    pub fn sense(&mut self, peer: Option<Signal>) -> bool {
        let was_up = self.state() != LinkState::Down;
        let restarting = std::mem::take(&mut self.link.restarting);
        let changed = self.link.sense(peer);
        if was_up != (self.state() != LinkState::Down) {
            self.link_changed = true;
            self.counters.link_downed += u64::from(was_up && !restarting);
        }
        changed
    }

    /// Takes the next packet for the cable.
    pub fn take_outgoing(&mut self) -> Option<Frame> {
        self.outgoing.pop_front()
    }

    /// Takes a packet from the cable.
    pub fn accept(&mut self, frame: impl Into<Frame>) {
        let Frame { bytes, trail } = frame.into();
        if self.state() == LinkState::Down {
            return;
        }
        let Ok(packet) = Packet::parse(bytes) else {
            self.counters.receive_errors += 1;
            return;
        };
        self.counters.receive_packets += 1;
        self.counters.receive_words += packet.words();
        if packet.headers().local.lane == MANAGEMENT_LANE || self.link.admit_data() {
            match self.role {
                Role::External => self.incoming.push_back((packet, trail)),
                _ => self.filter(packet),
            }
        }
    }

    /// Sends a packet to the cable, to this port itself, or for multicast to both.
    pub(crate) fn send(&mut self, packet: Packet) {
        let local = packet.headers().local;
        if self.owns_lid(local.dlid) {
            return self.filter(packet);
        }
        if MULTICAST_LIDS.contains(&local.dlid) {
            self.filter(packet.clone());
        }
        self.transmit(packet, Trail::default());
    }

    /// Sends a packet to the cable, if the link can carry it.
    pub(crate) fn transmit(&mut self, packet: Packet, trail: Trail) {
        // A data packet is on VL15 only if its service level is mapped there, which discards it.
        let passes = if packet.headers().local.lane == MANAGEMENT_LANE {
            self.state() != LinkState::Down && packet.headers().base.qpn == 0
        } else {
            self.state() == LinkState::Active && packet.payload().len() <= self.settings.mtu()
        };
        if passes {
            self.counters.transmit_packets += 1;
            self.counters.transmit_words += packet.words();
            let bytes = packet.into_bytes();
            self.outgoing.push_back(Frame { bytes, trail });
        } else {
            self.counters.transmit_discards += 1;
        }
    }

    /// Hands a packet to the node's QPs as it is.
    pub(crate) fn deliver(&mut self, packet: Packet) {
        self.incoming.push_back((packet, Trail::default()));
    }

    fn filter(&mut self, packet: Packet) {
        if self.is_addressed_by(packet.headers()) {
            self.deliver(packet);
        }
    }

    pub(crate) fn is_addressed_by(&self, headers: &Headers) -> bool {
        let Headers { local, base, .. } = headers;
        let gid = headers.global.map(|global| global.destination);
        if local.lane == MANAGEMENT_LANE || base.qpn == 0 {
            local.lane == MANAGEMENT_LANE
                && base.qpn == 0
                && gid.is_none()
                && (local.dlid == PERMISSIVE_LID || self.owns_lid(local.dlid))
        } else if base.qpn == MULTICAST_QPN {
            MULTICAST_LIDS.contains(&local.dlid)
                && base.transport == Transport::Ud
                && gid.is_some_and(|gid| gid[0] == MULTICAST_GID_PREFIX)
        } else {
            self.owns_lid(local.dlid) && gid.is_none_or(|gid| self.owns_gid(gid))
        }
    }

    pub(crate) fn take_arrival(&mut self) -> Option<(Packet, Trail)> {
        self.incoming.pop_front()
    }

    pub(crate) fn take_delivery(&mut self) -> Option<Delivery> {
        let port = self.number;
        self.take_arrival()
            .map(|(packet, _)| Delivery { port, packet })
    }

    pub(crate) fn take_event(&mut self) -> Option<PortEvent> {
        let port = self.number;
        self.link
            .take_event()
            .map(|active| PortEvent { port, active })
    }

    fn path_mask(&self) -> u16 {
        (1 << self.settings.lmc) - 1
    }

    fn owns_lid(&self, lid: u16) -> bool {
        self.lid() != 0 && (lid ^ self.lid()) & !self.path_mask() == 0
    }

    /// The bits of `lid` that choose among this port's LIDs.
    pub(crate) fn path_bits(&self, lid: u16) -> u8 {
        (lid & self.path_mask()) as u8
    }

    /// The LID of this port that has these path bits.
    pub(crate) fn source_lid(&self, path_bits: u16) -> u16 {
        (self.lid() & !self.path_mask()) | (path_bits & self.path_mask())
    }

    fn owns_gid(&self, gid: Gid) -> bool {
        let gid = u128::from_be_bytes(gid);
        let (prefix, guid) = ((gid >> 64) as u64, gid as u64);
        [self.settings.gid_prefix, DEFAULT_GID_PREFIX].contains(&prefix)
            && guid != 0
            && self.guids.contains(&guid)
    }

    fn gid(&self, index: u8) -> Gid {
        let guid = self.guids.get(usize::from(index)).copied().unwrap_or(0);
        ((u128::from(self.settings.gid_prefix) << 64) | u128::from(guid)).to_be_bytes()
    }

    /// The route headers for a data packet from this port to `address`.
    pub(crate) fn route(&self, address: &Address) -> (LocalHeader, Option<GlobalHeader>) {
        let local = LocalHeader {
            lane: self.settings.lane(address.service_level),
            service_level: address.service_level,
            dlid: address.dlid,
            slid: self.source_lid(address.source_path_bits.into()),
        };
        let global = address.global.map(|route| GlobalHeader {
            traffic_class: route.traffic_class,
            flow_label: route.flow_label,
            hop_limit: route.hop_limit,
            source: self.gid(route.source_index),
            destination: route.destination,
        });
        (local, global)
    }
}
