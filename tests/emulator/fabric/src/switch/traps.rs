// SPDX-License-Identifier: GPL-2.0

//! Sends a switch's traps to the subnet manager, and repeats trap 128 until it is repressed.

use super::Switch;
use crate::management::{get, header, link_change_notice};
use crate::Mad;
use std::time::{Duration, Instant};

/// A trap is repeated after the subnet's time-out, but a manager may set that to microseconds.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Traps {
    /// The latest trap 128, and when to send it next.
    pending: Option<(Mad, Instant)>,
    sent: u64,
    repressed: u64,
}

impl Traps {
    pub fn repress(&mut self, repress: &Mad) {
        let transaction = |mad: &Mad| get::<8>(mad, header::TRANSACTION);
        let ended = self
            .pending
            .take_if(|(trap, _)| transaction(trap) == transaction(repress));
        self.repressed += u64::from(ended.is_some());
    }
}

impl Switch {
    /// When a trap is next due. There is no other timer.
    pub fn deadline(&self) -> Option<Instant> {
        self.traps.pending.as_ref().map(|&(_, due)| due)
    }

    /// How many traps it has sent, repeats included.
    pub fn traps_sent(&self) -> u64 {
        self.traps.sent
    }

    /// How many traps a manager has stopped.
    pub fn traps_repressed(&self) -> u64 {
        self.traps.repressed
    }

    pub(super) fn report_link_change(&mut self, now: Instant) {
        self.forwarding.port_state_change = true;
        self.traps.pending = link_change_notice(self.port(0)).map(|trap| (trap, now));
    }

    /// Returns whether there was any to send.
    pub(super) fn send_traps(&mut self, now: Instant) -> bool {
        let before = self.traps.sent;
        while let Some((packet, _)) = self.port(0).take_arrival() {
            self.send_trap(&get(packet.payload(), 0), now);
        }
        if self.deadline().is_some_and(|due| due <= now) {
            let interval = self
                .port(0)
                .settings
                .subnet_timeout()
                .max(SHORTEST_INTERVAL);
            if let Some((trap, _)) = self.traps.pending {
                self.traps.pending = Some((trap, now + interval));
                self.send_trap(&trap, now);
            }
        }
        self.traps.sent != before
    }

    fn send_trap(&mut self, trap: &Mad, now: Instant) {
        let settings = &self.port(0).settings;
        let (lid, service_level) = (settings.sm_lid, settings.sm_service_level);
        self.traps.sent += 1;
        self.send_by_lid(lid, service_level, trap, now);
    }
}
