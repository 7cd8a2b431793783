// SPDX-License-Identifier: GPL-2.0

//! The two ways of handing the firmware a command: its command register (HCR), and a doorbell.
//!
//! Both take the same seven words, of which the last starts the command.

use kernel::{
    prelude::*,
    time::{
        delay::fsleep,
        Delta,
        Instant,
        Monotonic, //
    },
};

use super::{
    opcode::Header,
    slots::{
        Reply,
        Slots, //
    },
    transport::Transport, //
};
use crate::hw::regs::{
    HCR_CONTROL,
    HCR_WORDS,
    NO_ANSWER, //
};

const OUTPUT_HIGH: usize = 3;
const OUTPUT_LOW: usize = 4;
const CONTROL: usize = 6;

const TOKEN_SHIFT: u32 = 16;
/// The token of a polled command, which no event will ever carry.
const POLL_TOKEN: u16 = 0xffff;

/// The first and the longest sleep between two looks at the register. Most commands take
/// microseconds, and a few take seconds.
const SHORTEST_NAP: Delta = Delta::from_micros(4);
const LONGEST_NAP: Delta = Delta::from_millis(1);

/// A command, with its mailboxes turned into bus addresses.
pub(super) struct Request {
    pub(super) header: Header,
    pub(super) input: u64,
    pub(super) output: u64,
    /// Its answer comes in the register or the event.
    pub(super) immediate: bool,
    pub(super) timeout: Delta,
}

impl Request {
    /// Returns the words of a command that ends by an event with `token`, or else is polled.
    fn words(&self, token: Option<u16>) -> [u32; HCR_WORDS] {
        let Header {
            opcode,
            variant,
            modifier,
        } = self.header;
        let command = u32::from(variant) << HCR_CONTROL::OPCODE_MODIFIER_SHIFT | opcode as u32;
        let control = HCR_CONTROL::from_raw(command)
            .with_go(true)
            .with_event(token.is_some());
        // CAST: Each parameter is split into its halves.
        [
            (self.input >> 32) as u32,
            self.input as u32,
            modifier,
            (self.output >> 32) as u32,
            self.output as u32,
            u32::from(token.unwrap_or(POLL_TOKEN)) << TOKEN_SHIFT,
            control.into_raw(),
        ]
    }
}

/// Why there is no [`Reply`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stall {
    /// The register never became free.
    Busy,
    /// The command never ended.
    TimedOut,
    /// The card no longer answers on the bus.
    Gone,
    /// Someone else has given the card up.
    Dead,
}

/// The command register.
pub(super) struct Hcr<'a, T> {
    transport: &'a T,
    slots: &'a Slots,
}

impl<'a, T: Transport> Hcr<'a, T> {
    pub(super) fn new(transport: &'a T, slots: &'a Slots) -> Self {
        Self { transport, slots }
    }

    /// Reads the control word of a card that is alive and present.
    ///
    /// A read that fails gives all ones. While the card is still there, that counts as busy.
    #[inline]
    pub(super) fn control(&self) -> Result<HCR_CONTROL, Stall> {
        if self.slots.is_closed() {
            return Err(Stall::Dead);
        }
        match self.transport.read_hcr(CONTROL) {
            NO_ANSWER if !self.transport.is_present() => Err(Stall::Gone),
            control => Ok(control.into()),
        }
    }

    /// Waits for the firmware to clear `go`, and returns the control word, or else `stall`.
    #[cold]
    #[inline(never)]
    fn settle(&self, timeout: Delta, stall: Stall) -> Result<HCR_CONTROL, Stall> {
        let start = Instant::<Monotonic>::now();
        let mut late = false;
        let mut nap = SHORTEST_NAP;
        loop {
            let control = self.control()?;
            if !control.go() {
                return Ok(control);
            }
            if late {
                return Err(stall);
            }
            fsleep(nap);
            // The time is taken before the look, so that being preempted cannot condemn the card.
            late = start.elapsed() > self.transport.patience(timeout);
            nap = LONGEST_NAP.min(nap + nap);
        }
    }

    /// Waits until the register may be written. An owed command waits as long as for its answer.
    #[inline]
    pub(super) fn idle(&self, request: &Request) -> Result<Idle<'a, T>, Stall> {
        if self.control()?.go() {
            match request.header.opcode.is_owed() {
                true => self.settle(request.timeout, Stall::TimedOut)?,
                false => self.settle(T::BUSY_TIMEOUT, Stall::Busy)?,
            };
        }
        Ok(Idle(self.transport))
    }

    /// Waits for the end of a polled command, and fetches its output if that is immediate.
    #[cold]
    pub(super) fn poll(&self, request: &Request) -> Result<Reply, Stall> {
        let control = self.settle(request.timeout, Stall::TimedOut)?;
        let half = |word| u64::from(self.transport.read_hcr(word));
        Ok(Reply {
            status: control.status().get() as u8,
            output: if request.immediate {
                (half(OUTPUT_HIGH) << 32) | half(OUTPUT_LOW)
            } else {
                0
            },
        })
    }
}

/// A register that the firmware is not using.
pub(super) struct Idle<'a, T>(&'a T);

/// A register that holds all but the control word.
#[must_use]
pub(super) struct Loaded<'a, T>(&'a T, u32);

/// A loaded register whose words, and the mailbox, are sure to arrive before the control word.
#[must_use]
pub(super) struct Ordered<'a, T>(&'a T, u32);

impl<'a, T: Transport> Idle<'a, T> {
    pub(super) fn load(self, request: &Request, token: Option<u16>) -> Loaded<'a, T> {
        let [parameters @ .., control] = request.words(token);
        for (word, value) in parameters.into_iter().enumerate() {
            self.0.write_hcr(word, value);
        }
        Loaded(self.0, control)
    }
}

impl<'a, T: Transport> Loaded<'a, T> {
    pub(super) fn order(self) -> Ordered<'a, T> {
        self.0.write_barrier();
        Ordered(self.0, self.1)
    }
}

impl<T: Transport> Ordered<'_, T> {
    pub(super) fn go(self) {
        self.0.write_hcr(CONTROL, self.1);
    }
}

/// Posts a command through the doorbell, which takes one word of padding more.
///
/// The firmware may give every word the same address, and tell them apart by their order alone. So
/// none may pass another, or be merged with it.
#[inline(never)]
pub(super) fn ring(transport: &impl Transport, request: &Request, token: u16) {
    let words = Iterator::chain(request.words(Some(token)).into_iter(), [0]);
    for (word, value) in words.enumerate() {
        transport.write_doorbell(word, value);
        transport.write_barrier();
    }
}
