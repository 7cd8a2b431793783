// SPDX-License-Identifier: GPL-2.0

//! Gap: a `kernel::irq::Registration` cannot own its vectors or a name that is made at run time, and
//! nothing sets an interrupt's affinity.

use core::{
    ops::RangeInclusive,
    ptr, //
};

use kernel::{
    bindings,
    irq::{
        self,
        Flags,
        IrqRequest, //
    },
    pci::{
        IrqType,
        IrqTypes,
        IrqVectorRegistration, //
    },
    prelude::*,
    str::CString,
    sync::Arc, //
};

use super::pci::Function;

/// The interrupt vectors of a function.
pub(crate) struct Vectors<'a> {
    registration: IrqVectorRegistration<'a>,
    #[cfg_attr(not(CONFIG_NUMA), expect(dead_code))]
    function: Function<'a>,
}

impl<'a> Vectors<'a> {
    /// Enables as many vectors of one `kind` as there are, within `counts`.
    pub(crate) fn new(
        function: Function<'a>,
        kind: IrqType,
        counts: RangeInclusive<u32>,
    ) -> Result<Arc<Self>> {
        let (least, most) = counts.into_inner();
        let registration =
            function
                .pci()
                .alloc_irq_vectors(least, most, IrqTypes::default().with(kind))?;
        Ok(Arc::new(
            Self {
                registration,
                function,
            },
            GFP_KERNEL,
        )?)
    }

    pub(crate) fn count(&self) -> u32 {
        // CAST: No more were asked for.
        self.registration.len() as u32
    }

    /// Whether the only vector is the pin, which other devices may share.
    pub(crate) fn is_pin(&self) -> bool {
        matches!(self.registration.irq_type(), IrqType::Intx)
    }

    /// Sends vector `index` to the `nth` online CPU, counting round from those nearest to the device.
    /// The administrator can move it again.
    ///
    /// Call this before requesting the vector. Once it has a handler, x86 without interrupt
    /// remapping moves it only when it next fires.
    #[cfg(CONFIG_SMP)]
    pub(crate) fn steer(&self, index: u32, nth: u32) -> Result {
        use kernel::{
            cpu::CpuId,
            cpumask::CpumaskVar, //
        };

        let number = self.number(index)?;
        // SAFETY: The device is valid, and its node is fixed before it is probed.
        #[cfg(CONFIG_NUMA)]
        let node = unsafe { (*self.function.as_raw()).dev.numa_node };
        #[cfg(not(CONFIG_NUMA))]
        let node = bindings::NUMA_NO_NODE;
        // SAFETY: `node` is a node or `NUMA_NO_NODE`, and any `nth` is allowed.
        let cpu = unsafe { bindings::cpumask_local_spread(nth, node) };

        let mut mask = CpumaskVar::new_zero(GFP_KERNEL)?;
        mask.set(CpuId::from_u32(cpu).ok_or(EINVAL)?);
        // SAFETY: The interrupt is one of ours, and the mask is valid and is copied.
        kernel::error::to_result(unsafe { bindings::irq_set_affinity(number, mask.as_raw()) })
    }

    /// With one CPU there is nowhere else to send a vector.
    #[cfg(not(CONFIG_SMP))]
    pub(crate) fn steer(&self, _index: u32, _nth: u32) -> Result {
        Ok(())
    }

    /// Waits for the handlers that are running. Later calls see what the caller has written.
    pub(crate) fn synchronize(&self) {
        for number in (0..self.count()).filter_map(|index| self.number(index).ok()) {
            // SAFETY: The interrupt exists for as long as the vectors do.
            unsafe { bindings::synchronize_irq(number) };
        }
    }

    /// Returns the kernel's interrupt number for vector `index`.
    pub(crate) fn number(&self, index: u32) -> Result<u32> {
        Ok(IrqRequest::from(self.registration.index(index as usize)?).irq())
    }
}

/// A registered handler. Its drop waits for a call in progress.
pub(super) struct Irq<'a, H: irq::Handler> {
    /// Borrows from the other two, and so comes first.
    _registration: Pin<KBox<irq::Registration<'a, H>>>,
    _name: CString,
    _vectors: Arc<Vectors<'a>>,
}

impl<'a, H: irq::Handler + 'a> Irq<'a, H> {
    /// Has `handler` called for vector `index`.
    pub(super) fn request(
        vectors: &Arc<Vectors<'a>>,
        index: u32,
        name: CString,
        handler: H,
    ) -> Result<Self> {
        let flags = if vectors.is_pin() {
            Flags::SHARED
        } else {
            Flags::TRIGGER_NONE
        };
        // SAFETY: Both are on the heap, and the result keeps them until the registration is gone.
        let (all, text) = unsafe { (&*Arc::as_ptr(vectors), &*ptr::from_ref::<CStr>(&name)) };
        let request = all.registration.index(index as usize)?.into();
        // SAFETY: The vectors were made from a `Function`, by whose invariant this is not leaked.
        let registration = unsafe { irq::Registration::new(request, flags, text, Ok(handler)) };
        Ok(Self {
            _registration: KBox::pin_init(registration, GFP_KERNEL)?,
            _name: name,
            _vectors: vectors.clone(),
        })
    }
}
