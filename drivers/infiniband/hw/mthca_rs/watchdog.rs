// SPDX-License-Identifier: GPL-2.0

//! Notices that a card has failed, and makes sure that nobody waits for it.
//!
//! The watchdog outlives the registration of its device: a consumer that is being removed waits for
//! its work requests, and if the card fails just then, only the watchdog ends that wait.

use kernel::{
    bindings::{
        PCI_COMMAND,
        PCI_COMMAND_MASTER,
        PCI_COMMAND_MEMORY, //
    },
    fmt,
    prelude::*,
    sync::{
        atomic::{
            AtomicFlag,
            Relaxed, //
        },
        Arc, //
    },
    time::Delta, //
};

use crate::{
    cmd::Cause,
    counters::Counter,
    events::Events,
    hca::Hca,
    hw::regs::NO_ANSWER,
    sys::{
        coredump,
        mmio::Register,
        work::{
            DelayedWork,
            WorkItem,
            WorkRegistration, //
        },
    },
};

const POLL_INTERVAL: Delta = Delta::from_secs(5);

/// Real cards have 16. A limit keeps a wild value from flooding the bus and the log.
const MAX_ERROR_WORDS: u32 = 64;

/// The registers in which the firmware describes a fatal error.
struct ErrorBuffer<'a>(KVec<Register<'a>>);

impl<'a> ErrorBuffer<'a> {
    /// A card whose buffer is not where its firmware says is still watched by other means.
    fn new(hca: &Hca<'a>) -> Result<Self> {
        let firmware = &hca.firmware;
        let mut words = KVec::new();

        for index in 0..firmware.error_buffer_words.min(MAX_ERROR_WORDS) {
            match hca.pci.register_at(firmware.error_buffer, index as usize) {
                Ok(word) => words.push(word, GFP_KERNEL)?,
                Err(_) => break,
            }
        }
        Ok(Self(words))
    }

    fn check(&self) -> Option<Cause> {
        let words = || self.0.iter().map(|word| word.read());

        if words().all(|word| word == 0) {
            None
        } else if words().all(|word| word == NO_ANSWER) {
            Some(Cause::Gone)
        } else {
            Some(Cause::Fatal)
        }
    }

    /// Names the error by the top byte of the first word.
    fn kind(&self) -> &'static str {
        const INTERNAL: u8 = 0;
        const UPLINK: u8 = 3;
        const DDR: u8 = 4;
        const PARITY: u8 = 5;

        match self.0.first().map(|word| word.read().to_be_bytes()[0]) {
            Some(INTERNAL) => "internal error",
            Some(UPLINK) => "uplink bus error",
            Some(DDR) => "DDR data error",
            Some(PARITY) => "internal parity error",
            _ => "unknown error",
        }
    }
}

impl fmt::Display for ErrorBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = self.0.iter().map(|word| word.read()).enumerate();
        words.try_for_each(|(index, word)| writeln!(f, "buf[{index:02x}]: {word:08x}"))
    }
}

struct Watch<'a> {
    hca: Arc<Hca<'a>>,
    events: Arc<Events<'a>>,
    errors: ErrorBuffer<'a>,
    work: Arc<DelayedWork<'a>>,
    recovery: Arc<DelayedWork<'a>>,
    failed: AtomicFlag,
}

impl<'a> Watch<'a> {
    /// Marks the card dead if it has failed.
    fn check(&self) {
        const ENABLED: u32 = PCI_COMMAND_MASTER | PCI_COMMAND_MEMORY;

        let (cmd, pci) = (&self.hca.cmd, self.hca.pci);
        if cmd.is_dead() {
            return;
        }
        // A reset of a bus switches the bridges on it off before it tells the devices behind them.
        if pci.is_disconnected() || !pci.is_routed() {
            return cmd.mark_dead(Cause::Offline);
        }
        // The error buffer of a card that has been reset is as empty as a healthy one's.
        let cause = match pci.config().read(PCI_COMMAND) {
            Err(_) | Ok(NO_ANSWER) => Some(Cause::Gone),
            Ok(command) if command & ENABLED != ENABLED => Some(Cause::Unconfigured),
            Ok(_) => self.errors.check(),
        };
        if let Some(cause) = cause {
            cmd.mark_dead(cause);
        }
    }

    /// Tells the log, then the consumers, and leaves a core dump.
    fn announce(&self, cause: Cause) {
        let dev = self.hca.dev();
        let errors = match cause {
            Cause::Offline | Cause::Unconfigured => &ErrorBuffer(KVec::new()),
            _ => &self.errors,
        };

        // The buffer often explains a time-out too.
        let kind = (errors.check() == Some(Cause::Fatal)).then(|| errors.kind());
        let words: &dyn fmt::Display = match &kind {
            Some(kind) => kind,
            None => &cause,
        };

        self.hca.counters().count(Counter::FatalErrors);
        dev_err!(dev, "Catastrophic error detected: {}\n", words);
        if kind.is_some() {
            for (index, word) in errors.0.iter().enumerate() {
                dev_err!(dev, "  buf[{:02x}]: {:08x}\n", index, word.read());
            }
        }
        // The dump allocates, and reclaim may be waiting for I/O that only the flush ends.
        self.events.fatal();
        if let Err(error) = self.dump(cause, words, errors) {
            dev_err!(dev, "cannot make a core dump ({error:?})\n");
        }
    }

    /// Keeps what the coming reset destroys.
    fn dump(&self, cause: Cause, error: &dyn fmt::Display, buffer: &ErrorBuffer<'a>) -> Result {
        let (hca, identity) = (&self.hca, &self.hca.identity);
        coredump::leave(
            hca.dev(),
            fmt!(
                "device: {}\ncard: {}\nfirmware: {}\nerror: {}\nnoticed: {}\n\n\
                 [error buffer]\n{}\n[last commands]\n{}\n[counters]\n{}",
                hca.dev().name(),
                identity.chip.hca_type(),
                identity.firmware,
                error,
                cause,
                buffer,
                hca.cmd.history(),
                hca.counters()
            ),
        )
    }
}

impl WorkItem for Watch<'_> {
    fn run(&self) {
        self.check();
        let Some(cause) = self.hca.cmd.cause_of_death() else {
            self.work.schedule(POLL_INTERVAL);
            return;
        };

        if !self.failed.xchg(true, Relaxed) {
            self.announce(cause);
            self.recovery.schedule_now();
        }
    }
}

/// Watches one card from one reset to the next.
pub(crate) struct Watchdog<'a> {
    _registration: WorkRegistration<'a>,
    watch: Arc<Watch<'a>>,
}

impl<'a> Watchdog<'a> {
    /// Runs as `work`, which the card's commands schedule, and schedules `recovery` after a failure.
    pub(crate) fn start(
        hca: &Arc<Hca<'a>>,
        events: &Arc<Events<'a>>,
        work: &Arc<DelayedWork<'a>>,
        recovery: &Arc<DelayedWork<'a>>,
    ) -> Result<Self> {
        let watch = Watch {
            hca: hca.clone(),
            events: events.clone(),
            errors: ErrorBuffer::new(hca)?,
            work: work.clone(),
            recovery: recovery.clone(),
            failed: AtomicFlag::new(false),
        };
        let watch = Arc::new(watch, GFP_KERNEL)?;
        let registration =
            WorkRegistration::with_rescuer(hca.pci.function, work, watch.clone(), c"mthca_watch")?;

        work.schedule(POLL_INTERVAL);
        if hca.is_dead() {
            work.schedule_now();
        }
        Ok(Self {
            _registration: registration,
            watch,
        })
    }

    /// Looks at the card without waiting for the next poll.
    pub(crate) fn check_now(&self) {
        self.watch.check();
    }

    /// Whether a failure has been reported.
    pub(crate) fn has_fired(&self) -> bool {
        self.watch.failed.load(Relaxed)
    }
}
