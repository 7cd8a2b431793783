// SPDX-License-Identifier: GPL-2.0

//! One card: its state, and what reaches it from the bus.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use fabric::Node;
use serde_json::json;

use crate::{
    checksum,
    command::{Commands, Profile},
    config::{self, Config},
    cq::Cq,
    ddr::Ddr,
    eq::Events,
    fault::{Fatal, Faults},
    host::HostMemory,
    interrupt::{Delayed, Interrupts},
    liberty::{Liberties, Liberty, Unfinished},
    memory::Icm,
    port,
    qp::Qps,
    report::{Category, Reporter, Rule},
    ring::Debts,
    srq::Srq,
    tally::Tally,
    tpt::Region,
    variant::{Chip, Variant},
};

/// How long the card is away after a reset. Drivers must wait a second; the margin allows for a
/// posted write that arrives late.
const RESET_TIME: Duration = Duration::from_millis(250);
/// Drivers go on looking for the card after that second.
const SLOW_RESET_TIME: Duration = Duration::from_millis(1150);

/// What the host can address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Config,
    /// BAR0.
    Registers,
    /// BAR2.
    Uars,
    /// BAR4.
    Ddr,
}

impl Space {
    fn bar(self) -> Option<usize> {
        match self {
            Self::Config => None,
            Self::Registers => Some(0),
            Self::Uars => Some(2),
            Self::Ddr => Some(4),
        }
    }
}

/// How far the firmware has been brought up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Reset,
    /// After `SYS_EN` or `RUN_FW`.
    Running,
    /// After `INIT_HCA`.
    Open,
}

/// Totals since the model started.
#[derive(Debug, Default)]
pub struct Counters {
    pub commands: BTreeMap<&'static str, u64>,
    pub hcr_commands: u64,
    pub doorbell_commands: u64,
    pub polled_commands: u64,
    pub failed_commands: u64,
    pub most_in_flight: usize,
    /// By [`Space`].
    pub reads: [u64; 4],
    pub writes: [u64; 4],
    pub ignored_doorbells: u64,
    pub completions: u64,
    pub cq_errors: u64,
    /// By the reset register.
    pub resets: u64,
    /// By the bus, by leaving D3, or by coming back after vanishing.
    pub bus_resets: u64,
    /// How often the card has lost its state between `INIT_HCA` and `CLOSE_HCA`.
    pub lost_while_open: u64,
    pub dma: RefCell<Tally>,
    pub checksums: checksum::Counters,
}

/// What exists between `INIT_HCA` and `CLOSE_HCA`. Objects are keyed by their table index.
#[derive(Default)]
pub struct Hca {
    pub profile: Profile,
    pub regions: HashMap<u32, Region>,
    pub events: Events,
    pub cqs: HashMap<u32, Cq>,
    pub srqs: HashMap<u32, Srq>,
    pub qps: Qps,
    pub debts: Debts,
    pub unfinished: Unfinished,
    pub delayed_interrupts: Delayed,
    /// The entries of the multicast table that software has written.
    pub written_groups: HashSet<u32>,
    /// By UAR, the place and the first word of a doorbell whose second word has yet to come.
    pub half_doorbells: HashMap<u32, (u64, [u8; 4])>,
}

/// What the firmware knows apart from the [`Hca`], and forgets at a reset.
#[derive(Default)]
pub struct Firmware {
    pub phase: Phase,
    pub commands: Commands,
    pub icm: Icm,
    /// The card's memory while it is enabled, and its bus address.
    pub ddr: Ddr,
    pub ddr_start: u64,
    pub fatal: Option<Fatal>,
}

pub struct Card {
    pub index: usize,
    pub variant: Variant,
    pub report: Reporter,
    pub now: Instant,
    pub host: HostMemory,
    pub interrupts: Interrupts,
    pub faults: Faults,
    pub liberties: Liberties,
    pub counters: Counters,
    pub config: Config,
    /// The ports. They are lent to the transport while it calls back into the card.
    node: Option<Node>,
    pub firmware: Firmware,
    pub hca: Hca,
    back_at: Instant,
}

impl Card {
    pub fn new(index: usize, mut variant: Variant, report: Reporter, now: Instant) -> Self {
        Self {
            liberties: Liberties::new(index, &mut variant),
            index,
            report,
            now,
            host: HostMemory::default(),
            interrupts: Interrupts::default(),
            faults: Faults::default(),
            counters: Counters::default(),
            config: Config::new(&variant),
            node: Some(port::new_node(index, &variant)),
            firmware: Firmware::default(),
            hca: Hca::default(),
            back_at: now,
            variant,
        }
    }

    /// Forgets everything but configuration space.
    fn forget(&mut self) {
        self.counters.lost_while_open += u64::from(self.firmware.phase == Phase::Open);
        self.node = Some(port::new_node(self.index, &self.variant));
        self.firmware = Firmware::default();
        self.hca = Hca::default();
        self.interrupts.lower();
    }

    /// Forgets everything.
    fn power_on(&mut self) {
        self.config = Config::new(&self.variant);
        self.forget();
    }

    pub fn reset_by_bus(&mut self) {
        self.power_on();
        self.counters.bus_resets += 1;
    }

    /// A reset that QEMU does not know of. It goes on showing the host its own copy of the BARs, and
    /// Linux restores only registers that read as changed, so the BARs have to stay.
    pub fn reset_unseen(&mut self) {
        let before = self.config.clone();
        self.reset_by_bus();
        self.config.copy_bars(&before);
    }

    fn write_config(&mut self, offset: usize, data: &[u8]) {
        self.finish_entries();
        let was_in_d3 = self.config.in_d3();
        self.config.write(offset, data);
        match (was_in_d3, self.config.in_d3()) {
            (false, true) => self.forget(),
            (true, false) => self.reset_unseen(),
            _ => self.update_pin(),
        }
    }

    /// The host has gone, with its memory and its interrupts.
    pub fn power_off(&mut self) {
        self.power_on();
        self.host = HostMemory::default();
        self.interrupts.disconnect();
    }

    /// What a write to the reset register does.
    pub fn reset(&mut self) {
        self.power_on();
        self.counters.resets += 1;
        // The C driver looks for Tavor's bridge, not for the card.
        let slow = self.variant.chip != Chip::Tavor && self.takes(Liberty::SlowReset);
        self.back_at = self.now + if slow { SLOW_RESET_TIME } else { RESET_TIME };
    }

    pub fn node(&mut self) -> &mut Node {
        self.node
            .as_mut()
            .expect("the transport does not call for the ports that it has been lent")
    }

    /// Whether queues are being served.
    pub fn working(&self) -> bool {
        self.firmware.phase == Phase::Open && self.firmware.fatal.is_none() && self.masters()
    }

    /// Whether the card can start a transaction on the bus.
    pub fn masters(&self) -> bool {
        self.config.bus_master() && !self.config.in_d3() && !self.faults.vanished
    }

    fn answers(&self, space: Space, offset: u64) -> bool {
        let away = self.now < self.back_at;
        let Some(bar) = space.bar().filter(|_| !self.faults.vanished) else {
            return !away && !self.faults.vanished;
        };
        let decodes = self.config.decodes(bar);
        if self.config.in_d3() {
            let text = format!("BAR{bar}+{offset:#x} is used in D3");
            self.report.violation(Rule::Power, text);
        } else if !decodes && space != Space::Uars {
            // A process may ring a doorbell at any time, but the other BARs are the driver's.
            let why = if away {
                "during a reset"
            } else {
                "while it is not configured"
            };
            self.report.violation(
                Rule::Reset,
                format_args!("BAR{bar}+{offset:#x} is used {why}"),
            );
        }
        decodes
    }

    pub fn read(&mut self, space: Space, offset: u64, buffer: &mut [u8]) {
        self.counters.reads[space as usize] += 1;
        buffer.fill(0xff);
        self.finish_entries();
        if !self.answers(space, offset) {
            return;
        }
        match space {
            Space::Config if offset as usize == config::GATEWAY_DATA => {
                self.read_registers(self.config.word(config::GATEWAY_ADDRESS).into(), buffer);
                buffer.reverse();
            }
            Space::Config => self.config.read(offset as usize, buffer),
            Space::Registers => self.read_registers(offset, buffer),
            Space::Uars => buffer.fill(0),
            Space::Ddr => self
                .firmware
                .ddr
                .read(offset, buffer)
                .unwrap_or_else(|| self.no_ddr(offset)),
        }
    }

    pub fn write(&mut self, space: Space, offset: u64, data: &[u8]) {
        self.counters.writes[space as usize] += 1;
        if !self.answers(space, offset) {
            return;
        }
        match space {
            Space::Config if offset as usize == config::GATEWAY_DATA => {
                let word: Vec<u8> = data.iter().rev().copied().collect();
                self.write_register(self.config.word(config::GATEWAY_ADDRESS).into(), &word);
            }
            Space::Config => {
                self.report.saw(Category::Pci, || {
                    let value = data
                        .iter()
                        .rev()
                        .fold(0, |all, &byte| (all << 8) | u64::from(byte));
                    json!({"kind": "config", "offset": offset, "size": data.len(), "value": value})
                });
                self.write_config(offset as usize, data);
            }
            Space::Registers => self.write_register(offset, data),
            Space::Uars if self.faults.deaf_uars => {}
            Space::Uars => self.write_uar(offset, data),
            Space::Ddr => self
                .firmware
                .ddr
                .write(offset, data)
                .unwrap_or_else(|| self.no_ddr(offset)),
        }
    }

    fn no_ddr(&self, offset: u64) {
        let text = format!("BAR4+{offset:#x} is used while the card's memory is off");
        self.report.violation(Rule::Register, text);
    }

    /// Does what is due, and tells whether there may be more to do at once.
    pub fn step(&mut self) -> bool {
        if self.hca.unfinished.due.is_some_and(|due| due <= self.now) {
            self.finish_entries();
        }
        self.run_commands();
        self.send_delayed_interrupts();
        if !self.working() {
            while self.node().next_delivery().is_some() || self.node().next_event().is_some() {}
            return false;
        }
        self.collect_debts();
        self.answer_doorbells(false);
        self.report_ports();
        let Some(mut node) = self.node.take() else {
            return false;
        };
        let busy = self.deliver(&mut node) | self.run_qps(&mut node);
        self.node = Some(node);
        busy
    }

    /// When something next happens without the host's doing.
    pub fn deadline(&self) -> Option<Instant> {
        let queues = [self.hca.qps.deadline(), self.hca.debts.deadline()];
        let queues = queues.into_iter().flatten().filter(|_| self.working());
        let others = [
            self.firmware.commands.deadline(),
            self.hca.unfinished.due,
            self.hca.delayed_interrupts.deadline(),
        ];
        queues.chain(others.into_iter().flatten()).min()
    }
}
