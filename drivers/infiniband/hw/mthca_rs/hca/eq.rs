// SPDX-License-Identifier: GPL-2.0

//! Event queues (EQ), through which the card reports completions, events and ended commands.

pub(super) mod overrun;
mod ring;

use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            AtomicFlag, //
        },
        Arc, //
    },
};

use self::ring::{
    Cursor,
    Entry,
    BUDGET, //
};
use super::{
    EntryMemory,
    Hca, //
};
use crate::{
    cmd::{
        Cause,
        Hw2SwEq,
        Owned,
        Sw2HwEq, //
    },
    hw::{
        context::EqContext,
        eqe::{
            Eqe,
            Event,
            EventMask, //
        },
        mpt::MTT_ENTRY_SIZE, //
    },
    log::warn_limited,
    sys::{
        irq_lock::IrqLock,
        task,
        work::Alarm, //
    },
    trace, //
};

/// The EQs that are not for completions: one for asynchronous events, and one for commands.
pub(super) const CONTROL_COUNT: u32 = 2;

/// The size of the EQ for commands, and the least of that for asynchronous events.
const CONTROL_ENTRIES: u32 = 256;

/// Room for two events from each of 4,000 QPs that lose their peer together.
const ASYNC_ENTRIES: u32 = 8192;

/// A small MTT gives up no more than this fraction of itself for that.
const ASYNC_SHARE_OF_MTT: u64 = 128;

const ENTRIES_PER_PAGE: u32 = (PAGE_SIZE / size_of::<Entry>()) as u32;

/// What a completion EQ holds besides one event for each CQ: the entries that an interrupt has
/// consumed but not reported yet, and one that stays empty.
pub(super) const SPARE_ENTRIES: u32 = BUDGET + 1;

/// Takes what the EQs report, in hard interrupt context.
pub(crate) trait EventSink: Send + Sync + 'static {
    /// Where the sink looks up the CQs of one completion vector, whose handler needs no lock.
    type Cqs: Send;

    /// One table for each completion vector of the profile.
    fn cqs(&self) -> &[Arc<IrqLock<Self::Cqs>>];
    /// An armed CQ has a new entry.
    fn completion(&self, cqs: &mut Self::Cqs, cqn: u32);
    fn event(&self, event: Event);
    /// Completion events of a vector were lost. Each CQ that may be waiting for one must be given to
    /// `acknowledge`, and then be woken. May sleep.
    fn completions_lost(&self, vector: u32, acknowledge: &dyn Fn(u32));
    /// Asynchronous events were lost. May sleep.
    fn events_lost(&self);
}

/// A family's means of telling the card about one EQ.
///
/// Each call is an MMIO write, which the kernel's memory model orders after the stores that handed
/// entries back. The card therefore cannot refill an entry that is still being handed back.
pub(crate) trait EqDoorbell: Send + Sync + 'static {
    /// Acknowledges the event of CQ `cqn`, before its owner can arm it again.
    fn acknowledge(&self, cqn: u32);
    /// Reports that `consumed` entries have been taken, modulo 2^32.
    fn set_consumer_index(&self, consumed: u32);
    /// Asks for an interrupt as soon as the EQ is not empty.
    fn arm(&self);
}

/// What an EQ is for.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Completions of the CQs on this completion vector.
    Completion(u32),
    Async,
    Command,
}

impl Role {
    /// The EQ's MSI-X vector, and its place among the driver's EQs. The first three are where
    /// `ib_mthca` has them.
    pub(super) fn index(self) -> u32 {
        match self {
            Self::Completion(0) => 0,
            Self::Async => 1,
            Self::Command => 2,
            Self::Completion(vector) => CONTROL_COUNT + vector,
        }
    }

    pub(super) fn eqn(self, hca: &Hca) -> u32 {
        hca.limits().reserved_eqs + self.index()
    }

    pub(super) fn entries(self, hca: &Hca) -> u32 {
        match self {
            // Every CQ may be on one vector.
            Self::Completion(_) => {
                completion_entries(hca.profile().cqs.count - hca.limits().cqs.reserved)
            }
            Self::Async => {
                let pages = hca.profile().mtts.size() / MTT_ENTRY_SIZE as u64 / ASYNC_SHARE_OF_MTT;
                let room = pages.saturating_mul(ENTRIES_PER_PAGE.into());
                1 << room
                    .clamp(CONTROL_ENTRIES.into(), ASYNC_ENTRIES.into())
                    .ilog2()
            }
            Self::Command => CONTROL_ENTRIES,
        }
    }
}

impl Hca {
    pub(crate) fn completion_eq(&self, vector: u32) -> u32 {
        Role::Completion(vector).eqn(self)
    }

    pub(crate) fn async_eq(&self) -> u32 {
        Role::Async.eqn(self)
    }

    /// Holds off the mending of EQs, for a command that names one or a change of the CQs on one.
    ///
    /// I/O may be waiting for that mending, so `work` must not wait for I/O.
    pub(crate) fn with_eqs<R>(&self, work: impl FnOnce() -> R) -> R {
        let _eqs = self.eqs.lock();
        task::without_io(work)
    }

    pub(super) fn async_events(&self) -> EventMask {
        EventMask::asynchronous(self.limits().features.srq)
    }
}

/// A CQ raises one event each time that it is armed, so each has at most one waiting.
///
/// A process that forges its sequence numbers can raise more, but to overrun the EQ it would have
/// to outpace the interrupt handler by this many, each with a completion of its own.
fn completion_entries(cqs: u32) -> u32 {
    (cqs + SPARE_ENTRIES).next_power_of_two()
}

fn pages(entries: u32) -> u32 {
    entries.div_ceil(ENTRIES_PER_PAGE)
}

/// The pages of a completion EQ of a card with `cqs` usable CQs.
pub(super) fn completion_pages(cqs: u32) -> u32 {
    pages(completion_entries(cqs))
}

/// An EQ as debugfs shows it.
pub(crate) struct Status {
    pub(crate) name: &'static str,
    pub(crate) eqn: u32,
    pub(crate) entries: u32,
    pub(crate) consumer_index: u32,
}

/// An EQ that the card owns. Only one interrupt handler at a time may [`poll`](Self::poll) it,
/// and none may poll or arm it unless it [admits](Self::admits_handler) them.
pub(crate) struct EventQueue<D, S> {
    memory: Owned<Hw2SwEq, EntryMemory>,
    context: EqContext,
    cursor: Cursor,
    /// Not zero while the monitor has the EQ to itself.
    paused: Atomic<u32>,
    /// The monitor has yet to deal with an overrun.
    overrun: AtomicFlag,
    /// A handler has left entries to the monitor, and no interrupt may come for them again.
    deferred: AtomicFlag,
    monitor: Arc<Alarm>,
    doorbell: D,
    sink: Arc<S>,
    hca: Arc<Hca>,
    role: Role,
    eqn: u32,
}

impl<D: EqDoorbell, S: EventSink> EventQueue<D, S> {
    /// `context` has the interrupt, and the fields that only the card's family has. `monitor` is
    /// rung after an overrun.
    pub(super) fn new(
        hca: &Arc<Hca>,
        role: Role,
        context: EqContext,
        doorbell: D,
        sink: &Arc<S>,
        monitor: &Arc<Alarm>,
    ) -> Result<Self> {
        let entries = role.entries(hca);
        let memory = EntryMemory::for_events(hca, pages(entries) as usize)?;
        let cursor = Cursor::new(&memory, entries);

        let context = EqContext {
            hardware_owned: true,
            translated: true,
            armed: true,
            // CAST: The logarithm is below 32.
            log_size: entries.ilog2() as u8,
            lkey: memory.lkey(),
            ..context
        };

        let eqn = role.eqn(hca);
        Ok(Self {
            eqn,
            memory: Owned::new(hca.cmd(), Sw2HwEq { eqn, context }, memory)?,
            context,
            cursor,
            paused: Atomic::new(0),
            overrun: AtomicFlag::new(false),
            deferred: AtomicFlag::new(false),
            monitor: monitor.clone(),
            doorbell,
            sink: sink.clone(),
            hca: hca.clone(),
            role,
        })
    }

    /// Whether an interrupt handler may serve the EQ. If not, the monitor does so in its place.
    #[inline(always)]
    pub(crate) fn admits_handler(&self) -> bool {
        let paused = self.paused.load(Acquire) != 0;
        if paused {
            self.defer();
        }
        !paused
    }

    /// Handles the new entries, and says whether there were any.
    pub(crate) fn poll(&self) -> bool {
        // Only with the pin, and so with one completion vector, does nobody own its CQs.
        let unowned = || self.sink.cqs().first()?.lock_unowned();
        self.consume(|cqn| match unowned() {
            Some(mut cqs) => self.sink.completion(&mut cqs, cqn),
            None => warn_limited!(self.hca.dev(), "completion event on EQ {}\n", self.eqn()),
        })
    }

    /// The same for the handler that owns the sink's CQs.
    #[inline(always)]
    pub(super) fn poll_owning(&self, cqs: &mut S::Cqs) {
        self.consume(
            #[inline(always)]
            |cqn| self.sink.completion(cqs, cqn),
        );
    }

    #[inline(always)]
    fn consume(&self, mut complete: impl FnMut(u32)) -> bool {
        self.cursor.drain(
            &*self.memory,
            #[inline(always)]
            |entry| {
                trace::event(
                    #[inline(always)]
                    || (self.hca.dev(), self.eqn(), entry),
                );
                match Eqe::completion(entry) {
                    Some(cqn) => {
                        self.doorbell.acknowledge(cqn);
                        complete(cqn);
                    }
                    None => self.dispatch(entry),
                }
            },
            #[inline(always)]
            |consumed| self.doorbell.set_consumer_index(consumed),
            || self.report_overrun(),
        )
    }

    /// Handles everything but completions, away from their path.
    #[inline(never)]
    fn dispatch(&self, entry: &Entry) {
        let (cmd, dev, eqn) = (self.hca.cmd(), self.hca.dev(), self.eqn());

        let event = Eqe::decode(entry);
        self.hca.counters().count_event(event);

        match event {
            Eqe::Command {
                token,
                status,
                output,
            } => {
                if !cmd.complete(token, status, output) && !cmd.is_dead() {
                    warn_limited!(dev, "no command awaits token {:#x}\n", token);
                }
            }
            Eqe::Event(Event::Fatal) => cmd.mark_dead(Cause::Fatal),
            Eqe::Event(event) => self.sink.event(event),
            Eqe::Overrun => self.report_overrun(),
            other => warn_limited!(dev, "Unhandled event {:x?} on EQ {}\n", other, eqn),
        }
    }

    #[inline(always)]
    pub(crate) fn arm(&self) {
        self.doorbell.arm();
    }

    pub(crate) fn eqn(&self) -> u32 {
        self.eqn
    }

    /// The EQ's bit in the registers that have one for each.
    pub(crate) fn bit(&self) -> u32 {
        1u32.wrapping_shl(self.eqn)
    }

    pub(super) fn status(&self) -> Status {
        Status {
            name: match self.role {
                Role::Completion(_) => "completion",
                Role::Async => "async",
                Role::Command => "command",
            },
            eqn: self.eqn(),
            entries: self.cursor.size(),
            consumer_index: self.cursor.consumed(),
        }
    }
}
