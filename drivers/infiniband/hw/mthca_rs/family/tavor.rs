// SPDX-License-Identifier: GPL-2.0

//! The programming model of the MT23108, and of the MT25208 in its compatibility mode.

mod bring_up;
mod contexts;
mod events;
mod queue;
mod sizing;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::Family;
use crate::{
    hca::{
        av::AvTable,
        rate::FULL_RATE,
        Firmware,
        Hca,
        Link,
        Pd,
        StaticRate,
        Uar, //
    },
    hw::av::AddressVector,
};

/// A card that keeps its contexts in its own memory.
pub(crate) struct Tavor {
    avs: Arc<AvTable>,
    causes: events::Causes,
}

impl Family for Tavor {
    type UserRecords = ();
    type UserRecord = ();

    fn start_firmware(link: &Link) -> Result<Firmware> {
        bring_up::start(link)
    }

    fn new(hca: &Arc<Hca>) -> Result<Self> {
        Ok(Self {
            avs: AvTable::new(hca)?,
            causes: events::Causes::map(hca)?,
        })
    }

    fn user_records(&self, _: &Uar) -> Result {
        Ok(())
    }

    fn map_user_record((): &(), _: u32, _: u64) -> Result {
        Ok(())
    }

    fn user_record_index((): &()) -> u32 {
        0
    }

    #[inline]
    fn place_av(&self, pd: &Pd, vector: &AddressVector) -> Result<Self::Av> {
        self.avs.place(pd, vector)
    }

    fn avs_on_card(&self) -> u32 {
        self.avs.used()
    }
}

/// Tavor's codes name absolute rates: those of a 1X link, a 4X link, and a 1X link at double speed.
const RATES: [(u8, u32); 3] = [(1, 1), (2, 4), (3, 2)];

impl StaticRate for Tavor {
    fn slow_code(wanted: u32, _port: u32) -> u8 {
        let known = RATES.iter().find(|&&(_, multiple)| multiple == wanted);
        known.map_or(FULL_RATE, |&(code, _)| code)
    }

    fn multiple(code: u8, port: u32, _basic: bool) -> u32 {
        let known = RATES.iter().find(|&&(known, _)| known == code);
        known.map_or(port, |&(_, multiple)| multiple)
    }
}
