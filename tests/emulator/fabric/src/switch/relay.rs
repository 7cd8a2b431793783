// SPDX-License-Identifier: GPL-2.0

//! Forwarding by LID.

use super::Switch;
use crate::frame::Trail;
use crate::packet::{Packet, MANAGEMENT_LANE, MULTICAST_LIDS, PERMISSIVE_LID};
use std::time::Instant;

impl Switch {
    /// Passes on a packet that has come in at `input`, which is 0 for the switch's own.
    pub(super) fn relay(&mut self, input: u8, packet: Packet, mut trail: Trail, now: Instant) {
        let headers = packet.headers();
        let is_data = headers.local.lane != MANAGEMENT_LANE;
        if is_data && !self.port(input).lets_in(headers.base.pkey) {
            return;
        }
        let outputs = match headers.local.dlid {
            _ if !trail.visit(self.guid()) => {
                self.looped += 1;
                Vec::new()
            }
            PERMISSIVE_LID if is_data => Vec::new(),
            PERMISSIVE_LID => vec![0],
            dlid if !is_data && MULTICAST_LIDS.contains(&dlid) => Vec::new(),
            dlid => self.forwarding.outputs(input, dlid),
        };
        // A group whose only member is the sender has nowhere to go, and that is no error.
        if outputs.is_empty() && !(is_data && MULTICAST_LIDS.contains(&headers.local.dlid)) {
            self.port(input).counters.relay_errors += 1;
        }
        for output in outputs {
            match output {
                0 => self.receive(input, &packet, now),
                _ if is_data => self.send_data(input, output, packet.clone(), trail.clone()),
                _ => self.port(output).transmit(packet.clone(), trail.clone()),
            }
        }
    }

    fn send_data(&mut self, input: u8, output: u8, mut packet: Packet, trail: Trail) {
        let service_level = packet.headers().local.service_level;
        let lane = self.forwarding.lane(input, output, service_level);
        let port = self.port(output);
        if !port.settings.operates(lane) {
            port.counters.transmit_discards += 1;
        } else if port.lets_out(packet.headers().base.pkey) {
            packet.set_lane(lane);
            port.transmit(packet, trail);
        }
    }
}
