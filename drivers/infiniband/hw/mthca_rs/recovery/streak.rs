// SPDX-License-Identifier: GPL-2.0

//! When to stop resetting a card that keeps failing.

use kernel::time::Delta;

/// A card that works for this long after a reset starts with a clean record. This must be well
/// above the time that it takes to notice a command that never ends.
const PROBATION: Delta = Delta::from_secs(300);

/// The resets that a card has had without then working for [`PROBATION`].
pub(super) struct Streak {
    resets: u32,
    /// A card that needs more than this many is given up.
    pub(super) limit: u32,
}

impl Streak {
    pub(super) const OF_FAILURES: Self = Self {
        resets: 0,
        limit: 3,
    };
    /// These may be a neighbour's. But a start can also cause one, and AER never gives up.
    pub(super) const OF_BUS_ERRORS: Self = Self {
        resets: 0,
        limit: 10,
    };

    /// Notes that a device has gone, for whatever reason, `uptime` after it started.
    pub(super) fn ended_after(&mut self, uptime: Delta) {
        if uptime > PROBATION {
            self.resets = 0;
        }
    }

    /// Counts another reset, unless the card has had its last.
    pub(super) fn allow_reset(&mut self) -> bool {
        let allowed = self.resets < self.limit;
        self.resets += u32::from(allowed);
        allowed
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_recovery)]
mod tests {
    use super::*;
    use crate::cmd::{
        Command,
        MadIfc, //
    };

    /// How many of ten failures, each `uptime` after the start, are answered by a reset.
    fn resets(streak: &mut Streak, uptime: Delta) -> usize {
        let reset = |_: &u32| {
            streak.ended_after(uptime);
            streak.allow_reset()
        };
        (0..10).take_while(reset).count()
    }

    #[test]
    fn card_that_keeps_timing_out_is_given_up() {
        // The command that hangs need not be the first, and may have waited for another.
        let uptime = MadIfc::TIMEOUT + MadIfc::TIMEOUT;
        let mut streak = Streak::OF_FAILURES;
        assert_eq!(resets(&mut streak, uptime), 3);
    }

    #[test]
    fn long_service_clears_the_record() {
        let mut streak = Streak::OF_FAILURES;
        assert_eq!(resets(&mut streak, Delta::ZERO), 3);
        assert_eq!(resets(&mut streak, Delta::from_secs(301)), 10);
        assert_eq!(resets(&mut streak, Delta::ZERO), 2);
    }
}
