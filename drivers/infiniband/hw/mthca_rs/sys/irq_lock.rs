// SPDX-License-Identifier: GPL-2.0

//! A lock that the handler of one interrupt holds for free.
//!
//! The kernel never runs a handler twice at once, so the handler of an MSI-X vector needs no lock
//! for data that nobody else touches while that vector is enabled.

use core::{
    cell::UnsafeCell,
    ops::{
        Deref,
        DerefMut, //
    },
};

use kernel::{
    bindings,
    irq::{
        Handler,
        IrqReturn, //
    },
    new_mutex, new_spinlock_irq,
    prelude::*,
    str::CString,
    sync::{
        Arc,
        Mutex,
        MutexGuard,
        SpinLockIrq,
        SpinLockIrqGuard, //
    },
};

use super::irq::{
    Irq,
    Vectors, //
};

/// Data that belongs to the handler of an [`OwningIrq`], except while somebody holds a [`Guard`].
///
/// # Invariants
///
/// While a handler owns `data`, `vector` holds its interrupt number and `owned` is true. Others use
/// `data` only with `owned` locked, and then only if it is false or that interrupt is disabled.
#[pin_data]
pub(crate) struct IrqLock<T> {
    #[pin]
    vector: Mutex<Option<u32>>,
    #[pin]
    owned: SpinLockIrq<bool>,
    data: UnsafeCell<T>,
}

// SAFETY: By the type invariants one context at a time reaches the data.
unsafe impl<T: Send> Sync for IrqLock<T> {}

impl<T> IrqLock<T> {
    pub(crate) fn new(data: T) -> Result<Arc<Self>> {
        let lock = pin_init!(Self {
            vector <- new_mutex!(None),
            owned <- new_spinlock_irq!(false),
            data: UnsafeCell::new(data),
        });
        Arc::pin_init(lock, GFP_KERNEL)
    }

    /// Waits for the handler and holds it off. This may sleep, but the holder of the guard may not.
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        let vector = self.vector.lock();
        if let Some(number) = *vector {
            // SAFETY: The interrupt stays requested while `vector` is locked.
            unsafe { bindings::disable_irq(number) };
        }

        Guard {
            _owned: self.owned.lock(),
            _disabled: Some(Disabled(vector)),
            data: &self.data,
        }
    }

    /// Locks the data in any context, unless a handler owns it.
    pub(crate) fn lock_unowned(&self) -> Option<Guard<'_, T>> {
        let owned = self.owned.lock();

        (!*owned).then(|| Guard {
            _owned: owned,
            _disabled: None,
            data: &self.data,
        })
    }
}

/// Keeps the owner's interrupt, if there is an owner, disabled.
struct Disabled<'a>(MutexGuard<'a, Option<u32>>);

impl Drop for Disabled<'_> {
    fn drop(&mut self) {
        if let Some(number) = *self.0 {
            // SAFETY: `IrqLock::lock` disabled this interrupt, which is still requested.
            unsafe { bindings::enable_irq(number) };
        }
    }
}

/// Exclusive access to the data of an [`IrqLock`].
pub(crate) struct Guard<'a, T> {
    _owned: SpinLockIrqGuard<'a, bool>,
    _disabled: Option<Disabled<'a>>,
    data: &'a UnsafeCell<T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: The guard keeps out both the handler and other guards.
        unsafe { &*self.data.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The guard keeps out both the handler and other guards.
        unsafe { &mut *self.data.get() }
    }
}

/// An interrupt handler that is lent the data of an [`IrqLock`].
pub(crate) trait OwningHandler: Send + Sync + 'static {
    type Data: Send;

    fn handle(&self, data: &mut Self::Data);
}

/// Reachable only by the kernel, through the [`Irq`] of an [`OwningIrq`].
struct Owner<H: OwningHandler> {
    handler: H,
    lock: Arc<IrqLock<H::Data>>,
}

impl<H: OwningHandler> Handler for Owner<H> {
    #[inline(always)]
    fn handle(&self) -> IrqReturn {
        // SAFETY: This is the lock's only handler, and it does not run twice at once. Its line is
        // not shared and always handled, so the kernel never polls it while it is disabled, which
        // by the lock's invariants it is whenever anybody else uses the data.
        self.handler.handle(unsafe { &mut *self.lock.data.get() });
        IrqReturn::Handled
    }
}

/// A registered [`OwningHandler`]. Its drop waits for a call in progress.
pub(crate) struct OwningIrq<H: OwningHandler> {
    irq: Option<Irq<Owner<H>>>,
    lock: Arc<IrqLock<H::Data>>,
}

impl<H: OwningHandler> OwningIrq<H> {
    /// Like [`Irq::request`]. Fails with `EBUSY` if the line is shared or `lock` has an owner.
    pub(crate) fn request(
        vectors: &Arc<Vectors>,
        index: u32,
        name: CString,
        handler: H,
        lock: &Arc<IrqLock<H::Data>>,
    ) -> Result<Self> {
        let number = vectors.number(index)?;
        let mut vector = lock.vector.lock();
        if vector.is_some() || vectors.shared {
            return Err(EBUSY);
        }

        let owner = Owner {
            handler,
            lock: lock.clone(),
        };
        // INVARIANT: Both marks are set before anybody else can look at `vector`.
        *lock.owned.lock() = true;
        let irq = Irq::request(vectors, index, name, owner)
            .inspect_err(|_| *lock.owned.lock() = false)?;
        *vector = Some(number);

        Ok(Self {
            irq: Some(irq),
            lock: lock.clone(),
        })
    }
}

impl<H: OwningHandler> Drop for OwningIrq<H> {
    fn drop(&mut self) {
        let mut vector = self.lock.vector.lock();
        // INVARIANT: The handler is gone before the marks are cleared.
        self.irq = None;
        *self.lock.owned.lock() = false;
        *vector = None;
    }
}
