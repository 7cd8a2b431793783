// SPDX-License-Identifier: GPL-2.0

//! A switch with a linear forwarding table and a base port 0.

mod agent;
mod directed;
mod relay;
mod traps;

use crate::management::Forwarding;
use crate::{LinkState, Node, NodeConfig, Port};
use std::time::Instant;

/// A switch. Packets wait in it only from a [`Cable::carry`](crate::Cable::carry) to the next
/// [`Switch::step`].
#[derive(Debug)]
pub struct Switch {
    node: Node,
    forwarding: Forwarding,
    traps: traps::Traps,
    /// The next PSNs of QP0 and QP1.
    psns: [u32; 2],
    looped: u64,
}

impl Switch {
    /// The most ports that take a cable. In a forwarding table, the next number means no port.
    pub const MAX_PORTS: u8 = 254;

    /// A switch that has just been powered on, with its ports polling.
    pub fn new(mut config: NodeConfig) -> Self {
        config.ports = config.ports.min(Self::MAX_PORTS);
        let limits = config.limits;
        let mut switch = Self {
            forwarding: Forwarding::new(config.ports),
            node: Node::of_kind(config, true),
            traps: traps::Traps::default(),
            psns: [0; 2],
            looped: 0,
        };
        for port in switch.node.cabled_ports() {
            port.open(limits);
            port.link.fall_silent();
        }
        let own = switch.port(0);
        own.open(limits);
        own.link.sense(own.signal());
        own.link.set_state(LinkState::Active);
        switch
    }

    /// Drops every link, and forgets all settings and counts.
    pub fn reboot(&mut self) {
        *self = Self::new(self.node.config.clone());
    }

    /// Its ports.
    pub fn node(&mut self) -> &mut Node {
        &mut self.node
    }

    /// Its node GUID.
    pub fn guid(&self) -> u64 {
        self.node.config.node_guid
    }

    /// How many packets it has dropped because they had passed it before.
    pub fn looped(&self) -> u64 {
        self.looped
    }

    /// Forwards or answers all that has arrived, and sends the traps that are due. Returns whether
    /// anything happened.
    pub fn step(&mut self, now: Instant) -> bool {
        let (mut progress, mut link_changed) = (false, false);
        for input in 1..=self.node.config.ports {
            while let Some((packet, trail)) = self.port(input).take_arrival() {
                self.relay(input, packet, trail, now);
                progress = true;
            }
            let port = self.port(input);
            link_changed |= std::mem::take(&mut port.link_changed);
            // Events are for a host, and there is none.
            while port.take_event().is_some() {}
        }
        if link_changed {
            self.report_link_change(now);
        }
        progress | self.send_traps(now)
    }

    fn port(&mut self, number: u8) -> &mut Port {
        let port = self.node.port_mut(number);
        port.expect("numbers from tables and packets are checked first")
    }
}
