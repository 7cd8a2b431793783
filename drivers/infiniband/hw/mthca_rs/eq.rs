// SPDX-License-Identifier: GPL-2.0

//! Event queues (EQ), through which the card reports completions, events and ended commands, and
//! their interrupts.

mod handlers;
mod interrupts;
mod overrun;
mod queue;
mod ring;
mod role;

pub(crate) use self::{
    interrupts::Interrupts,
    role::Role, //
};
