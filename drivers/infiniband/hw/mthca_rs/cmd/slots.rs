// SPDX-License-Identifier: GPL-2.0

//! The commands in flight, and the tokens that match events to them.

use core::convert::Infallible;

use kernel::{
    new_condvar,
    new_spinlock_irq,
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Release, //
        },
        CondVar,
        SpinLockIrq,
        SpinLockIrqGuard, //
    },
    time::Delta, //
};
use pin_init::{
    init_array_from_fn,
    pin_init_array_from_fn, //
};

use super::error::Cause;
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

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Free,
    Waiting,
    Answered(Reply),
}

#[derive(Clone, Copy)]
struct Slot {
    /// The slot's index, under a count of its uses that tells a late event from a timely one.
    token: u16,
    phase: Phase,
}

struct State {
    slots: KBox<[Slot; SLOTS]>,
    /// How many slots may be used while commands end by events. A polled command runs alone.
    events: Option<usize>,
    dead: Option<Cause>,
    /// Somebody may be waiting for a slot to be freed.
    awaited: bool,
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
    answered: [Completion; SLOTS],
}

impl Slots {
    pub(super) fn new() -> impl PinInit<Self, Error> {
        let free = |index| Slot {
            token: index as u16,
            phase: Phase::Free,
        };
        try_pin_init!(Self {
            state <- new_spinlock_irq!(State {
                slots: KBox::init::<Infallible>(init_array_from_fn(free), GFP_KERNEL)?,
                events: None,
                dead: None,
                awaited: false,
            }),
            closed: Atomic::new(0),
            freed <- new_condvar!(),
            answered <- pin_init_array_from_fn(|_| Completion::new()),
        })
    }

    /// Waits for a free slot. There is none once the card is dead.
    pub(super) fn acquire(&self) -> Option<Ticket<'_>> {
        let mut state = self.state.lock();
        while state.dead.is_none() {
            let events = state.events;
            let mut usable = state.slots.iter_mut().take(events.unwrap_or(1)).enumerate();
            if let Some((index, slot)) = usable.find(|(_, slot)| slot.phase == Phase::Free) {
                slot.token = slot.token.wrapping_add(1 << LOG_SLOTS);
                slot.phase = Phase::Waiting;
                return Some(Ticket {
                    slots: self,
                    index,
                    token: events.map(|_| slot.token),
                });
            }
            self.await_freed(&mut state);
        }
        None
    }

    fn await_freed(&self, state: &mut SpinLockIrqGuard<'_, State>) {
        state.awaited = true;
        self.freed.wait(state);
    }

    /// Hands `reply` to the command that waits with `token`, and returns whether there is one.
    pub(super) fn complete(&self, token: u16, reply: Reply) -> bool {
        let index = usize::from(token) % SLOTS;
        let mut state = self.state.lock();
        let slot = &mut state.slots[index];
        let awaited = slot.token == token && slot.phase == Phase::Waiting;
        if awaited {
            slot.phase = Phase::Answered(reply);
            self.answered[index].complete();
        }
        awaited
    }

    pub(super) fn use_events(&self, log_max_commands: u8) {
        self.switch(Some(1 << log_max_commands.min(LOG_SLOTS)));
    }

    pub(super) fn use_polling(&self) {
        self.switch(None);
    }

    fn switch(&self, events: Option<usize>) {
        let mut state = self.state.lock();
        while state.slots.iter().any(|slot| slot.phase != Phase::Free) {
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
        self.answered.iter().for_each(Completion::complete);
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
}

/// The right to have one command in flight.
pub(super) struct Ticket<'a> {
    slots: &'a Slots,
    index: usize,
    token: Option<u16>,
}

impl Ticket<'_> {
    /// Returns the token for the command's event, or nothing if the command is to be polled.
    pub(super) fn token(&self) -> Option<u16> {
        self.token
    }

    /// Waits at most `timeout` for the event. May give up early, and does when the card dies.
    pub(super) fn wait(&self, timeout: Delta) -> Option<Reply> {
        self.slots.answered[self.index].wait(timeout);
        match self.slots.state.lock().slots[self.index].phase {
            Phase::Answered(reply) => Some(reply),
            _ => None,
        }
    }
}

impl Drop for Ticket<'_> {
    #[inline]
    fn drop(&mut self) {
        let mut state = self.slots.state.lock();
        state.slots[self.index].phase = Phase::Free;
        if core::mem::take(&mut state.awaited) {
            self.slots.freed.notify_all();
        }
    }
}
