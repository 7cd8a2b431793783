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
//! | [`family`] | the two programming models |
//! | [`queue`] | send, receive and completion rings |
//! | [`hca`] | the card's tables, memory translation and event queues |
//! | [`cmd`] | firmware commands |
//! | [`trace`], [`counters`] | the trace events of the data path, and statistics |
//! | [`hw`] | layouts and arithmetic, with no I/O |
//! | [`params`] | module parameters |
//! | [`sys`] | what the `kernel` crate lacks |

#![deny(unsafe_code)]

mod cmd;
mod counters;
mod debugfs;
mod driver;
mod family;
mod hca;
mod hw;
mod log;
mod params;
mod queue;
mod recovery;
mod running;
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
