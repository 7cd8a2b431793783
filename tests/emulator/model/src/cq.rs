// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request, Status},
    doorbell::{Doorbell, Record, RecordKind},
    eq::{self, event},
    fault::Target,
    layout::{cq_doorbell, cqc, eqe, put, query_dev_lim, record, resize_cq, Field},
    memory::Footprint,
    report::{Category, Rule},
    ring::{Failure, Owner, Ring, ENTRY},
    tpt::Key,
};

const TAVOR_CONSUME: u32 = 1;
const TAVOR_ARM: u32 = 2;
const TAVOR_ARM_SOLICITED: u32 = 3;
const TAVOR_SET_INDEX: u32 = 4;
/// As the parameter of Tavor's arming commands: go by the consumer index.
const TAVOR_LAST_POLLED: u32 = u32::MAX;
const MEMFREE_ARM_SOLICITED: u32 = 1;
const MEMFREE_ARM: u32 = 2;

const SYNDROME_OVERRUN: u8 = 1;
const SYNDROME_ACCESS: u8 = 2;

/// The delivery state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arming {
    Disarmed,
    Armed,
    Solicited,
    /// Tavor ignores requests until the event is acknowledged, and mem-free cards ignore those
    /// with the same sequence number. Either way a CQ has at most one event in its EQ.
    Fired,
}

impl Arming {
    /// The value that a context shows.
    fn code(self, memfree: bool) -> u8 {
        match (self, memfree) {
            (Self::Disarmed, _) => 0x0,
            (Self::Armed, false) => 0x1,
            (Self::Armed, true) => 0x9,
            (Self::Solicited, false) => 0x4,
            (Self::Solicited, true) => 0x6,
            (Self::Fired, _) => 0xa,
        }
    }
}

#[derive(Debug)]
pub struct Cq {
    pub number: u32,
    context: [u8; cqc::SIZE],
    footprint: Footprint,
    pub ring: Ring,
    pub arming: Arming,
    /// The sequence number of the last request for an event.
    sequence: u32,
    /// How many entries there had been when the last solicited one was added.
    solicited: u64,
    index_record: Option<Record>,
    arm_record: Option<Record>,
    /// How many work queues complete here.
    pub users: u32,
    pub events: u64,
}

impl Cq {
    pub fn eqn(&self) -> u32 {
        cqc::C_EQN.get(&self.context)
    }

    pub fn uar(&self) -> u32 {
        cqc::USR_PAGE.get(&self.context)
    }
}

impl Card {
    pub fn cq(&self, cqn: u32) -> Option<&Cq> {
        self.hca
            .cqs
            .get(&self.hca.profile.cqs.index(cqn))
            .filter(|cq| cq.number == cqn)
    }

    pub fn cq_mut(&mut self, cqn: u32) -> Option<&mut Cq> {
        self.hca
            .cqs
            .get_mut(&self.hca.profile.cqs.index(cqn))
            .filter(|cq| cq.number == cqn)
    }

    /// A CQ's ring, with the consumer index that a mem-free card finds in its record.
    pub fn current_ring(&self, cq: &Cq) -> Ring {
        self.ring_after(
            cq,
            cq.index_record
                .and_then(|place| self.peek_record(place).ok()),
        )
    }

    fn ring_after(&self, cq: &Cq, record: Option<[u8; record::SIZE]>) -> Ring {
        let mut ring = cq.ring;
        if let Some(record) = record {
            self.consume(
                &mut ring,
                cq.ring.distance(record::COUNTER.get(&record), true),
            );
        }
        ring
    }

    /// Adds a completion, and tells whether the CQ took it.
    pub fn complete(&mut self, cqn: u32, mut entry: [u8; ENTRY], solicited: bool) -> bool {
        let Some(cq) = self.cq(cqn).filter(|cq| cq.ring.failure.is_none()) else {
            return false;
        };
        let record = cq
            .index_record
            .and_then(|place| self.read_record(place).ok());
        let mut ring = self.ring_after(cq, record);
        self.faults.corrupt(Target::Cqe, &mut entry);
        self.report.log(
            Category::Completion,
            format_args!("CQ {cqn:#x}: {entry:02x?}"),
        );
        if let Err(failure) = self.produce(&mut ring, &entry) {
            self.fail_cq(cqn, failure);
            return false;
        }
        self.counters.completions += 1;
        if let Some(cq) = self.cq_mut(cqn) {
            cq.ring = ring;
            if solicited {
                cq.solicited = ring.produced;
            }
        }
        self.fire_cq(cqn, ring.produced - 1);
        true
    }

    pub fn fail_cq(&mut self, cqn: u32, failure: Failure) {
        let Some(cq) = self.cq_mut(cqn) else { return };
        cq.ring.failure = Some(failure);
        let error_eq = cqc::E_EQN.get(&cq.context);
        self.counters.cq_errors += 1;
        self.report
            .log(Category::Error, format_args!("CQ {cqn:#x}: {failure:?}"));
        let mut entry = eq::entry(event::CQ_ERROR, cqn);
        let overrun = failure == Failure::Overrun;
        eqe::SYNDROME.set(
            &mut entry,
            if overrun {
                SYNDROME_OVERRUN
            } else {
                SYNDROME_ACCESS
            },
        );
        if self.variant.memfree() {
            self.raise(entry);
        } else {
            self.post_event(error_eq, entry);
        }
    }

    /// Raises the completion event if the CQ is armed for one of its entries after `seen`.
    fn fire_cq(&mut self, cqn: u32, seen: u64) {
        let Some(cq) = self.cq_mut(cqn) else { return };
        let wanted = match cq.arming {
            Arming::Armed => cq.ring.produced,
            Arming::Solicited => cq.solicited,
            Arming::Disarmed | Arming::Fired => return,
        };
        if wanted > seen {
            cq.arming = Arming::Fired;
            cq.events += 1;
            let eqn = cq.eqn();
            self.post_event(eqn, eq::entry(event::COMPLETION, cqn));
        }
    }

    /// Tavor's acknowledgement of an event, which may come after the CQ has gone.
    pub fn disarm_cq(&mut self, cqn: u32) {
        if let Some(cq) = self.cq_mut(cqn).filter(|cq| cq.arming == Arming::Fired) {
            cq.arming = Arming::Disarmed;
        }
    }

    pub fn ring_cq(&mut self, doorbell: Doorbell) {
        let cqn = cq_doorbell::CQN.get(&doorbell.bytes);
        let Some(cq) = self.cq(cqn) else {
            return self.bad_doorbell(format_args!("there is no CQ {cqn:#x}"));
        };
        if !self.through_uar(doorbell, cq.uar(), "CQ", cqn) {
            return;
        }
        let parameter = cq_doorbell::CQ_PARAM.get(&doorbell.bytes);
        let sequence = cq_doorbell::CMD_SN.get(&doorbell.bytes);
        let mut ring = cq.ring;
        let command = cq_doorbell::CMD.get(&doorbell.bytes);
        let (solicited, unseen) = match (self.variant.memfree(), command) {
            (false, TAVOR_CONSUME | TAVOR_SET_INDEX) => {
                let count = match command {
                    TAVOR_CONSUME => u64::from(parameter) + 1,
                    _ => ring.distance(parameter, false),
                };
                self.consume(&mut ring, count);
                if let Some(cq) = self.cq_mut(cqn) {
                    cq.ring = ring;
                }
                return;
            }
            (false, TAVOR_ARM | TAVOR_ARM_SOLICITED) => {
                let unseen = match parameter {
                    TAVOR_LAST_POLLED => ring.outstanding(),
                    last => (ring.position.wrapping_sub(last + 1) & ring.mask()).into(),
                };
                (command == TAVOR_ARM_SOLICITED, unseen)
            }
            (true, MEMFREE_ARM | MEMFREE_ARM_SOLICITED) if self.arm_is_recorded(cq) => (
                command == MEMFREE_ARM_SOLICITED,
                ring.position.wrapping_sub(parameter).into(),
            ),
            (true, MEMFREE_ARM | MEMFREE_ARM_SOLICITED) => return,
            _ => return self.bad_doorbell(format_args!("command {command} for CQ {cqn:#x}")),
        };
        match ring
            .produced
            .checked_sub(unseen)
            .filter(|_| unseen <= i32::MAX as u64)
        {
            Some(seen) => self.arm_cq(cqn, solicited, sequence, seen),
            None => self.report.violation(
                Rule::ConsumerIndex,
                format_args!(
                    "CQ {cqn:#x} is armed at {parameter}, past {}",
                    ring.position
                ),
            ),
        }
    }

    /// The card may drop a doorbell and go by the record, so that has to be written first.
    fn arm_is_recorded(&self, cq: &Cq) -> bool {
        let Some(Ok(found)) = cq.arm_record.map(|place| self.read_record(place)) else {
            return false;
        };
        let recorded = record::CMD.is_set(&found);
        if !recorded {
            let text = format!("CQ {:#x} is armed without its record", cq.number);
            self.report.violation(Rule::Record, text);
        }
        recorded
    }

    fn arm_cq(&mut self, cqn: u32, solicited: bool, sequence: u32, seen: u64) {
        let Some(cq) = self.cq_mut(cqn) else { return };
        if cq.arming == Arming::Fired && (cq.arm_record.is_none() || cq.sequence == sequence) {
            return;
        }
        cq.sequence = sequence;
        let narrow = solicited && cq.arming != Arming::Armed;
        cq.arming = if narrow {
            Arming::Solicited
        } else {
            Arming::Armed
        };
        self.fire_cq(cqn, seen);
    }

    pub fn sw2hw_cq(&mut self, request: &Request) -> Outcome {
        let context: [u8; cqc::SIZE] = request.context();
        let (table, number) = (self.hca.profile.cqs, request.modifier);
        let index = table.claim(number, &self.hca.cqs)?;
        let (uar, log_size) = (cqc::USR_PAGE.get(&context), cqc::LOG_CQ_SIZE.get(&context));
        self.check_uar(uar)?;
        if log_size > self.variant.limit(query_dev_lim::LOG_MAX_CQ_SZ) {
            return Err(Refusal::BAD_PARAMETER);
        }
        let memfree = self.variant.memfree();
        let exists = |eqn| self.hca.events.eqs.contains_key(&eqn);
        if !exists(cqc::C_EQN.get(&context)) || !memfree && !exists(cqc::E_EQN.get(&context)) {
            return Err(Refusal::bad_parameter(
                Rule::Command,
                "the CQ names an absent EQ",
            ));
        }
        if cqc::CQN.get(&context) != number || cqc::CONSUMER_INDX.is_set(&context) {
            let text = "the context has another number, or a consumer index";
            return Err(Refusal::bad_parameter(Rule::Command, text));
        }
        let locate =
            |field: Field, kind| self.locate_record(uar, field.get(&context), kind, number);
        let index_record = locate(cqc::CQ_CI_DB_RECORD, RecordKind::CqIndex)?;
        let arm_record = locate(cqc::CQ_STATE_DB_RECORD, RecordKind::CqArm)?;

        // A process chooses the key, so a bad one is an error of the CQ when it is first used.
        let key = Key {
            key: cqc::L_KEY.get(&context),
            pd: cqc::PD.get(&context),
        };
        let key = (memfree || cqc::TR.is_set(&context)).then_some(key);
        let start = cqc::START_ADDRESS.get64(&context);
        let mut ring = Ring::new(Owner::Cq(number), key, start, log_size);
        ring.ignore_overrun = cqc::OI.is_set(&context);
        ring.posted_index = !memfree;
        let held = index_record
            .iter()
            .chain(&arm_record)
            .map(Record::range)
            .collect();
        let cq = Cq {
            number,
            context,
            footprint: self.settle(table.address(index), &context, held)?,
            ring,
            arming: Arming::Disarmed,
            sequence: 0,
            solicited: 0,
            index_record,
            arm_record,
            users: 0,
            events: 0,
        };
        self.hca.cqs.insert(index, cq);
        Ok(Reply::None)
    }

    pub fn query_cq(&mut self, request: &Request) -> Outcome {
        let cq = self
            .cq(request.modifier)
            .ok_or_else(|| request.not_owned())?;
        let ring = self.current_ring(cq);
        let (consumer, producer) = ring.indices(self.variant.memfree());
        let mut context = cq.context;
        put!(
            &mut context,
            cqc {
                ST: cq.arming.code(self.variant.memfree()),
                STATUS: ring.failure.map_or(0, |failure| failure as u8),
                CONSUMER_INDX: consumer,
                PRODUCER_INDX: producer,
            }
        );
        Ok(Reply::context(&cqc::LAYOUT, &context))
    }

    pub fn hw2sw_cq(&mut self, request: &Request) -> Outcome {
        let reply = self.query_cq(request)?;
        if let Some(cq) = self
            .hca
            .cqs
            .remove(&self.hca.profile.cqs.index(request.modifier))
        {
            if cq.users != 0 {
                let text = format!("CQ {:#x} is taken back from under a QP", cq.number);
                self.report.violation(Rule::ObjectInUse, text);
            }
            self.vacate(cq.footprint);
        }
        Ok(reply.unless(request.no_output()))
    }

    /// Later entries go to the new ring. Software moves the outstanding ones.
    pub fn resize_cq(&mut self, request: &Request) -> Outcome {
        let cq = self
            .cq(request.modifier)
            .ok_or_else(|| request.not_owned())?;
        let mut ring = self.current_ring(cq);
        if !self.variant.memfree() {
            ring.position &= ring.mask();
        }
        let key = resize_cq::L_KEY.get(&request.input);
        ring.key = ring.key.map(|old| Key { key, ..old });
        ring.start = resize_cq::START_ADDRESS.get64(&request.input);
        ring.log_size = resize_cq::LOG_CQ_SIZE.get(&request.input);
        if ring.log_size > self.variant.limit(query_dev_lim::LOG_MAX_CQ_SZ) {
            return Err(Refusal::BAD_PARAMETER);
        }
        if ring.outstanding() > ring.mask().into() {
            return Err(Status::BadSize.into());
        }
        if let Some(cq) = self.cq_mut(request.modifier) {
            cq.ring = ring;
            put!(
                &mut cq.context,
                cqc {
                    L_KEY: key,
                    START_ADDRESS: ring.start,
                    LOG_CQ_SIZE: ring.log_size,
                }
            );
        }
        Ok(Reply::None)
    }
}
