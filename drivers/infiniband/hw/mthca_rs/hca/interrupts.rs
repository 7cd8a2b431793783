// SPDX-License-Identifier: GPL-2.0

//! Connects the EQs to interrupts: one MSI-X vector each, or else the shared pin.

use kernel::{
    fmt,
    irq::{
        Handler,
        IrqReturn, //
    },
    kvec,
    prelude::*,
    static_lock_class,
    str::CString,
    sync::Arc, //
};

use super::{
    eq::{
        self,
        overrun::{
            Monitor,
            POLL_INTERVAL, //
        },
        EqDoorbell,
        EventQueue,
        Role, //
    },
    EventSink,
    Hca, //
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
    hw::{
        context::EqContext,
        eqe::EventMask, //
    },
    log::debug,
    params::MSI_X,
    sys::{
        irq::{
            Irq,
            Vectors, //
        },
        irq_lock::{
            OwningHandler,
            OwningIrq, //
        },
        mmio::Register,
        work::{
            Alarm,
            Worker, //
        },
    },
};

/// The EQs for commands, asynchronous events and completions, in the order in which they are
/// served: the first two never hold much, and should not wait for the others.
pub(crate) type Queues<D, S> = [Arc<EventQueue<D, S>>];

/// How a family drives its EQs.
pub(crate) trait EventDelivery: Send + Sync + 'static {
    type Doorbell: EqDoorbell;

    /// The fields of an EQ's context that only this family has.
    fn eq_context(hca: &Hca) -> EqContext;

    /// The doorbell of EQ `eqn`, whose ring has `entries`.
    fn eq_doorbell(&self, hca: &Hca, eqn: u32, entries: u32) -> Result<Self::Doorbell>;

    /// The address of the 64-bit register that lowers the interrupt pin.
    fn clear_interrupt_address(hca: &Hca) -> u64;

    /// Polls and rearms the EQs that may have raised the pin and are not paused, and says whether
    /// any had.
    fn serve_pin<S: EventSink>(&self, hca: &Hca, queues: &Queues<Self::Doorbell, S>) -> bool;
}

/// The handler of an MSI-X vector.
struct Vector<D, S>(Arc<EventQueue<D, S>>);

impl<D: EqDoorbell, S: EventSink> Handler for Vector<D, S> {
    fn handle(&self) -> IrqReturn {
        if self.0.admits_handler() {
            self.0.poll();
            self.0.arm();
        }
        IrqReturn::Handled
    }
}

/// A completion vector takes no lock.
impl<D: EqDoorbell, S: EventSink> OwningHandler for Vector<D, S> {
    type Data = S::Cqs;

    #[inline(always)]
    fn handle(&self, cqs: &mut S::Cqs) {
        if self.0.admits_handler() {
            self.0.poll_owning(cqs);
            self.0.arm();
        }
    }
}

/// The handler of the pin, which other devices may share.
struct SharedPin<F: EventDelivery, S> {
    queues: KVec<Arc<EventQueue<F::Doorbell, S>>>,
    /// The half of the clearing register that has our pin's bit, and that bit.
    clear: (Register, u32),
    family: Arc<F>,
    hca: Arc<Hca>,
}

impl<F: EventDelivery, S: EventSink> Handler for SharedPin<F, S> {
    fn handle(&self) -> IrqReturn {
        let (register, bit) = &self.clear;
        register.write(*bit);

        // A dead card can write no entries. Armed again, it would interrupt for them without end.
        if !self.hca.is_dead() && self.family.serve_pin(&self.hca, &self.queues) {
            IrqReturn::Handled
        } else {
            IrqReturn::None
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    MsiX,
    Pin,
}

/// How many of `vectors` can serve completions.
fn completion_interrupts(vectors: &Vectors) -> u32 {
    vectors.count().saturating_sub(eq::CONTROL_COUNT).max(1)
}

/// The registered handlers.
enum Handlers<F: EventDelivery, S: EventSink> {
    MsiX {
        _control: [Irq<Vector<F::Doorbell, S>>; 2],
        _completions: KVec<OwningIrq<Vector<F::Doorbell, S>>>,
    },
    Pin {
        _all: Irq<SharedPin<F, S>>,
    },
}

/// A card's EQs with their interrupts. While this lives, commands end by events.
///
/// The fields are in the order of teardown.
pub(crate) struct Interrupts<F: EventDelivery, S: EventSink> {
    _monitor: Worker,
    _event_mode: EventMode,
    /// A late event could otherwise raise the pin with no handler left to lower it.
    _routes: (Arc<Owned<UnmapEq>>, Owned<UnmapEq>),
    _handlers: Handlers<F, S>,
    queues: KVec<Arc<EventQueue<F::Doorbell, S>>>,
    /// The card is in this mode until its EQs are gone.
    vectors: Arc<Vectors>,
}

impl<F: EventDelivery, S: EventSink> Interrupts<F, S> {
    /// Sets up MSI-X if it is allowed and its interrupts arrive, and otherwise the pin.
    ///
    /// `driver` is the name to register the handlers under.
    pub(crate) fn new(
        hca: &Arc<Hca>,
        family: &Arc<F>,
        sink: &Arc<S>,
        driver: &CStr,
    ) -> Result<Self> {
        let interrupts = Self::choose(hca, family, sink, driver)?;
        let wanted = hca.profile().completion_vectors;
        let got = completion_interrupts(&interrupts.vectors);
        if got < wanted {
            dev_warn!(
                hca.dev(),
                "num_comp_vectors={wanted}, but there are interrupts for only {got}\n"
            );
        }
        Ok(interrupts)
    }

    fn choose(hca: &Arc<Hca>, family: &Arc<F>, sink: &Arc<S>, driver: &CStr) -> Result<Self> {
        let dev = hca.dev();
        let attempt = |vectors, mode| Self::connect(hca, family, sink, driver, vectors, mode);

        let counts = eq::CONTROL_COUNT + 1..=eq::CONTROL_COUNT + hca.profile().completion_vectors;
        let msi_x = (MSI_X.get() != 0).then(|| Vectors::msi_x(hca.pci(), counts));
        if let Some(Ok(vectors)) = msi_x {
            let interrupts = attempt(vectors, Mode::MsiX)?;
            if interrupts.arrive(hca, Role::Command.index())? {
                return Ok(interrupts);
            }
            dev_warn!(dev, "Trying again with MSI-X disabled.\n");
        }

        let vectors = Vectors::pin(hca.pci())
            .inspect_err(|_| dev_err!(dev, "the card has no interrupt line\n"))?;
        let interrupts = attempt(vectors, Mode::Pin)?;
        if !interrupts.arrive(hca, 0)? {
            dev_err!(dev, "BIOS or ACPI interrupt routing problem?\n");
            return Err(EBUSY);
        }
        Ok(interrupts)
    }

    fn connect(
        hca: &Arc<Hca>,
        family: &Arc<F>,
        sink: &Arc<S>,
        driver: &CStr,
        vectors: Arc<Vectors>,
        mode: Mode,
    ) -> Result<Self> {
        let alarm = Alarm::new(static_lock_class!())?;
        let create = |role: Role| -> Result<_> {
            let interrupt = match mode {
                Mode::MsiX => EqContext::FIRST_MSI_X + u8::try_from(role.index())?,
                Mode::Pin => hca.interrupt_pin,
            };
            let context = EqContext {
                interrupt,
                ..F::eq_context(hca)
            };
            let doorbell = family.eq_doorbell(hca, role.eqn(hca), role.entries(hca))?;
            let queue = EventQueue::new(hca, role, context, doorbell, sink, &alarm)?;
            Ok(Arc::new(queue, GFP_KERNEL)?)
        };
        let completions = create(Role::Completion(0))?;
        let events = create(Role::Async)?;
        let mut queues = kvec![create(Role::Command)?, events, completions]?;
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
            Owned::route(hca.cmd(), MapEq { eqn, events })
        };
        let handlers = match mode {
            Mode::MsiX => Handlers::msi_x(hca, driver, &vectors, &queues, &**sink)?,
            Mode::Pin => Handlers::pin(hca, driver, &vectors, &queues, family)?,
        };
        let routes = (
            Arc::new(route(Role::Async, hca.async_events())?, GFP_KERNEL)?,
            route(Role::Command, EventMask::COMMANDS)?,
        );
        let mut monitor = Monitor {
            queues: KVec::new(),
            route: routes.0.clone(),
            vectors: vectors.clone(),
            alarm: alarm.clone(),
        };
        monitor.queues.extend_from_slice(&queues, GFP_KERNEL)?;
        let monitor = Arc::new(monitor, GFP_KERNEL)?;
        queues.iter().for_each(|queue| queue.arm());
        let event_mode = hca.cmd().use_events(hca.firmware());
        let monitor = Worker::start_urgent(&alarm, monitor, c"mthca_eq")?;
        alarm.schedule(POLL_INTERVAL);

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
    fn arrive(&self, hca: &Hca, vector: u32) -> Result<bool> {
        match hca.cmd().run(Nop) {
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
        self.queues.len() as u32 - eq::CONTROL_COUNT
    }

    /// Describes the EQ at `index` in the order of service.
    pub(crate) fn status(&self, index: usize) -> Option<eq::Status> {
        Some(self.queues.get(index)?.status())
    }
}

impl<F: EventDelivery, S: EventSink> Handlers<F, S> {
    fn msi_x(
        hca: &Hca,
        driver: &CStr,
        vectors: &Arc<Vectors>,
        queues: &Queues<F::Doorbell, S>,
        sink: &S,
    ) -> Result<Self> {
        let [commands, events, completions @ ..] = queues else {
            return Err(EINVAL);
        };
        let name = |suffix: fmt::Arguments<'_>| {
            CString::try_from_fmt(fmt!("{}-{}@pci:{}", driver, suffix, hca.dev().name()))
        };
        let request = |role: Role, name, queue| {
            Irq::request(vectors, role.index(), name, Vector(Arc::clone(queue)))
        };
        let control = [
            request(Role::Command, name(fmt!("cmd"))?, commands)?,
            request(Role::Async, name(fmt!("async"))?, events)?,
        ];

        let mut irqs = KVec::with_capacity(completions.len(), GFP_KERNEL)?;
        for (vector, (queue, cqs)) in (0..).zip(completions.iter().zip(sink.cqs())) {
            let index = Role::Completion(vector).index();
            let name = match vector {
                0 => name(fmt!("comp")),
                _ => name(fmt!("comp{}", vector)),
            }?;
            // A lone vector stays where the kernel put it. A vector that cannot move still works.
            if completions.len() > 1 && vectors.steer(index, vector).is_err() {
                debug!(hca.dev(), "completion vector {} stays unbound\n", vector);
            }
            let irq = OwningIrq::request(vectors, index, name, Vector(queue.clone()), cqs)?;
            irqs.push_within_capacity(irq)?;
        }

        Ok(Self::MsiX {
            _completions: irqs,
            _control: control,
        })
    }

    fn pin(
        hca: &Arc<Hca>,
        driver: &CStr,
        vectors: &Arc<Vectors>,
        queues: &Queues<F::Doorbell, S>,
        family: &Arc<F>,
    ) -> Result<Self> {
        let pin = u32::from(hca.interrupt_pin);
        // The register is big-endian, so the low pins are in its second word.
        let register = hca.control_register(
            F::clear_interrupt_address(hca),
            usize::from(pin < u32::BITS),
        )?;
        let mut served = KVec::new();
        served.extend_from_slice(queues, GFP_KERNEL)?;
        let handler = SharedPin {
            queues: served,
            clear: (register, 1 << (pin % u32::BITS)),
            family: family.clone(),
            hca: hca.clone(),
        };
        let name = CString::try_from_fmt(fmt!("{}@pci:{}", driver, hca.dev().name()))?;

        Ok(Self::Pin {
            _all: Irq::request(vectors, 0, name, handler)?,
        })
    }
}
