// SPDX-License-Identifier: GPL-2.0

//! The commands in flight, the tokens that match events to them, and their history.

use kernel::{
    new_condvar,
    new_spinlock_irq,
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Relaxed,
            Release, //
        },
        CondVar,
        SpinLockIrq,
        SpinLockIrqGuard, //
    },
    time::Delta, //
};
use pin_init::pin_init_array_from_fn;

use super::{
    error::Cause,
    history::{
        Ended,
        History, //
    },
    opcode::Header, //
};
use crate::sys::completion::Completion;

/// Log2 of the most commands in flight, which is the most that any firmware is known to allow.
const LOG_SLOTS: u8 = 6;
const SLOTS: usize = 1 << LOG_SLOTS;

/// The end of a command.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reply {
    pub(super) status: u8,
    /// Meaningless unless the command has an immediate output.
    pub(super) output: u64,
}

/// Stands in for the status of the command with `token`, until that is answered.
fn pending(token: u16) -> u32 {
    (u32::from(token) << u16::BITS) | (1 << u8::BITS)
}

/// Where a slot's event is left, without the lock.
#[pin_data]
struct Answer {
    #[pin]
    arrived: Completion,
    /// [`pending`] only while a command waits. The status that replaces that releases `output`.
    status: Atomic<u32>,
    output: Atomic<u64>,
}

struct State {
    /// A bit for each slot that is in use.
    busy: u64,
    /// Each slot's index, under a count of its uses that tells a late event from a timely one.
    tokens: [u16; SLOTS],
    /// How many slots may be used while commands end by events. A polled command runs alone.
    events: Option<u32>,
    dead: Option<Cause>,
    /// Somebody may be waiting for a slot to be freed.
    awaited: bool,
    history: History,
}

/// The table of commands in flight.
#[pin_data]
pub(super) struct Slots {
    #[pin]
    state: SpinLockIrq<State>,
    /// Not zero once `State::dead` is set, for those who take no lock.
    closed: Atomic<u32>,
    #[pin]
    freed: CondVar,
    #[pin]
    answers: [Answer; SLOTS],
}

impl Slots {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            state <- new_spinlock_irq!(State {
                busy: 0,
                tokens: core::array::from_fn(|index| index as u16),
                events: None,
                dead: None,
                awaited: false,
                history: History::default(),
            }),
            closed: Atomic::new(0),
            freed <- new_condvar!(),
            answers <- pin_init_array_from_fn(|_| pin_init!(Answer {
                arrived <- Completion::new(),
                status: Atomic::new(0),
                output: Atomic::new(0),
            })),
        })
    }

    /// Waits for a free slot, and holds it while `run` runs the command. There is none once the card
    /// is dead.
    #[inline]
    pub(super) fn with_slot<R>(
        &self,
        header: Header,
        run: impl FnOnce(Ticket<'_>) -> (Ended, R),
    ) -> Option<(Ended, R)> {
        let mut state = self.state.lock();
        let index = loop {
            let lowest_free = state.busy.trailing_ones();
            if state.dead.is_some() {
                return None;
            } else if lowest_free < state.events.unwrap_or(1) {
                break lowest_free as usize % SLOTS;
            }
            self.await_freed(&mut state);
        };
        state.busy |= 1 << index;
        state.tokens[index] = state.tokens[index].wrapping_add(1 << LOG_SLOTS);
        let (answer, token) = (&self.answers[index], state.tokens[index]);
        answer.status.store(pending(token), Relaxed);
        let token = state.events.map(|_| token);
        let sequence = state.history.begin(header);
        drop(state);

        let (ended, result) = run(Ticket { answer, token });

        answer.status.store(0, Relaxed);
        let mut state = self.state.lock();
        state.history.end(sequence, &ended);
        state.busy &= !(1 << index);
        if core::mem::take(&mut state.awaited) {
            self.freed.notify_all();
        }
        Some((ended, result))
    }

    #[cold]
    #[inline(never)]
    fn await_freed(&self, state: &mut SpinLockIrqGuard<'_, State>) {
        state.awaited = true;
        self.freed.wait(state);
    }

    /// Hands `reply` to the command that waits with `token`, and returns whether there is one.
    ///
    /// Only one CPU at a time serves the command EQ, so an event that comes as its command gives up
    /// cannot overwrite the output of the slot's next one.
    #[inline]
    pub(super) fn complete(&self, token: u16, reply: Reply) -> bool {
        let (answer, pending) = (&self.answers[usize::from(token) % SLOTS], pending(token));
        if answer.status.load(Relaxed) != pending {
            return false;
        }
        answer.output.store(reply.output, Relaxed);
        let answered = answer.status.cmpxchg(pending, reply.status.into(), Release);
        answered.inspect(|_| answer.arrived.complete()).is_ok()
    }

    pub(super) fn use_events(&self, log_max_commands: u8) {
        self.switch(Some(1 << log_max_commands.min(LOG_SLOTS)));
    }

    pub(super) fn use_polling(&self) {
        self.switch(None);
    }

    fn switch(&self, events: Option<u32>) {
        let mut state = self.state.lock();
        while state.busy != 0 {
            self.await_freed(&mut state);
        }
        state.events = events;
    }

    /// Runs `cut_off`, and only then lets anyone learn that the card is dead, since they will free
    /// its memory. Returns `false`, having done nothing, if it was dead already.
    pub(super) fn close(&self, cause: Cause, cut_off: impl FnOnce()) -> bool {
        let mut state = self.state.lock();
        if state.dead.is_some() {
            return false;
        }
        cut_off();
        state.dead = Some(cause);
        self.closed.store(1, Release);
        self.answers.iter().for_each(|it| it.arrived.complete());
        self.freed.notify_all();
        true
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Acquire) != 0
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        self.state.lock().dead
    }

    pub(super) fn history(&self) -> History {
        self.state.lock().history.clone()
    }
}

/// The right to have one command in flight.
pub(super) struct Ticket<'a> {
    answer: &'a Answer,
    token: Option<u16>,
}

impl Ticket<'_> {
    /// Returns the token for the command's event, or nothing if the command is to be polled.
    pub(super) fn token(&self) -> Option<u16> {
        self.token
    }

    /// Waits at most `timeout` for the event, or else gives a time that has surely passed. May give
    /// up early, and does when the card dies.
    #[inline]
    pub(super) fn wait(&self, timeout: Delta) -> Result<Reply, Delta> {
        let waited = self.answer.arrived.wait(timeout);
        let status = self.answer.status.load(Acquire);
        Ok(Reply {
            status: status.try_into().map_err(|_| waited)?,
            output: self.answer.output.load(Relaxed),
        })
    }
}
