// SPDX-License-Identifier: GPL-2.0

//! The ways in which a command, or the whole card, fails.

use kernel::{
    fmt,
    prelude::*, //
};

macro_rules! statuses {
    ($($code:literal $variant:ident $name:literal $meaning:literal $errno:ident,)+) => {
        /// The firmware's reason for refusing a command.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum Status {
            $(#[doc = $meaning] $variant,)+
            /// A code that no firmware is known to return.
            Unknown(u8),
        }

        impl Status {
            /// Decodes the status byte of a finished command.
            #[inline]
            pub(super) fn check(code: u8) -> Result<(), CommandError> {
                match code {
                    0 => Ok(()),
                    _ => Err(CommandError::Status(Self::decode(code))),
                }
            }

            #[cold]
            #[inline(never)]
            fn decode(code: u8) -> Self {
                match code {
                    $($code => Self::$variant,)+
                    _ => Self::Unknown(code),
                }
            }

            fn errno(self) -> Error {
                match self {
                    $(Self::$variant => $errno,)+
                    Self::Unknown(_) => EINVAL,
                }
            }
        }

        impl fmt::Display for Status {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.write_str(concat!($name, " (", $meaning, ")")),)+
                    Self::Unknown(code) => f.write_fmt(fmt!("unknown status {:#04x}", code)),
                }
            }
        }
    };
}

// The error numbers are those that users of `ib_mthca` see.
statuses! {
    0x01 Internal "INTERNAL_ERR" "internal error" EIO,
    0x02 BadOpcode "BAD_OP" "command not supported" EPERM,
    0x03 BadParameter "BAD_PARAM" "bad parameter" EINVAL,
    0x04 BadSystemState "BAD_SYS_STATE" "card in the wrong state" ENXIO,
    0x05 BadResource "BAD_RESOURCE" "object reserved or not allocated" EBADF,
    0x06 Busy "RESOURCE_BUSY" "object busy" EBUSY,
    0x07 MemoryError "DDR_MEM_ERR" "error in the card's memory" ENOMEM,
    0x08 OverLimit "EXCEED_LIM" "beyond the card's limits" ENOMEM,
    0x09 BadResourceState "BAD_RES_STATE" "object in the wrong state" EBADF,
    0x0a BadIndex "BAD_INDEX" "index out of range" EBADF,
    0x0b BadFlash "BAD_NVMEM" "firmware image corrupt" EFAULT,
    0x10 BadQpState "BAD_QPEE_STATE" "QP in the wrong state" EINVAL,
    0x20 BadSegment "BAD_SEG_PARAM" "bad address or size" EFAULT,
    0x21 RegionBound "REG_BOUND" "region has windows bound" EBUSY,
    0x22 NoAttachedMemory "LAM_NOT_PRE" "no memory attached to the card" EAGAIN,
    0x30 BadPacket "BAD_PKT" "management datagram discarded" EBADMSG,
    0x40 BadSize "BAD_SIZE" "CQ holds more than the new size" ENOMEM,
}

/// Why a command had no result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CommandError {
    /// The firmware refused it.
    Status(Status),
    /// The firmware did not answer in time.
    TimedOut,
    /// The command register stayed busy, so the card never saw the command.
    Busy,
    /// The card has been given up.
    Dead,
    /// There was no memory for a mailbox, so the card never saw the command.
    NoMemory,
}

impl From<CommandError> for Error {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Status(status) => status.errno(),
            CommandError::TimedOut => EBUSY,
            CommandError::Busy => EAGAIN,
            CommandError::Dead => EIO,
            CommandError::NoMemory => ENOMEM,
        }
    }
}

impl fmt::Display for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => fmt::Display::fmt(status, f),
            Self::TimedOut => f.write_str("timed out"),
            Self::Busy => f.write_str("the command register is busy"),
            Self::Dead => f.write_str("the card is dead"),
            Self::NoMemory => f.write_str("no memory for a mailbox"),
        }
    }
}

/// Why a card was given up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The firmware did not take or did not finish the named command.
    TimedOut(&'static str),
    /// The firmware refused the named command or step, and so still holds what it was given.
    NotReleased(&'static str),
    /// The card no longer answers on the bus.
    Gone,
    /// The way to the card is cut, by a fatal bus error, a removal or a bridge that is off.
    Offline,
    /// Something has reset the card, or switched off its bus mastering, without telling the driver.
    Unconfigured,
    /// The EQ by which commands end has overrun.
    CommandEqOverrun,
    /// An EQ that had overrun could not be given back to the card.
    EqLost,
    /// The card reported a fatal error, by an event or in its error buffer.
    Fatal,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut(command) => f.write_fmt(fmt!("{} timed out", command)),
            Self::NotReleased(command) => f.write_fmt(fmt!("the firmware refused {}", command)),
            Self::Gone => f.write_str("the card does not answer on the bus"),
            Self::Offline => f.write_str("the link to the card has failed"),
            Self::Unconfigured => f.write_str("the card has lost its PCI configuration"),
            Self::CommandEqOverrun => f.write_str("the command EQ has overrun"),
            Self::EqLost => f.write_str("an EQ could not be restarted"),
            Self::Fatal => f.write_str("the card reported a fatal error"),
        }
    }
}
