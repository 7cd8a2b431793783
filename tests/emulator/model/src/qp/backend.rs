// SPDX-License-Identifier: GPL-2.0

//! What the card does for a QP's transport: it supplies requests and memory, and writes CQEs.

use fabric::{
    packet::{Packet, GRH_SIZE},
    Access, AccessError, Completion, Event, Outcome, Queue, ReceiveRequest, Received, Segment,
    SendRequest, Service, Status,
};

use super::{receive::ReceiveQueue, wqe::Tag, Queues};
use crate::{
    card::Card,
    eq::{self, event},
    layout::{cqe, put, qpc},
    liberty::Liberty,
    report::Category,
    tally::Purpose,
    tpt::Key,
};

const RECEIVE_ERROR: u8 = 0xfe;
const SEND_ERROR: u8 = 0xff;
/// The opcode in the CQE of whatever QP1 receives: a datagram with immediate data.
const GSI_OPCODE: u8 = 0x65;
/// A mem-free card's error CQE has no doorbell count, and leaves the field dirty.
const JUNK_COUNT: u16 = 0x5ba7;
const JUNK_LENGTH: u32 = 0x5ba7_5ba7;

/// Tavor reports a failure and the flush of all later WQEs of the queue in one CQE, which says how
/// many more doorbells software must pass as it walks the links. Each receive counts as one.
#[derive(Debug, Default)]
pub struct Chain {
    posted: u64,
    reported: u64,
}

impl Chain {
    /// Counts a doorbell, and returns the batch number of its WQEs.
    pub fn post(&mut self) -> u32 {
        self.posted += 1;
        self.batch()
    }

    /// The batch number of the latest doorbell.
    pub fn batch(&self) -> u32 {
        self.posted as u32 & Tag::BATCH_MASK
    }

    /// The doorbell count for a failed WQE, unless an earlier CQE covers it. A card that `may_split`
    /// can leave some doorbells to later CQEs.
    fn fail(&mut self, batch: u32, card: &mut Card, may_split: bool) -> Option<u16> {
        let later = (self.posted as u32).wrapping_sub(batch) & Tag::BATCH_MASK;
        let own = self.posted - u64::from(later);
        (own > self.reported).then(|| {
            let split = may_split && later != 0 && card.takes(Liberty::SplitFlush);
            let count = if split {
                card.liberties.dice.u32(..later)
            } else {
                later
            };
            self.reported = own + u64::from(count);
            count as u16
        })
    }
}

fn syndrome(status: Status) -> u8 {
    match status {
        Status::LocalLength => 0x01,
        Status::LocalQpOperation => 0x02,
        Status::LocalProtection => 0x04,
        Status::Flushed => 0x05,
        Status::BadResponse => 0x10,
        Status::LocalAccess => 0x11,
        Status::RemoteInvalidRequest => 0x12,
        Status::RemoteAccess => 0x13,
        Status::RemoteOperation => 0x14,
        Status::RetryExceeded => 0x15,
        Status::RnrRetryExceeded => 0x16,
    }
}

pub struct Backend<'a> {
    card: &'a mut Card,
    queues: &'a mut Queues,
    /// The packet that the QP is taking.
    arrived: Option<&'a Packet>,
}

impl<'a> Backend<'a> {
    pub fn new(card: &'a mut Card, queues: &'a mut Queues, arrived: Option<&'a Packet>) -> Self {
        Self {
            card,
            queues,
            arrived,
        }
    }

    fn key(&self, key: u32, access: Access) -> Key {
        // An SRQ's buffers are in its own domain. A QP that has one may also scatter reads.
        let own = Key {
            key,
            pd: qpc::PD.get(&self.queues.context),
        };
        match (&self.queues.receive, access) {
            (ReceiveQueue::Shared(srqn), Access::LocalWrite) => {
                let shared = self
                    .card
                    .hca
                    .srqs
                    .get(srqn)
                    .map(|srq| Key { key, pd: srq.pd() });
                shared
                    .filter(|&shared| self.card.is_in_domain(shared))
                    .unwrap_or(own)
            }
            _ => own,
        }
    }

    fn describe_message(&mut self, entry: &mut [u8], message: Received) {
        let gsi = self.queues.service == Service::Gsi;
        put!(
            entry,
            cqe {
                OPCODE: if gsi { GSI_OPCODE } else { message.opcode },
                BYTE_CNT: message.length,
                RQPN: message.source_qpn,
                RLID: message.source_lid,
                SL: message.service_level,
                ML_PATH: message.path_bits,
                G: message.global,
            }
        );
        match message.immediate.filter(|_| !gsi) {
            Some(immediate) => cqe::IMMEDIATE.set(entry, immediate),
            None => cqe::PKEY_INDX.set(entry, message.pkey_index),
        }
        if let (Service::Ud, Some(packet)) = (self.queues.service, self.arrived) {
            self.card.report_checksums(packet.payload(), entry);
        }
    }

    /// Fills in an error CQE, and tells whether one is due.
    fn describe_failure(
        &mut self,
        entry: &mut [u8],
        tag: Tag,
        queue: Queue,
        status: Status,
    ) -> bool {
        let count = match (queue, &mut self.queues.receive) {
            _ if self.card.variant.memfree() => Some(JUNK_COUNT),
            (Queue::Send, _) => {
                let send = &mut self.queues.send;
                send.chain
                    .fail(tag.batch, self.card, !send.ahead.has_withheld)
            }
            (Queue::Receive, ReceiveQueue::List(posted)) => {
                posted.chain.fail(tag.batch, self.card, true)
            }
            (Queue::Receive, _) => Some(0),
        };
        let Some(count) = count else { return false };
        put!(
            entry,
            cqe {
                OPCODE: if queue == Queue::Send {
                    SEND_ERROR
                } else {
                    RECEIVE_ERROR
                },
                SYNDROME: syndrome(status),
                DB_CNT: count,
            }
        );
        if let (Queue::Receive, ReceiveQueue::Ring(array)) = (queue, &self.queues.receive) {
            if self.card.variant.misreports_last_receive() && tag.address == array.address(u16::MAX)
            {
                cqe::WQE_ADR.set(entry, array.base.wrapping_sub(array.stride));
            }
        }
        if status != Status::Flushed {
            let text = format!(
                "QP {:#x}: {queue:?} fails with {status:?}",
                self.queues.number
            );
            self.card.report.log(Category::Error, text);
        }
        true
    }
}

impl fabric::Backend for Backend<'_> {
    fn next_send(&mut self) -> Option<SendRequest> {
        let request = self.queues.send.fetched.pop_front()?;
        Some(self.card.refetch_send(self.queues, request))
    }

    fn next_receive(&mut self) -> Option<ReceiveRequest> {
        let place = self.queues.descriptors("receive");
        match &mut self.queues.receive {
            ReceiveQueue::List(posted) if self.arrived.is_some() => {
                Some(self.card.refetch_receive(place, posted.pop()?))
            }
            ReceiveQueue::List(posted) => posted.pop(),
            ReceiveQueue::Ring(array) => self.card.take_from_ring(array, place),
            ReceiveQueue::Shared(srqn) => self.card.take_from_srq(*srqn),
        }
    }

    fn check(&mut self, segment: Segment, access: Access) -> Result<(), AccessError> {
        let key = self.key(segment.key, access);
        let checked = self
            .card
            .check_key(key, segment.address, segment.length.into(), access);
        checked.map_err(|_| AccessError)
    }

    fn read(
        &mut self,
        key: u32,
        at: u64,
        data: &mut [u8],
        access: Access,
    ) -> Result<(), AccessError> {
        self.card
            .read_by_key(Purpose::Data, self.key(key, access), at, data, access)
            .map_err(|_| AccessError)
    }

    fn write(&mut self, key: u32, at: u64, data: &[u8], access: Access) -> Result<(), AccessError> {
        self.card
            .write_by_key(Purpose::Data, self.key(key, access), at, data, access)
            .map_err(|_| AccessError)
    }

    fn finish_datagram(&mut self, id: u64, payload: &mut [u8]) {
        self.card
            .insert_checksums(Tag::unpack(id).checksums, payload);
    }

    fn absent_grh(&mut self) -> Option<[u8; GRH_SIZE]> {
        let taken = self.card.takes(Liberty::JunkGrh);
        taken.then(|| std::array::from_fn(|_| self.card.liberties.dice.u8(..)))
    }

    fn complete(&mut self, completion: Completion) {
        self.queues.send.running &= !matches!(completion.outcome, Outcome::Failed(..));
        let Some(completion) = self.queues.send.ahead.admit(completion) else {
            return;
        };
        let tag = Tag::unpack(completion.id);
        let mut entry = [0; cqe::SIZE];
        put!(
            &mut entry,
            cqe {
                MY_QPN: self.queues.number,
                WQE_ADR: tag.address
            }
        );
        if !self.card.variant.memfree() {
            cqe::WQE_SIZE.set(&mut entry, tag.size);
        }
        let (queue, solicited) = match completion.outcome {
            Outcome::Sent { length } => {
                // Drivers pass on the count of a read, and libmthca that of an atomic too.
                let needed = tag.fetches() && !self.card.is_asked_for(Liberty::SendLength);
                let junk = !needed && self.card.takes(Liberty::SendLength);
                put!(
                    &mut entry,
                    cqe {
                        S: true,
                        OPCODE: tag.opcode,
                        BYTE_CNT: if junk { JUNK_LENGTH } else { length }
                    }
                );
                (Queue::Send, false)
            }
            Outcome::Received(message) => {
                self.describe_message(&mut entry, message);
                (Queue::Receive, message.solicited)
            }
            Outcome::Failed(queue, status) => {
                if !self.describe_failure(&mut entry, tag, queue, status) {
                    return;
                }
                (queue, true)
            }
        };
        self.card
            .soil_completion(&mut entry, self.queues.service, self.arrived);
        let cq = if queue == Queue::Send {
            qpc::CQN_SND
        } else {
            qpc::CQN_RCV
        };
        let taken = self
            .card
            .complete(cq.get(&self.queues.context), entry, solicited);
        self.queues.lost_completion |= !taken;
    }

    fn event(&mut self, event: Event) {
        let kind = match event {
            Event::PathMigrated => {
                self.queues.migrate();
                event::PATH_MIGRATED
            }
            Event::PathMigrationFailed => event::PATH_MIGRATION_FAILED,
            Event::CommunicationEstablished => event::COMMUNICATION_ESTABLISHED,
            Event::SendQueueDrained => event::SEND_QUEUE_DRAINED,
            Event::InvalidRequest => event::INVALID_REQUEST,
            Event::AccessViolation => event::ACCESS_VIOLATION,
            Event::LastWqeReached => event::LAST_WQE_REACHED,
        };
        self.card.raise(eq::entry(kind, self.queues.number));
    }
}
