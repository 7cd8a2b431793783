// SPDX-License-Identifier: GPL-2.0

//! A model of Mellanox InfiniHost cards, strict enough to test drivers with.
//!
//! A [`Bench`] holds the cards, the switches and the cables. It neither blocks nor reads a clock:
//! [`server`] feeds it from QEMU's vfio-user connections, and tests call it directly.
//! `Documentation/model.rst` is the manual.

#![forbid(unsafe_code)]

mod answers;
mod bench;
mod card;
mod checksum;
mod command;
mod config;
mod control;
mod cq;
mod ddr;
mod doorbell;
mod eq;
mod fault;
mod host;
mod interrupt;
pub mod layout;
mod liberty;
mod memory;
mod multicast;
mod port;
mod qp;
mod registers;
mod replay;
mod report;
mod ring;
pub mod server;
mod srq;
mod status;
mod switch;
mod tally;
mod tpt;
mod variant;
mod wiring;

pub use bench::Bench;
pub use card::Space;
pub use host::HostMemory;
pub use interrupt::Interrupts;
pub use replay::Recording;
pub use report::{Category, Outputs, Rule};
pub use variant::Variant;
pub use wiring::{End, Wiring};
