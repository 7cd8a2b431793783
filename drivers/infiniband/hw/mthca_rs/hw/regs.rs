// SPDX-License-Identifier: GPL-2.0

//! The BARs, and the fixed registers of the first. The firmware reports where the others are.
//!
//! Mellanox: `configuration_registers`, `hca_command_register`.

/// The numbers of the three 64-bit base address registers.
pub(crate) mod bar {
    /// Control registers.
    pub(crate) const CONTROL: u32 = 0;
    /// User access regions, the pages that hold the doorbells.
    pub(crate) const UAR: u32 = 2;
    /// Memory on the card.
    pub(crate) const DDR: u32 = 4;
}

/// Size in bytes of the control BAR.
pub(crate) const CONTROL_BAR_SIZE: usize = 1 << 20;

/// The host command register (HCR), whose last word is [`HCR_CONTROL`].
pub(crate) const HCR: u64 = 0x8_0680;
pub(crate) const HCR_WORDS: usize = 7;

kernel::io::register! {
    /// Starts a command, and tells of its end.
    pub(crate) HCR_CONTROL(u32) @ 0x8_0698 {
        31:24 status;
        /// Set by software, and cleared by the firmware when it is done with the register.
        23:23 go => bool;
        /// Asks for a completion event.
        22:22 event => bool;
        15:12 opcode_modifier;
        11:0 opcode;
    }

    /// Tavor's event cause register.
    pub(crate) ECR(u32) @ 0x8_0704 {
        /// One bit for each of the first 32 EQs, set while it has interrupted.
        31:0 eqs;
    }

    /// Writing a bit clears it in [`ECR`].
    pub(crate) CLEAR_ECR(u32) @ 0x8_070c {
        31:0 eqs;
    }

    /// Resets the chip, with its configuration space.
    pub(crate) RESET(u32) @ 0xf_0010 {
        0:0 request => bool;
    }
}

/// Tavor: 64 bits, one for each interrupt pin. Writing a bit lowers the line.
pub(crate) const TAVOR_CLEAR_INTERRUPT: u64 = 0xf_00d8;

/// What any register of a card that has left the bus reads as.
pub(crate) const NO_ANSWER: u32 = u32::MAX;
