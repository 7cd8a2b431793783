// SPDX-License-Identifier: GPL-2.0

//! Firmware commands: how they are posted, queued and answered.

mod icm;
mod profile;
mod query;
mod request;
mod system;
mod table;

use std::time::{Duration, Instant};

use serde_json::json;

pub use self::{
    profile::Profile,
    request::{Outcome, Refusal, Reply, Request, Status},
    table::{named, Command},
};
use crate::{
    card::Card,
    eq::{self, event},
    fault::{Mishap, Target},
    layout::{hcr, put, query_fw::LOG_MAX_OUTSTANDING_CMD, Field},
    liberty::Liberty,
    report::{Category, Rule},
    tally::Purpose,
};

/// How long a command takes, so that a driver can find the card busy and have several in flight.
const LATENCY: Duration = Duration::from_micros(100);
/// How long an uneven one may take, usually and now and then. `NOP` must end within 100 ms.
const SLOW: Duration = Duration::from_millis(1);
const SLOWEST: Duration = Duration::from_millis(10);
const CONTROL_WORD: usize = hcr::SIZE - 4;
const MAILBOX_ALIGNMENT: u64 = 16;

type Words = [u8; hcr::SIZE];

/// A command that the firmware has yet to carry out.
#[derive(Debug)]
struct Posted {
    words: Words,
    by_doorbell: bool,
    /// It is still in the command register, whose go bit is therefore set.
    in_register: bool,
    due: Instant,
    delayed: bool,
    failure: Option<u8>,
    misreport: Option<u8>,
}

#[derive(Debug, Default)]
pub struct Commands {
    register: Words,
    /// The words that have come through the doorbell since the last whole command.
    doorbell: Vec<u32>,
    queue: Vec<Posted>,
    /// Until when the firmware leaves an event-driven command in the register.
    held: Option<Instant>,
}

impl Commands {
    pub fn deadline(&self) -> Option<Instant> {
        self.queue.iter().map(|posted| posted.due).min()
    }

    pub fn in_flight(&self) -> usize {
        self.queue.len()
    }

    /// Loses every command that is under way.
    pub fn abandon(&mut self) {
        self.queue.clear();
    }
}

impl Card {
    /// The firmware takes an event-driven command out of the register once a read has shown the
    /// go bit, so the bit is seen set unless the command has finished.
    pub fn read_hcr(&mut self, offset: usize) -> u32 {
        self.run_commands();
        if offset == CONTROL_WORD && self.faults.spoils_hcr_read() {
            return u32::MAX;
        }
        let commands = &mut self.firmware.commands;
        let mut shown = commands.register;
        if offset == CONTROL_WORD && !hcr::GO.is_set(&shown) {
            hcr::GO.set(&mut shown, self.faults.holds_go_bit(self.now));
        }
        let held = commands.held.is_some_and(|end| self.now < end);
        if offset == CONTROL_WORD && hcr::E.is_set(&commands.register) && !held {
            hcr::GO.set(&mut commands.register, false);
            commands
                .queue
                .iter_mut()
                .for_each(|posted| posted.in_register = false);
        }
        if offset == CONTROL_WORD {
            self.soil_hcr(&mut shown);
        }
        Field::word(offset).get(&shown)
    }

    pub fn write_hcr(&mut self, offset: usize, value: u32) {
        let register = &mut self.firmware.commands.register;
        if hcr::GO.is_set(register) || self.faults.holds_go_bit(self.now) {
            let text = format!("word {} is written while the go bit is set", offset / 4);
            return self.report.violation(Rule::HcrBusy, text);
        }
        Field::word(offset).set(register, value);
        if hcr::GO.is_set(register) {
            let words = *register;
            self.counters.hcr_commands += 1;
            self.post(words, false);
        }
    }

    pub fn write_command_doorbell(&mut self, offsets: [u64; 8], offset: u64, data: &[u8]) {
        let received = &mut self.firmware.commands.doorbell;
        let next = received.len();
        match data.try_into() {
            Ok(word) if offset == offsets[next] => received.push(u32::from_be_bytes(word)),
            _ => {
                received.clear();
                let text = format!("BAR2+{offset:#x} is not word {next} of the command doorbell");
                return self.bad_doorbell(text);
            }
        }
        if received.len() == offsets.len() {
            let mut words = [0; hcr::SIZE];
            for (bytes, word) in words.chunks_mut(4).zip(received.iter()) {
                bytes.copy_from_slice(&word.to_be_bytes());
            }
            let padded = received.pop() == Some(0);
            received.clear();
            if !(padded && hcr::GO.is_set(&words) && hcr::E.is_set(&words)) {
                return self.bad_doorbell(format_args!("{words:02x?} is no event-driven command"));
            }
            self.counters.doorbell_commands += 1;
            self.post(words, true);
        }
    }

    fn latency(&mut self, by_doorbell: bool) -> Duration {
        if !self.takes(Liberty::UnevenCommands) {
            return LATENCY;
        }
        let latency = match self.liberties.dice.u8(..32) {
            0 => self.liberties.pause(SLOWEST),
            1..8 => Duration::ZERO,
            _ => self.liberties.pause(SLOW),
        };
        if !by_doorbell && self.liberties.dice.bool() {
            self.firmware.commands.held = Some(self.now + latency);
        }
        latency
    }

    fn post(&mut self, words: Words, by_doorbell: bool) {
        let name = table::name(hcr::OPCODE.get(&words));
        *self.counters.commands.entry(name).or_default() += 1;
        self.counters.polled_commands += u64::from(!hcr::E.is_set(&words));
        if hcr::E.is_set(&words) {
            self.interrupt_in_vain(None);
        }
        let mut latency = self.latency(by_doorbell);
        // Sends that were held back go first. Time stands still in `Bench::advance`, so any latency
        // but zero gives them the rounds of work that an ideal card does at their doorbell.
        if self.answer_doorbells(true) {
            latency = latency.max(LATENCY);
        }
        let due = self.now + latency;
        let mut posted = Posted {
            words,
            by_doorbell,
            in_register: !by_doorbell,
            due,
            delayed: false,
            failure: None,
            misreport: None,
        };
        let hung = self.firmware.fatal.is_some_and(|fatal| fatal.hangs);
        match if hung {
            Some(Mishap::Drop)
        } else {
            self.faults.mishap(name)
        } {
            Some(Mishap::Drop) => {
                return self
                    .report
                    .log(Category::Error, format_args!("{name} is lost"))
            }
            Some(Mishap::Delay(delay)) => (posted.due, posted.delayed) = (due + delay, true),
            Some(Mishap::Fail(status)) => posted.failure = Some(status),
            Some(Mishap::Misreport(status)) => posted.misreport = Some(status),
            None => {}
        }
        let queue = &mut self.firmware.commands.queue;
        let token = hcr::TOKEN.get(&words);
        let has_token = |words: &Words| hcr::E.is_set(words) && hcr::TOKEN.get(words) == token;
        if has_token(&words) && queue.iter().any(|other| has_token(&other.words)) {
            let text = format!("{name}: token {token:#x} is in use");
            self.report.violation(Rule::Command, text);
        }
        queue.push(posted);
        if queue.len() > 1 << self.variant.firmware_value(LOG_MAX_OUTSTANDING_CMD) {
            let text = format!("{name}: {} commands are outstanding", queue.len());
            self.report.violation(Rule::Command, text);
        }
        self.counters.most_in_flight = self.counters.most_in_flight.max(queue.len());
    }

    /// Carries out the commands whose time has come.
    pub fn run_commands(&mut self) {
        let now = self.now;
        while let Some(next) = self
            .firmware
            .commands
            .queue
            .iter()
            .position(|it| it.due <= now)
        {
            let posted = self.firmware.commands.queue.remove(next);
            self.finish_entries();
            let (status, output) = self.execute(&posted);
            self.counters.failed_commands += u64::from(status != 0);
            let output = output.or_else(|| self.junk(Liberty::JunkAnswers));
            self.finish(&posted, status, output);
        }
    }

    fn execute(&mut self, posted: &Posted) -> (u8, Option<u64>) {
        let mut request = Request::new(&posted.words);
        let name = table::name(request.opcode);
        let admitted = self.admit(&mut request);
        let is_transition = admitted.is_ok() && name.contains('2') && name.ends_with("_QP");
        let qp = (is_transition && self.report.watches(Category::Command))
            .then(|| self.describe_qp(request.modifier));
        let outcome = match (posted.failure, &admitted) {
            (Some(status), _) => Err(Refusal {
                status,
                violation: None,
            }),
            (None, Ok(command)) => (command.run)(self, &request),
            (None, Err(refusal)) => Err(refusal.clone()),
        };
        let outcome = outcome.and_then(|reply| self.answer(name, &request, reply));
        let status = outcome
            .as_ref()
            .map_or_else(|refusal| refusal.status, |_| 0);
        let status = posted.misreport.unwrap_or(status);
        self.report.saw(Category::Command, || {
            let mailbox = admitted
                .ok()
                .map(|command| command.input.decode(&self.variant, &request));
            json!({
                "kind": "command",
                "name": name,
                "path": if posted.by_doorbell { "doorbell" } else { "hcr" },
                "fields": hcr::LAYOUT.decode(&posted.words),
                "mailbox": mailbox,
                "qp": qp,
                "status": status,
            })
        });
        match outcome {
            Ok(output) => return (status, output),
            Err(Refusal {
                violation: Some((rule, text)),
                ..
            }) => {
                self.report.violation(rule, format_args!("{name}: {text}"));
            }
            Err(_) => self
                .report
                .log(Category::Error, format_args!("{name}: status {status:#x}")),
        }
        (status, None)
    }

    /// Checks that the firmware takes the command now, and fetches its mailbox.
    fn admit(&self, request: &mut Request) -> Result<&'static Command, Refusal> {
        let command = table::find(request.opcode)
            .filter(|command| command.offered_by(&self.variant, request.op_modifier))
            .ok_or_else(|| {
                let Request {
                    opcode,
                    op_modifier,
                    ..
                } = request;
                let text =
                    format!("this card has no opcode {opcode:#x} with modifier {op_modifier}");
                Refusal::breach(Status::BadOperation, Rule::Command, text)
            })?;
        let phase = self.firmware.phase;
        if !command.phases.contains(&phase) {
            let text = format!("not allowed while the firmware is {phase:?}");
            return Err(Refusal::breach(Status::BadSystemState, Rule::Command, text));
        }
        request.input = vec![0; command.input.size(self, request)?];
        if !request.input.is_empty() {
            self.dma_read(
                Purpose::Mailbox,
                mailbox(request.in_param)?,
                &mut request.input,
            )?;
        }
        Ok(command)
    }

    /// Writes the output mailbox, or returns the immediate output.
    fn answer(
        &mut self,
        name: &'static str,
        request: &Request,
        reply: Reply,
    ) -> Result<Option<u64>, Refusal> {
        match reply {
            Reply::None => Ok(None),
            Reply::Immediate(value) => {
                let mut bytes = value.to_be_bytes();
                self.faults.corrupt(Target::Result(name), &mut bytes);
                Ok(Some(u64::from_be_bytes(bytes)))
            }
            Reply::Context(layout, mut bytes) => {
                self.soil_answer(name, layout, &mut bytes);
                self.answer(name, request, Reply::Mailbox(bytes))
            }
            Reply::Mailbox(mut bytes) => {
                self.faults.corrupt(Target::Result(name), &mut bytes);
                self.dma_write(Purpose::Mailbox, mailbox(request.out_param)?, &bytes)?;
                Ok(None)
            }
        }
    }

    fn finish(&mut self, posted: &Posted, status: u8, output: Option<u64>) {
        let register = &mut self.firmware.commands.register;
        if posted.in_register {
            hcr::GO.set(register, false);
        }
        if !hcr::E.is_set(&posted.words) {
            hcr::STATUS.set(register, status);
            output.inspect(|&value| hcr::OUT_PARAM.set(register, value));
            return;
        }
        let mut entry = eq::entry(event::COMMAND, 0);
        put!(
            &mut entry,
            eqe {
                TOKEN: hcr::TOKEN.get(&posted.words),
                STATUS: status,
                OUT_PARAM: output.unwrap_or(0),
            }
        );
        // A driver that has given up on a delayed command may have gone back to polling.
        if !self.raise(entry) && !posted.delayed {
            let name = table::name(hcr::OPCODE.get(&posted.words));
            self.report
                .violation(Rule::Command, format_args!("{name}: no EQ takes its event"));
        }
    }
}

fn mailbox(address: u64) -> Result<u64, Refusal> {
    if address == 0 || address % MAILBOX_ALIGNMENT != 0 {
        return Err(Refusal::bad_parameter(
            Rule::Command,
            format!("a mailbox at {address:#x}"),
        ));
    }
    Ok(address)
}
