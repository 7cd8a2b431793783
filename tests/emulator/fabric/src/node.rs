// SPDX-License-Identifier: GPL-2.0

//! A channel adapter or a switch as the subnet sees it: an identity and its ports.

use crate::packet::{Body, Packet, MULTICAST_QPN};
use crate::port::Role;
use crate::{Gid, Port, PortLimits};

/// Real cards have their system image GUID this far above the node GUID.
const SYSTEM_IMAGE_GUID_OFFSET: u64 = 3;

/// What a card's firmware knows about itself.
#[derive(Clone, Debug)]
pub struct NodeConfig {
    /// The node GUID. The GUID of an adapter's port is this plus its number.
    pub node_guid: u64,
    /// The number of ports that take a cable.
    pub ports: u8,
    /// The device ID in NodeInfo.
    pub device_id: u16,
    /// The revision in NodeInfo.
    pub revision: u32,
    /// The node description, of which 64 bytes are reported.
    pub description: String,
    /// The link speeds: 1 for SDR, 3 for SDR and DDR.
    pub speeds: u8,
    /// The most that a port can be opened with.
    pub limits: PortLimits,
}

/// A port has become active, or has stopped being so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortEvent {
    /// The port.
    pub port: u8,
    /// Whether it is active now.
    pub active: bool,
}

/// A packet that has passed a port's filters.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The port.
    pub port: u8,
    /// The packet.
    pub packet: Packet,
}

/// Whom a packet is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The port's QP0.
    Smi,
    /// The port's QP1.
    Gsi,
    /// The QP with this number.
    Qp(u32),
    /// Each QP that is attached to this group.
    Multicast(Gid),
}

impl Delivery {
    /// Whether the packet is one for which a QP takes a receive request.
    pub fn consumes_receive(&self) -> bool {
        match self.packet.headers().body {
            Body::Send { position, .. } => position.starts(),
            Body::Write { immediate, .. } => immediate.is_some(),
            Body::Datagram { .. } => true,
            _ => false,
        }
    }

    /// Whom the packet is for.
    pub fn destination(&self) -> Destination {
        let headers = self.packet.headers();
        match (headers.base.qpn, headers.global) {
            (0, _) => Destination::Smi,
            (1, _) => Destination::Gsi,
            (MULTICAST_QPN, Some(global)) => Destination::Multicast(global.destination),
            (qpn, _) => Destination::Qp(qpn),
        }
    }
}

/// A node's ports and management agents.
#[derive(Debug)]
pub struct Node {
    pub(crate) config: NodeConfig,
    pub(crate) system_image_guid: u64,
    pub(crate) is_switch: bool,
    ports: Vec<Port>,
}

impl Node {
    /// A channel adapter as it is after a reset, with its ports closed.
    pub fn new(config: NodeConfig) -> Self {
        Self::of_kind(config, false)
    }

    pub(crate) fn of_kind(config: NodeConfig, is_switch: bool) -> Self {
        let role = |number| match (is_switch, number) {
            (false, _) => Role::Adapter,
            (true, 0) => Role::Management,
            (true, _) => Role::External,
        };
        Self {
            system_image_guid: config.node_guid + SYSTEM_IMAGE_GUID_OFFSET,
            is_switch,
            ports: (u8::from(!is_switch)..=config.ports)
                .map(|number| Port::new(number, role(number), &config))
                .collect(),
            config,
        }
    }

    fn index(&self, number: u8) -> Option<usize> {
        usize::from(number).checked_sub((!self.is_switch).into())
    }

    /// The port with this number.
    pub fn port(&self, number: u8) -> Option<&Port> {
        self.ports.get(self.index(number)?)
    }

    /// The port with this number.
    pub fn port_mut(&mut self, number: u8) -> Option<&mut Port> {
        let index = self.index(number)?;
        self.ports.get_mut(index)
    }

    /// The ports that take a cable, from port 1 on.
    pub fn cabled_ports(&mut self) -> &mut [Port] {
        &mut self.ports[self.is_switch.into()..]
    }

    /// The port whose LID, GUID and M_Key stand for the port `through`.
    pub(crate) fn end_port(&self, through: u8) -> u8 {
        if self.is_switch {
            0
        } else {
            through
        }
    }

    /// Replaces the system image GUID.
    pub fn set_system_image_guid(&mut self, guid: u64) {
        self.system_image_guid = guid;
    }

    /// Takes the next change in a port's state.
    pub fn next_event(&mut self) -> Option<PortEvent> {
        self.ports.iter_mut().find_map(Port::take_event)
    }

    /// Takes the next packet for a QP: one from the cable, one that the port sent to itself, or a
    /// trap of its agent.
    pub fn next_delivery(&mut self) -> Option<Delivery> {
        self.ports.iter_mut().find_map(Port::take_delivery)
    }
}
