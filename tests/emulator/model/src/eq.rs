// SPDX-License-Identifier: GPL-2.0

//! Event queues.

use std::collections::HashMap;

use fabric::Access;

use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request},
    cq::Cq,
    doorbell::Doorbell,
    fault::{Overrun, Target},
    layout::{eq_doorbell, eqc, eqe, put},
    liberty::Liberty,
    memory::Footprint,
    report::{Category, Rule},
    ring::{Failure, Owner, Ring, ENTRY},
    tpt::Key,
};

/// The types of event.
pub mod event {
    pub const COMPLETION: u8 = 0x00;
    pub const PATH_MIGRATED: u8 = 0x01;
    pub const COMMUNICATION_ESTABLISHED: u8 = 0x02;
    pub const SEND_QUEUE_DRAINED: u8 = 0x03;
    pub const CQ_ERROR: u8 = 0x04;
    pub const QP_FATAL: u8 = 0x05;
    pub const PATH_MIGRATION_FAILED: u8 = 0x07;
    pub const CARD_FATAL: u8 = 0x08;
    pub const PORT_CHANGE: u8 = 0x09;
    pub const COMMAND: u8 = 0x0a;
    pub const OVERRUN: u8 = 0x0f;
    pub const INVALID_REQUEST: u8 = 0x10;
    pub const ACCESS_VIOLATION: u8 = 0x11;
    pub const LAST_WQE_REACHED: u8 = 0x13;
    pub const SRQ_LIMIT: u8 = 0x14;
}

const UNMAP: u32 = 1 << 31;

// The delivery states of a context.
const ARMED: u32 = 1;
const FIRED: u32 = 2;
const ALWAYS_ARMED: u32 = 3;
const STATE_MASK: u32 = 3;

// The commands of Tavor's doorbell.
const CONSUME_ONE: u32 = 1;
const ARM: u32 = 2;
const DISARM_CQ: u32 = 3;
const SET_INDEX: u32 = 4;
const ARM_ALWAYS: u32 = 5;

#[derive(Debug)]
pub struct Eq {
    context: [u8; eqc::SIZE],
    footprint: Footprint,
    pub ring: Ring,
    state: u32,
    /// How many entries there had been at its last interrupt.
    signalled: u64,
    /// How many events it had no room for, or came after it had stopped.
    pub lost: u64,
}

impl Eq {
    pub fn armed(&self) -> bool {
        self.state != FIRED
    }

    pub fn interrupt(&self) -> u32 {
        eqc::INTR.get(&self.context)
    }
}

#[derive(Debug, Default)]
pub struct Events {
    pub eqs: HashMap<u32, Eq>,
    /// The EQ that each type of event goes to.
    routes: HashMap<u8, u32>,
    /// Tavor's event cause register: the EQs that have fired.
    pub causes: u64,
}

/// An event that names a QP, CQ or SRQ.
pub fn entry(kind: u8, number: u32) -> [u8; ENTRY] {
    let mut entry = [0; ENTRY];
    put!(
        &mut entry,
        eqe {
            EVENT_TYPE: kind,
            NUMBER: number
        }
    );
    entry
}

impl Card {
    /// Sends an event to the EQ that is mapped for its type, and tells whether there is one.
    pub fn raise(&mut self, entry: [u8; ENTRY]) -> bool {
        let route = self.route(&entry);
        route.inspect(|&eqn| self.post_event(eqn, entry)).is_some()
    }

    /// The EQ that an event goes to.
    pub fn route(&self, entry: &[u8; ENTRY]) -> Option<u32> {
        match eqe::EVENT_TYPE.get(entry) as u8 {
            event::COMPLETION => self.cq(eqe::NUMBER.get(entry)).map(Cq::eqn),
            kind => self.hca.events.routes.get(&kind).copied(),
        }
    }

    pub fn post_event(&mut self, eqn: u32, entry: [u8; ENTRY]) {
        self.post_events(eqn, entry, 1);
    }

    /// The interrupt follows the last of them, so its handler cannot make room in between.
    pub fn post_events(&mut self, eqn: u32, entry: [u8; ENTRY], count: u32) {
        let mut written = false;
        for _ in 0..count {
            if self.write_event(eqn, entry) {
                written = true;
            } else {
                self.update_eq(eqn, |eq| eq.lost += 1);
            }
        }
        if written {
            self.fire_eq(eqn);
        }
    }

    /// Tells whether the EQ took the event.
    fn write_event(&mut self, eqn: u32, mut entry: [u8; ENTRY]) -> bool {
        let ring = self.hca.events.eqs.get(&eqn).map(|eq| eq.ring);
        let Some(mut ring) = ring.filter(|ring| ring.failure.is_none()) else {
            return false;
        };
        self.soil_event(&mut entry);
        self.faults.corrupt(Target::Eqe, &mut entry);
        self.report
            .log(Category::Event, format_args!("EQ {eqn}: {entry:02x?}"));
        let result = self.produce(&mut ring, &entry);
        match result {
            Ok(()) => self.update_eq(eqn, |eq| eq.ring = ring),
            Err(failure) => self.fail_eq(eqn, failure),
        }
        result.is_ok()
    }

    fn update_eq(&mut self, eqn: u32, change: impl FnOnce(&mut Eq)) {
        if let Some(eq) = self.hca.events.eqs.get_mut(&eqn) {
            change(eq);
        }
    }

    pub fn fail_eq(&mut self, eqn: u32, failure: Failure) {
        if failure == Failure::Overrun {
            self.report
                .violation(Rule::EqOverrun, format_args!("EQ {eqn} is full"));
            match self.faults.overrun {
                Overrun::Stop => {}
                Overrun::Announce => self.announce_overrun(eqn),
                Overrun::Drop => return,
            }
        }
        self.update_eq(eqn, |eq| eq.ring.failure = Some(failure));
    }

    /// Uses the one entry that a full ring has left.
    fn announce_overrun(&mut self, eqn: u32) {
        self.update_eq(eqn, |eq| eq.ring.ignore_overrun = true);
        self.post_event(eqn, entry(event::OVERRUN, 0));
    }

    /// Interrupts if the EQ is armed and not empty.
    fn fire_eq(&mut self, eqn: u32) {
        let eq = self.hca.events.eqs.get(&eqn);
        let Some(eq) = eq.filter(|eq| eq.armed() && eq.ring.outstanding() != 0) else {
            return;
        };
        let (number, stale) = (eq.interrupt(), eq.signalled == eq.ring.produced);
        // On a mem-free card's pin, the C driver can clear an interrupt whose entry it has not seen.
        let needed = self.variant.memfree() && number == self.variant.interrupt_pin();
        let spared = needed && !self.is_asked_for(Liberty::LazyArm);
        if stale && !spared && self.takes(Liberty::LazyArm) {
            return;
        }
        self.update_eq(eqn, |eq| {
            eq.signalled = eq.ring.produced;
            if eq.state == ARMED {
                eq.state = FIRED;
            }
        });
        self.hca.events.causes |= 1 << eqn;
        self.interrupt(number);
    }

    /// The ring of the EQ that a doorbell or register names.
    fn addressed_eq(&self, eqn: u32) -> Option<Ring> {
        let ring = self.hca.events.eqs.get(&eqn).map(|eq| eq.ring);
        if ring.is_none() && self.working() {
            self.bad_doorbell(format_args!("there is no EQ {eqn}"));
        }
        ring
    }

    pub fn arm_eq(&mut self, eqn: u32) {
        if self.addressed_eq(eqn).is_none() {
            return;
        }
        if !self.has_interrupt(self.hca.events.eqs[&eqn].interrupt()) {
            return self.bad_doorbell(format_args!("EQ {eqn} is armed but has no interrupt"));
        }
        self.update_eq(eqn, |eq| eq.state = ARMED);
        self.fire_eq(eqn);
        self.interrupt_in_vain(Some(eqn));
    }

    pub fn set_eq_index(&mut self, eqn: u32, index: u32) {
        let memfree = self.variant.memfree();
        self.consume_events(eqn, |ring| match ring.distance(index, memfree) {
            // An announced overrun fills every entry, so Tavor's index comes full circle.
            0 if !memfree && ring.failure.is_some() && ring.ignore_overrun => ring.outstanding(),
            distance => distance,
        });
    }

    fn consume_events(&mut self, eqn: u32, count: impl FnOnce(&Ring) -> u64) {
        if let Some(mut ring) = self.addressed_eq(eqn) {
            let count = count(&ring);
            self.consume(&mut ring, count);
            self.update_eq(eqn, |eq| eq.ring = ring);
        }
    }

    pub fn ring_eq(&mut self, doorbell: Doorbell) {
        let eqn = eq_doorbell::EQN.get(&doorbell.bytes);
        let parameter = eq_doorbell::EQ_PARAM.get(&doorbell.bytes);
        let Some(ring) = self.addressed_eq(eqn) else {
            return;
        };
        let uar = eqc::USR_PAGE.get(&self.hca.events.eqs[&eqn].context);
        if !self.through_uar(doorbell, uar, "EQ", eqn) {
            return;
        }
        match eq_doorbell::EQ_CMD.get(&doorbell.bytes) {
            CONSUME_ONE => self.consume_events(eqn, |_| 1),
            ARM => self.arm_eq(eqn),
            DISARM_CQ => self.disarm_cq(parameter),
            SET_INDEX if parameter <= ring.mask() => self.set_eq_index(eqn, parameter),
            ARM_ALWAYS => self.update_eq(eqn, |eq| eq.state = ALWAYS_ARMED),
            command => self.bad_doorbell(format_args!("EQ command {command} with {parameter:#x}")),
        }
    }

    /// An EQ whose ring is in the region with this index.
    pub fn eq_in_region(&self, index: u32) -> Option<u32> {
        let inside = |eq: &Eq| {
            eq.ring
                .key
                .is_some_and(|key| self.region_index(key.key) == index)
        };
        self.hca
            .events
            .eqs
            .iter()
            .find_map(|(&eqn, eq)| inside(eq).then_some(eqn))
    }

    pub fn sw2hw_eq(&mut self, request: &Request) -> Outcome {
        let context: [u8; eqc::SIZE] = request.context();
        let table = self.hca.profile.eqs;
        let eqn = table.claim(request.modifier, &self.hca.events.eqs)?;
        let (log_size, state) = (
            eqc::LOG_EQ_SIZE.get(&context),
            eqc::ST.get(&context) & STATE_MASK,
        );
        if !(1..=self.variant.log_eq_size()).contains(&log_size) {
            return Err(Refusal::BAD_PARAMETER);
        }
        let indices = eqc::CONSUMER_INDX.is_set(&context) || eqc::PRODUCER_INDX.is_set(&context);
        // An EQ that starts fired and is never armed needs no interrupt.
        let polled = state == FIRED && self.variant.memfree();
        let interrupts = polled || self.has_interrupt(eqc::INTR.get(&context));
        if eqn != request.modifier || state == 0 || indices || !interrupts {
            let text = "the number, state, indices or interrupt of the EQ make no sense";
            return Err(Refusal::bad_parameter(Rule::Command, text));
        }
        let pd = if self.variant.memfree() {
            eqc::MEMFREE_PD
        } else {
            self.check_uar(eqc::USR_PAGE.get(&context))?;
            eqc::TAVOR_PD
        };
        let key = Key {
            key: eqc::LKEY.get(&context),
            pd: pd.get(&context),
        };
        let key = eqc::TR.is_set(&context).then_some(key);
        let start = eqc::START_ADDRESS.get64(&context);
        let bytes = (ENTRY as u64) << log_size;
        if key.is_some_and(|key| {
            self.check_key(key, start, bytes, Access::LocalWrite)
                .is_err()
        }) {
            return Err(Refusal::bad_parameter(
                Rule::Command,
                "the key does not cover the ring",
            ));
        }
        let mut ring = Ring::new(Owner::Eq(eqn), key, start, log_size);
        ring.ignore_overrun = eqc::OI.is_set(&context);
        let footprint = self.settle(table.address(eqn), &context, Vec::new())?;
        self.hca.events.eqs.insert(
            eqn,
            Eq {
                context,
                footprint,
                ring,
                state,
                signalled: 0,
                lost: 0,
            },
        );
        Ok(Reply::None)
    }

    pub fn query_eq(&mut self, request: &Request) -> Outcome {
        let eq = self
            .hca
            .events
            .eqs
            .get(&request.modifier)
            .ok_or_else(|| request.not_owned())?;
        let mut context = eq.context;
        let (consumer, producer) = eq.ring.indices(self.variant.memfree());
        put!(
            &mut context,
            eqc {
                ST: eqc::ST.get(&eq.context) & !STATE_MASK | eq.state,
                STATUS: eq.ring.failure.map_or(0, |failure| failure as u8),
                CONSUMER_INDX: consumer,
                PRODUCER_INDX: producer,
            }
        );
        if !self.variant.memfree() {
            eqc::TAVOR_LOST_COUNT.set(&mut context, eq.lost as u32);
        }
        Ok(Reply::context(&eqc::LAYOUT, &context))
    }

    pub fn hw2sw_eq(&mut self, request: &Request) -> Outcome {
        let reply = self.query_eq(request)?;
        let eqn = request.modifier;
        let mapped = self.hca.events.routes.values().any(|&route| route == eqn);
        // No command points a CQ at another EQ, and a stopped EQ loses its events anyway.
        let works = self.hca.events.eqs[&eqn].ring.failure.is_none();
        if mapped || works && self.hca.cqs.values().any(|cq| cq.eqn() == eqn) {
            let text = format!("EQ {eqn} is taken back while events still go to it");
            self.report.violation(Rule::ObjectInUse, text);
        }
        if let Some(eq) = self.hca.events.eqs.remove(&eqn) {
            self.vacate(eq.footprint);
        }
        self.hca.events.causes &= !(1 << eqn);
        if self.hca.events.eqs.is_empty() {
            self.interrupts.lower();
        }
        Ok(reply.unless(request.no_output()))
    }

    pub fn map_eq(&mut self, request: &Request) -> Outcome {
        let eqn = request.modifier & !UNMAP;
        let events = &mut self.hca.events;
        if !events.eqs.contains_key(&eqn) {
            return Err(request.not_owned());
        }
        for kind in (0..u64::BITS as u8).filter(|kind| (request.in_param >> kind) & 1 != 0) {
            if request.modifier & UNMAP == 0 {
                events.routes.insert(kind, eqn);
            } else if events.routes.get(&kind) == Some(&eqn) {
                events.routes.remove(&kind);
            }
        }
        Ok(Reply::None)
    }
}
