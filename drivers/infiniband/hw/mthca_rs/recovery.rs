// SPDX-License-Identifier: GPL-2.0

//! Replaces a card's running device with a new one after a fatal error.
//!
//! By the time this runs, the watchdog has cut the card off and failed its outstanding work.

use kernel::{
    new_mutex,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            AtomicFlag,
            Relaxed, //
        },
        Arc,
        Mutex,
        MutexGuard, //
    },
    time::{
        Delta,
        Instant,
        Monotonic, //
    },
};
use rdma::Name;

use crate::{
    counters::{
        Counter,
        Counters, //
    },
    hca::{
        reset::Settings,
        Chip, //
    },
    params::CATAS_RESET_DISABLE,
    running::{
        self,
        Running, //
    },
    sys::{
        pci::Function,
        work::{
            Alarm,
            Job,
            Worker, //
        },
    },
};

/// A card that fails again after this many resets in a row is given up.
const MAX_RESETS_IN_A_ROW: u32 = 3;
/// A card that works for this long after a reset starts with a clean record. This must be well
/// above the time that it takes to notice a command that never ends.
const PROBATION: Delta = Delta::from_secs(300);
/// The pause before another attempt when the card did not come up.
const RETRY_DELAY: Delta = Delta::from_secs(2);

/// The resets that a card has had without then working for [`PROBATION`].
#[derive(Default)]
struct Streak(u32);

impl Streak {
    /// Notes that a device has failed, `uptime` after it started.
    fn failed_after(&mut self, uptime: Delta) {
        if uptime > PROBATION {
            self.0 = 0;
        }
    }

    /// Counts another reset, unless the card has had its last.
    fn allow_reset(&mut self) -> bool {
        let allowed = self.0 < MAX_RESETS_IN_A_ROW;
        self.0 += u32::from(allowed);
        allowed
    }
}

/// Where a card stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// A device is registered, though its card may just have failed.
    Running,
    /// The card has failed, and is left as it is at the administrator's wish.
    Held,
    /// There is no device, and a reset is due.
    Resetting,
    /// There is no device, and there will be none until the driver is bound again.
    GivenUp,
}

pub(crate) struct State {
    pub(crate) running: Option<KBox<dyn Running>>,
    pub(crate) phase: Phase,
    streak: Streak,
    started: Instant<Monotonic>,
    /// The name of the device that failed.
    name: Option<Name>,
}

/// A card across its resets.
#[pin_data]
pub(crate) struct Card {
    pci: Arc<Function>,
    chip: Chip,
    settings_at_probe: Settings,
    alarm: Arc<Alarm>,
    counters: Arc<Counters>,
    /// The driver is being unbound, which should not wait for a reset.
    leaving: AtomicFlag,
    /// A failed device is being replaced, which can keep `state` locked for long.
    replacing: AtomicFlag,
    /// Held for the whole of a restart, and so outside every other lock of the driver.
    #[pin]
    state: Mutex<State>,
}

impl Card {
    pub(crate) fn pci(&self) -> &Function {
        &self.pci
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.counters
    }

    pub(crate) fn is_being_replaced(&self) -> bool {
        self.replacing.load(Relaxed)
    }

    /// Waits for a restart in progress.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Unregisters a device whose card has failed, unless it is to be left alone.
    fn retire(&self, state: &mut State) {
        let Some(failed) = state.running.as_ref().filter(|device| device.has_failed()) else {
            return;
        };
        if CATAS_RESET_DISABLE.get() != 0 {
            dev_err!(self.pci.dev(), "not reset, as catas_reset_disable is set\n");
            state.phase = Phase::Held;
            return;
        }

        state.streak.failed_after(state.started.elapsed());
        self.replacing.store(true, Relaxed);
        state.name = Some(failed.name());
        state.running = None;
        state.phase = Phase::Resetting;
    }

    fn restart(&self, state: &mut State) {
        let dev = self.pci.dev();

        self.settings_at_probe.repair(&self.pci);
        if !running::is_present(&self.pci) {
            dev_err!(dev, "the card has left the bus; giving up\n");
            state.phase = Phase::GivenUp;
            return;
        }
        if !state.streak.allow_reset() {
            dev_err!(
                dev,
                "still failing after {MAX_RESETS_IN_A_ROW} resets; giving up until it is rebound\n"
            );
            state.phase = Phase::GivenUp;
            return;
        }

        self.counters.count(Counter::Resets);
        match running::start(
            &self.pci,
            self.chip,
            &self.alarm,
            &self.counters,
            state.name,
        ) {
            Ok(device) => {
                dev_info!(dev, "Reset succeeded\n");
                state.running = Some(device);
                state.started = Instant::now();
                state.phase = Phase::Running;
            }
            Err(error) => {
                dev_err!(dev, "Reset failed ({error:?})\n");
                self.counters.count(Counter::FailedResets);
                self.alarm.schedule(RETRY_DELAY);
            }
        }
    }
}

impl Job for Card {
    fn run(&self) {
        let mut state = self.state();

        if state.phase == Phase::Running {
            self.retire(&mut state);
        }
        if state.phase == Phase::Resetting && !self.leaving.load(Relaxed) {
            self.restart(&mut state);
        }
        self.replacing
            .store(state.phase == Phase::Resetting, Relaxed);
    }
}

/// Keeps a card running. Its drop waits for a restart in progress, then stops the card.
pub(crate) struct Supervisor {
    _worker: Worker,
    card: Arc<Card>,
}

impl Supervisor {
    /// Brings the card up for the first time.
    pub(crate) fn start(pci: &Arc<Function>, chip: Chip) -> Result<Self> {
        let alarm = Alarm::new(static_lock_class!())?;
        let counters = Arc::new(Counters::new(), GFP_KERNEL)?;
        let settings_at_probe = Settings::save(pci)?;
        let state = State {
            running: Some(running::start(pci, chip, &alarm, &counters, None)?),
            phase: Phase::Running,
            streak: Streak::default(),
            started: Instant::now(),
            name: None,
        };
        let card = pin_init!(Card {
            pci: pci.clone(),
            chip,
            settings_at_probe,
            alarm,
            counters,
            leaving: AtomicFlag::new(false),
            replacing: AtomicFlag::new(false),
            state <- new_mutex!(state),
        });
        let card = Arc::pin_init(card, GFP_KERNEL)?;

        let worker = Worker::start(&card.alarm, card.clone())?;
        // The card may have failed while nobody attended the alarm.
        card.alarm.ring();
        Ok(Self {
            _worker: worker,
            card,
        })
    }

    pub(crate) fn card(&self) -> Arc<Card> {
        self.card.clone()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.card.leaving.store(true, Relaxed);
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_recovery)]
mod tests {
    use super::*;
    use crate::cmd::{
        Command,
        MadIfc, //
    };

    /// How many of ten failures, each `uptime` after the start, are answered by a reset.
    fn resets(streak: &mut Streak, uptime: Delta) -> usize {
        let reset = |_: &u32| {
            streak.failed_after(uptime);
            streak.allow_reset()
        };
        (0..10).take_while(reset).count()
    }

    #[test]
    fn card_that_keeps_timing_out_is_given_up() {
        // The command that hangs need not be the first, and may have waited for another.
        let uptime = MadIfc::TIMEOUT + MadIfc::TIMEOUT;
        assert_eq!(resets(&mut Streak::default(), uptime), 3);
    }

    #[test]
    fn long_service_clears_the_record() {
        let mut streak = Streak::default();
        assert_eq!(resets(&mut streak, Delta::ZERO), 3);
        assert_eq!(resets(&mut streak, Delta::from_secs(301)), 10);
        assert_eq!(resets(&mut streak, Delta::ZERO), 2);
    }
}
