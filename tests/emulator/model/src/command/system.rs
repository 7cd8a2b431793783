// SPDX-License-Identifier: GPL-2.0

//! The commands that start and stop the card.

use super::{icm, Outcome, Profile, Refusal, Reply, Request, Status};
use crate::{
    card::{Card, Hca, Phase},
    ddr::Ddr,
    liberty::Liberty,
    report::Rule,
};

/// The bus address of hidden memory, which has no BAR to take one from. Assumed.
const HIDDEN_DDR: u64 = 0xf0_0000_0000;
const DDR_BAR: usize = 4;
/// With this opcode modifier, `CLOSE_HCA` drops whatever is left.
const PANIC: u32 = 1;

impl Card {
    fn enable_ddr(&mut self, clear: bool) {
        let hidden = self.variant.ddr_hidden || self.takes(Liberty::ForeignAddresses);
        self.firmware.ddr_start = if hidden {
            HIDDEN_DDR
        } else {
            self.config.bar(DDR_BAR)
        };
        let junk = (!clear).then(|| self.junk(Liberty::JunkDdr)).flatten();
        self.firmware.ddr = Ddr::new(self.variant.ddr, junk);
    }

    pub fn sys_en(&mut self, _: &Request) -> Outcome {
        self.enable_ddr(false);
        self.firmware.phase = Phase::Running;
        Ok(Reply::Immediate(0))
    }

    /// The C driver also sends this to a mem-free card, in place of `DISABLE_LAM`.
    pub fn sys_dis(&mut self, _: &Request) -> Outcome {
        if self.firmware.icm.firmware_pages != 0 && self.firmware.phase == Phase::Running {
            let text = "the firmware is still running";
            return Err(Refusal::breach(Status::BadSystemState, Rule::Command, text));
        }
        self.firmware.ddr = Ddr::default();
        self.firmware.phase = Phase::Reset;
        Ok(Reply::None)
    }

    /// The opcode modifier asks for the memory to be cleared.
    pub fn enable_lam(&mut self, request: &Request) -> Outcome {
        if self.variant.ddr == 0 {
            return Err(Status::NoLam.into());
        }
        self.enable_ddr(request.op_modifier != 0);
        self.query_ddr(request)
    }

    pub fn init_hca(&mut self, request: &Request) -> Outcome {
        let parse = |space| Profile::parse(&self.variant, space, &request.input);
        let profile = match parse(self.context_space()) {
            Err(_) if self.variant.memfree() => {
                let profile = parse(0..icm::reach(self.firmware.icm.size))?;
                self.report
                    .violation(Rule::Command, "INIT_HCA: a table is beyond ICM");
                profile
            }
            parsed => parsed?,
        };
        self.hold(&profile.reserved)?;
        if !self.variant.memfree() {
            let groups = profile.groups.range();
            self.context_write(groups.start, &vec![0; (groups.end - groups.start) as usize])?;
        }
        self.hca = Hca {
            profile,
            ..Hca::default()
        };
        self.firmware.phase = Phase::Open;
        self.judge_dirty_pages();
        self.firmware.fatal = self.firmware.fatal.or(self.faults.recurring);
        Ok(Reply::None)
    }

    pub fn close_hca(&mut self, request: &Request) -> Outcome {
        let left = self.objects().into_iter().filter(|&(_, count)| count != 0);
        let left: Vec<_> = left
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect();
        if !left.is_empty() && request.op_modifier != PANIC {
            let text = format!("CLOSE_HCA finds {}", left.join(", "));
            self.report.violation(Rule::ObjectsLeft, text);
        }
        self.close_ports();
        self.hca = Hca::default();
        self.firmware.icm.holds.clear();
        self.firmware.phase = Phase::Running;
        self.interrupts.lower();
        Ok(Reply::None)
    }
}
