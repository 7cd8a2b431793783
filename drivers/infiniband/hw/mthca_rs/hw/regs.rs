// SPDX-License-Identifier: GPL-2.0

//! Fixed addresses in the control BAR. The firmware reports the others.

/// Size in bytes of the control BAR.
pub(crate) const CONTROL_BAR_SIZE: u64 = 1 << 20;

/// The host command register (HCR).
pub(crate) const HCR: u64 = 0x8_0680;

/// Tavor: one bit for each of the first 32 EQs, set while it has interrupted.
pub(crate) const TAVOR_EVENT_CAUSE: u64 = 0x8_0704;

/// Tavor: writing a bit clears it in [`TAVOR_EVENT_CAUSE`].
pub(crate) const TAVOR_CLEAR_EVENT_CAUSE: u64 = 0x8_070c;

/// Tavor: 64 bits, one for each interrupt pin. Writing a bit lowers the line.
pub(crate) const TAVOR_CLEAR_INTERRUPT: u64 = 0xf_00d8;

/// Writing [`RESET_REQUEST`] resets the chip, with its configuration space.
pub(crate) const RESET: u64 = 0xf_0010;

/// The value for [`RESET`].
pub(crate) const RESET_REQUEST: u32 = 1;

/// What any register of a card that has left the bus reads as.
pub(crate) const NO_ANSWER: u32 = u32::MAX;
