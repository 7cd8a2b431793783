// SPDX-License-Identifier: GPL-2.0

//! How commands reach the card.

use kernel::{
    bindings::{
        PCI_COMMAND,
        PCI_COMMAND_MEMORY, //
    },
    fmt,
    io::Io,
    new_spinlock,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        atomic::Relaxed,
        barrier::{
            mb,
            Write, //
        },
        Arc,
        SetOnce,
        SpinLock, //
    },
    time::Delta, //
};

use super::{
    call::MAILBOX_SIZE,
    error::CommandError,
    history::Ended, //
};
use crate::{
    counters::Counter,
    hw::{
        firmware::FirmwareInfo,
        regs::{
            self,
            HCR_WORDS, //
        },
    },
    log::debug_enabled,
    params::FW_CMD_DOORBELL,
    pci::Pci,
    sys::{
        dma::{
            Be32,
            DmaRange, //
        },
        log::{
            print_debug,
            RateLimit, //
        },
        mmio::Register,
        pool::{
            DmaPool,
            PoolBlock, //
        },
        trace,
        work::DelayedWork, //
    },
};

const WORD_BYTES: usize = size_of::<u32>();

/// The time-out while the kernel waits for the card to stop. Its users lose their objects anyway,
/// so little is lost by giving up a card that was only slow.
const HURRIED_TIMEOUT: Delta = Delta::from_secs(5);

/// Memory for a command's input or output.
pub(crate) trait Mailbox {
    /// Returns the contents.
    fn words(&self) -> &[Be32];
    /// Returns where the card finds them.
    fn range(&self) -> DmaRange;
}

/// How much a message matters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Level {
    /// Always shown, within a rate limit.
    Warning,
    /// Shown while `debug_level` is set.
    Debug,
}

/// Everything that the command interface does to the world, so that a test can stand in for it.
pub(crate) trait Transport {
    /// Its mailboxes.
    type Mailbox: Mailbox;

    /// How long the command register may stay busy with an earlier command.
    const BUSY_TIMEOUT: Delta = Delta::from_secs(10);

    /// How much of `timeout` the firmware may have now.
    fn patience(&self, timeout: Delta) -> Delta {
        timeout
    }
    /// Allocates a zeroed mailbox.
    fn mailbox(&self) -> Result<Self::Mailbox>;
    /// Takes back an input mailbox that is zero but for its first `_used` words.
    fn recycle(&self, _mailbox: Self::Mailbox, _used: usize) {}
    /// Reads a word of the command register.
    fn read_hcr(&self, word: usize) -> u32;
    /// Tells whether the card's configuration space answers, and says that its registers do. Must
    /// not sleep.
    fn is_present(&self) -> bool;
    /// Writes a word of the command register, in no particular order.
    fn write_hcr(&self, word: usize, value: u32);
    /// Sets the command doorbell up, if `firmware` has a usable one.
    fn prepare_doorbell(&self, firmware: &FirmwareInfo);
    /// Tells whether the next command is to go through the doorbell.
    fn wants_doorbell(&self) -> bool;
    /// Writes a word of the command doorbell, in no particular order.
    fn write_doorbell(&self, word: usize, value: u32);
    /// Makes earlier writes, to memory and to registers, reach the card before later ones.
    fn write_barrier(&self);
    /// Stops the card's access to host memory. Must not sleep.
    fn cut_off(&self);
    /// Tells the watchdog that the card is dead. Must not sleep.
    fn report_death(&self);
    /// Counts and traces a command.
    fn account(&self, command: &Ended);
    /// Counts a mapping or a QP that has been set aside.
    fn count_set_aside(&self) {}
    /// Logs a line.
    fn log(&self, level: Level, message: fmt::Arguments<'_>);
}

impl Mailbox for PoolBlock<'_> {
    fn words(&self) -> &[Be32] {
        PoolBlock::words(self)
    }

    fn range(&self) -> DmaRange {
        PoolBlock::range(self)
    }
}

/// Returns the offset and the size of the doorbell in a UAR BAR of `bar_size` bytes, unless its
/// words are misaligned or not all in one page.
pub(super) fn doorbell_place(firmware: &FirmwareInfo, bar_size: u64) -> Option<(u64, usize)> {
    let start = firmware.doorbell_base.checked_rem(bar_size)?;
    let in_page = usize::try_from(start).ok()? % PAGE_SIZE;
    let offsets = firmware.command_offsets().map(usize::from);
    let size = offsets.iter().max()? + WORD_BYTES;
    let aligned = offsets.iter().all(|at| (in_page | at) % WORD_BYTES == 0);
    (aligned && in_page + size <= PAGE_SIZE).then_some((start, size))
}

/// The transport to a real card.
pub(crate) struct PciTransport<'a> {
    pub(super) pci: Pci<'a>,
    hcr: [Register<'a>; HCR_WORDS],
    /// The words of a UAR page that take commands.
    doorbell: SetOnce<KVec<Register<'a>>>,
    mailboxes: Arc<DmaPool<'a>>,
    /// Clearing the few words of a used mailbox costs far less than clearing a new one.
    spare: Pin<KBox<SpinLock<Option<PoolBlock<'a>>>>>,
    watchdog: Arc<DelayedWork<'a>>,
    warnings: Pin<KBox<RateLimit>>,
    details: Pin<KBox<RateLimit>>,
}

impl<'a> PciTransport<'a> {
    /// `watchdog` is scheduled when the card is marked dead.
    pub(crate) fn new(pci: Pci<'a>, watchdog: &Arc<DelayedWork<'a>>) -> Result<Self> {
        let mut hcr = [pci.register_at(regs::HCR, 0)?; HCR_WORDS];
        for (word, register) in hcr.iter_mut().enumerate() {
            *register = pci.register_at(regs::HCR, word)?;
        }
        Ok(Self {
            pci,
            hcr,
            doorbell: SetOnce::new(),
            mailboxes: DmaPool::new(pci.function, c"mthca_cmd", MAILBOX_SIZE)?,
            spare: KBox::pin_init(new_spinlock!(None, "PciTransport::spare"), GFP_KERNEL)?,
            watchdog: watchdog.clone(),
            warnings: KBox::pin(RateLimit::new(), GFP_KERNEL)?,
            details: KBox::pin(RateLimit::new(), GFP_KERNEL)?,
        })
    }

    #[cold]
    #[inline(never)]
    fn account_in_full(&self, command: Ended) {
        if command.failed {
            self.pci.counters.count(Counter::CommandErrors);
        }
        if let Err(CommandError::TimedOut | CommandError::Busy) = command.outcome {
            self.pci.counters.count(Counter::CommandTimeouts);
        }

        if trace::Command::enabled() {
            let status: &dyn fmt::Display = match &command.outcome {
                Ok(()) => &"ok",
                Err(error) => error,
            };
            trace::Command {
                dev: self.pci.dev(),
                name: fmt!("{}", command.header.opcode.name()),
                op_modifier: command.header.variant,
                in_modifier: command.header.modifier,
                duration_us: command.took.as_micros_ceil().try_into().unwrap_or(u32::MAX),
                status: fmt!("{}", status),
            }
            .emit();
        }
    }

    fn map_doorbell(&self, firmware: &FirmwareInfo) -> Result<KVec<Register<'a>>> {
        let uars = self.pci.uars();
        let (start, _) = doorbell_place(firmware, uars.size() as u64).ok_or(EINVAL)?;
        let mut words = KVec::new();
        for offset in firmware.command_offsets() {
            words.push(
                Register::new(uars, start as usize + usize::from(offset))?,
                GFP_KERNEL,
            )?;
        }
        Ok(words)
    }
}

impl<'a> Transport for PciTransport<'a> {
    type Mailbox = PoolBlock<'a>;

    #[inline]
    fn patience(&self, timeout: Delta) -> Delta {
        if self.pci.is_hurried() {
            timeout.min(HURRIED_TIMEOUT)
        } else {
            timeout
        }
    }

    #[inline]
    fn mailbox(&self) -> Result<PoolBlock<'a>> {
        let spare = self.spare.lock().take();
        spare.map_or_else(|| self.mailboxes.alloc(), Ok)
    }

    fn recycle(&self, mailbox: PoolBlock<'a>, used: usize) {
        mailbox
            .words()
            .iter()
            .take(used)
            .for_each(|word| word.set(0));
        let _surplus = self.spare.lock().replace(mailbox);
    }

    #[inline]
    fn read_hcr(&self, word: usize) -> u32 {
        self.hcr
            .get(word)
            .map_or(regs::NO_ANSWER, |word| word.read())
    }

    #[inline]
    fn is_present(&self) -> bool {
        let command = self.pci.config().read(PCI_COMMAND);
        command.is_ok_and(|word| word != regs::NO_ANSWER && word & PCI_COMMAND_MEMORY != 0)
    }

    #[inline]
    fn write_hcr(&self, word: usize, value: u32) {
        self.hcr.get(word).inspect(|word| word.write_relaxed(value));
    }

    fn prepare_doorbell(&self, firmware: &FirmwareInfo) {
        if !firmware.command_doorbell || self.doorbell.as_ref().is_some() {
            return;
        }
        match self.map_doorbell(firmware) {
            Ok(doorbell) => {
                self.doorbell.populate(doorbell);
            }
            Err(error) => dev_warn!(
                self.pci.dev(),
                "cannot reach the command doorbell at {:#x} ({:?}); fw_cmd_doorbell has no effect\n",
                firmware.doorbell_base,
                error
            ),
        }
    }

    #[inline]
    fn wants_doorbell(&self) -> bool {
        FW_CMD_DOORBELL.get() != 0 && self.doorbell.as_ref().is_some()
    }

    #[inline]
    fn write_doorbell(&self, word: usize, value: u32) {
        let word = self.doorbell.as_ref().and_then(|words| words.get(word));
        word.inspect(|word| word.write_relaxed(value));
    }

    #[inline]
    fn write_barrier(&self) {
        mb(Write);
    }

    #[inline]
    fn cut_off(&self) {
        self.pci.needs_reset.store(true, Relaxed);
        self.pci.stop_bus_mastering();
    }

    #[inline]
    fn report_death(&self) {
        self.watchdog.schedule_now();
    }

    #[inline]
    fn account(&self, command: &Ended) {
        self.pci.counters.count(Counter::Commands);
        if command.outcome.is_err() || trace::Command::enabled() {
            self.account_in_full(*command);
        }
    }

    #[inline]
    fn count_set_aside(&self) {
        self.pci.counters.count(Counter::SetAside);
    }

    fn log(&self, level: Level, message: fmt::Arguments<'_>) {
        let dev = self.pci.dev();
        match level {
            Level::Warning if self.warnings.as_ref().allows() => dev_warn!(dev, "{}", message),
            Level::Debug if debug_enabled() && self.details.as_ref().allows() => {
                print_debug(dev, message)
            }
            _ => (),
        }
    }
}
