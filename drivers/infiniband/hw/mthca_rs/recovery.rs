// SPDX-License-Identifier: GPL-2.0

//! Stops a card and starts it again: after a fatal error, and when the kernel asks for that.
//!
//! Each start makes a new device, and only the work of [`Card`] makes one after the probe. By the time
//! that it sees a failure, the watchdog has cut the card off and failed its outstanding work.
//!
//! Lock order: `Card::control`, then `Card::state`, then every other lock of the driver.

mod board;
mod reset;
mod streak;

use kernel::{
    new_mutex,
    prelude::*,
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

use self::{
    board::Board,
    streak::Streak, //
};
use crate::{
    cmd::Cause,
    counters::{
        Counter,
        Counters, //
    },
    params::CATAS_RESET_DISABLE,
    pci::Pci,
    profile::Chip,
    running::Running,
    sys::work::{
        WorkItem,
        WorkRegistration, //
    },
    verbs::DeviceConfig, //
};

/// The pause before another attempt when the card did not come up, or did not answer.
const RETRY_DELAY: Delta = Delta::from_secs(2);
/// How long a card may be silent before it is said to have left the bus.
const MAX_SILENCE: Delta = Delta::from_secs(10);

/// Why the kernel wants a card stopped. Several reasons can hold at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reason {
    /// The system sleeps.
    Sleep,
    /// Its devices are being suspended, which is a part of that.
    PowerTransition,
    /// The PCI core resets the card on request.
    Reset,
    /// It recovers from a bus error.
    BusError,
    /// The driver or the kernel is going.
    Exit,
}

/// Where a card stands.
pub(crate) enum State<'a> {
    /// A device is registered, though its card may have failed.
    Running(KBox<Running<'a>>),
    /// The kernel has asked for a stop, and a start follows.
    Stopped,
    /// The card has failed, and a reset is due.
    Resetting,
    /// It has been silent for long, but is still looked for.
    Absent,
    /// It keeps failing. Only a request for a stop gets it another start.
    GivenUp,
}

/// What led to the next start.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Request,
    BusError,
    Failure,
}

/// What stopping and starting a card needs to know.
struct Control {
    occasion: Occasion,
    failures: Streak,
    bus_errors: Streak,
    started: Instant<Monotonic>,
    silent_since: Option<Instant<Monotonic>>,
    /// The failed device is left as it is, at the administrator's wish.
    kept: bool,
    config: Option<DeviceConfig>,
}

/// A card across its resets.
#[pin_data]
pub(crate) struct Card<'a> {
    /// Which [`Reason`]s hold. One is set before `control` is awaited, so that no start gets ahead.
    reasons: [AtomicFlag; Reason::Exit as usize + 1],
    /// Held for the whole of a stop or a start.
    #[pin]
    control: Mutex<Control>,
    /// Changed only with `control` held, and never itself held during a stop or a start.
    #[pin]
    state: Mutex<State<'a>>,
    board: Board<'a>,
}

impl<'a> Card<'a> {
    pub(crate) fn pci(&self) -> Pci<'a> {
        self.board.pci
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.board.pci.counters
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock()
    }

    /// Unregisters the device and closes the card, which then does no DMA and raises no interrupt
    /// until [`Self::resume`] has been called for every reason. Waits for a start in progress.
    pub(crate) fn stop(&self, reason: Reason) {
        self.reasons[reason as usize].store(true, Relaxed);
        self.pci().hurry(|| {
            let mut control = self.control.lock();
            self.retire(&mut control, State::Stopped);
            control.occasion = match reason {
                Reason::BusError => Occasion::BusError,
                _ => Occasion::Request,
            };
            self.pci().stop_bus_mastering();
            self.pci().disable_pin();
        });
    }

    /// The same after a bus error that forbids any access, so that the card is not closed.
    pub(crate) fn stop_frozen(&self) {
        self.reasons[Reason::BusError as usize].store(true, Relaxed);
        if let State::Running(device) = &*self.state() {
            device.hca().cmd.mark_dead(Cause::Offline);
        }
        self.stop(Reason::BusError);
    }

    /// Has the card started soon, unless another reason holds. Does nothing if this one did not.
    pub(crate) fn resume(&self, reason: Reason) {
        if self.reasons[reason as usize].xchg(false, Relaxed) {
            self.board.recovery.schedule_now();
        }
    }

    /// Stops the card for good, in a state that is safe for any driver of the next kernel.
    pub(crate) fn shut_down(&self) {
        self.stop(Reason::Exit);
        let _control = self.control.lock();
        self.board.leave();
    }

    /// Moves to the state `next`, and takes down the device if there is one.
    fn retire(&self, control: &mut Control, next: State<'a>) {
        let last = core::mem::replace(&mut *self.state(), next);
        if let State::Running(mut device) = last {
            let uptime = control.started.elapsed();
            control.failures.ended_after(uptime);
            control.bus_errors.ended_after(uptime);

            control.config = Some(device.withdraw());
            drop(device);
            control.kept = false;
        }
    }

    fn note_failure(&self, control: &mut Control) {
        if CATAS_RESET_DISABLE.get() != 0 {
            dev_err!(
                self.pci().dev(),
                "not reset, as catas_reset_disable is set\n"
            );
            control.kept = true;
            return;
        }
        control.occasion = Occasion::Failure;
        self.retire(control, State::Resetting);
    }

    fn note_silence(&self, control: &mut Control) {
        let since = *control.silent_since.get_or_insert_with(Instant::now);
        let mut state = self.state();
        if since.elapsed() > MAX_SILENCE && !matches!(*state, State::Absent) {
            dev_err!(
                self.pci().dev(),
                "the card has left the bus; giving up until it answers again\n"
            );
            *state = State::Absent;
        }
        self.board.recovery.schedule(RETRY_DELAY);
    }

    fn restart(&self, control: &mut Control) {
        let dev = self.pci().dev();

        if !self.board.reach() {
            return self.note_silence(control);
        }
        control.silent_since = None;
        let streak = match control.occasion {
            Occasion::Request => None,
            Occasion::BusError => Some(&mut control.bus_errors),
            Occasion::Failure => Some(&mut control.failures),
        };
        if let Some(streak) = streak {
            if !streak.allow_reset() {
                let resets = streak.limit;
                *self.state() = State::GivenUp;
                dev_err!(
                    dev,
                    "still failing after {resets} resets; giving up until it is rebound\n"
                );
                return;
            }
            *self.state() = State::Resetting;
            self.counters().count(Counter::Resets);
        }

        match self.board.start(control.config.as_ref()) {
            Ok(device) => {
                *self.state() = State::Running(device);
                control.started = Instant::now();
                dev_info!(dev, "Reset succeeded\n");
            }
            Err(error) => {
                *self.state() = State::Resetting;
                control.occasion = Occasion::Failure;
                self.counters().count(Counter::FailedResets);
                dev_err!(dev, "Reset failed ({error:?})\n");
                self.board.recovery.schedule(RETRY_DELAY);
            }
        }
    }

    fn must_stay_stopped(&self) -> bool {
        self.reasons.iter().any(|reason| reason.load(Relaxed))
    }
}

impl WorkItem for Card<'_> {
    fn run(&self) {
        let mut control = self.control.lock();

        let failed = matches!(&*self.state(), State::Running(device) if device.has_failed());
        if failed && !control.kept && !self.must_stay_stopped() {
            self.note_failure(&mut control);
        }
        let due = !matches!(*self.state(), State::Running(_) | State::GivenUp);
        if due && !self.must_stay_stopped() {
            self.restart(&mut control);
        }
    }
}

/// Keeps a card running. Its drop waits for a start in progress, then stops the card.
pub(crate) struct Supervisor<'a> {
    _work: WorkRegistration<'a>,
    card: Arc<Card<'a>>,
}

impl<'a> Supervisor<'a> {
    /// Brings the card up for the first time.
    pub(crate) fn start(pci: Pci<'a>, chip: Chip) -> Result<Self> {
        let board = Board::new(pci, chip)?;
        let state = State::Running(board.start(None)?);
        let control = Control {
            occasion: Occasion::Request,
            failures: Streak::OF_FAILURES,
            bus_errors: Streak::OF_BUS_ERRORS,
            started: Instant::now(),
            silent_since: None,
            kept: false,
            config: None,
        };
        let card = pin_init!(Card {
            reasons: core::array::from_fn(|_| AtomicFlag::new(false)),
            control <- new_mutex!(control, "Card::control"),
            state <- new_mutex!(state, "Card::state"),
            board,
        });
        let card = Arc::pin_init(card, GFP_KERNEL)?;

        let work = WorkRegistration::new(pci.function, &card.board.recovery, card.clone())?;
        // The card may have failed while the work had no item.
        card.board.recovery.schedule_now();
        Ok(Self { _work: work, card })
    }

    pub(crate) fn card(&self) -> &Arc<Card<'a>> {
        &self.card
    }
}

impl Drop for Supervisor<'_> {
    /// Unlike a stop, this raises no `DEVICE_FATAL`: the removal itself tells the consumers, as it
    /// does with any driver.
    fn drop(&mut self) {
        let card = &self.card;
        card.reasons[Reason::Exit as usize].store(true, Relaxed);
        card.pci().hurry(|| {
            let _control = card.control.lock();
            let last = core::mem::replace(&mut *card.state(), State::Stopped);
            drop(last);
        });
    }
}
