// SPDX-License-Identifier: GPL-2.0

//! The card's data formats and register addresses. Nothing here does I/O.
//!
//! The card is big-endian. Offsets are in bytes, and bits are numbered within a 32-bit word from
//! the least significant, as in Mellanox's programmer's reference.
//!
//! "Mellanox" names a structure of the register descriptions `MT23108_PRM.h` and `MT25218_PRM.h`.

pub(crate) mod av;
pub(crate) mod context;
pub(crate) mod cqe;
pub(crate) mod descriptor;
pub(crate) mod doorbell;
pub(crate) mod eqe;
pub(crate) mod firmware;
pub(crate) mod geometry;
pub(crate) mod id;
pub(crate) mod key;
pub(crate) mod layout;
pub(crate) mod limits;
pub(crate) mod mad;
pub(crate) mod mgm;
pub(crate) mod mpt;
pub(crate) mod qp;
pub(crate) mod record;
pub(crate) mod regs;
pub(crate) mod setup;
#[cfg(mthca_kunit)]
mod tests;
pub(crate) mod ud_header;
pub(crate) mod wqe;

/// The bits of the number of a QP, CQ, SRQ or PD. Flags often share its word.
pub(crate) const NUMBER_MASK: u32 = 0x00ff_ffff;
