// SPDX-License-Identifier: GPL-2.0

//! The programming model of the MT25204, and of the MT25208 in its native mode.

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
        doorbell_records::{
            DoorbellRecords,
            UserRecord,
            UserRecords, //
        },
        rate::FULL_RATE,
        Firmware,
        Hca,
        Link,
        Pd,
        StaticRate,
        Uar, //
    },
    hw::av::AddressVector,
    sys::mmio::Register,
};

/// A card that keeps its contexts in host memory.
pub(crate) struct MemFree {
    records: Arc<DoorbellRecords>,
    eq_arm: Register,
}

impl Family for MemFree {
    type UserRecords = Arc<UserRecords>;
    type UserRecord = UserRecord;

    fn start_firmware(link: &Link) -> Result<Firmware> {
        bring_up::start(link)
    }

    fn new(hca: &Arc<Hca>) -> Result<Self> {
        Ok(Self {
            records: DoorbellRecords::new(hca)?,
            eq_arm: events::arm_register(hca)?,
        })
    }

    fn user_records(&self, uar: &Uar) -> Result<Arc<UserRecords>> {
        self.records.user_table(uar)
    }

    fn map_user_record(records: &Arc<UserRecords>, index: u32, address: u64) -> Result<UserRecord> {
        records.map(index, address)
    }

    fn user_record_index(record: &UserRecord) -> u32 {
        record.index()
    }

    /// Every datagram carries its own copy.
    #[inline]
    fn place_av(&self, _: &Pd, vector: &AddressVector) -> Result<Self::Av> {
        let [a, b, c, d] = vector.to_u64s();
        let av = Self::Av::default();
        av[0].set([a, b]);
        av[1].set([c, d]);
        Ok(av)
    }

    fn avs_on_card(&self) -> u32 {
        0
    }
}

// The mem-free codes name fractions of the port's rate.
const QUARTER_RATE: u8 = 1;
const EIGHTH_RATE: u8 = 2;
const HALF_RATE: u8 = 3;

impl StaticRate for MemFree {
    fn slow_code(wanted: u32, port: u32) -> u8 {
        match port.div_ceil(wanted) {
            ..=1 => FULL_RATE,
            2 => HALF_RATE,
            3..=4 => QUARTER_RATE,
            _ => EIGHTH_RATE,
        }
    }

    fn multiple(code: u8, port: u32, basic: bool) -> u32 {
        match code {
            FULL_RATE => port,
            // Old firmware slows down to the rate of a 1X link, whatever the port's.
            _ if basic => 1,
            HALF_RATE => port / 2,
            QUARTER_RATE => port / 4,
            EIGHTH_RATE => port / 8,
            _ => port,
        }
    }
}
