// SPDX-License-Identifier: GPL-2.0

//! Static rates: the limit that a path puts on how fast a port may send.
//!
//! The card takes a code that is relative to the port's own rate. Rates are counted here in
//! multiples of 2.5 Gb/s.

use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
};
use rdma::port::Rate;

use super::Verbs;
use crate::{
    hal::FULL_RATE,
    smp::PortInfo, //
};

/// The one other code that all firmware knows. It slows a 4X port down to 1X.
const BASIC_SLOW_RATE: u8 = 1;

impl Verbs<'_> {
    /// The code for `rate` on the port numbered `port`.
    #[inline]
    pub(super) fn encode_rate(&self, port: u8, rate: Rate) -> u8 {
        if rate == Rate::PORT_CURRENT {
            return FULL_RATE;
        }
        self.encode_limit(port, rate)
    }

    #[cold]
    #[inline(never)]
    fn encode_limit(&self, port: u8, rate: Rate) -> u8 {
        let port = self.port_rate(port).map_or(0, |rate| rate.load(Relaxed));
        let Some(wanted) = rate.multiple().filter(|&wanted| wanted < port) else {
            return FULL_RATE;
        };
        let code = self.hal.slow_code(wanted, port);
        if self.hca.limits.stat_rate_support & (1 << code) != 0 {
            code
        } else {
            BASIC_SLOW_RATE
        }
    }

    /// The rate that `code` stands for on the port numbered `port`.
    pub(super) fn decode_rate(&self, port: u8, code: u8) -> Rate {
        let port = self.port_rate(port).map_or(0, |rate| rate.load(Relaxed));
        Rate::from_multiple(self.hal.multiple(code, port))
    }

    /// Reads a port's state, and notes its rate: its link's width times its speed.
    pub(super) fn refresh_rate(&self, port: u8) -> Result<PortInfo> {
        let info = PortInfo::query(&self.hca, port)?;
        self.port_rate(port)
            .ok_or(EINVAL)?
            .store(info.rate().into(), Relaxed);
        Ok(info)
    }

    fn port_rate(&self, port: u8) -> Option<&Atomic<u32>> {
        self.port_rates.get(usize::from(port).wrapping_sub(1))
    }
}
