// SPDX-License-Identifier: GPL-2.0

//! Routing the card's events to the consumers of the objects that they name.
//!
//! A consumer's handler runs with its table's lock held, so taking an object off the table also
//! waits for its handlers. Handlers post and poll: the tables' locks come before the queues'.

use kernel::{
    new_mutex,
    new_spinlock_irq,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            Acquire,
            AtomicFlag,
            Relaxed,
            Release, //
        },
        Arc,
        Mutex,
        SpinLockIrq, //
    },
    time::Delta, //
};
use rdma::{
    cq::{
        CqErrorNotifier,
        CqNotifier, //
    },
    event::{
        DeviceNotifier,
        PortEvent, //
    },
    qp::{
        QpEvent,
        QpHandle,
        QpState, //
    },
    srq::{
        SrqEvent,
        SrqNotifier, //
    },
};

use super::{
    overrun::{
        Consumer,
        Overruns, //
    },
    smp::PortInfo, //
};
use crate::{
    counters::Counter,
    family::Family,
    hca::{
        EventSink,
        Hca,
        MAX_PORTS, //
    },
    hw::eqe::{
        self,
        Event, //
    },
    log::warn_limited,
    queue::{
        KernelCq,
        NumberMap, //
    },
    sys::{
        irq_lock::IrqLock,
        work::{
            Alarm,
            Job,
            Worker, //
        },
    },
};

/// How often the queues of a dead card are looked at. Looking, unlike being told by each post,
/// costs the data path of a healthy card nothing.
const FLUSH_PERIOD: Delta = Delta::from_millis(20);

/// How long a QP waits for its last event from a card that has lost some.
const LAST_WQE_PATIENCE: Delta = Delta::from_secs(1);

/// A CQ, as its completion events need it.
pub(crate) struct CqEntry<F: Family> {
    notifier: CqNotifier,
    ring: Option<Arc<KernelCq<F>>>,
}

impl<F: Family> CqEntry<F> {
    #[inline(always)]
    fn notify(&mut self) {
        if let Some(ring) = &self.ring {
            ring.count_event();
        }
        self.notifier.completion();
    }
}

/// Whether a QP's consumer knows that it takes no more from its SRQ.
#[derive(Clone, Copy, PartialEq)]
enum LastWqe {
    Far,
    Awaited,
    /// The driver has said so in the card's place. A second event could corrupt IPoIB's lists.
    Presumed,
    Reported,
}

struct QpEntry {
    handle: QpHandle,
    /// It has moved to its alternate path since this was last asked.
    migrated: bool,
    last_wqe: LastWqe,
}

impl QpEntry {
    fn notify(&mut self, event: QpEvent) {
        self.migrated |= event == QpEvent::Migrated;
        if event == QpEvent::LastWqeReached
            && core::mem::replace(&mut self.last_wqe, LastWqe::Reported) == LastWqe::Presumed
        {
            return;
        }
        self.handle.event(event);
    }
}

/// The objects of one card that can have events.
#[pin_data]
pub(crate) struct Events<F: Family> {
    /// Each completion interrupt owns one of these, so errors, which come by another, have their own.
    cqs: KVec<Arc<IrqLock<NumberMap<CqEntry<F>>>>>,
    #[pin]
    cq_errors: SpinLockIrq<NumberMap<CqErrorNotifier>>,
    #[pin]
    qps: SpinLockIrq<NumberMap<QpEntry>>,
    #[pin]
    srqs: SpinLockIrq<NumberMap<SrqNotifier>>,
    #[pin]
    overruns: Overruns,
    device: DeviceNotifier,
    /// What the card has last said of each port.
    active_ports: [AtomicFlag; MAX_PORTS as usize],
    /// Asynchronous events have been lost at some time.
    lossy: AtomicFlag,
    /// [`Self::announce_end`] has been called.
    #[pin]
    announced: Mutex<bool>,
    /// [`Self::fatal`] has been called.
    flushing: AtomicFlag,
    /// Held while the flush has references to rings. It must not be left with a last one, whose
    /// drop can wait for memory.
    #[pin]
    borrowing_rings: Mutex<()>,
    flush_alarm: Arc<Alarm>,
    /// A report waits for memory, which may wait for the flush, so the two do not share a job.
    overrun_alarm: Arc<Alarm>,
    hca: Arc<Hca>,
}

impl<F: Family> Events<F> {
    /// Starts with no object. The workers report overruns and stand in for the card after
    /// [`Self::fatal`]. They must be kept until the device is unregistered.
    pub(crate) fn new(hca: Arc<Hca>) -> Result<(Arc<Self>, [Worker; 2])> {
        let mut cqs = KVec::new();
        for _ in 0..hca.profile().completion_vectors {
            cqs.push(IrqLock::new(NumberMap::new())?, GFP_KERNEL)?;
        }
        let events = try_pin_init!(Self {
            cqs,
            cq_errors <- new_spinlock_irq!(NumberMap::new(), "Events::cq_errors"),
            qps <- new_spinlock_irq!(NumberMap::new(), "Events::qps"),
            srqs <- new_spinlock_irq!(NumberMap::new(), "Events::srqs"),
            overruns <- Overruns::new(),
            device: DeviceNotifier::new()?,
            active_ports: core::array::from_fn(|_| AtomicFlag::new(false)),
            lossy: AtomicFlag::new(false),
            announced <- new_mutex!(false, "Events::announced"),
            flushing: AtomicFlag::new(false),
            borrowing_rings <- new_mutex!((), "Events::borrowing_rings"),
            flush_alarm: Alarm::new(static_lock_class!())?,
            overrun_alarm: Alarm::new(static_lock_class!())?,
            hca,
        });
        let events = Arc::pin_init(events, GFP_KERNEL)?;
        let reporter = Arc::new(OverrunReporter(events.clone()), GFP_KERNEL)?;
        let workers = [
            Worker::start(&events.overrun_alarm, reporter)?,
            Worker::start_urgent(&events.flush_alarm, events.clone(), c"mthca_flush")?,
        ];
        Ok((events, workers))
    }

    /// Where the events of the device and its ports go.
    pub(crate) fn device(&self) -> &DeviceNotifier {
        &self.device
    }

    /// Raises `DEVICE_FATAL`, unless that has been done.
    pub(super) fn announce_end(&self) {
        let mut announced = self.announced.lock();
        if !core::mem::replace(&mut *announced, true) {
            self.device.fatal();
        }
    }

    /// Tells the consumers that the card is dead, and starts completing the kernel's requests with
    /// errors so that nobody waits for it. The card must have been cut off from memory.
    pub(crate) fn fatal(&self) {
        self.announce_end();
        self.flushing.store(true, Release);
        self.flush_alarm.ring();
    }

    pub(super) fn add_cq(
        &self,
        cqn: u32,
        vector: u32,
        notifier: CqNotifier,
        ring: Option<Arc<KernelCq<F>>>,
    ) -> Result {
        let cqs = self.cqs.get(vector as usize).ok_or(EINVAL)?;
        NumberMap::insert(|| self.cq_errors.lock(), cqn, notifier.errors())?;
        self.hca
            .with_eqs(|| NumberMap::insert(|| cqs.lock(), cqn, CqEntry { notifier, ring }))
            .inspect_err(|_| drop(self.cq_errors.lock().remove(cqn)))
    }

    pub(super) fn remove_cq(&self, cqn: u32, vector: u32) {
        self.cq_errors.lock().remove(cqn);
        self.report_overrun();
        // The entry outlives the lock, since dropping a ring may sleep.
        let _entry = self
            .cqs
            .get(vector as usize)
            .and_then(|cqs| self.hca.with_eqs(|| cqs.lock().remove(cqn)));
        if self.flushing.load(Acquire) {
            drop(self.borrowing_rings.lock());
        }
    }

    fn report_overrun(&self) {
        self.overruns.report(&self.hca, |cqn| {
            self.cqs.iter().find_map(|cqs| {
                Some(match &cqs.lock().get(cqn)?.ring {
                    Some(ring) => Consumer::Kernel(ring.consumer_index()),
                    None => Consumer::User,
                })
            })
        });
    }

    pub(super) fn add_qp(&self, qpn: u32, handle: QpHandle) -> Result {
        let entry = QpEntry {
            handle,
            migrated: false,
            last_wqe: LastWqe::Far,
        };
        NumberMap::insert(|| self.qps.lock(), qpn, entry)
    }

    pub(super) fn remove_qp(&self, qpn: u32) {
        self.qps.lock().remove(qpn);
    }

    /// Whether a QP has moved to its alternate path since the last call.
    pub(super) fn take_migration(&self, qpn: u32) -> bool {
        let mut qps = self.qps.lock();
        qps.get_mut(qpn)
            .is_some_and(|qp| core::mem::take(&mut qp.migrated))
    }

    /// Notes the new state of a kernel QP with an SRQ. In the error state it is owed one event,
    /// even if the card dies.
    pub(super) fn note_state(&self, qpn: u32, state: QpState) {
        if let Some(qp) = self.qps.lock().get_mut(qpn) {
            qp.last_wqe = match (state, qp.last_wqe) {
                (QpState::Reset, _) => LastWqe::Far,
                (QpState::Err, LastWqe::Far) => LastWqe::Awaited,
                (_, known) => known,
            };
        }
        // The card may have stopped the QP itself, and have said so in an event that was lost.
        if state == QpState::Err && self.lossy.load(Relaxed) {
            self.overrun_alarm.schedule(LAST_WQE_PATIENCE);
        }
    }

    pub(super) fn add_srq(&self, srqn: u32, notifier: SrqNotifier) -> Result {
        NumberMap::insert(|| self.srqs.lock(), srqn, notifier)
    }

    pub(super) fn remove_srq(&self, srqn: u32) {
        self.srqs.lock().remove(srqn);
    }

    /// Raises the events that the kernel's QPs with an SRQ await, and that may never come. Tells
    /// whether there were any.
    fn report_last_wqes(&self) -> bool {
        let report = |_, qp: &mut QpEntry| {
            (qp.last_wqe == LastWqe::Awaited).then(|| {
                qp.last_wqe = LastWqe::Presumed;
                qp.handle.event(QpEvent::LastWqeReached);
            })
        };
        NumberMap::scan(|| self.qps.lock(), report).count() != 0
    }

    /// Has the kernel's CQs among `cqs` flush their requests, and wakes the consumers that wait.
    fn orphan_cqs(&self, cqs: &IrqLock<NumberMap<CqEntry<F>>>) {
        let _borrowing = self.borrowing_rings.lock();
        let rings = NumberMap::scan(|| cqs.lock(), |cqn, cq| Some((cqn, cq.ring.clone()?)));
        for (cqn, _ring) in rings.filter(|(_, ring)| ring.orphan()) {
            if let Some(cq) = cqs.lock().get_mut(cqn) {
                cq.notify();
            }
        }
    }

    /// An event may well be on its way while its object is destroyed.
    #[cold]
    #[inline(never)]
    fn unclaimed(&self, kind: &str, number: u32) {
        self.hca.counters().count(Counter::StrayEvents);
        warn_limited!(
            self.hca.dev(),
            "event for {} {:#08x}, which does not exist\n",
            kind,
            number
        );
    }
}

impl<F: Family> EventSink for Events<F> {
    type Cqs = NumberMap<CqEntry<F>>;

    fn cqs(&self) -> &[Arc<IrqLock<Self::Cqs>>] {
        &self.cqs
    }

    #[inline(always)]
    fn completion(&self, cqs: &mut Self::Cqs, cqn: u32) {
        match cqs.get_mut(cqn) {
            Some(cq) => cq.notify(),
            None => self.unclaimed("CQ", cqn),
        }
    }

    fn event(&self, event: Event) {
        match event {
            Event::CqError { cqn, overrun } => {
                let what = if overrun {
                    "overrun"
                } else {
                    "access violation"
                };
                warn_limited!(self.hca.dev(), "CQ {} on CQN {:06x}\n", what, cqn);
                match self.cq_errors.lock().get(cqn) {
                    Some(cq) => {
                        if overrun {
                            self.overruns.note(cqn);
                            self.overrun_alarm.ring();
                        }
                        cq.error();
                    }
                    None => self.unclaimed("CQ", cqn),
                }
            }
            Event::Qp { qpn, event } => match self.qps.lock().get_mut(qpn) {
                Some(qp) => qp.notify(qp_event(event)),
                None => self.unclaimed("QP", qpn),
            },
            Event::Srq { srqn, event } => match self.srqs.lock().get(srqn) {
                Some(srq) => srq.event(match event {
                    eqe::SrqEvent::LimitReached => SrqEvent::LimitReached,
                    eqe::SrqEvent::Fatal => SrqEvent::Error,
                }),
                None => self.unclaimed("SRQ", srqn),
            },
            Event::Port { port, active } => {
                if let Some(reported) = self.active_ports.get(usize::from(port).wrapping_sub(1)) {
                    reported.store(active, Relaxed);
                }
                let event = if active {
                    PortEvent::Active
                } else {
                    PortEvent::Error
                };
                self.device.port_event(port, event);
            }
            // The card is marked dead below this layer, and recovery then calls `fatal`.
            Event::Fatal => {}
        }
    }

    /// Only a process knows whether its CQ is armed, so each of those gets an event.
    fn completions_lost(&self, vector: u32, acknowledge: &dyn Fn(u32)) {
        let Some(cqs) = self.cqs.get(vector as usize) else {
            return;
        };
        let wake = |cqn, cq: &mut CqEntry<F>| {
            cq.ring
                .as_ref()
                .is_none_or(|ring| ring.is_armed())
                .then(|| {
                    acknowledge(cqn);
                    cq.notify();
                })
        };
        // A scan misses nothing only if the table stands still.
        self.hca
            .with_eqs(|| NumberMap::scan(|| cqs.lock(), wake).for_each(drop));
    }

    /// An event for a port that has not changed would make IPoIB drop its paths and groups.
    fn events_lost(&self) {
        for (port, reported) in (1..=self.hca.limits().num_ports).zip(&self.active_ports) {
            // A failure has been logged.
            let active = PortInfo::query(&self.hca, port).map(|info| info.is_active());
            if let Some(active) = active.ok().filter(|&it| it != reported.load(Relaxed)) {
                self.event(Event::Port { port, active });
            }
        }
        self.lossy.store(true, Relaxed);
        self.overrun_alarm.schedule(LAST_WQE_PATIENCE);
    }
}

/// Follows up the overruns of CQs and EQs.
struct OverrunReporter<F: Family>(Arc<Events<F>>);

impl<F: Family> Job for OverrunReporter<F> {
    fn run(&self) {
        self.0.report_overrun();
        // A scan can miss a QP while others are destroyed, as those that it finds will be.
        if self.0.lossy.load(Relaxed) && self.0.report_last_wqes() {
            self.0.overrun_alarm.schedule(LAST_WQE_PATIENCE);
        }
    }
}

/// Raises the events that a dead card owes.
impl<F: Family> Job for Events<F> {
    fn run(&self) {
        // What a scan misses, the next run finds.
        self.report_last_wqes();
        self.cqs.iter().for_each(|cqs| self.orphan_cqs(cqs));
        self.flush_alarm.schedule(FLUSH_PERIOD);
    }
}

fn qp_event(event: eqe::QpEvent) -> QpEvent {
    match event {
        eqe::QpEvent::PathMigrated => QpEvent::Migrated,
        eqe::QpEvent::Established => QpEvent::Established,
        eqe::QpEvent::SqDrained => QpEvent::Drained,
        eqe::QpEvent::Fatal => QpEvent::Fatal,
        eqe::QpEvent::MigrationFailed => QpEvent::MigrationError,
        eqe::QpEvent::InvalidRequest => QpEvent::RequestError,
        eqe::QpEvent::AccessError => QpEvent::AccessError,
        eqe::QpEvent::LastWqeReached => QpEvent::LastWqeReached,
    }
}
