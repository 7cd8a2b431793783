// SPDX-License-Identifier: GPL-2.0

//! The interrupt handlers: one for each MSI-X vector, or one for the shared pin.

use kernel::{
    fmt,
    irq::IrqReturn,
    prelude::*,
    str::CString,
    sync::Arc,
    ModuleMetadata, //
};

use super::{
    queue::EventQueue,
    role::Role, //
};
use crate::{
    events::CqEntry,
    hal::{
        DynHal,
        Intx, //
    },
    hca::Hca,
    log::debug,
    sys::{
        irq::Vectors,
        irq_table::{
            Handler,
            Lookup,
            Registration, //
        },
    },
    MthcaModule, //
};

pub(super) struct MsiXHandler<'a>(Arc<EventQueue<'a>>);

impl<'a> Handler for MsiXHandler<'a> {
    type Value = CqEntry<'a>;

    const SHARED: bool = false;

    #[inline(always)]
    fn handle(&self, cqs: &mut Lookup<'_, CqEntry<'a>>) -> IrqReturn {
        let queue = &*self.0;
        if queue.admits_handler() {
            queue.poll(cqs);
            queue.arm();
        }
        IrqReturn::Handled
    }
}

/// Other devices may share the pin.
pub(super) struct IntxHandler<'a> {
    queues: KVec<Arc<EventQueue<'a>>>,
    intx: Intx<'a>,
    hca: Arc<Hca<'a>>,
}

impl<'a> Handler for IntxHandler<'a> {
    type Value = CqEntry<'a>;

    const SHARED: bool = true;

    fn handle(&self, cqs: &mut Lookup<'_, CqEntry<'a>>) -> IrqReturn {
        let ours = self.intx.serve(&self.hca, |pending, arm| {
            let (mut polled, mut found) = (0, false);
            for queue in &self.queues {
                if pending & queue.bit() != 0 && queue.admits_handler() {
                    found |= queue.poll(cqs);
                    polled |= queue.bit();
                    if arm {
                        queue.arm();
                    }
                }
            }
            (polled, found)
        });
        if ours {
            IrqReturn::Handled
        } else {
            IrqReturn::None
        }
    }
}

/// The registered handlers.
pub(super) enum Handlers<'a> {
    MsiX {
        _each: KVec<Registration<'a, MsiXHandler<'a>>>,
    },
    Intx {
        _all: Registration<'a, IntxHandler<'a>>,
    },
}

impl<'a> Handlers<'a> {
    /// Has `queues` served. With the pin, the last is the only one for completions.
    pub(super) fn new(
        hal: &DynHal<'a>,
        vectors: &Arc<Vectors<'a>>,
        queues: &[Arc<EventQueue<'a>>],
    ) -> Result<Self> {
        let hca = hal.hca();
        let name = |suffix: fmt::Arguments<'_>| {
            CString::try_from_fmt(fmt!(
                "{}{}@pci:{}",
                MthcaModule::NAME,
                suffix,
                hca.dev().name()
            ))
        };

        if vectors.is_pin() {
            let mut handler = IntxHandler {
                queues: KVec::new(),
                intx: hal.intx()?,
                hca: hca.clone(),
            };
            handler.queues.extend_from_slice(queues, GFP_KERNEL)?;
            let cqs = &queues.last().ok_or(EINVAL)?.cqs;
            return Ok(Self::Intx {
                _all: Registration::new(vectors, 0, name(fmt!(""))?, handler, cqs)?,
            });
        }

        let spread = queues
            .iter()
            .any(|queue| matches!(queue.role, Role::Completion(1)));
        let mut each = KVec::with_capacity(queues.len(), GFP_KERNEL)?;
        for queue in queues {
            let index = queue.role.index();
            let name = match queue.role {
                Role::Command => name(fmt!("-cmd")),
                Role::Async => name(fmt!("-async")),
                Role::Completion(0) => name(fmt!("-comp")),
                Role::Completion(vector) => name(fmt!("-comp{}", vector)),
            }?;
            // A lone vector stays where the kernel put it. A vector that cannot move still works.
            if let (true, Role::Completion(vector)) = (spread, queue.role) {
                if vectors.steer(index, vector).is_err() {
                    debug!(hca.dev(), "completion vector {} stays unbound\n", vector);
                }
            }
            let handler = MsiXHandler(queue.clone());
            each.push_within_capacity(Registration::new(
                vectors, index, name, handler, &queue.cqs,
            )?)?;
        }
        Ok(Self::MsiX { _each: each })
    }
}
