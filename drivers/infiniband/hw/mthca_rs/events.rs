// SPDX-License-Identifier: GPL-2.0

//! Routing the card's events to the consumers of the objects that they name.
//!
//! A consumer's handler runs with its table's lock held, or in the interrupt that owns the table, so
//! taking an object off the table also waits for its handlers. Handlers post and poll: the tables'
//! locks come before the queues'.

mod overrun;

use kernel::{
    new_mutex, new_spinlock_irq,
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNode, //
    },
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
    time::{
        Delta,
        Instant,
        Monotonic, //
    },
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

use self::overrun::{
    Consumer,
    Overruns, //
};
use crate::{
    allocator::index_map::IndexMap,
    counters::Counter,
    hca::Hca,
    hw::eqe::{
        self,
        Event, //
    },
    log::warn_limited,
    profile::MAX_PORTS,
    queue::KernelCq,
    smp::PortInfo,
    sys::{
        irq_table::{
            IrqTable,
            Lookup, //
        },
        task,
        work::{
            DelayedWork,
            WorkItem,
            WorkRegistration, //
        },
    },
};

/// How often the queues of a dead card are looked at. Looking, unlike being told by each post,
/// costs the data path of a healthy card nothing.
const FLUSH_PERIOD: Delta = Delta::from_millis(20);

/// How long a QP waits for its last event from a card that has lost some.
const LAST_WQE_PATIENCE: Delta = Delta::from_secs(1);

/// A CQ, as its completion events need it.
pub(crate) struct CqEntry<'a> {
    notifier: CqNotifier,
    ring: Option<Arc<KernelCq<'a>>>,
}

impl CqEntry<'_> {
    #[inline]
    fn notify(&mut self) {
        if let Some(ring) = &self.ring {
            ring.count_event();
        }
        self.notifier.completion();
    }
}

/// The CQs of one completion vector.
pub(crate) type CqTable<'a> = IrqTable<CqEntry<'a>>;

struct QpEntry {
    handle: QpHandle,
    /// It has moved to its alternate path since this was last asked.
    migrated: bool,
    /// Since when its consumer has waited to hear that it takes no more from its SRQ.
    awaits_last_wqe: Option<Instant<Monotonic>>,
}

impl QpEntry {
    fn notify(&mut self, event: QpEvent) {
        self.migrated |= event == QpEvent::Migrated;
        self.awaits_last_wqe
            .take_if(|_| event == QpEvent::LastWqeReached);
        self.handle.event(event);
    }
}

type Table<T> = SpinLockIrq<RBTree<u32, T>>;

fn insert<T: Unpin>(table: &Table<T>, number: u32, value: T) -> Result {
    let node = RBTreeNode::new(number, value, GFP_KERNEL)?;
    table.lock().insert(node);
    Ok(())
}

/// The objects of one card that can have events.
#[pin_data]
pub(crate) struct Events<'a> {
    /// Each completion interrupt owns one of these, so errors, which come by another, have their own.
    cqs: KVec<Arc<CqTable<'a>>>,
    #[pin]
    cq_errors: Table<CqErrorNotifier>,
    #[pin]
    qps: SpinLockIrq<IndexMap<QpEntry>>,
    #[pin]
    srqs: Table<SrqNotifier>,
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
    /// A QP may be waiting for its last event.
    last_wqes_owed: AtomicFlag,
    #[pin]
    eqs: Mutex<()>,
    flush_work: Arc<DelayedWork<'a>>,
    /// A report waits for memory, which may wait for the flush, so each has its own work item.
    overrun_work: Arc<DelayedWork<'a>>,
    hca: Arc<Hca<'a>>,
}

impl<'a> Events<'a> {
    /// Starts with no object. The two work items report overruns, and stand in for the card after
    /// [`Self::fatal`]. They must be kept until the device is unregistered.
    pub(crate) fn new(hca: &Arc<Hca<'a>>) -> Result<(Arc<Self>, [WorkRegistration<'a>; 2])> {
        let mut cqs = KVec::new();
        for _ in 0..hca.profile.completion_vectors {
            cqs.push(IrqTable::new(hca.profile.cqs.count)?, GFP_KERNEL)?;
        }
        let events = try_pin_init!(Self {
            cqs,
            cq_errors <- new_spinlock_irq!(RBTree::new(), "Events::cq_errors"),
            qps <- new_spinlock_irq!(IndexMap::new(hca.profile.qps.count)?, "Events::qps"),
            srqs <- new_spinlock_irq!(RBTree::new(), "Events::srqs"),
            overruns <- Overruns::new(),
            device: DeviceNotifier::new()?,
            active_ports: core::array::from_fn(|_| AtomicFlag::new(false)),
            lossy: AtomicFlag::new(false),
            announced <- new_mutex!(false, "Events::announced"),
            last_wqes_owed: AtomicFlag::new(false),
            eqs <- new_mutex!((), "Events::eqs"),
            flush_work: DelayedWork::new(static_lock_class!())?,
            overrun_work: DelayedWork::new(static_lock_class!())?,
            hca: hca.clone(),
        });
        let events = Arc::pin_init(events, GFP_KERNEL)?;
        let reporter = Arc::new(OverrunReporter(events.clone()), GFP_KERNEL)?;
        let workers = [
            WorkRegistration::new(hca.pci.function, &events.overrun_work, reporter)?,
            WorkRegistration::with_rescuer(
                hca.pci.function,
                &events.flush_work,
                events.clone(),
                c"mthca_flush",
            )?,
        ];
        Ok((events, workers))
    }

    /// Where the events of the device and its ports go.
    pub(crate) fn device(&self) -> &DeviceNotifier {
        &self.device
    }

    /// Raises `DEVICE_FATAL`, unless that has been done.
    pub(crate) fn announce_end(&self) {
        let mut announced = self.announced.lock();
        if !core::mem::replace(&mut *announced, true) {
            self.device.fatal();
        }
    }

    /// Tells the consumers that the card is dead, and starts completing the kernel's requests with
    /// errors so that nobody waits for it. The card must have been cut off from memory.
    pub(crate) fn fatal(&self) {
        self.announce_end();
        self.flush_work.schedule_now();
    }

    /// Holds off the mending of EQs, for a command that names one.
    ///
    /// I/O may be waiting for that mending, so `work` must not wait for I/O.
    pub(crate) fn with_eqs<R>(&self, work: impl FnOnce() -> R) -> R {
        let _eqs = self.eqs.lock();
        task::without_io(work)
    }

    /// The table of a completion vector of the profile.
    pub(crate) fn cqs(&self, vector: u32) -> Result<&Arc<CqTable<'a>>> {
        self.cqs.get(vector as usize).ok_or(EINVAL)
    }

    pub(crate) fn add_cq(
        &self,
        cqn: u32,
        vector: u32,
        notifier: CqNotifier,
        ring: Option<Arc<KernelCq<'a>>>,
    ) -> Result {
        let cqs = self.cqs(vector)?;
        insert(&self.cq_errors, cqn, notifier.errors())?;
        cqs.insert(cqn, CqEntry { notifier, ring })
            .inspect_err(|_| drop(self.cq_errors.lock().remove(&cqn)))
    }

    pub(crate) fn remove_cq(&self, cqn: u32, vector: u32) {
        self.cq_errors.lock().remove(&cqn);
        self.report_overrun();
        if let Ok(cqs) = self.cqs(vector) {
            cqs.remove(cqn);
        }
    }

    fn report_overrun(&self) {
        let consumer = |cq: &mut CqEntry<'_>| match &cq.ring {
            Some(ring) => Consumer::Kernel(ring.consumer_index()),
            None => Consumer::User,
        };
        self.overruns.report(&self.hca, |cqn| {
            let mut tables = self.cqs.iter();
            tables.find_map(|cqs| cqs.exclusive(|cqs| cqs.get_mut(cqn).map(consumer)))
        });
    }

    pub(crate) fn add_qp(&self, qpn: u32, handle: QpHandle) -> Result {
        let entry = QpEntry {
            handle,
            migrated: false,
            awaits_last_wqe: None,
        };
        IndexMap::insert(|| self.qps.lock(), qpn, entry)
    }

    pub(crate) fn remove_qp(&self, qpn: u32) {
        self.qps.lock().remove(qpn);
    }

    /// Whether a QP has moved to its alternate path since the last call.
    pub(crate) fn take_migration(&self, qpn: u32) -> bool {
        let mut qps = self.qps.lock();
        qps.get_mut(qpn)
            .is_some_and(|qp| core::mem::take(&mut qp.migrated))
    }

    /// Notes the new state of a kernel QP with an SRQ. In the error state it is owed one event,
    /// even if the card dies. `rdma` passes on no second one.
    pub(crate) fn note_state(&self, qpn: u32, state: QpState) {
        if let Some(qp) = self.qps.lock().get_mut(qpn) {
            qp.awaits_last_wqe = (state == QpState::Err).then(Instant::now);
        }
        if state == QpState::Err {
            self.last_wqes_owed.store(true, Release);
            // The card may have stopped the QP itself, and have said so in an event that was lost.
            if self.lossy.load(Relaxed) {
                self.overrun_work.schedule(LAST_WQE_PATIENCE);
            }
        }
    }

    pub(crate) fn add_srq(&self, srqn: u32, notifier: SrqNotifier) -> Result {
        insert(&self.srqs, srqn, notifier)
    }

    pub(crate) fn remove_srq(&self, srqn: u32) {
        self.srqs.lock().remove(&srqn);
    }

    /// Raises the events that the kernel's QPs with an SRQ have awaited for `patience`, and that
    /// may never come.
    fn report_last_wqes(&self, patience: Delta) {
        if !self.last_wqes_owed.xchg(false, Acquire) {
            return;
        }
        let indices = self.qps.lock().indices();
        for index in indices {
            kernel::task::might_sleep();
            if let Some(qp) = self.qps.lock().at_index(index) {
                match qp.awaits_last_wqe.map(|since| patience - since.elapsed()) {
                    Some(left) if left > Delta::ZERO => {
                        self.last_wqes_owed.store(true, Release);
                        self.overrun_work.schedule(left);
                    }
                    Some(_) => qp.notify(QpEvent::LastWqeReached),
                    None => {}
                }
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

    /// An armed CQ has a new entry.
    #[inline]
    pub(crate) fn completion(&self, cqs: &mut Lookup<'_, CqEntry<'a>>, cqn: u32) {
        match cqs.get_mut(cqn) {
            Some(cq) => cq.notify(),
            None => self.unclaimed("CQ", cqn),
        }
    }

    /// Takes an asynchronous event, in any context.
    pub(crate) fn event(&self, event: Event) {
        match event {
            Event::CqError { cqn, overrun } => {
                let what = if overrun {
                    "overrun"
                } else {
                    "access violation"
                };
                warn_limited!(self.hca.dev(), "CQ {} on CQN {:06x}\n", what, cqn);
                match self.cq_errors.lock().get(&cqn) {
                    Some(cq) => {
                        if overrun {
                            self.overruns.note(cqn);
                            self.overrun_work.schedule_now();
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
            Event::Srq { srqn, event } => match self.srqs.lock().get(&srqn) {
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

    /// Completion events of a vector were lost. Each CQ that may be waiting for one is given to
    /// `acknowledge`, and then woken. Only a process knows whether its CQ is armed. May sleep.
    pub(crate) fn completions_lost(&self, cqs: &CqTable<'a>, acknowledge: impl Fn(u32)) {
        cqs.for_each(|cqn, cq| {
            if cq.ring.as_ref().is_none_or(|ring| ring.is_armed()) {
                acknowledge(cqn);
                cq.notify();
            }
        });
    }

    /// Asynchronous events were lost. May sleep.
    ///
    /// An event for a port that has not changed would make IPoIB drop its paths and groups.
    pub(crate) fn events_lost(&self) {
        for (port, reported) in (1..=self.hca.limits.num_ports).zip(&self.active_ports) {
            // A failure has been logged.
            let active = PortInfo::query(&self.hca, port).map(|info| info.is_active());
            if let Some(active) = active.ok().filter(|&it| it != reported.load(Relaxed)) {
                self.event(Event::Port { port, active });
            }
        }
        self.lossy.store(true, Relaxed);
        self.overrun_work.schedule(LAST_WQE_PATIENCE);
    }
}

/// Follows up the overruns of CQs and EQs.
struct OverrunReporter<'a>(Arc<Events<'a>>);

impl WorkItem for OverrunReporter<'_> {
    fn run(&self) {
        self.0.report_overrun();
        if self.0.lossy.load(Relaxed) {
            self.0.report_last_wqes(LAST_WQE_PATIENCE);
        }
    }
}

/// Raises the events that a dead card owes.
impl WorkItem for Events<'_> {
    fn run(&self) {
        self.report_last_wqes(Delta::ZERO);
        for cqs in &self.cqs {
            cqs.for_each(|_, cq| {
                if cq.ring.as_ref().is_some_and(|ring| ring.orphan()) {
                    cq.notify();
                }
            });
        }
        self.flush_work.schedule(FLUSH_PERIOD);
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
