// SPDX-License-Identifier: GPL-2.0

//! QP0 and QP1 of port 0. On a card, the driver does this between the QPs and the agents.

use super::directed::{self, Hop};
use super::Switch;
use crate::frame::Trail;
use crate::management::{class, header, method};
use crate::packet::{
    Body, GlobalHeader, Headers, LocalHeader, Packet, GSI_QKEY, MANAGEMENT_LANE, MASK_24,
    PERMISSIVE_LID,
};
use crate::{Mad, MadOrigin};
use std::time::Instant;

impl Switch {
    /// Takes a packet for port 0 that came in at `input`.
    pub(super) fn receive(&mut self, input: u8, packet: &Packet, now: Instant) {
        let headers = packet.headers();
        let (
            Body::Datagram {
                qkey, source_qpn, ..
            },
            Ok(mad),
        ) = (headers.body, Mad::try_from(packet.payload()))
        else {
            return;
        };
        if !self.port(0).is_addressed_by(headers) {
            return;
        }
        let local = headers.local;
        match (headers.base.qpn, mad[header::CLASS]) {
            (0, class::SUBNET_DIRECTED) => self.follow_route(input, local, mad, now),
            (0, class::SUBNET) => {
                if let Some(response) = self.ask_agent(input, local, &mad, now) {
                    self.send_by_lid(local.slid, local.service_level, &response, now);
                }
            }
            (1, class::PERFORMANCE) => {
                let Some(reply) = self.reply_headers(headers, qkey, source_qpn) else {
                    return;
                };
                if let Some(response) = self.ask_agent(input, local, &mad, now) {
                    let packet = self.number(reply, &response);
                    self.relay(0, packet, Trail::default(), now);
                }
            }
            _ => {}
        }
    }

    /// Checks the keys of a request to QP1, and addresses its response.
    fn reply_headers(&mut self, request: &Headers, qkey: u32, source_qpn: u32) -> Option<Headers> {
        let port = self.port(0);
        let index = port.match_pkey(request.base.pkey, None)?;
        if qkey != GSI_QKEY {
            port.settings.qkey_violations = port.settings.qkey_violations.saturating_add(1);
            return None;
        }
        let LocalHeader {
            dlid,
            slid,
            service_level,
            ..
        } = request.local;
        let mut reply = Headers::subnet_management(dlid, slid, service_level);
        // The relay chooses among the data lanes.
        reply.local.lane = 0;
        reply.global = request.global.map(|global| GlobalHeader {
            source: global.destination,
            destination: global.source,
            hop_limit: u8::MAX,
            ..global
        });
        (reply.base.pkey, reply.base.qpn) = (port.pkey(index), source_qpn);
        reply.body = Body::Datagram {
            qkey,
            source_qpn: 1,
            immediate: None,
        };
        Some(reply)
    }

    fn follow_route(&mut self, input: u8, local: LocalHeader, mut mad: Mad, now: Instant) {
        match directed::advance(&mut mad, input) {
            Hop::Port(output) if (1..=self.node.config.ports).contains(&output) => {
                let headers = Headers::subnet_management(PERMISSIVE_LID, PERMISSIVE_LID, 0);
                let packet = self.number(headers, &mad);
                self.port(output).transmit(packet, Trail::default());
            }
            Hop::Port(_) | Hop::Discard => self.port(input).counters.relay_errors += 1,
            Hop::Lid(lid) => self.send_by_lid(lid, local.service_level, &mad, now),
            hop @ (Hop::Agent | Hop::AgentByLid) => {
                let Some(mut response) = self.ask_agent(input, local, &mad, now) else {
                    return;
                };
                directed::turn(&mut response);
                match hop {
                    Hop::Agent => self.follow_route(input, local, response, now),
                    _ => self.send_by_lid(local.slid, local.service_level, &response, now),
                }
            }
        }
    }

    /// Returns the response, if there is one to send.
    fn ask_agent(&mut self, input: u8, local: LocalHeader, mad: &Mad, now: Instant) -> Option<Mad> {
        let origin = MadOrigin {
            check_m_key: true,
            source_lid: local.slid,
        };
        let tables = Some(&mut self.forwarding);
        let response = self.node.serve(input, mad, origin, now, tables).ok()?;
        if mad[header::METHOD] == method::TRAP_REPRESS {
            self.traps.repress(mad);
            return None;
        }
        Some(response)
    }

    /// Sends a subnet management packet by the forwarding table.
    pub(super) fn send_by_lid(&mut self, dlid: u16, service_level: u8, mad: &Mad, now: Instant) {
        let headers = Headers::subnet_management(self.port(0).lid(), dlid, service_level);
        let packet = self.number(headers, mad);
        self.relay(0, packet, Trail::default(), now);
    }

    /// Makes the next packet of QP0 or QP1.
    fn number(&mut self, mut headers: Headers, mad: &Mad) -> Packet {
        let next = &mut self.psns[usize::from(headers.local.lane != MANAGEMENT_LANE)];
        headers.base.psn = std::mem::replace(next, (*next + 1) & MASK_24);
        Packet::new(headers, mad)
    }
}
