// SPDX-License-Identifier: GPL-2.0

//! The checks of a packet's P_Key against a port's table.

use super::Port;

const FULL_MEMBER: u16 = 1 << 15;

fn same_partition(own: u16, pkey: u16) -> bool {
    own & !FULL_MEMBER != 0 && (own ^ pkey) & !FULL_MEMBER == 0
}

/// Two limited members may not.
fn may_talk(own: u16, pkey: u16) -> bool {
    same_partition(own, pkey) && (own | pkey) & FULL_MEMBER != 0
}

impl Port {
    /// The P_Key at `index`, or the invalid one if the table is shorter.
    pub(crate) fn pkey(&self, index: u16) -> u16 {
        self.pkeys.get(usize::from(index)).copied().unwrap_or(0)
    }

    /// Checks a packet's P_Key against one entry of the table or against all, and counts a
    /// violation. Returns the entry that matched.
    pub(crate) fn match_pkey(&mut self, pkey: u16, only: Option<u16>) -> Option<u16> {
        let matches = |&index: &u16| may_talk(self.pkey(index), pkey);
        let found = match only {
            Some(_) => only.filter(matches),
            None => (0..self.limits.pkeys).find(matches),
        };
        if found.is_none() {
            self.settings.pkey_violations = self.settings.pkey_violations.saturating_add(1);
        }
        found
    }

    /// Whether a switch lets a data packet in here, and counts it if not. The table is that of the
    /// neighbour, which may not claim more of a membership than it has.
    pub(crate) fn lets_in(&mut self, pkey: u16) -> bool {
        let entitles = |&own: &u16| same_partition(own, pkey) && pkey & !own & FULL_MEMBER == 0;
        let passes = !self.settings.enforces_inbound || self.pkeys.iter().any(entitles);
        self.counters.receive_constraint_errors += u64::from(!passes);
        passes
    }

    /// Whether a switch lets a data packet out here, and counts it if not.
    pub(crate) fn lets_out(&mut self, pkey: u16) -> bool {
        let passes =
            !self.settings.enforces_outbound || self.pkeys.iter().any(|&own| may_talk(own, pkey));
        self.counters.transmit_constraint_errors += u64::from(!passes);
        passes
    }
}
