// SPDX-License-Identifier: GPL-2.0

//! A card for tests, which records what is done to it.

use kernel::{
    fmt,
    io::poll::read_poll_timeout,
    new_mutex,
    new_spinlock_irq,
    prelude::*,
    str::CString,
    sync::{
        Arc,
        Mutex,
        SetOnce,
        SpinLockIrq, //
    },
    time::Delta,
    workqueue, //
};

use super::{
    history::Ended,
    interface::Commands,
    transport::{
        Level,
        Mailbox,
        Transport, //
    },
    Command,
    CommandError, //
};
use crate::{
    hw::firmware::FirmwareInfo,
    sys::dma::{
        Be32,
        DmaMemory,
        DmaRange, //
    },
};

/// The bus address of the first mailbox, which is the one for unread output.
pub(super) const SINK: u64 = 0x12_0000_0000;
const MAILBOX_BYTES: usize = 4096;
const GO: u32 = 0x0080_0000;

/// Something that the driver did.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Hcr(usize, u32),
    Doorbell(usize, u32),
    Barrier,
    CutOff,
    DelayedWork,
    MailboxFreed,
    ResourceFreed,
}

/// How the card behaves.
#[derive(Default)]
pub(super) struct Script {
    /// The status of every command after the first `successes`.
    pub(super) status: u8,
    pub(super) successes: usize,
    /// The statuses of the first commands, which come before the above.
    pub(super) statuses: &'static [u8],
    pub(super) immediate: u64,
    /// Written to the start of an output mailbox.
    pub(super) answer: [u32; 4],
    /// Commands never leave the register.
    pub(super) hung: bool,
    pub(super) gone: bool,
    /// So many reads of the register give all ones, though the card is there.
    pub(super) failed_reads: usize,
    pub(super) doorbell: bool,
    pub(super) no_memory: bool,
}

struct State {
    script: Script,
    hcr: [u32; 7],
    doorbell: [u32; 7],
    steps: KVec<Step>,
    posted: KVec<[u32; 7]>,
    mailboxes: KVec<Arc<KVec<Be32>>>,
    failures: usize,
}

impl State {
    fn mailbox(&self, high: u32, low: u32) -> Option<&Arc<KVec<Be32>>> {
        let offset = ((u64::from(high) << 32) | u64::from(low)).checked_sub(SINK)?;
        self.mailboxes.get(offset as usize / MAILBOX_BYTES)
    }

    /// What does not fit is lost, which the test then notices.
    fn record(&mut self, step: Step) {
        let _ = self.steps.push_within_capacity(step);
    }

    fn start(&mut self, words: [u32; 7]) {
        let _ = self.posted.push_within_capacity(words);
        if let Some(mailbox) = self.mailbox(words[3], words[4]) {
            let answer = mailbox.iter().zip(self.script.answer);
            answer.for_each(|(cell, word)| cell.set(word));
        }
    }
}

#[pin_data]
pub(super) struct Card {
    #[pin]
    state: SpinLockIrq<State>,
    #[pin]
    lines: Mutex<KVec<(Level, CString)>>,
}

pub(super) type Interface = Arc<Commands<'static, Arc<Card>>>;

impl Card {
    /// Makes a card, and a command interface to it.
    pub(super) fn new() -> Result<(Arc<Self>, Interface)> {
        let card = try_pin_init!(Self {
            state <- new_spinlock_irq!(State {
                script: Script::default(),
                hcr: [0; 7],
                doorbell: [0; 7],
                steps: KVec::with_capacity(256, GFP_KERNEL)?,
                posted: KVec::with_capacity(64, GFP_KERNEL)?,
                mailboxes: KVec::with_capacity(64, GFP_KERNEL)?,
                failures: 0,
            }),
            lines <- new_mutex!(KVec::new()),
        });
        let card = Arc::pin_init(card, GFP_KERNEL)?;
        Ok((card.clone(), Commands::new(card)?))
    }

    pub(super) fn script(&self, change: impl FnOnce(&mut Script)) {
        change(&mut self.state.lock().script);
    }

    /// Tells whether exactly `steps` have happened since the last call.
    pub(super) fn saw(&self, steps: &[Step]) -> bool {
        let mut state = self.state.lock();
        let same = state.steps.as_slice() == steps;
        state.steps.clear();
        same
    }

    /// As [`Card::saw`], leaving out the writes and barriers that post commands.
    pub(super) fn saw_apart_from_posting(&self, steps: &[Step]) -> bool {
        let posting =
            |step: &Step| matches!(step, Step::Hcr(..) | Step::Doorbell(..) | Step::Barrier);
        self.state.lock().steps.retain(|step| !posting(step));
        self.saw(steps)
    }

    pub(super) fn posted(&self) -> usize {
        self.state.lock().posted.len()
    }

    /// Returns how many commands have been accounted as failed.
    pub(super) fn failures(&self) -> usize {
        self.state.lock().failures
    }

    /// Waits for the command numbered `index`, and returns its words.
    pub(super) fn command(&self, index: usize) -> Result<[u32; 7]> {
        eventually(|| self.state.lock().posted.get(index).copied())
    }

    pub(super) fn token(&self, index: usize) -> Result<u16> {
        Ok((self.command(index)?[5] >> 16) as u16)
    }

    /// Returns `N` words from byte `offset` of the input mailbox of the command numbered `index`.
    pub(super) fn input<const N: usize>(&self, index: usize, offset: usize) -> Result<[u32; N]> {
        let [high, low, ..] = self.command(index)?;
        let mailbox = self.state.lock().mailbox(high, low).ok_or(EFAULT)?.clone();
        Ok(core::array::from_fn(|i| mailbox[offset / 4 + i].get()))
    }

    /// Tells whether the log holds exactly `lines`.
    pub(super) fn logged(&self, lines: &[(Level, &CStr)]) -> bool {
        let log = self.lines.lock();
        // `Iterator::eq` would give a symbol that is too long for kallsyms.
        let same = |at: usize| (log[at].0, &*log[at].1) == lines[at];
        log.len() == lines.len() && (0..lines.len()).all(same)
    }
}

/// Waits for another thread to make `look` find something.
fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let (nap, limit) = (Delta::from_millis(1), Delta::from_secs(20));
    read_poll_timeout(|| Ok(look()), Option::is_some, nap, limit)?.ok_or(ETIMEDOUT)
}

/// A command that another thread is running.
pub(super) struct Caller<O>(Arc<SetOnce<Result<O, CommandError>>>);

impl<O: Copy + Send + Sync + 'static> Caller<O> {
    pub(super) fn spawn<C>(commands: &Interface, command: C) -> Result<Self>
    where
        C: Command<Output = O> + Send + 'static,
    {
        let outcome = Arc::new(SetOnce::new(), GFP_KERNEL)?;
        let (commands, theirs) = (commands.clone(), outcome.clone());
        workqueue::system_dfl().try_spawn(GFP_KERNEL, move || {
            theirs.populate(commands.run(command));
        })?;
        Ok(Self(outcome))
    }

    pub(super) fn join(&self) -> Result<Result<O, CommandError>> {
        eventually(|| self.0.copy())
    }
}

/// Stands for memory that has been given to the card.
pub(super) struct Resource(pub(super) Arc<Card>);

impl Drop for Resource {
    fn drop(&mut self) {
        self.0.state.lock().record(Step::ResourceFreed);
    }
}

impl DmaMemory for Resource {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        core::iter::once(DmaRange::fake(0x4_0000, 0x1000))
    }
}

pub(super) struct FakeMailbox {
    card: Arc<Card>,
    words: Arc<KVec<Be32>>,
    address: u64,
}

impl Mailbox for FakeMailbox {
    fn words(&self) -> &[Be32] {
        &self.words
    }

    fn range(&self) -> DmaRange {
        DmaRange::fake(self.address, MAILBOX_BYTES)
    }
}

impl Drop for FakeMailbox {
    fn drop(&mut self) {
        self.card.state.lock().record(Step::MailboxFreed);
    }
}

impl Transport for Arc<Card> {
    type Mailbox = FakeMailbox;

    const BUSY_TIMEOUT: Delta = Delta::from_millis(20);

    fn mailbox(&self) -> Result<FakeMailbox> {
        let mut words = KVec::with_capacity(MAILBOX_BYTES / 4, GFP_KERNEL)?;
        for _ in 0..MAILBOX_BYTES / 4 {
            words.push(Be32::default(), GFP_KERNEL)?;
        }
        let words = Arc::new(words, GFP_KERNEL)?;

        let mut state = self.state.lock();
        let address = SINK + (state.mailboxes.len() * MAILBOX_BYTES) as u64;
        if state.script.no_memory || state.mailboxes.push_within_capacity(words.clone()).is_err() {
            return Err(ENOMEM);
        }
        Ok(FakeMailbox {
            card: self.clone(),
            words,
            address,
        })
    }

    fn read_hcr(&self, word: usize) -> u32 {
        let mut state = self.state.lock();
        if state.script.gone || state.script.failed_reads > 0 {
            state.script.failed_reads = state.script.failed_reads.saturating_sub(1);
            u32::MAX
        } else {
            state.hcr[word]
        }
    }

    fn is_present(&self) -> bool {
        !self.state.lock().script.gone
    }

    fn write_hcr(&self, word: usize, value: u32) {
        let state = &mut *self.state.lock();
        state.record(Step::Hcr(word, value));
        state.hcr[word] = value;
        if word == 6 && value & GO != 0 {
            state.start(state.hcr);
            let script = &state.script;
            if !script.hung {
                let fails = state.posted.len() > script.successes;
                state.hcr[3] = (script.immediate >> 32) as u32;
                state.hcr[4] = script.immediate as u32;
                let usual = if fails { script.status } else { 0 };
                let status = script.statuses.get(state.posted.len() - 1);
                state.hcr[6] = u32::from(*status.unwrap_or(&usual)) << 24;
            }
        }
    }

    fn prepare_doorbell(&self, _: &FirmwareInfo) {}

    fn wants_doorbell(&self) -> bool {
        self.state.lock().script.doorbell
    }

    fn write_doorbell(&self, word: usize, value: u32) {
        let state = &mut *self.state.lock();
        state.record(Step::Doorbell(word, value));
        match state.doorbell.get_mut(word) {
            Some(stored) => *stored = value,
            None => state.start(state.doorbell),
        }
    }

    fn write_barrier(&self) {
        self.state.lock().record(Step::Barrier);
    }

    fn cut_off(&self) {
        self.state.lock().record(Step::CutOff);
    }

    fn report_death(&self) {
        self.state.lock().record(Step::DelayedWork);
    }

    fn account(&self, command: &Ended) {
        self.state.lock().failures += usize::from(command.failed);
    }

    fn log(&self, level: Level, message: fmt::Arguments<'_>) {
        if let Ok(text) = CString::try_from_fmt(message) {
            let _ = self.lines.lock().push((level, text), GFP_KERNEL);
        }
    }
}
