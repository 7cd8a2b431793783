// SPDX-License-Identifier: GPL-2.0

//! Connects the EQs to interrupts: one MSI-X vector each, or else the shared pin.

use kernel::{
    kvec,
    pci::IrqType,
    prelude::*,
    static_lock_class,
    sync::Arc, //
};

use super::{
    handlers::Handlers,
    overrun::{
        Monitor,
        POLL_INTERVAL, //
    },
    queue::{
        EventQueue,
        Status, //
    },
    role::{
        async_events,
        Role, //
    },
};
use crate::{
    cmd::{
        CommandError,
        EventMode,
        MapEq,
        Nop,
        Owned,
        UnmapEq, //
    },
    events::Events,
    hal::DynHal,
    hca::Hca,
    hw::{
        context::EqContext,
        eqe::EventMask, //
    },
    log::debug,
    mr::MrTable,
    params::MSI_X,
    profile::eq::CONTROL_COUNT,
    sys::{
        irq::Vectors,
        work::{
            DelayedWork,
            WorkRegistration, //
        },
    },
};

/// How many of `vectors` can serve completions.
fn completion_interrupts(vectors: &Vectors<'_>) -> u32 {
    vectors.count().saturating_sub(CONTROL_COUNT).max(1)
}

/// A card's EQs with their interrupts. While this lives, commands end by events.
///
/// The fields are in the order of teardown.
pub(crate) struct Interrupts<'a> {
    _monitor: WorkRegistration<'a>,
    _event_mode: EventMode<'a>,
    /// A late event could otherwise raise the pin with no handler left to lower it.
    _routes: (Arc<Owned<'a, UnmapEq>>, Owned<'a, UnmapEq>),
    _handlers: Handlers<'a>,
    /// For commands, asynchronous events and completions, in the order in which they are served:
    /// the first two never hold much, and should not wait for the others.
    queues: KVec<Arc<EventQueue<'a>>>,
    /// The card is in this mode until its EQs are gone.
    vectors: Arc<Vectors<'a>>,
}

impl<'a> Interrupts<'a> {
    /// Sets up MSI-X if it is allowed and its interrupts arrive, and otherwise the pin.
    pub(crate) fn new(
        hal: &DynHal<'a>,
        mrs: &Arc<MrTable<'a>>,
        events: &Arc<Events<'a>>,
    ) -> Result<Self> {
        let hca = hal.hca();
        let interrupts = Self::choose(hal, mrs, events)?;
        let wanted = hca.profile.completion_vectors;
        let got = completion_interrupts(&interrupts.vectors);
        if got < wanted {
            dev_warn!(
                hca.dev(),
                "num_comp_vectors={wanted}, but there are interrupts for only {got}\n"
            );
        }
        Ok(interrupts)
    }

    fn choose(hal: &DynHal<'a>, mrs: &Arc<MrTable<'a>>, events: &Arc<Events<'a>>) -> Result<Self> {
        let (hca, dev) = (hal.hca(), hal.hca().dev());
        let attempt = |vectors| Self::connect(hal, mrs, events, vectors);

        let counts = CONTROL_COUNT + 1..=CONTROL_COUNT + hca.profile.completion_vectors;
        let msi_x =
            (MSI_X.get() != 0).then(|| Vectors::new(hca.pci.function, IrqType::MsiX, counts));
        if let Some(Ok(vectors)) = msi_x {
            let interrupts = attempt(vectors)?;
            if interrupts.arrive(hca, Role::Command.index())? {
                return Ok(interrupts);
            }
            dev_warn!(dev, "Trying again with MSI-X disabled.\n");
        }

        let vectors = Vectors::new(hca.pci.function, IrqType::Intx, 1..=1)
            .inspect_err(|_| dev_err!(dev, "the card has no interrupt line\n"))?;
        let interrupts = attempt(vectors)?;
        if !interrupts.arrive(hca, 0)? {
            dev_err!(dev, "BIOS or ACPI interrupt routing problem?\n");
            return Err(EBUSY);
        }
        Ok(interrupts)
    }

    fn connect(
        hal: &DynHal<'a>,
        mrs: &Arc<MrTable<'a>>,
        events: &Arc<Events<'a>>,
        vectors: Arc<Vectors<'a>>,
    ) -> Result<Self> {
        let hca = hal.hca();
        let work = DelayedWork::new(static_lock_class!())?;
        let create = |role: Role| -> Result<_> {
            let interrupt = match vectors.is_pin() {
                false => EqContext::FIRST_MSI_X + u8::try_from(role.index())?,
                true => hca.interrupt_pin,
            };
            let queue = EventQueue::new(hal, mrs, events, role, interrupt, &work)?;
            Ok(Arc::new(queue, GFP_KERNEL)?)
        };
        let completions = create(Role::Completion(0))?;
        let asynchronous = create(Role::Async)?;
        let mut queues = kvec![create(Role::Command)?, asynchronous, completions]?;
        for vector in 1..completion_interrupts(&vectors) {
            match create(Role::Completion(vector)) {
                Ok(queue) => queues.push(queue, GFP_KERNEL)?,
                Err(error) if hca.is_dead() => return Err(error),
                Err(error) => {
                    dev_warn!(
                        hca.dev(),
                        "cannot make another EQ ({error:?}); completion vectors: {vector}\n"
                    );
                    break;
                }
            }
        }

        let route = |role: Role, events| {
            let eqn = role.eqn(hca);
            Owned::route(&hca.cmd, MapEq { eqn, events })
        };
        let handlers = Handlers::new(hal, &vectors, &queues)?;
        let routes = (
            Arc::new(route(Role::Async, async_events(hca))?, GFP_KERNEL)?,
            route(Role::Command, EventMask::COMMANDS)?,
        );
        let mut monitor = Monitor {
            queues: KVec::new(),
            route: routes.0.clone(),
            vectors: vectors.clone(),
            work: work.clone(),
        };
        monitor.queues.extend_from_slice(&queues, GFP_KERNEL)?;
        let monitor = Arc::new(monitor, GFP_KERNEL)?;
        queues.iter().for_each(|queue| queue.arm());
        let event_mode = hca.cmd.use_events(&hca.firmware);
        let monitor =
            WorkRegistration::with_rescuer(hca.pci.function, &work, monitor, c"mthca_eq")?;
        work.schedule(POLL_INTERVAL);

        Ok(Self {
            _monitor: monitor,
            _event_mode: event_mode,
            _routes: routes,
            _handlers: handlers,
            queues,
            vectors,
        })
    }

    /// Tests whether a command's event interrupts. Some host bridges swallow MSI-X messages.
    fn arrive(&self, hca: &Hca<'a>, vector: u32) -> Result<bool> {
        match hca.cmd.run(Nop) {
            Ok(()) => {
                debug!(hca.dev(), "NOP command IRQ test passed\n");
                Ok(true)
            }
            Err(CommandError::TimedOut) if !hca.is_dead() => {
                let irq = self.vectors.number(vector)?;
                dev_warn!(
                    hca.dev(),
                    "NOP command failed to generate interrupt (IRQ {irq}).\n"
                );
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// How many completion vectors there are: one with the pin, and at most the profile's.
    pub(crate) fn completion_vectors(&self) -> u32 {
        // CAST: There are no more than 32 EQs.
        self.queues.len() as u32 - CONTROL_COUNT
    }

    /// Describes the EQ at `index` in the order of service.
    pub(crate) fn status(&self, index: usize) -> Option<Status> {
        Some(self.queues.get(index)?.status())
    }
}
