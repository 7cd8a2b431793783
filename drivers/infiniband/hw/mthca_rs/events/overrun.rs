// SPDX-License-Identifier: GPL-2.0

//! Explains a CQ overrun in the log.
//!
//! The event arrives in an interrupt, but the CQ's context has to be fetched by a command, so the
//! report is made later. Overruns that happen meanwhile get none.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Mutex, //
    }, //
};

use crate::{
    cmd::QueryCq,
    hca::Hca,
    sys::log::RateLimit, //
};

/// No CQ has this number.
const NONE: u32 = u32::MAX;

/// Who takes entries from a CQ.
pub(super) enum Consumer {
    /// The driver, whose index this is.
    Kernel(u32),
    /// A process, which keeps its index to itself.
    User,
}

/// The overrun that has yet to be reported.
#[pin_data]
pub(super) struct Overruns {
    pending: Atomic<u32>,
    #[pin]
    reporting: Mutex<()>,
}

impl Overruns {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            pending: Atomic::new(NONE),
            reporting <- new_mutex!(()),
        })
    }

    /// Remembers, in any context, that a CQ has overrun.
    pub(super) fn note(&self, cqn: u32) {
        let _ = self.pending.cmpxchg(NONE, cqn, Relaxed);
    }

    /// Makes the pending report, if `consumer` finds its CQ. May sleep.
    ///
    /// Whoever destroys a CQ calls this once it can no longer be noted, so the card is never asked
    /// about one that it has given back.
    pub(super) fn report(&self, hca: &Hca<'_>, consumer: impl FnOnce(u32) -> Option<Consumer>) {
        static LIMIT: RateLimit = RateLimit::new();

        let _reporting = self.reporting.lock();
        let cqn = self.pending.xchg(NONE, Relaxed);
        let dev = hca.dev();
        if cqn == NONE || !Pin::static_ref(&LIMIT).allows() {
            return;
        }
        let Some(consumer) = consumer(cqn) else {
            return;
        };
        let Ok(context) = hca.cmd.run(QueryCq { cqn }) else {
            return;
        };

        dev_warn!(dev, "CQN {:06x} context: {:#}\n", cqn, context);
        let (card, producer) = (context.consumer_index, context.producer_index);
        match consumer {
            Consumer::Kernel(driver) => dev_warn!(
                dev,
                "CQN {:06x} consumer index: driver {:#x}, card {:#x}; producer index {:#x}\n",
                cqn,
                driver,
                card,
                producer
            ),
            Consumer::User => dev_warn!(
                dev,
                "CQN {:06x} (user) consumer index: card {:#x}; producer index {:#x}\n",
                cqn,
                card,
                producer
            ),
        }
    }
}
