// SPDX-License-Identifier: GPL-2.0

//! Tavor's liberty of following a send queue's links ahead of their doorbell.
//!
//! Software may reuse a WQE as soon as it has completed, and the doorbell names only the first of
//! a list. So a WQE runs early only once the link in it has been read, or the rest could be lost.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fabric::{Backend as _, Completion, Outcome, Queue, State};

use super::{backend::Backend, wqe::Link, Qp, Queues};
use crate::{card::Card, liberty::Liberty};

/// How often the card looks at a link, and for how long after it last fetched from that queue.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
const ATTENTION: Duration = Duration::from_secs(1);
/// A worst-case card looks for less long, and only after some doorbells, to spare the host.
const BRIEF_ATTENTION: Duration = Duration::from_millis(2);

/// How far a send queue has been fetched.
#[derive(Debug, Default)]
pub struct Lookahead {
    /// The address of the last WQE that was fetched, and when that was.
    tail: Option<(u32, Instant)>,
    /// The link in that WQE, if it has been read ahead.
    next: Option<Link>,
    /// The first WQE of each list that was begun before its doorbell.
    unrung: VecDeque<u32>,
    failure: Option<Completion>,
    /// The flushed WQEs behind a failure have been dropped, so its CQE has to cover them all.
    pub has_withheld: bool,
    /// Whether a worst-case card has chosen to look.
    pub attentive: bool,
}

impl Lookahead {
    pub fn fetched(&mut self, address: u32, now: Instant) {
        (self.tail, self.next) = (Some((address, now)), None);
    }

    /// Returns a completion, unless it has to wait for a doorbell. One error CQE stands for all
    /// later WQEs, which software finds by their links, so each list must be whole by then.
    pub fn admit(&mut self, completion: Completion) -> Option<Completion> {
        if self.unrung.is_empty() || !matches!(completion.outcome, Outcome::Failed(Queue::Send, _))
        {
            return Some(completion);
        }
        self.has_withheld = true;
        self.failure.get_or_insert(completion);
        None
    }
}

impl Card {
    /// Fetches what has been linked since the last look, and returns when to look again.
    pub(super) fn look_ahead(&mut self, qp: &mut Qp) -> Option<Instant> {
        let asked = self.is_asked_for(Liberty::EarlyLinks);
        let attention = if asked { ATTENTION } else { BRIEF_ATTENTION };
        if !(asked || qp.queues.send.ahead.attentive) || qp.transport.state() != State::Rts {
            return None;
        }
        while self.fetch_early(&mut qp.queues).is_some() {
            self.took(Liberty::EarlyLinks);
        }
        let (_, active) = qp.queues.send.ahead.tail?;
        (self.now < active + attention).then_some(self.now + POLL_INTERVAL)
    }

    fn fetch_early(&self, queues: &mut Queues) -> Option<()> {
        let (place, ahead) = (queues.descriptors("send"), &queues.send.ahead);
        let (tail, _) = ahead.tail.filter(|_| ahead.failure.is_none())?;
        let this = ahead.next.or_else(|| self.peek_link(place, tail))?;
        let next = self.peek_link(place, this.address)?;
        if self.is_full(&queues.send) {
            return None;
        }
        if this.doorbell {
            queues.send.chain.post();
            queues.send.ahead.unrung.push_back(this.address);
        }
        self.fetch_linked(queues, this);
        queues.send.ahead.next = Some(next);
        Some(())
    }

    /// Sets a doorbell off against a list that was begun early, and tells whether there was one.
    pub(super) fn settle_doorbell(&mut self, queues: &mut Queues, address: u32) -> bool {
        let ahead = &mut queues.send.ahead;
        if ahead.unrung.is_empty() {
            return false;
        }
        // Doorbells keep their order, so those of earlier lists have been lost.
        let found = ahead.unrung.iter().position(|&first| first == address);
        let settled = found.map_or(ahead.unrung.len(), |index| index + 1);
        ahead.unrung.drain(..settled);
        if ahead.unrung.is_empty() {
            let failure = ahead.failure.take();
            if let Some(rest) = ahead.next.filter(|next| !next.doorbell) {
                self.fetch_chain(queues, rest);
            }
            if let Some(failure) = failure {
                Backend::new(self, queues, None).complete(failure);
            }
        }
        found.is_some()
    }
}
