// SPDX-License-Identifier: GPL-2.0

//! Tests of the command interface. Expected words are written out, not taken from the driver.

mod encoding;
mod failure;
mod posting;
mod release;

use kernel::{
    prelude::*,
    time::{
        Delta,
        Instant,
        Monotonic, //
    },
};

use super::{
    call::Call,
    fake::*,
    interface::PRESENCE_INTERVAL,
    opcode::Opcode,
    transport::Level,
    *, //
};
use crate::hw::firmware::FirmwareInfo;

/// Returns what firmware says that allows `1 << log_max_commands` commands in flight.
fn firmware(log_max_commands: u8) -> FirmwareInfo {
    FirmwareInfo {
        log_max_commands,
        ..Default::default()
    }
}

/// A command with a mailbox each way, that does not wait long.
struct Impatient(crate::hw::mgm::GroupAddress);

impl Impatient {
    fn new() -> Self {
        Self(Default::default())
    }
}

impl Command for Impatient {
    type Output = crate::hw::mgm::GroupAddress;
    const TIMEOUT: Delta = Delta::from_millis(20);

    fn call(&self) -> Call<'_> {
        Call::new(Opcode::MadIfc).on(1u8).mailbox(&self.0)
    }
}
