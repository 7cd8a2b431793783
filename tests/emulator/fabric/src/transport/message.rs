// SPDX-License-Identifier: GPL-2.0

//! A send request under way: its checks, its packets and the responses that it needs.

use super::attributes::Service;
use super::context::Context;
use super::memory::{gather, scatter};
use super::psn_after;
use super::work::{Access, Gather, Operation, Remote, Segment, SendRequest, Status};
use crate::packet::{Body, Packet, Position, MANAGEMENT_LANE};

pub(super) const ATOMIC_SIZE: u32 = 8;

/// A Q_Key with this bit may come only from the QP's attributes.
const CONTROLLED_QKEY: u32 = 1 << 31;

/// Within a long message an ACK is asked for this often, to keep the window moving.
const ACK_INTERVAL: u32 = 16;

#[derive(Debug)]
pub(super) struct Message {
    pub request: SendRequest,
    pub length: u32,
    /// How many packets the QP had before this message. Unlike a PSN, it does not wrap.
    pub start: u64,
    pub first_psn: u32,
    /// The status that the request gets once all before it have completed.
    pub failure: Option<Status>,
    packets: u32,
}

impl Message {
    /// Checks a request, and gives it its PSNs if it passes.
    pub fn new(context: &mut Context<'_>, request: SendRequest, start: u64) -> Self {
        let checked = check(context, &request);
        let length = checked.unwrap_or(0);
        let packets = match request.operation {
            Operation::Raw { .. } => 1,
            _ => context.packets_for(length),
        };
        let first_psn = context.attributes.next_send_psn;
        if checked.is_ok() {
            context.attributes.next_send_psn = psn_after(first_psn, packets);
        }
        Self {
            request,
            length,
            start,
            first_psn,
            failure: checked.err(),
            packets,
        }
    }

    pub fn end(&self) -> u64 {
        self.start + u64::from(self.packets)
    }

    /// It is a read or an atomic, which no ACK can complete.
    pub fn fetches(&self) -> bool {
        fetches(&self.request)
    }

    /// Where packet `sequence` of the QP lies in this message: its index, offset and size.
    fn locate(&self, context: &Context<'_>, sequence: u64) -> (u32, u32, u32) {
        let index = (sequence - self.start) as u32;
        let offset = index.saturating_mul(context.mtu()).min(self.length);
        (index, offset, context.mtu().min(self.length - offset))
    }

    /// Sends packet `sequence` of the QP. Returns the next one, which for a read lies past all its
    /// responses.
    pub fn send(&self, context: &mut Context<'_>, sequence: u64) -> Result<u64, Status> {
        let request = &self.request;
        let (index, offset, size) = self.locate(context, sequence);
        let position = Position::new(index == 0, sequence + 1 == self.end());
        let immediate = request.immediate.filter(|_| position.ends());
        let rest = |remote: Remote| Segment {
            key: remote.key,
            address: remote.address.wrapping_add(offset.into()),
            length: self.length - offset,
        };

        let mut address = context.attributes.path.address;
        let mut base = context.base_header(psn_after(self.first_psn, index));
        let body = match request.operation {
            Operation::Send => Body::Send {
                position,
                immediate,
            },
            Operation::Write(remote) => Body::Write {
                position,
                target: position.starts().then(|| rest(remote)),
                immediate,
            },
            Operation::Read(remote) => Body::ReadRequest(rest(remote)),
            Operation::Atomic(remote, operation) => Body::Atomic(remote, operation),
            Operation::Datagram {
                address: destination,
                qpn,
                qkey,
            } => {
                (address, base.qpn) = (destination, qpn);
                Body::Datagram {
                    qkey: match qkey & CONTROLLED_QKEY {
                        0 => qkey,
                        _ => context.attributes.qkey,
                    },
                    source_qpn: context.mode.number,
                    immediate,
                }
            }
            Operation::Raw {
                management_lane,
                keep_source_lid,
            } => {
                self.send_raw(context, management_lane, keep_source_lid)?;
                return Ok(self.end());
            }
            Operation::Invalid(status) => return Err(status),
        };

        if self.fetches() {
            base.ack_request = true;
            context.send(address, base, body, &[]);
            return Ok(self.end());
        }
        let takes_receive = immediate.is_some() || !matches!(body, Body::Write { .. });
        base.solicited = request.solicited && position.ends() && takes_receive;
        base.ack_request =
            context.is_reliable() && (position.ends() || (index + 1) % ACK_INTERVAL == 0);
        let mut payload = gather(context.backend, &request.data, offset, size)?;
        if matches!(body, Body::Datagram { .. }) {
            context.backend.finish_datagram(request.id, &mut payload);
        }
        context.send(address, base, body, &payload);
        Ok(sequence + 1)
    }

    fn send_raw(
        &self,
        context: &mut Context<'_>,
        management_lane: bool,
        keep_source_lid: bool,
    ) -> Result<(), Status> {
        let bytes = gather(context.backend, &self.request.data, 0, self.length)?;
        let port = context.node.port_mut(context.attributes.path.port);
        let port = port.ok_or(Status::LocalQpOperation)?;
        let packet = Packet::finish(bytes, |local| {
            local.lane = match management_lane {
                true => MANAGEMENT_LANE,
                false => port.settings.lane(local.service_level),
            };
            if !keep_source_lid {
                local.slid = port.source_lid(local.slid);
            }
        });
        port.send(packet.map_err(|_| Status::LocalQpOperation)?);
        Ok(())
    }

    /// Stores the data of the response to packet `sequence` of the QP.
    pub fn store(
        &self,
        context: &mut Context<'_>,
        sequence: u64,
        response: &Packet,
    ) -> Result<(), Status> {
        let (_, offset, size) = self.locate(context, sequence);
        let list = self.request.data.iter().filter_map(Gather::segment);
        match (self.request.operation, response.headers().body) {
            (Operation::Read(_), Body::ReadResponse { position, .. })
                if position.ends() == (sequence + 1 == self.end())
                    && response.payload().len() == size as usize =>
            {
                scatter(context.backend, list, offset, response.payload())
            }
            (Operation::Atomic(..), Body::AtomicAcknowledge(_, original)) => {
                let bytes = context.attributes.reorder(original.to_be_bytes());
                scatter(context.backend, list, 0, &bytes)
            }
            _ => Err(Status::BadResponse),
        }
    }
}

fn fetches(request: &SendRequest) -> bool {
    matches!(
        request.operation,
        Operation::Read(_) | Operation::Atomic(..)
    )
}

/// Finds what is wrong with a request before any of it is sent. Returns its length.
fn check(context: &mut Context<'_>, request: &SendRequest) -> Result<u32, Status> {
    let attributes = &context.attributes;
    let can_fetch = attributes.initiator_depth > 0
        && request.data.iter().all(|piece| piece.segment().is_some());
    let lengths = match (context.mode.service, request.operation) {
        (_, Operation::Invalid(status)) => return Err(status),
        (Service::Rc | Service::Uc, Operation::Send | Operation::Write(_)) => {
            0..=attributes.max_message
        }
        (Service::Rc, Operation::Read(_)) if can_fetch => 0..=attributes.max_message,
        (Service::Rc, Operation::Atomic(..)) if can_fetch => ATOMIC_SIZE..=ATOMIC_SIZE,
        (Service::Ud, Operation::Datagram { .. })
        | (Service::Smi | Service::Gsi, Operation::Raw { .. }) => 0..=context.mtu(),
        _ => return Err(Status::LocalQpOperation),
    };
    let length = u32::try_from(request.data.iter().map(Gather::length).sum::<u64>())
        .ok()
        .filter(|length| lengths.contains(length))
        .ok_or(Status::LocalLength)?;

    let access = match fetches(request) {
        true => Access::LocalWrite,
        false => Access::LocalRead,
    };
    (request.data.iter().filter_map(Gather::segment))
        .filter(|segment| segment.length > 0)
        .try_for_each(|segment| context.backend.check(segment, access))
        .map_err(|_| Status::LocalProtection)?;
    Ok(length)
}
