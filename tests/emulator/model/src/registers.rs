// SPDX-License-Identifier: GPL-2.0

//! BAR0. Registers are big-endian words.

use std::ops::Range;

use serde_json::json;

use crate::{
    card::Card,
    config,
    layout::{hcr, query_dev_lim, query_fw, Field},
    liberty::Liberty,
    report::{Category, Rule},
    variant::{Variant, MSIX_VECTORS},
};

const HCR: Range<u64> = 0x80680..0x80680 + hcr::SIZE as u64;
const RESET: u64 = 0xf0010;
const RESET_VALUE: u32 = 1;
const HARDWARE_ID: u64 = 0xf0014;
const MSIX: Range<u64> =
    config::MSIX_TABLE as u64..config::MSIX_PENDING as u64 + MSIX_VECTORS as u64 / 4;

// These hold 64 bits, one for each pin or EQ.
pub const CLEAR_INTERRUPT: u64 = 0xf00d8;
const EVENT_CAUSE: Range<u64> = 0x80700..0x80708;
const CLEAR_EVENT_CAUSE: Range<u64> = 0x80708..0x80710;

const EQ_INDEX_STRIDE: u64 = 8;

/// The registers whose places no firmware changes.
pub const FIXED: [Range<u64>; 4] = [
    HCR,
    EVENT_CAUSE.start..CLEAR_EVENT_CAUSE.end,
    MSIX,
    RESET..HARDWARE_ID + 4,
];

impl Variant {
    fn register(&self, address: Field, size: u64) -> Range<u64> {
        let start = self.firmware_value(address);
        start..start + size
    }

    pub fn error_buffer(&self) -> Range<u64> {
        let words = self.firmware_value(query_fw::ERROR_BUF_SIZE);
        self.register(query_fw::ERROR_BUF_START, 4 * words)
    }

    pub fn clear_interrupt(&self) -> Range<u64> {
        if self.memfree() {
            self.register(query_fw::CLR_INT_BASE_ADDR, 8)
        } else {
            CLEAR_INTERRUPT..CLEAR_INTERRUPT + 8
        }
    }

    /// Only mem-free cards have this and [`Self::eq_indices`].
    pub fn eq_arm(&self) -> Range<u64> {
        self.register(query_fw::EQ_ARM_BASE_ADDR, 8)
    }

    pub fn eq_indices(&self) -> Range<u64> {
        let size = EQ_INDEX_STRIDE << self.limit(query_dev_lim::LOG_MAX_EQ);
        self.register(query_fw::EQ_SET_CI_BASE_ADDR, size)
    }
}

/// The place of the word at `offset` within a 64-bit register.
fn half(offset: u64) -> u32 {
    if offset % 8 == 0 {
        32
    } else {
        0
    }
}

impl Card {
    fn whole_words(&self, offset: u64, length: usize) -> bool {
        let whole = offset % 4 == 0 && length % 4 == 0;
        if !whole {
            let text = format!("an access of {length} bytes to BAR0+{offset:#x}");
            self.report.violation(Rule::Register, text);
        }
        whole
    }

    pub fn read_registers(&mut self, offset: u64, buffer: &mut [u8]) {
        if self.whole_words(offset, buffer.len()) {
            for (word, offset) in buffer.chunks_mut(4).zip((offset..).step_by(4)) {
                word.copy_from_slice(&self.read_register(offset).to_be_bytes());
            }
        }
    }

    fn read_register(&mut self, offset: u64) -> u32 {
        let errors = self.variant.error_buffer();
        if HCR.contains(&offset) {
            self.read_hcr((offset - HCR.start) as usize)
        } else if errors.contains(&offset) {
            self.firmware.fatal.map_or(0, |fatal| {
                fatal.word((offset - errors.start) / 4, offset + 4 == errors.end)
            })
        } else if EVENT_CAUSE.contains(&offset) && !self.variant.memfree() {
            (self.hca.events.causes >> half(offset)) as u32
        } else if offset == HARDWARE_ID {
            (u32::from(self.variant.revision) << 16) | u32::from(self.variant.part())
        } else if self.variant.clear_interrupt().contains(&offset)
            || CLEAR_EVENT_CAUSE.contains(&offset)
        {
            self.junk(Liberty::JunkRegisters).unwrap_or(0) as u32
        } else {
            0
        }
    }

    pub fn write_register(&mut self, offset: u64, data: &[u8]) {
        if self.whole_words(offset, data.len()) {
            for (word, offset) in data.chunks(4).zip((offset..).step_by(4)) {
                self.write_word(
                    offset,
                    u32::from_be_bytes([word[0], word[1], word[2], word[3]]),
                );
            }
        }
    }

    fn write_word(&mut self, offset: u64, value: u32) {
        if HCR.contains(&offset) {
            return self.write_hcr((offset - HCR.start) as usize, value);
        }
        if MSIX.contains(&offset) {
            return;
        }
        let saw = |card: &Self, name: &str| {
            card.report.saw(
                Category::Doorbell,
                || json!({"kind": "register", "name": name, "offset": offset, "value": value}),
            );
        };
        let memfree = self.variant.memfree();
        let bits = u64::from(value) << half(offset);
        if offset == RESET && value == RESET_VALUE {
            saw(self, "reset");
            self.reset();
        } else if self.variant.clear_interrupt().contains(&offset) {
            saw(self, "clear_interrupt");
            if bits
                .checked_shr(self.variant.interrupt_pin())
                .is_some_and(|rest| rest & 1 != 0)
            {
                self.interrupts.lower();
            }
        } else if CLEAR_EVENT_CAUSE.contains(&offset) && !memfree {
            saw(self, "clear_event_cause");
            self.hca.events.causes &= !bits;
        } else if memfree && self.variant.eq_arm().contains(&offset) {
            saw(self, "eq_arm");
            (0..u64::BITS)
                .filter(|eqn| (bits >> eqn) & 1 != 0)
                .for_each(|eqn| self.arm_eq(eqn));
        } else if memfree
            && self.variant.eq_indices().contains(&offset)
            && offset % EQ_INDEX_STRIDE == 0
        {
            saw(self, "eq_set_ci");
            let eqn = (offset - self.variant.eq_indices().start) / EQ_INDEX_STRIDE;
            self.set_eq_index(eqn as u32, value);
        } else {
            let text = format!("{value:#x} is written to BAR0+{offset:#x}, no such register");
            self.report.violation(Rule::Register, text);
        }
    }
}
