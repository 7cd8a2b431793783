// SPDX-License-Identifier: GPL-2.0

//! Notices that an EQ has overrun, and gets its events flowing again.
//!
//! A card whose EQ is full may stop that EQ for good or only drop events, and need not say either.
//! So the evidence is a ring that was found all but full, and the card is asked nothing until then.
//!
//! A process can fill the EQs for completions and asynchronous events, so those are mended without
//! a reset. Only a broken card can fill the one for commands.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Relaxed,
            Release, //
        },
        Arc, //
    },
    time::Delta, //
};

use super::{
    queue::EventQueue,
    role::{
        async_events,
        Role, //
    },
};
use crate::{
    cmd::{
        Cause,
        CommandError,
        MapEq,
        Owned,
        QueryEq,
        Sw2HwEq,
        UnmapEq, //
    },
    counters::Counter,
    log::warn_limited,
    sys::{
        irq::Vectors,
        task,
        work::{
            DelayedWork,
            WorkItem, //
        },
    },
};

/// How often the rings are looked at. A handler reports a full one at once, but its interrupt may
/// have been lost.
pub(super) const POLL_INTERVAL: Delta = Delta::from_secs(5);

/// The work that mends a card's EQs.
pub(super) struct Monitor<'a> {
    pub(super) queues: KVec<Arc<EventQueue<'a>>>,
    /// What sends the asynchronous events to their EQ.
    pub(super) route: Arc<Owned<'a, UnmapEq>>,
    pub(super) vectors: Arc<Vectors<'a>>,
    pub(super) work: Arc<DelayedWork<'a>>,
}

impl WorkItem for Monitor<'_> {
    fn run(&self) {
        for queue in self.queues.iter().filter(|queue| !queue.hca.is_dead()) {
            let reported = queue.overrun.load(Relaxed);
            let deferred = queue.deferred.xchg(false, Relaxed) && queue.has_entry();
            match queue.role {
                Role::Command if reported => {
                    queue.count_overrun();
                    queue.hca.cmd.mark_dead(Cause::CommandEqOverrun);
                }
                Role::Command => {}
                _ if reported || deferred || queue.is_crowded() => {
                    task::without_io(|| self.mend(queue))
                }
                _ => {}
            }
        }
        self.work.schedule(POLL_INTERVAL);
    }
}

impl<'a> Monitor<'a> {
    fn mend(&self, queue: &EventQueue<'a>) {
        queue.paused.store(1, Relaxed);
        self.vectors.synchronize();

        // The first look at the ring raced with its handler.
        if queue.overrun.load(Relaxed) || queue.is_crowded() {
            queue.count_overrun();
            queue.empty();
            queue.overrun.store(false, Relaxed);
            match queue.hca.cmd.run(QueryEq { eqn: queue.eqn }) {
                Ok(context) if context.status == 0 => {}
                // The next poll tries again.
                Err(CommandError::NoMemory | CommandError::Busy) => {
                    queue.overrun.store(true, Relaxed)
                }
                // An EQ of which the card will say nothing is taken to have stopped too.
                _ if self.restart(queue).is_ok() => {}
                _ => return queue.hca.cmd.mark_dead(Cause::EqLost),
            }
            // Newer events wait in the ring meanwhile, so they have the last word.
            match queue.role {
                Role::Completion(_) => queue
                    .events
                    .completions_lost(&queue.cqs, |cqn| queue.doorbell.acknowledge(cqn)),
                _ => queue.events.events_lost(),
            }
        }

        queue.deliver();
        queue.paused.store(0, Release);
        queue.arm();
    }

    /// Takes a stopped EQ back and gives it to the card again, which is the only way to start it.
    fn restart(&self, queue: &EventQueue<'a>) -> Result<(), CommandError> {
        let (eqn, context) = (queue.eqn, queue.context);
        let renew = || {
            queue.memory.renew(Sw2HwEq { eqn, context }, |memory| {
                queue.cursor.restart(memory);
                Ok(())
            })
        };

        queue.events.with_eqs(|| match queue.role {
            Role::Async => {
                let events = async_events(&queue.hca);
                self.route.renew(MapEq { eqn, events }, |()| renew())
            }
            _ => renew(),
        })
    }
}

impl EventQueue<'_> {
    fn has_entry(&self) -> bool {
        self.cursor.has_entry(&*self.memory)
    }

    fn is_crowded(&self) -> bool {
        self.cursor.is_crowded(&*self.memory)
    }

    fn count_overrun(&self) {
        self.hca.counters().count(Counter::EqOverruns);
        warn_limited!(
            self.hca.dev(),
            "EQ overrun on EQN {}: {} events may have been lost\n",
            self.eqn,
            self.status().name
        );
    }

    /// Does the work of the paused handler.
    fn deliver(&self) {
        self.cqs.exclusive(|cqs| self.poll(cqs));
    }

    /// Takes what the ring holds, in its paused handler's place. Every CQ is woken afterwards.
    fn empty(&self) {
        let first = self.cursor.consumed();
        while self.cursor.consumed().wrapping_sub(first) < self.cursor.size() {
            kernel::task::might_sleep();
            if !self.consume(|_| ()) {
                break;
            }
        }
    }
}
