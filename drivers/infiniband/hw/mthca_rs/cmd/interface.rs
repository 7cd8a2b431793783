// SPDX-License-Identifier: GPL-2.0

//! Running a command, and giving up a card that does not answer.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
    time::{
        Delta,
        Instant,
        Monotonic, //
    },
};

use super::{
    answers::Answers,
    call::{
        Call,
        Command,
        Input,
        Output,
        OutputKind, //
    },
    error::{
        Cause,
        CommandError,
        Status, //
    },
    history::{
        Ended,
        History, //
    },
    opcode::Opcode,
    post::{
        self,
        Hcr,
        Request,
        Stall, //
    },
    set_aside::SetAside,
    slots::{
        Reply,
        Slots,
        Ticket, //
    },
    transport::{
        Level,
        Mailbox,
        PciTransport,
        Transport, //
    },
};
use crate::{
    hw::firmware::{
        FirmwareInfo,
        MemoryFault, //
    },
    pci::Pci, //
};

/// How often a caller that waits for an event makes sure that the card is still on the bus.
pub(super) const PRESENCE_INTERVAL: Delta = Delta::from_secs(1);

/// The command interface of one card, from one reset to the next.
#[pin_data]
pub(crate) struct Commands<'a, T: Transport = PciTransport<'a>> {
    /// Receives the output that nobody reads, so that teardown need not allocate.
    sink: T::Mailbox,
    pub(super) transport: T,
    /// Keeps the words of two commands from mingling.
    #[pin]
    pub(super) posting: Mutex<()>,
    #[pin]
    slots: Slots,
    #[pin]
    answers: Answers,
    /// Outlives the firmware's guard, which leaves the card either stopped or dead.
    #[pin]
    pub(super) set_aside: SetAside<'a>,
}

impl<'a, T: Transport> Commands<'a, T> {
    /// Starts with polled commands, as the card has no event queue yet.
    #[inline(never)]
    pub(crate) fn new(transport: T) -> Result<Arc<Self>> {
        let commands = try_pin_init!(Self {
            sink: transport.mailbox()?,
            transport,
            posting <- new_mutex!(()),
            slots <- Slots::new(),
            answers <- Answers::new(),
            set_aside <- SetAside::new(),
        });
        Arc::pin_init(commands, GFP_KERNEL)
    }

    /// Runs `command` and sleeps until it ends. A failure is logged here.
    pub(crate) fn run<C: Command>(&self, command: C) -> Result<C::Output, CommandError> {
        let call = command.call();
        let mailbox = match C::Output::KIND {
            OutputKind::Mailbox => Some(self.mailbox()?),
            _ => None,
        };
        let target = match C::Output::KIND {
            OutputKind::Unread => Some(&self.sink),
            _ => mailbox.as_ref(),
        };
        let target = target.map_or(0, |mailbox| mailbox.range().address());
        let immediate = C::Output::KIND == OutputKind::Immediate;
        let output = self.execute(&call, target, immediate, C::TIMEOUT)?;
        let words = mailbox.as_ref().map_or(&[][..], Mailbox::words);
        if C::Output::KIND == OutputKind::Mailbox {
            self.answers.keep(call.header.opcode, words);
        }
        Ok(C::Output::decode(output, words))
    }

    /// Has commands end by events, as many at a time as `firmware` allows, until the guard drops.
    /// The command EQ's handler must call [`Commands::complete`] for as long.
    pub(crate) fn use_events(self: &Arc<Self>, firmware: &FirmwareInfo) -> EventMode<'a, T> {
        self.transport.prepare_doorbell(firmware);
        self.slots.use_events(firmware.log_max_commands);
        EventMode(self.clone())
    }

    /// Takes a command's completion event, in any context. Returns whether anyone awaited it.
    #[inline]
    pub(crate) fn complete(&self, token: u16, status: u8, output: u64) -> bool {
        self.slots.complete(token, Reply { status, output })
    }

    /// Gives the card up, in any context: cuts it off from host memory, fails every command, and
    /// tells the watchdog. Only the first call has an effect.
    pub(crate) fn mark_dead(&self, cause: Cause) {
        if self.slots.close(cause, || self.transport.cut_off()) {
            self.transport.report_death();
        }
    }

    /// Gives the card up, in any context, if it no longer answers on the bus.
    pub(crate) fn check_presence(&self) {
        if !self.is_dead() && !self.transport.is_present() {
            self.mark_dead(Cause::Gone);
        }
    }

    /// Tells whether the card has been given up.
    #[inline]
    pub(crate) fn is_dead(&self) -> bool {
        self.slots.is_closed()
    }

    /// Returns why the card was given up, if it was.
    pub(crate) fn cause_of_death(&self) -> Option<Cause> {
        self.slots.cause()
    }

    /// Returns the last commands.
    pub(crate) fn history(&self) -> History {
        self.slots.history()
    }

    /// Returns what the card has said of itself.
    pub(crate) fn answers(&self) -> &Answers {
        &self.answers
    }

    fn mailbox(&self) -> Result<T::Mailbox, CommandError> {
        if self.is_dead() {
            return Err(CommandError::Dead);
        }
        self.transport.mailbox().map_err(|_| CommandError::NoMemory)
    }

    /// The part of [`Commands::run`] that does not depend on the command's type.
    #[inline(never)]
    fn execute(
        &self,
        call: &Call<'_>,
        output: u64,
        immediate: bool,
        timeout: Delta,
    ) -> Result<u64, CommandError> {
        let transact = |input| {
            let request = Request {
                header: call.header,
                input,
                output,
                immediate,
                timeout,
            };
            self.transact(call, &request)
        };
        match call.input {
            Input::Immediate(value) => transact(value),
            Input::Mailbox(payload) => {
                let mailbox = self.mailbox()?;
                let used = payload.store(mailbox.words());
                let outcome = transact(mailbox.range().address());
                self.transport.recycle(mailbox, used);
                outcome
            }
        }
    }

    /// Runs `request` in a slot, and accounts for it.
    #[inline(never)]
    fn transact(&self, call: &Call<'_>, request: &Request) -> Result<u64, CommandError> {
        let run = |ticket: Ticket<'_>| {
            let start = Instant::<Monotonic>::now();
            let (outcome, output) = match self.exchange(&ticket, request) {
                Ok(reply) => (Status::check(reply.status), reply.output),
                Err(stall) => (Err(self.give_up(call.header.opcode, stall)), 0),
            };
            let expected = call.expected.map(CommandError::Status);
            let ended = Ended {
                header: call.header,
                outcome,
                failed: outcome.is_err_and(|error| Some(error) != expected),
                took: start.elapsed(),
            };
            (ended, output)
        };
        let ended = self.slots.with_slot(call.header, run);
        let (ended, output) = ended.ok_or(CommandError::Dead)?;

        self.transport.account(&ended);
        match ended.outcome {
            Err(error) if ended.failed => self.report(call, error, output),
            _ => (),
        }
        ended.outcome.map(|()| output)
    }

    /// Posts `request`, and from then on gives the firmware its time to reply.
    #[inline]
    fn exchange(&self, ticket: &Ticket<'_>, request: &Request) -> Result<Reply, Stall> {
        let hcr = Hcr::new(&self.transport, &self.slots);
        let posting = self.posting.lock();
        match ticket.token() {
            Some(token) if self.transport.wants_doorbell() => {
                post::ring(&self.transport, request, token)
            }
            token => hcr.idle(request)?.load(request, token).order().go(),
        }
        if ticket.token().is_none() {
            return hcr.poll(request);
        }
        drop(posting);

        let reply = ticket.wait(request.timeout.min(PRESENCE_INTERVAL));
        reply.or_else(|waited| self.await_late(ticket, request.timeout, waited))
    }

    /// Goes on waiting for a command that has had `waited` of its `timeout`.
    #[cold]
    #[inline(never)]
    fn await_late(
        &self,
        ticket: &Ticket<'_>,
        timeout: Delta,
        waited: Delta,
    ) -> Result<Reply, Stall> {
        let since = Instant::<Monotonic>::now();
        let mut left = timeout;
        loop {
            Hcr::new(&self.transport, &self.slots).control()?;
            // The last look comes after the deadline, so being preempted cannot condemn the card.
            if left <= Delta::ZERO {
                return Err(Stall::TimedOut);
            }
            left = self.transport.patience(timeout) - waited - since.elapsed();
            if let Ok(reply) = ticket.wait(left.min(PRESENCE_INTERVAL)) {
                return Ok(reply);
            }
        }
    }

    /// Draws the consequence of a command that got no reply.
    #[cold]
    fn give_up(&self, opcode: Opcode, stall: Stall) -> CommandError {
        match stall {
            Stall::Dead => CommandError::Dead,
            Stall::Gone => {
                self.mark_dead(Cause::Gone);
                CommandError::Dead
            }
            Stall::Busy => CommandError::Busy,
            // NOP tests the interrupt, not the firmware, and gives the card no memory.
            Stall::TimedOut if opcode == Opcode::Nop => CommandError::TimedOut,
            Stall::TimedOut => {
                self.mark_dead(Cause::TimedOut(opcode.name()));
                CommandError::TimedOut
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn report(&self, call: &Call<'_>, error: CommandError, output: u64) {
        // Recovery tells of a death once; it is not news for each command that it fails.
        if error == CommandError::Dead {
            return;
        }
        let (header, transport) = (call.header, &self.transport);
        transport.log(Level::Warning, fmt!("{} failed: {}\n", header, error));
        if header.opcode == Opcode::SysEn && error == CommandError::Status(Status::MemoryError) {
            let fault = MemoryFault::from_output(output);
            transport.log(Level::Warning, fmt!("card memory fault: {:#}\n", fault));
        }
        if let Input::Mailbox(payload) = call.input {
            transport.log(Level::Debug, fmt!("{} input: {}\n", header, payload));
        }
    }
}

impl<'a> Commands<'a> {
    /// The function that the commands go to.
    #[inline]
    pub(crate) fn pci(&self) -> Pci<'a> {
        self.transport.pci
    }
}

/// While this lives, commands end by events. Its drop waits for those in flight.
pub(crate) struct EventMode<'a, T: Transport = PciTransport<'a>>(Arc<Commands<'a, T>>);

impl<'a, T: Transport> Drop for EventMode<'a, T> {
    fn drop(&mut self) {
        self.0.slots.use_polling();
    }
}
