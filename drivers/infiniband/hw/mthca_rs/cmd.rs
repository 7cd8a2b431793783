// SPDX-License-Identifier: GPL-2.0

//! Firmware commands.
//!
//! Each command is a type, run by [`Commands::run`]. One that gives the card something can be
//! run only by [`Owned`] or [`IcmMapping`], the guards that take it back. `ModifyQp` and `ResizeCq`
//! are the exceptions: the QP, and the CQ's existing guard, take back what they give.
//!
//! A card that stops answering is *dead*: it is cut off from host memory before any caller hears of
//! it, and every later command fails at once. So whatever way a command ends, the card is done with
//! its mailboxes, and whatever way a guard's drop ends, what it frees is out of the card's reach.
//!
//! Lock order: `Commands::posting`, then the lock of the slots. The other locks are leaves.

mod answers;
mod call;
mod device;
mod error;
#[cfg(mthca_kunit)]
mod fake;
mod history;
mod interface;
mod mapping;
mod objects;
mod opcode;
mod owned;
mod post;
mod qp;
mod release;
mod set_aside;
mod slots;
#[cfg(mthca_kunit)]
mod tests;
mod transport;

#[cfg(mthca_kunit)]
pub(crate) use self::call::Command;
pub(crate) use self::{
    call::store_u64s,
    device::*,
    error::{
        Cause,
        CommandError,
        Status, //
    },
    interface::{
        Commands,
        EventMode, //
    },
    mapping::IcmMapping,
    objects::*,
    owned::Owned,
    qp::*,
    transport::PciTransport, //
};
