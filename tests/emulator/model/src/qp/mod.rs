// SPDX-License-Identifier: GPL-2.0

//! Queue pairs: the card's side of them, and when each one runs. The transport is in `fabric`.

mod backend;
mod context;
mod early;
mod receive;
mod send;
mod transition;
mod wqe;

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::{Duration, Instant},
};

use fabric::{Delivery, Destination, Node, Service, State};
use serde_json::{json, Value};

use self::{
    backend::Backend,
    receive::ReceiveQueue,
    send::{Backlog, SendQueue},
};
pub use self::{
    receive::Posted,
    transition::Transition,
    wqe::{Descriptors, SMALLEST_STRIDE, UNIT},
};
use crate::{
    card::Card,
    eq::{self, event},
    layout::qpc,
    liberty::Liberty,
    memory::Footprint,
};

/// A mem-free card is not told of new receives, so it looks for some to flush this often.
const FLUSH_INTERVAL: Duration = Duration::from_millis(10);

/// How late a flush may begin.
const LATEST_FLUSH: Duration = Duration::from_millis(2);

/// How long a packet waits for Tavor's receive doorbell. Software may have rung it before the peer
/// sent the packet, but each card has a socket of its own, and these keep no common order.
const DOORBELL_GRACE: Duration = Duration::from_millis(50);

/// A packet stops waiting for its doorbell once this many others are held up behind it.
const MOST_HELD_UP: usize = 4096;

/// What a QP has apart from its transport.
struct Queues {
    number: u32,
    service: Service,
    /// The context as software last set it.
    context: [u8; qpc::SIZE],
    send: SendQueue,
    receive: ReceiveQueue,
    /// A completion was lost because its CQ had failed.
    lost_completion: bool,
}

struct Qp {
    transport: fabric::Qp,
    queues: Queues,
    footprint: Footprint,
    timer: Option<Instant>,
    scheduled: bool,
    /// When it may begin to flush, once it has been found in the error state.
    flush_from: Option<Instant>,
}

/// The QPs that are not in the reset state.
#[derive(Default)]
pub struct Qps {
    table: HashMap<u32, Box<Qp>>,
    /// The numbers that stand for port 1's QP0 and QP1.
    special: [Option<u32>; 2],
    runnable: VecDeque<u32>,
    timers: BTreeSet<(Instant, u32)>,
    /// Packets that have arrived, and until when each may wait.
    arrivals: VecDeque<(Instant, Delivery)>,
    backlog: Backlog,
}

impl Qps {
    pub fn count(&self) -> usize {
        self.table.len()
    }

    pub fn deadline(&self) -> Option<Instant> {
        let timer = self.timers.first().map(|timer| timer.0);
        timer
            .into_iter()
            .chain(self.arrivals.front().map(|arrival| arrival.0))
            .chain(self.backlog.due)
            .min()
    }
}

impl Card {
    fn qp_mut(&mut self, qpn: u32) -> Option<&mut Qp> {
        let qp = self
            .hca
            .qps
            .table
            .get_mut(&self.hca.profile.qps.index(qpn))?;
        (qp.queues.number == qpn).then_some(qp)
    }

    /// A QP's service and state, as the transcript shows them. One in reset has neither.
    pub fn describe_qp(&self, modifier: u32) -> Option<Value> {
        let index = self.hca.profile.qps.index(modifier);
        let transport = &self.hca.qps.table.get(&index)?.transport;
        Some(json!({
            "service": format!("{:?}", transport.service()),
            "state": format!("{:?}", transport.state()),
        }))
    }

    /// Takes a QP out of the table while `work` uses it together with the card, and then has it
    /// run.
    fn with_qp<T>(&mut self, qpn: u32, work: impl FnOnce(&mut Self, &mut Qp) -> T) -> Option<T> {
        self.lend_qp(qpn, |card, qp| {
            card.schedule(qp);
            work(card, qp)
        })
    }

    fn lend_qp<T>(&mut self, qpn: u32, work: impl FnOnce(&mut Self, &mut Qp) -> T) -> Option<T> {
        self.qp_mut(qpn)?;
        let index = self.hca.profile.qps.index(qpn);
        let mut qp = self.hca.qps.table.remove(&index)?;
        let result = work(self, &mut qp);
        self.hca.qps.table.insert(index, qp);
        Some(result)
    }

    fn schedule(&mut self, qp: &mut Qp) {
        if !std::mem::replace(&mut qp.scheduled, true) {
            self.hca.qps.runnable.push_back(qp.queues.number);
        }
    }

    fn set_timer(&mut self, qp: &mut Qp, due: Option<Instant>) {
        let timers = &mut self.hca.qps.timers;
        if let Some(old) = std::mem::replace(&mut qp.timer, due) {
            timers.remove(&(old, qp.queues.number));
        }
        timers.extend(due.map(|due| (due, qp.queues.number)));
    }

    /// Runs each QP that has something to do once, and tells whether any did.
    pub fn run_qps(&mut self, node: &mut Node) -> bool {
        let now = self.now;
        while let Some(&(_, qpn)) = self.hca.qps.timers.first().filter(|timer| timer.0 <= now) {
            self.hca.qps.timers.pop_first();
            self.with_qp(qpn, |_, qp| qp.timer = None);
        }
        let runnable = std::mem::take(&mut self.hca.qps.runnable);
        for &qpn in &runnable {
            self.lend_qp(qpn, |card, qp| card.run_qp(qp, node));
        }
        !runnable.is_empty()
    }

    fn delays_flush(&mut self, qp: &mut Qp) -> bool {
        if qp.transport.state() != State::Error {
            return false;
        }
        let from = *qp.flush_from.get_or_insert_with(|| {
            if self.takes(Liberty::LateFlush) {
                self.now + self.liberties.pause(LATEST_FLUSH)
            } else {
                self.now
            }
        });
        self.now < from
    }

    fn run_qp(&mut self, qp: &mut Qp, node: &mut Node) {
        let now = self.now;
        qp.scheduled = false;
        if self.delays_flush(qp) {
            return self.set_timer(qp, qp.flush_from);
        }
        qp.queues.send.running = qp.transport.state() == State::Rts;
        let next_look = self.look_ahead(qp);
        if qp
            .transport
            .run(&mut Backend::new(self, &mut qp.queues, None), node, now)
        {
            self.schedule(qp);
        }
        let failed = qp.transport.state() == State::Error;
        if qp.queues.lost_completion && !failed {
            qp.transport.set_state(State::Error);
            self.raise(eq::entry(event::QP_FATAL, qp.queues.number));
            self.schedule(qp);
        }
        let polls = failed && matches!(qp.queues.receive, ReceiveQueue::Ring(_));
        let due = if polls {
            Some(now + FLUSH_INTERVAL)
        } else {
            qp.transport.deadline()
        };
        self.set_timer(qp, due.into_iter().chain(next_look).min());
    }

    fn recipients(&self, delivery: &Delivery) -> Vec<u32> {
        let special = |kind: usize| {
            let first = self.hca.qps.special[kind];
            first
                .map(|first| first + u32::from(delivery.port) - 1)
                .into_iter()
                .collect()
        };
        match delivery.destination() {
            Destination::Smi => special(0),
            Destination::Gsi => special(1),
            Destination::Qp(qpn) => vec![qpn],
            Destination::Multicast(gid) => self.group_members(gid),
        }
    }

    /// Hands arrived packets to their QPs, and tells whether there were any.
    pub fn deliver(&mut self, node: &mut Node) -> bool {
        let now = self.now;
        let arrived = std::iter::from_fn(|| node.next_delivery());
        self.hca
            .qps
            .arrivals
            .extend(arrived.map(|delivery| (now + DOORBELL_GRACE, delivery)));
        let mut any = false;
        while let Some((patience, delivery)) = self.hca.qps.arrivals.pop_front() {
            let recipients = self.recipients(&delivery);
            let waited = now >= patience || self.hca.qps.arrivals.len() >= MOST_HELD_UP;
            if !self.variant.memfree()
                && delivery.consumes_receive()
                && recipients
                    .iter()
                    .any(|&qpn| self.awaits_doorbell(qpn, waited))
            {
                self.hca.qps.arrivals.push_front((patience, delivery));
                break;
            }
            for qpn in recipients {
                self.with_qp(qpn, |card, qp| {
                    let mut backend = Backend::new(card, &mut qp.queues, Some(&delivery.packet));
                    qp.transport.receive(&delivery, &mut backend, node, now);
                });
            }
            any = true;
        }
        any
    }
}
