// SPDX-License-Identifier: GPL-2.0

//! Static rates: the limit that a path puts on how fast a port may send.
//!
//! The card takes a code that is relative to the port's own rate. Rates are counted here in
//! multiples of 2.5 Gb/s.

use kernel::sync::atomic::Relaxed;
use rdma::port::Rate;

use super::{
    limits::BASIC_STATIC_RATES,
    Hca, //
};

/// The code for sending as fast as the port can.
pub(crate) const FULL_RATE: u8 = 0;
/// The one other code that all firmware knows. It slows a 4X port down to 1X.
const BASIC_SLOW_RATE: u8 = 1;

/// A family's codes for static rates.
pub(crate) trait StaticRate {
    /// The code that slows a port running at `port` down to `wanted`, which is less.
    fn slow_code(wanted: u32, port: u32) -> u8;

    /// The rate that `code` gives on a port running at `port`, with firmware that knows only the
    /// `basic` codes or more.
    fn multiple(code: u8, port: u32, basic: bool) -> u32;

    /// The code for `rate` on the port numbered `port`.
    #[inline]
    fn encode_rate(hca: &Hca, port: u8, rate: Rate) -> u8 {
        if rate == Rate::PORT_CURRENT {
            return FULL_RATE;
        }

        let port = hca.port_rate(port);
        let Some(wanted) = rate.multiple().filter(|&wanted| wanted < port) else {
            return FULL_RATE;
        };
        let code = Self::slow_code(wanted, port);
        if hca.limits().stat_rate_support & (1 << code) != 0 {
            code
        } else {
            BASIC_SLOW_RATE
        }
    }

    /// The rate that `code` stands for on the port numbered `port`.
    fn decode_rate(hca: &Hca, port: u8, code: u8) -> Rate {
        let basic = hca.limits().stat_rate_support == BASIC_STATIC_RATES;
        Rate::from_multiple(Self::multiple(code, hca.port_rate(port), basic))
    }
}

impl Hca {
    /// Records the rate of the port numbered `port`: its link's width times its speed.
    pub(crate) fn set_port_rate(&self, port: u8, multiple: u8) {
        if let Some(rate) = self.port_rates.get(usize::from(port).wrapping_sub(1)) {
            rate.store(multiple.into(), Relaxed);
        }
    }

    fn port_rate(&self, port: u8) -> u32 {
        let rate = self.port_rates.get(usize::from(port).wrapping_sub(1));
        rate.map_or(0, |rate| rate.load(Relaxed))
    }
}
