// SPDX-License-Identifier: GPL-2.0

//! A host with two cards and a simulated clock, and the firmware side of a driver.

use std::{
    fs,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use card_model::{
    layout::{self, hcr},
    Bench, Outputs, Space, Variant, Wiring,
};
use serde_json::Value;
use vmm_sys_util::tempfile::TempFile;

/// A card of each family.
pub const FAMILIES: [&str; 2] = ["sinai", "tavor"];

pub const PAGE: u64 = 4096;
pub const MEMORY: u64 = 0x1000_0000;
pub const MEMORY_SIZE: u64 = 128 << 20;
pub const DDR: u64 = 0xd000_0000;
pub const HCR: u64 = 0x80680;
pub const UAR: u64 = 1;
pub const PD: u32 = 5;
/// The index of the region that covers all memory.
pub const REGION: u32 = 16;
pub const EQN: u32 = 1;
pub const LOG_EQ_SIZE: u32 = 4;
pub const ENTRY: u64 = 32;

pub const QUERY_DEV_LIM: u32 = 0x03;
pub const QUERY_FW: u32 = 0x04;
pub const QUERY_DDR: u32 = 0x05;
pub const QUERY_ADAPTER: u32 = 0x06;
pub const INIT_HCA: u32 = 0x07;
pub const CLOSE_HCA: u32 = 0x08;
pub const SW2HW_MPT: u32 = 0x0d;
pub const HW2SW_MPT: u32 = 0x0f;
pub const MAP_EQ: u32 = 0x12;
pub const SW2HW_EQ: u32 = 0x13;
pub const HW2SW_EQ: u32 = 0x14;
pub const QUERY_EQ: u32 = 0x15;
pub const HW2SW_CQ: u32 = 0x17;
pub const TO_ERROR: u32 = 0x1e;
pub const TO_RESET: u32 = 0x21;
pub const NOP: u32 = 0x31;
pub const UNMAP_ICM: u32 = 0xff9;
pub const MAP_ICM: u32 = 0xffa;
pub const SET_ICM_SIZE: u32 = 0xffd;
const SYS_EN: u32 = 0x01;
const INIT_IB: u32 = 0x09;
const MAD_IFC: u32 = 0x24;
const RUN_FW: u32 = 0xff6;
const MAP_ICM_AUX: u32 = 0xffc;
const MAP_FA: u32 = 0xfff;

/// The tables of context memory, each of which gets this much.
const TABLE_SIZE: u64 = 512 << 10;

#[derive(Clone, Copy)]
pub enum Table {
    Qp,
    ExtendedQp,
    Srq,
    Cq,
    Eq,
    Mpt,
    Mtt,
    Rdb,
    Group,
    UarContext,
    UarScratch,
    End,
}

/// A ring of CQEs or EQEs.
#[derive(Clone, Copy, Default)]
pub struct Ring {
    pub start: u64,
    pub log_size: u32,
    pub consumed: u32,
}

pub struct Rig {
    pub bench: Bench,
    pub now: Instant,
    pub memfree: bool,
    /// The card that the methods address.
    pub card: usize,
    /// How long a command is given.
    pub patience: Duration,
    /// Where Tavor's tables start.
    pub ddr: u64,
    offload: bool,
    /// The bus address of each card's ICM.
    icm: [u64; 2],
    eqs: [Ring; 2],
    /// The bus address of the host's memory.
    base: u64,
    free: u64,
    memory: TempFile,
    violations: TempFile,
    transcript: TempFile,
}

impl Rig {
    /// Both cards are configured on the bus, and no more.
    pub fn new(kind: &str) -> Self {
        Self::with_memory_at(kind, MEMORY)
    }

    pub fn with_memory_at(kind: &str, base: u64) -> Self {
        Self::with_cards(vec![kind.parse().unwrap(); 2], base)
    }

    pub fn with_cards(cards: Vec<Variant>, base: u64) -> Self {
        Self::wired(cards, Wiring::back_to_back(), base)
    }

    /// The methods serve the first two cards only.
    pub fn wired(cards: Vec<Variant>, wiring: Wiring, base: u64) -> Self {
        let (memfree, offload) = (cards[0].memfree(), cards[0].has_checksums());
        let [memory, violations, transcript] = [(); 3].map(|()| TempFile::new().unwrap());
        let handle = |file: &TempFile| file.as_file().try_clone().unwrap();
        memory.as_file().set_len(MEMORY_SIZE).unwrap();
        let now = Instant::now();
        let outputs = Outputs {
            violations: handle(&violations),
            log: None,
            categories: Vec::new(),
            transcript: Some(handle(&transcript)),
            start: now,
        };
        let mut bench = Bench::new(cards, wiring, outputs, None);
        for card in 0..2 {
            bench
                .memory(card)
                .map(base, MEMORY_SIZE, handle(&memory), 0, true)
                .unwrap();
        }
        let mut rig = Self {
            bench,
            now,
            memfree,
            card: 0,
            patience: Duration::from_millis(1),
            ddr: DDR,
            offload,
            icm: [0; 2],
            eqs: Default::default(),
            base,
            free: base,
            memory,
            violations,
            transcript,
        };
        for card in [1, 0] {
            rig.card = card;
            rig.configure_bus();
        }
        rig
    }

    /// Card 0 is open, with the region, an armed EQ for all events, and LID 1.
    pub fn up(kind: &str) -> Self {
        let mut rig = Self::new(kind);
        rig.bring_up();
        rig
    }

    /// Assigns the BARs, and enables memory and bus mastering.
    pub fn configure_bus(&mut self) {
        for (offset, value) in [
            (0x10, 0xc000_0000),
            (0x18, 0xc080_0000),
            (0x20, DDR as u32),
            (4, 6),
        ] {
            self.write(Space::Config, offset, &u32::to_le_bytes(value));
        }
    }

    /// Asks a PCI Express card for D0 to D3.
    pub fn set_power(&mut self, state: u8) {
        self.write(Space::Config, 0x44, &[state, 0]);
    }

    pub fn bring_up(&mut self) {
        self.open();
        self.equip();
    }

    /// Gives an open card its region, EQ and LID.
    pub fn equip(&mut self) {
        self.must(SW2HW_MPT, REGION, &self.region(REGION));
        self.create_eq();
        let limits = build!(init_ib {
            VL_CAP: 3,
            PORT_WIDTH_CAP: 3,
            MTU_CAP: 4,
            MAX_GID: 32,
            MAX_PKEY: 64
        });
        self.must(INIT_IB, 1, &limits);
        self.set_port_state(0);
    }

    /// Sets PortInfo: the LID is the card's number plus 1, and the MTU is 2048.
    pub fn set_port_state(&mut self, state: u8) {
        let mut mad = build!(mad_header {
            BASE_VERSION: 1,
            MGMT_CLASS: 1,
            CLASS_VERSION: 1,
            METHOD: 2,
            ATTRIBUTE_ID: 0x15
        });
        mad.resize(256, 0);
        (mad[64 + 17], mad[64 + 32], mad[64 + 36]) = (self.card as u8 + 1, state, 0x40);
        let response = self.must(MAD_IFC, 1, &mad);
        assert_eq!(layout::mad_header::STATUS.get(&response), 0);
    }

    pub fn open(&mut self) {
        self.start_firmware();
        self.must(INIT_HCA, 0, &self.profile());
    }

    /// Takes the firmware as far as it needs to describe the card.
    pub fn boot(&mut self) {
        if self.memfree {
            self.lend(MAP_FA, 0, 8 << 20);
            self.must(RUN_FW, 0, &[]);
        } else {
            self.must(SYS_EN, 0, &[]);
        }
    }

    pub fn start_firmware(&mut self) {
        self.boot();
        if self.memfree {
            assert_eq!(self.immediate(SET_ICM_SIZE, 0, self.table(Table::End)), 0);
            self.lend(MAP_ICM_AUX, 0, 8 * PAGE);
            self.icm[self.card] = self.lend(MAP_ICM, 0, 8 << 20);
        }
    }

    pub fn profile(&self) -> Vec<u8> {
        build!(init_hca {
            KEY_OPTIMIZATION: self.memfree,
            CE: self.offload,
            SPH: self.offload,
            RPH: self.offload,
            QPC_BASE_ADDR: self.table(Table::Qp),
            LOG_NUM_OF_QP: 11,
            EQPC_BASE_ADDR: self.table(Table::ExtendedQp),
            SRQC_BASE_ADDR: self.table(Table::Srq),
            LOG_NUM_OF_SRQ: 7,
            CQC_BASE_ADDR: self.table(Table::Cq),
            LOG_NUM_OF_CQ: 8,
            EQC_BASE_ADDR: self.table(Table::Eq),
            LOG_NUM_EQ: 5,
            MPT_BASE_ADDR: self.table(Table::Mpt),
            LOG_MPT_SZ: 8,
            MTT_BASE_ADDR: self.table(Table::Mtt),
            RDB_BASE_ADDR: self.table(Table::Rdb),
            MC_BASE_ADDR: self.table(Table::Group),
            LOG_MC_TABLE_ENTRY_SZ: 8,
            MC_TABLE_HASH_SZ: 4,
            LOG_MC_TABLE_SZ: 3,
            UAR_CONTEXT_BASE_ADDR: self.table(Table::UarContext),
            LOG_MAX_UARS: 2,
            UAR_SCRATCH_BASE_ADDR: self.table(Table::UarScratch),
        })
    }

    /// Gives the card new memory by one of the mapping commands, and returns its bus address.
    fn lend(&mut self, opcode: u32, icm: u64, size: u64) -> u64 {
        let address = self.allocate(size);
        self.must(
            opcode,
            1,
            &build!(mapping {
                VA: icm,
                PA: address,
                LOG2SIZE: (size / PAGE).ilog2()
            }),
        );
        address
    }

    pub fn create_eq(&mut self) {
        self.create_eq_with(0x80);
    }

    pub fn create_eq_with(&mut self, interrupt: u32) {
        let ring = self.ring(LOG_EQ_SIZE);
        let context = build!(eqc {
            ST: 1,
            START_ADDRESS: ring.start,
            LOG_EQ_SIZE: LOG_EQ_SIZE,
            USR_PAGE: UAR,
            INTR: interrupt,
        });
        self.must(SW2HW_EQ, EQN, &context);
        assert_eq!(self.immediate(MAP_EQ, EQN, u64::MAX), 0);
        self.eqs[self.card] = ring;
    }

    /// A table's address in context memory.
    pub fn table(&self, table: Table) -> u64 {
        table as u64 * TABLE_SIZE + if self.memfree { 0 } else { self.ddr }
    }

    /// Where the host finds a mem-free card's table.
    pub fn backing(&self, table: Table) -> u64 {
        self.icm[self.card] + self.table(table)
    }

    pub fn key(&self, index: u32) -> u32 {
        index << if self.memfree { 8 } else { 0 }
    }

    /// The context of a physical region with every right.
    pub fn region(&self, index: u32) -> Vec<u8> {
        build!(mpt {
            R_W: 1,
            PA: 1,
            LR: 1,
            LW: 1,
            RR: 1,
            RW: 1,
            A: 1,
            MEM_KEY: index,
            PD: PD,
            REG_WND_LEN: u64::MAX,
        })
    }

    /// Zeroed memory, aligned to its size.
    pub fn allocate(&mut self, size: u64) -> u64 {
        let address = self.free.next_multiple_of(size);
        self.free = address + size;
        address
    }

    pub fn poke(&self, address: u64, bytes: &[u8]) {
        self.memory
            .as_file()
            .write_all_at(bytes, address - self.base)
            .unwrap();
    }

    pub fn peek(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.memory
            .as_file()
            .read_exact_at(&mut bytes, address - self.base)
            .unwrap();
        bytes
    }

    /// A ring whose entries all belong to the card.
    pub fn ring(&mut self, log_size: u32) -> Ring {
        let start = self.allocate(ENTRY << log_size);
        self.poke(start, &build!(cqe { OWNER: 1 }).repeat(1 << log_size));
        Ring {
            start,
            log_size,
            consumed: 0,
        }
    }

    /// Takes a ring's new entries and hands them back, without telling the card.
    pub fn drain(&self, ring: &mut Ring) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| {
            let address = ring.start + u64::from(ring.consumed % (1 << ring.log_size)) * ENTRY;
            let entry = self.peek(address, ENTRY as usize);
            (!layout::cqe::OWNER.is_set(&entry)).then(|| {
                self.poke(address, &build!(cqe { OWNER: 1 }));
                ring.consumed += 1;
                entry
            })
        })
        .collect()
    }

    pub fn events(&mut self) -> Vec<Vec<u8>> {
        let mut ring = self.eqs[self.card];
        let entries = self.drain(&mut ring);
        self.eqs[self.card] = ring;
        self.set_eq_index(ring.consumed);
        entries
    }

    pub fn event_types(&mut self) -> Vec<u32> {
        self.events()
            .iter()
            .map(|entry| layout::eqe::EVENT_TYPE.get(entry))
            .collect()
    }

    pub fn set_eq_index(&mut self, index: u32) {
        if self.memfree {
            self.write(
                Space::Registers,
                0x72000 + 8 * u64::from(EQN),
                &index.to_be_bytes(),
            );
        } else {
            let index = index % (1 << LOG_EQ_SIZE);
            self.doorbell(
                0x28,
                &build!(eq_doorbell {
                    EQ_CMD: 4,
                    EQN: EQN,
                    EQ_PARAM: index
                }),
            );
        }
    }

    /// Connects the EQ's MSI-X vector, so that its interrupts are counted.
    pub fn connect_vector(&mut self) {
        let file = TempFile::new().unwrap().into_file();
        self.bench
            .route_interrupts(0, |lines| lines.vectors[0] = Some(file));
    }

    pub fn interrupts(&mut self) -> u64 {
        let status = self.control("status 0");
        status["interrupts"]["msix"].as_u64().unwrap()
    }

    /// Arms the EQ, and returns how many interrupts there have been.
    pub fn arm_eq(&mut self) -> u64 {
        if self.memfree {
            self.write(Space::Registers, 0x6174c, &(1u32 << EQN).to_be_bytes());
        } else {
            let doorbell = build!(eq_doorbell {
                EQ_CMD: 2,
                EQN: EQN
            });
            self.doorbell(0x28, &doorbell);
        }
        self.interrupts()
    }

    pub fn doorbell(&mut self, offset: u64, bytes: &[u8]) {
        self.write(Space::Uars, UAR * PAGE + offset, bytes);
    }

    pub fn write(&mut self, space: Space, offset: u64, data: &[u8]) {
        self.bench.write(self.card, space, offset, data, self.now);
        self.wait(Duration::ZERO);
    }

    pub fn read(&mut self, space: Space, offset: u64, length: usize) -> Vec<u8> {
        let mut data = vec![0; length];
        self.bench
            .read(self.card, space, offset, &mut data, self.now);
        data
    }

    /// Lets time pass, with each timer firing when it is due.
    pub fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(due) = self.bench.advance(self.now).filter(|&due| due <= end) {
            self.now = due.max(self.now);
        }
        self.now = end;
    }

    /// Posts a polled command. The result is the command register when patience has run out.
    pub fn post(&mut self, opcode: u32, modifier: u32, input: u64, output: u64) -> Vec<u8> {
        let words = build!(hcr {
            IN_PARAM: input,
            INPUT_MODIFIER: modifier,
            OUT_PARAM: output,
            OPCODE: opcode,
            GO: 1
        });
        self.write(Space::Registers, HCR, &words);
        self.wait(self.patience);
        self.read(Space::Registers, HCR, hcr::SIZE)
    }

    /// Runs a command without a mailbox, and returns its status.
    pub fn immediate(&mut self, opcode: u32, modifier: u32, input: u64) -> u32 {
        let register = self.post(opcode, modifier, input, 0);
        assert!(!hcr::GO.is_set(&register));
        hcr::STATUS.get(&register)
    }

    /// Returns the output mailbox, or the status of a failure.
    pub fn command(&mut self, opcode: u32, modifier: u32, input: &[u8]) -> Result<Vec<u8>, u32> {
        let (inbox, outbox) = (self.allocate(PAGE), self.allocate(PAGE));
        self.poke(inbox, input);
        let register = self.post(opcode, modifier, inbox, outbox);
        assert!(!hcr::GO.is_set(&register));
        match hcr::STATUS.get(&register) {
            0 => Ok(self.peek(outbox, 512)),
            status => Err(status),
        }
    }

    pub fn must(&mut self, opcode: u32, modifier: u32, input: &[u8]) -> Vec<u8> {
        self.command(opcode, modifier, input)
            .unwrap_or_else(|status| {
                panic!("{opcode:#x} gives {status:#x}: {:?}", self.violations())
            })
    }

    /// Makes a control request that must succeed.
    pub fn control(&mut self, line: &str) -> Value {
        let answer = self.bench.control(line, self.now);
        assert_eq!(answer["error"], Value::Null, "{line}");
        self.wait(Duration::ZERO);
        answer
    }

    /// Has card 0 take a liberty at every occasion.
    pub fn allow(&mut self, liberty: &str) {
        self.control(&format!("fault 0 liberty {liberty}"));
    }

    /// How often card 0's faults have taken effect.
    pub fn struck(&mut self) -> u64 {
        let status = self.control("status 0");
        status["faults"]["struck"].as_u64().unwrap()
    }

    pub fn violations(&self) -> Vec<String> {
        fs::read_to_string(self.violations.as_path())
            .unwrap()
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn assert_clean(&self) {
        assert_eq!(self.violations(), [""; 0]);
    }

    pub fn transcript(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.transcript.as_path()).unwrap();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
