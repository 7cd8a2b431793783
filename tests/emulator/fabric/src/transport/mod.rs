// SPDX-License-Identifier: GPL-2.0

//! The transport of one queue pair, as a state machine without I/O.

pub mod attributes;
mod context;
mod datagram;
mod memory;
mod message;
mod requester;
mod responder;
mod responses;
mod timer;
pub mod work;

use crate::packet::{Headers, MASK_24};
use crate::{Delivery, Node};
use attributes::{Attributes, Migration, Path, Service, State};
use context::{Context, Mode};
use requester::Requester;
use responder::Responder;
use std::time::Instant;
use work::{Backend, Event};

/// How many packets each side of a QP sends before it lets other QPs have their turn.
const BURST: usize = 64;

/// The PSN that comes `count` packets after `psn`.
fn psn_after(psn: u32, count: u32) -> u32 {
    psn.wrapping_add(count) & MASK_24
}

/// How many packets lie from `from` forwards to `to`.
fn psn_distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from) & MASK_24
}

/// A queue pair.
#[derive(Debug)]
pub struct Qp {
    /// The attributes. The card writes those that a transition carries.
    pub attributes: Attributes,
    mode: Mode,
    requester: Requester,
    responder: Responder,
}

impl Qp {
    /// A QP in [`State::Reset`].
    pub fn new(number: u32, service: Service, attributes: Attributes) -> Self {
        Self {
            attributes,
            mode: Mode::new(number, service),
            requester: Requester::default(),
            responder: Responder::default(),
        }
    }

    /// The transport service.
    pub fn service(&self) -> Service {
        self.mode.service
    }

    /// The state, which errors change too.
    pub fn state(&self) -> State {
        self.mode.state
    }

    /// Changes the state. The card decides which changes are allowed, and runs the QP afterwards.
    pub fn set_state(&mut self, state: State) {
        match state {
            State::Reset => {
                *self = Self::new(self.mode.number, self.service(), Attributes::default());
            }
            State::Error => self.responder.fall_silent(),
            _ => {}
        }
        self.mode.enter(state);
    }

    /// The QP is in [`State::Sqd`] and still has sends under way.
    pub fn is_draining(&self) -> bool {
        self.state() == State::Sqd && !self.requester.is_idle()
    }

    /// The state of path migration.
    pub fn migration(&self) -> Migration {
        self.mode.migration
    }

    /// Changes the state of path migration. Going from armed to migrated switches paths.
    pub fn set_migration(&mut self, migration: Migration) {
        if (self.migration(), migration) == (Migration::Armed, Migration::Migrated) {
            self.mode.migrate(&mut self.attributes);
        }
        self.mode.migration = migration;
    }

    /// When a timer needs the QP to be run.
    pub fn deadline(&self) -> Option<Instant> {
        self.requester.deadline()
    }

    /// Does a bounded amount of what is due: sending, retrying, draining and flushing.
    ///
    /// Returns whether there is more to do, for which it is to be run again once its packets have
    /// been carried away.
    pub fn run(&mut self, backend: &mut impl Backend, node: &mut Node, now: Instant) -> bool {
        let mut context = Context {
            attributes: &mut self.attributes,
            mode: &mut self.mode,
            backend,
            node,
            now,
        };
        let mut again = self.responder.respond(&mut context);
        if matches!(context.mode.state, State::Rts | State::Sqd) {
            again |= self.requester.transmit(&mut context);
        }
        if matches!(context.mode.state, State::Sqe | State::Error) {
            again |= self.requester.flush(context.backend);
        }
        if context.mode.state == State::Error {
            again |= self.responder.flush(&mut context);
        }
        context.raise_due_events(self.requester.is_idle());
        again
    }

    /// Takes a packet that is addressed to this QP. The QP must be run afterwards.
    pub fn receive(
        &mut self,
        delivery: &Delivery,
        backend: &mut impl Backend,
        node: &mut Node,
        now: Instant,
    ) {
        let mut context = Context {
            attributes: &mut self.attributes,
            mode: &mut self.mode,
            backend,
            node,
            now,
        };
        let headers = delivery.packet.headers();
        if matches!(
            context.mode.state,
            State::Reset | State::Init | State::Error
        ) || headers.base.transport != context.mode.transport()
        {
            return;
        }
        if !matches!(context.mode.service, Service::Rc | Service::Uc) {
            return datagram::receive(&mut context, delivery);
        }
        if !follow_migration(&mut context, delivery.port, headers)
            || !is_on(&context.attributes.path, delivery.port, headers)
        {
            return;
        }
        let index = Some(context.attributes.path.pkey_index);
        let port = context.node.port_mut(delivery.port);
        if port.is_none_or(|port| port.match_pkey(headers.base.pkey, index).is_none()) {
            return;
        }

        if headers.body.is_response() {
            self.requester.receive(&mut context, &delivery.packet);
        } else {
            context.note_request();
            self.responder.receive(&mut context, delivery);
            // Software may destroy the QP as soon as it sees a completion, so the ACK cannot wait.
            self.responder.respond(&mut context);
        }
    }
}

/// Whether a packet has come from the other end of a path. Any node may send to a QP's number.
fn is_on(path: &Path, port: u8, headers: &Headers) -> bool {
    port == path.port && headers.local.slid == path.address.dlid
}

/// Acts on a packet's migration request bit. Returns whether the packet is acceptable.
fn follow_migration(context: &mut Context<'_>, port: u8, headers: &Headers) -> bool {
    match (context.mode.migration, headers.base.migrated) {
        (Migration::Rearm, false) if context.mode.state == State::Rts => {
            context.mode.migration = Migration::Armed;
        }
        (Migration::Armed, true) => {
            let path = context.attributes.alternate_path;
            let source = headers.global.map(|global| global.source);
            if !is_on(&path, port, headers)
                || source != path.address.global.map(|route| route.destination)
            {
                context.backend.event(Event::PathMigrationFailed);
                return false;
            }
            context.mode.migrate(context.attributes);
        }
        _ => {}
    }
    true
}
