// SPDX-License-Identifier: GPL-2.0

//! The half of the card model that the InfiniBand specification defines: packets, cables, ports,
//! switches, management agents and the RC, UC and UD transports.
//!
//! Nothing here blocks, reads a clock or knows a card's formats. A card owns one [`Node`] and a
//! [`Qp`] for each queue pair, implements [`Backend`], and repeats these steps until none of them
//! makes progress:
//!
//! 1. [`Qp::run`] for each QP that was rung, modified or given a packet, that asked to be run
//!    again, or whose [`Qp::deadline`] has passed.
//! 2. [`Cable::carry`] for each pair of ports, and [`Switch::step`] for each switch.
//! 3. [`Node::next_event`], to report links that became active or went down.
//! 4. [`Node::next_delivery`], and [`Qp::receive`] for the QPs that [`Delivery::destination`]
//!    names.
//!
//! Ports are numbered from 1. A switch also has port 0, which takes no cable.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cable;
mod capture;
mod frame;
mod management;
mod node;
pub mod packet;
mod port;
mod switch;
mod transport;

pub use cable::{Cable, Loss};
pub use capture::Capture;
pub use frame::Frame;
pub use management::{Mad, MadOrigin, Unanswered, MAD_SIZE};
pub use node::{Delivery, Destination, Node, NodeConfig, PortEvent};
pub use packet::Gid;
pub use port::{Counters, LinkState, PhysicalState, Port, PortLimits, Signal};
pub use switch::Switch;
pub use transport::{
    attributes::{Address, Attributes, GlobalRoute, Migration, Path, RemoteRights, Service, State},
    work::{
        Access, AccessError, AtomicOperation, Backend, Completion, Event, Gather, Operation,
        Outcome, Queue, ReceiveRequest, Received, Remote, Segment, SendRequest, Status,
    },
    Qp,
};
