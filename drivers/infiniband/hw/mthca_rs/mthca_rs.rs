// SPDX-License-Identifier: GPL-2.0

//! Driver for Mellanox InfiniHost InfiniBand adapters: Tavor, Arbel and Sinai.
//!
//! The modules are layers. Each imports only from those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | [`driver`] | binding to the PCI function, and the PCI core's callbacks |
//! | [`debugfs`] | a card's state, for the administrator |
//! | [`recovery`] | stopping a card and starting it again |
//! | [`running`] | the sequence that takes a card from reset to registration |
//! | [`watchdog`] | noticing fatal errors |
//! | [`verbs`] | what `ib_core` and user space see |
//! | [`eq`] | event queues and their interrupts |
//! | [`events`] | routing events to the consumers |
//! | [`queue`] | send, receive and completion rings |
//! | [`hal`] | all that differs between Tavor and the mem-free cards |
//! | [`mcg`], [`mr`], [`smp`] | multicast groups, memory regions, and subnet management packets |
//! | [`hca`] | an open card, and the numbers of its objects |
//! | [`icm`] | a mem-free card's tables in host memory |
//! | [`profile`], [`allocator`] | what a card can hold, and handing that out |
//! | [`cmd`] | firmware commands |
//! | [`pci`] | the BARs |
//! | [`trace`], [`counters`] | the trace events of the data path, and statistics |
//! | [`hw`] | layouts and arithmetic, with no I/O |
//! | [`log`], [`params`] | messages, and module parameters |
//! | [`sys`] | what the `kernel` crate lacks |

#![deny(unsafe_code)]

mod allocator;
mod cmd;
mod counters;
mod debugfs;
mod driver;
mod eq;
mod events;
mod hal;
mod hca;
mod hw;
mod icm;
mod log;
mod mcg;
mod mr;
mod params;
mod pci;
mod profile;
mod queue;
mod recovery;
mod running;
mod smp;
#[allow(unsafe_code)]
mod sys;
mod trace;
mod verbs;
mod watchdog;

use kernel::{
    debugfs::Dir,
    prelude::*,
    InPlaceModule,
    ModuleMetadata, //
};

module! {
    type: MthcaModule,
    name: "ib_mthca_rs",
    description: "Mellanox InfiniHost InfiniBand adapter driver",
    license: "GPL",
}

#[pin_data]
struct MthcaModule {
    #[pin]
    _driver: kernel::driver::Registration<sys::pci_driver::Adapter<driver::Driver>>,
    _debugfs: Dir,
}

impl InPlaceModule for MthcaModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        params::correct();

        try_pin_init!(Self {
            _debugfs: Dir::new(Self::NAME),
            _driver <- kernel::driver::Registration::new(Self::NAME, module),
        })
    }
}
