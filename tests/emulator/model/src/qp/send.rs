// SPDX-License-Identifier: GPL-2.0

//! Send queues. WQEs are fetched when their doorbell rings, but see [`super::early`].

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fabric::SendRequest;

use super::{
    backend::Chain,
    early::Lookahead,
    wqe::{Link, UNIT},
    Queues,
};
use crate::{
    card::Card,
    doorbell::{Doorbell, Record},
    layout::{memfree_send_doorbell, qpc, record, tavor_send_doorbell},
    liberty::Liberty,
    report::Rule,
};

const LONGEST_DELAY: Duration = Duration::from_micros(500);

/// The doorbells that the card has yet to act on, and when it will.
#[derive(Debug, Default)]
pub struct Backlog {
    doorbells: Vec<Doorbell>,
    pub due: Option<Instant>,
}

/// A mem-free card's work queue: an array of WQEs, and a record that counts those posted.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub record: Record,
    pub base: u32,
    pub stride: u32,
    pub size: u32,
    /// How many WQEs have been fetched.
    pub counter: u16,
}

impl Array {
    pub fn address(&self, counter: u16) -> u32 {
        self.base
            .wrapping_add(u32::from(counter) % self.size * self.stride)
    }

    /// The address of the next WQE, which is thereby fetched.
    pub fn advance(&mut self) -> u32 {
        let address = self.address(self.counter);
        self.counter = self.counter.wrapping_add(1);
        address
    }
}

#[derive(Debug, Default)]
pub struct SendQueue {
    pub fetched: VecDeque<SendRequest>,
    pub array: Option<Array>,
    pub chain: Chain,
    pub ahead: Lookahead,
    /// Whether WQEs are being carried out. Those that are flushed may have been reused.
    pub running: bool,
}

impl Card {
    pub fn ring_send(&mut self, doorbell: Doorbell) {
        // A command that is under way could stop the QP before a late send has left.
        let idle = self.firmware.commands.in_flight() == 0;
        if idle && self.hca.qps.backlog.due.is_none() && self.takes(Liberty::LateFetch) {
            self.hca.qps.backlog.due = Some(self.now + self.liberties.pause(LONGEST_DELAY));
        }
        match self.hca.qps.backlog.due {
            Some(_) => self.hca.qps.backlog.doorbells.push(doorbell),
            None => self.answer_doorbell(doorbell),
        }
    }

    /// Acts on the backlog if it is due, or `anyway`, and tells whether it did.
    pub fn answer_doorbells(&mut self, anyway: bool) -> bool {
        let due = self.hca.qps.backlog.due;
        let acts = due.is_some_and(|due| anyway || due <= self.now) && self.working();
        if acts {
            for doorbell in std::mem::take(&mut self.hca.qps.backlog).doorbells {
                self.answer_doorbell(doorbell);
            }
        }
        acts
    }

    /// Drivers post without looking at a QP's state, so a doorbell for one in reset is no fault.
    fn answer_doorbell(&mut self, doorbell: Doorbell) {
        let qpn = tavor_send_doorbell::QPN.get(&doorbell.bytes);
        let rung = self.with_qp(qpn, |card, qp| {
            let queues = &mut qp.queues;
            if card.through_uar(doorbell, qpc::USR_PAGE.get(&queues.context), "QP", qpn) {
                let first = Link {
                    address: tavor_send_doorbell::NDA.get(&doorbell.bytes),
                    size: tavor_send_doorbell::NDS.get(&doorbell.bytes) as u8,
                    opcode: tavor_send_doorbell::NOPCODE.get(&doorbell.bytes) as u8,
                    fence: tavor_send_doorbell::F.is_set(&doorbell.bytes),
                    doorbell: true,
                };
                if let Some(array) = queues.send.array {
                    card.fetch_counted(queues, array, first, doorbell);
                } else if !card.settle_doorbell(queues, first.address) {
                    queues.send.chain.post();
                    card.fetch_chain(queues, first);
                    queues.send.ahead.attentive =
                        card.variant.worst_case && card.chooses(Liberty::EarlyLinks);
                }
            }
        });
        self.counters.ignored_doorbells += u64::from(rung.is_none());
    }

    /// Tavor follows the links up to a WQE that has a doorbell of its own.
    pub(super) fn fetch_chain(&self, queues: &mut Queues, first: Link) {
        let mut link = Some(first);
        while let Some(this) = link {
            if self.is_full(&queues.send) {
                return self.bad_wqe(queues.descriptors("send"), this.address, "is one too many");
            }
            let next = self.fetch_linked(queues, this);
            link = next.filter(|next| next.size != 0 && !next.doorbell);
        }
    }

    pub(super) fn is_full(&self, queue: &SendQueue) -> bool {
        queue.fetched.len() >> self.variant.log_queue_size() != 0
    }

    /// Adds a WQE to Tavor's latest batch, and returns the link in it.
    pub(super) fn fetch_linked(&self, queues: &mut Queues, this: Link) -> Option<Link> {
        let (request, next) = self.fetch_send(queues, this, queues.send.chain.batch());
        queues.send.fetched.push_back(request);
        queues.send.ahead.fetched(this.address, self.now);
        next
    }

    /// A mem-free card is told how many WQEs there are, and knows where.
    fn fetch_counted(
        &self,
        queues: &mut Queues,
        mut array: Array,
        first: Link,
        doorbell: Doorbell,
    ) {
        let qpn = queues.number;
        let counter = memfree_send_doorbell::WQE_COUNTER.get(&doorbell.bytes) as u16;
        let count = memfree_send_doorbell::WQE_CNT.get(&doorbell.bytes);
        let room = array.size.saturating_sub(queues.send.fetched.len() as u32);
        if counter != array.counter || !(1..=room).contains(&count) {
            return self.bad_doorbell(format_args!(
                "QP {qpn:#x} is rung for {count} WQEs from {counter}; it has room for {room} from {}",
                array.counter
            ));
        }
        let Ok(found) = self.read_record(array.record) else {
            return;
        };
        // Software may have posted more since it rang.
        let recorded = (record::COUNTER.get(&found) as u16).wrapping_sub(counter);
        if !(count..=array.size).contains(&recorded.into()) {
            let text = format!("QP {qpn:#x} is rung for {count} WQEs, its record has {recorded}");
            self.report.violation(Rule::Record, text);
        }
        let mut link = Some(Link {
            address: array.address(counter),
            ..first
        });
        for _ in 0..count {
            let address = array.advance();
            let this = link.unwrap_or(first);
            let misplaced = link.is_some() && this.address != address;
            if misplaced || usize::from(this.size) * UNIT > array.stride as usize {
                self.bad_wqe(
                    queues.descriptors("send"),
                    address,
                    "is not as its link describes it",
                );
            }
            let (request, next) = self.fetch_send(queues, Link { address, ..this }, 0);
            queues.send.fetched.push_back(request);
            link = next;
        }
        queues.send.array = Some(array);
    }
}
