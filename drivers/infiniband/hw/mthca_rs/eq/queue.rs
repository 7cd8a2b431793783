// SPDX-License-Identifier: GPL-2.0

//! One EQ.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            AtomicFlag,
            Relaxed, //
        },
        Arc, //
    },
};

use super::{
    ring::{
        Cursor,
        Entry, //
    },
    role::Role, //
};
use crate::{
    cmd::{
        Cause,
        Hw2SwEq,
        Owned,
        Sw2HwEq, //
    },
    events::{
        CqEntry,
        CqTable,
        Events, //
    },
    hal::{
        DynHal,
        EqDoorbell, //
    },
    hca::Hca,
    hw::{
        context::EqContext,
        eqe::{
            Eqe,
            Event, //
        },
    },
    log::warn_limited,
    mr::{
        EntryMemory,
        MrTable, //
    },
    sys::{
        self,
        irq_table::{
            IrqTable,
            Lookup, //
        },
        work::DelayedWork, //
    },
    trace, //
};

/// An EQ as debugfs shows it.
pub(crate) struct Status {
    pub(crate) name: &'static str,
    pub(crate) eqn: u32,
    pub(crate) entries: u32,
    pub(crate) consumer_index: u32,
}

/// An EQ that the card owns. Only one interrupt handler at a time may [`poll`](Self::poll) it,
/// and none may poll or arm it unless it [admits](Self::admits_handler) them.
pub(super) struct EventQueue<'a> {
    pub(super) memory: Owned<'a, Hw2SwEq, EntryMemory<'a>>,
    pub(super) context: EqContext,
    pub(super) cursor: Cursor,
    /// Not zero while the monitor has the EQ to itself.
    pub(super) paused: Atomic<u32>,
    /// The monitor has yet to deal with an overrun.
    pub(super) overrun: AtomicFlag,
    /// A handler has left entries to the monitor, and no interrupt may come for them again.
    pub(super) deferred: AtomicFlag,
    monitor: Arc<DelayedWork<'a>>,
    pub(super) doorbell: EqDoorbell<'a>,
    /// Empty, unless the EQ is for completions.
    pub(super) cqs: Arc<CqTable<'a>>,
    pub(super) events: Arc<Events<'a>>,
    pub(super) hca: Arc<Hca<'a>>,
    pub(super) role: Role,
    pub(super) eqn: u32,
}

impl<'a> EventQueue<'a> {
    /// `monitor` is scheduled after an overrun.
    pub(super) fn new(
        hal: &DynHal<'a>,
        mrs: &Arc<MrTable<'a>>,
        events: &Arc<Events<'a>>,
        role: Role,
        interrupt: u8,
        monitor: &Arc<DelayedWork<'a>>,
    ) -> Result<Self> {
        let hca = hal.hca();
        let cqs = match role {
            Role::Completion(vector) => events.cqs(vector)?.clone(),
            _ => IrqTable::new(0)?,
        };
        let (eqn, entries) = (role.eqn(hca), role.entries(hca));
        let doorbell = hal.eq_doorbell(eqn, entries)?;
        let memory = EntryMemory::for_events(mrs, entries)?;
        let cursor = Cursor::new(&memory, entries);

        let context = EqContext {
            hardware_owned: true,
            translated: true,
            armed: true,
            // CAST: The logarithm is below 32.
            log_size: entries.ilog2() as u8,
            lkey: memory.lkey,
            interrupt,
            ..hal.eq_context()
        };

        Ok(Self {
            eqn,
            memory: Owned::new(&hca.cmd, Sw2HwEq { eqn, context }, memory)?,
            context,
            cursor,
            paused: Atomic::new(0),
            overrun: AtomicFlag::new(false),
            deferred: AtomicFlag::new(false),
            monitor: monitor.clone(),
            doorbell,
            cqs,
            events: events.clone(),
            hca: hca.clone(),
            role,
        })
    }

    /// Whether an interrupt handler may serve the EQ. If not, the monitor does so in its place.
    #[inline]
    pub(crate) fn admits_handler(&self) -> bool {
        let paused = self.paused.load(Acquire) != 0;
        if paused {
            self.defer();
        }
        !paused
    }

    /// Handles the new entries, and says whether there were any.
    #[inline(always)]
    pub(super) fn poll(&self, cqs: &mut Lookup<'_, CqEntry<'a>>) -> bool {
        self.consume(
            #[inline(always)]
            |cqn| self.events.completion(cqs, cqn),
        )
    }

    /// The same, giving the CQ of each completion event to `complete`.
    #[inline(always)]
    pub(super) fn consume(&self, mut complete: impl FnMut(u32)) -> bool {
        self.cursor.drain(
            &*self.memory,
            #[inline(always)]
            |entry| {
                if sys::trace::Event::enabled() {
                    trace::emit_event(self.hca.dev(), self.eqn, entry);
                }
                match Eqe::completion(entry) {
                    Some(cqn) => {
                        self.doorbell.acknowledge(cqn);
                        complete(cqn);
                    }
                    None => self.dispatch(entry),
                }
            },
            |consumed| self.doorbell.set_consumer_index(consumed),
            || self.report_overrun(),
        )
    }

    /// Handles everything but completions, away from their path.
    #[cold]
    #[inline(never)]
    fn dispatch(&self, entry: &Entry) {
        let complete = |(token, status, output)| self.hca.cmd.complete(token, status, output);
        if !Eqe::command(entry).is_some_and(complete) {
            self.dispatch_rare(entry);
        }
    }

    /// Handles what is not the end of an awaited command either.
    #[cold]
    #[inline(never)]
    fn dispatch_rare(&self, entry: &Entry) {
        let (cmd, dev, eqn) = (&self.hca.cmd, self.hca.dev(), self.eqn);

        let event = Eqe::decode(entry);
        self.hca.counters().count_event(event);

        match event {
            Eqe::Command { token } => {
                if !cmd.is_dead() {
                    warn_limited!(dev, "no command awaits token {:#x}\n", token);
                }
            }
            Eqe::Event(Event::Fatal) => cmd.mark_dead(Cause::Fatal),
            Eqe::Event(event) => self.events.event(event),
            Eqe::Overrun => self.report_overrun(),
            other => warn_limited!(dev, "Unhandled event {:x?} on EQ {}\n", other, eqn),
        }
    }

    #[inline]
    pub(crate) fn arm(&self) {
        self.doorbell.arm();
    }

    /// Has the monitor look at the EQ, from any context.
    #[cold]
    #[inline(never)]
    fn report_overrun(&self) {
        if !self.overrun.xchg(true, Relaxed) {
            self.monitor.schedule_now();
        }
    }

    /// Has the monitor come back for what a handler was not let at.
    #[cold]
    #[inline(never)]
    fn defer(&self) {
        self.deferred.store(true, Relaxed);
        self.monitor.schedule_now();
    }

    /// The EQ's bit in the registers that have one for each.
    pub(crate) fn bit(&self) -> u32 {
        1u32.wrapping_shl(self.eqn)
    }

    pub(super) fn status(&self) -> Status {
        Status {
            name: match self.role {
                Role::Completion(_) => "completion",
                Role::Async => "async",
                Role::Command => "command",
            },
            eqn: self.eqn,
            entries: self.cursor.size(),
            consumer_index: self.cursor.consumed(),
        }
    }
}
