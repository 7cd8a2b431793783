// SPDX-License-Identifier: GPL-2.0

//! What the firmware says about itself, the board and the memory on it. None of it is checked here.

use kernel::{
    fmt,
    prelude::*, //
};

use super::layout::{
    layout,
    Layout, //
};

/// Log2 of the unit in which mem-free firmware counts and maps host memory.
pub(crate) const ICM_PAGE_SHIFT: u32 = 12;

/// That unit in bytes.
pub(crate) const ICM_PAGE_SIZE: usize = 1 << ICM_PAGE_SHIFT;

/// Words that post one command through the doorbell page.
pub(crate) const COMMAND_DOORBELL_WORDS: usize = 8;

/// A firmware version: major, minor and subminor.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Version(pub(crate) u16, pub(crate) u16, pub(crate) u16);

impl Version {
    /// Returns the version as the verbs report it.
    pub(crate) fn packed(self) -> u64 {
        (u64::from(self.0) << 32) | (u64::from(self.1) << 16) | u64::from(self.2)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!("{}.{}.{}", self.0, self.1, self.2))
    }
}

layout! {
    /// The answer to QUERY_FW. Only the low bits of a register's address count: they are its
    /// offset in a BAR. Mellanox: `query_fw`.
    struct FirmwareInfo[0x100] {
        /// Mem-free: ICM pages of host memory that the firmware needs to run.
        pages: u16 = 0x00[31:16],
        /// Major version.
        major: u16 = 0x00[15:0],
        /// Subminor version.
        subminor: u16 = 0x04[31:16],
        /// Minor version.
        minor: u16 = 0x04[15:0],
        /// Log2 of the commands that may be in flight.
        log_max_commands: u8 = 0x0c[7:0],
        /// Commands may be posted through a doorbell page.
        command_doorbell: bool = 0x10[0],
        /// Tavor: where the firmware starts in the card's memory. Mem-free: the register that
        /// lowers the interrupt line.
        start_or_clear_interrupt: u64 = 0x20,
        /// Tavor: the firmware's last byte in the card's memory.
        end: u64 = 0x28,
        /// The registers that describe a fatal error, and are zero until then.
        error_buffer: u64 = 0x30,
        /// Their number.
        error_buffer_words: u32 = 0x38,
        /// Mem-free: the register that arms EQs.
        eq_arm: u64 = 0x40,
        /// Mem-free: the registers that take the EQs' consumer indices.
        eq_consumer_index: u64 = 0x48,
        /// Where each word of a command goes, from `doorbell_base`; two offsets to a word.
        doorbell_offsets: [u32; COMMAND_DOORBELL_WORDS / 2] = 0x50,
        /// The command doorbell, in the UAR BAR.
        doorbell_base: u64 = 0x60,
    }

    /// The answer to QUERY_DDR and to ENABLE_LAM: the memory attached to the card.
    /// Mellanox: `query_ddr`, `enable_lam`.
    struct AttachedMemory[0x100] {
        /// Its first address.
        start: u64 = 0x00,
        /// Its last address.
        end: u64 = 0x08,
        /// No BAR shows it.
        hidden: bool = 0x10[4],
    }

    /// The answer to QUERY_ADAPTER. Mellanox: `query_adapter`.
    struct AdapterInfo[0x100] {
        /// Tavor: the chip's revision.
        revision: u32 = 0x08,
        /// The chip's own number for its interrupt line.
        interrupt_pin: u8 = 0x10[31:24],
        /// Vendor-specific data from the flash.
        vsd: [u8; 224] = 0x20,
    }

    /// The immediate answer to a SYS_EN that failed on the card's memory.
    /// Mellanox: `sys_en_out_param`.
    struct MemoryFault[0x04] {
        /// What was wrong.
        syndrome: u8 = 0x00[9:6],
        /// The memory module's socket.
        socket: u8 = 0x00[5:4],
        /// The module's address on the serial bus.
        serial_address: u8 = 0x00[3:1],
        /// The module's description came from the flash, not from the module.
        described_by_flash: bool = 0x00[0],
    }
}

impl FirmwareInfo {
    /// Returns the firmware's version.
    pub(crate) fn version(&self) -> Version {
        Version(self.major, self.minor, self.subminor)
    }

    /// Returns the offset from `doorbell_base` of each word of a command.
    pub(crate) fn command_offsets(&self) -> [u16; COMMAND_DOORBELL_WORDS] {
        core::array::from_fn(|i| {
            let pair = self.doorbell_offsets[i / 2];
            // CAST: The earlier of two offsets is the high half of the word.
            (if i % 2 == 0 { pair >> 16 } else { pair }) as u16
        })
    }
}

impl MemoryFault {
    /// Decodes the immediate output of SYS_EN.
    pub(crate) fn from_output(output: u64) -> Self {
        // CAST: The high word is reserved.
        Self::from_words(&[output as u32])
    }
}

/// The name of a board's design, such as `MT_03F0110001`.
#[derive(Clone, Copy)]
pub(crate) struct BoardId([u8; 63]);

impl BoardId {
    /// Returns the name, without a terminator. Nothing says that it is text.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl AdapterInfo {
    /// Finds the board's name in the vendor-specific data.
    pub(crate) fn board_id(&self) -> BoardId {
        const TOPSPIN_SIGNATURE: [u8; 2] = [0x05, 0xad];
        const TOPSPIN_NAME: usize = 0x20;
        const MELLANOX_NAME: usize = 0xd0;

        let mut name = BoardId([0; 63]);
        let vsd = &self.vsd;
        if vsd.starts_with(&TOPSPIN_SIGNATURE) && vsd.ends_with(&TOPSPIN_SIGNATURE) {
            let len = name.0.len();
            name.0.copy_from_slice(&vsd[TOPSPIN_NAME..][..len]);
        } else {
            // The firmware reverses each word of Mellanox's name.
            let words = vsd[MELLANOX_NAME..].chunks(size_of::<u32>());
            for (to, from) in name.0.iter_mut().zip(words.flat_map(|w| w.iter().rev())) {
                *to = *from;
            }
        }
        name
    }
}
