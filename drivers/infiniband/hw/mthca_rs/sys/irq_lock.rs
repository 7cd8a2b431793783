// SPDX-License-Identifier: GPL-2.0

//! A lock that the handler of one interrupt holds for free.
//!
//! The kernel never runs a handler twice at once, so the handler of an MSI-X vector needs no lock
//! for its data, except while somebody else has asked for it.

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
        atomic::{
            Acquire,
            Atomic,
            Relaxed,
            Release, //
        },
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
/// `data` only with `owned` locked, and then only if it is false, or if they have set `wanted` and
/// since waited for the handler. A call of the handler that finds `wanted` set locks `owned` too.
#[pin_data]
pub(crate) struct IrqLock<T> {
    #[pin]
    vector: Mutex<Option<u32>>,
    #[pin]
    owned: SpinLockIrq<bool>,
    /// Changed only with `vector` locked.
    wanted: Atomic<u32>,
    data: UnsafeCell<T>,
}

// SAFETY: By the type invariants one context at a time reaches the data.
unsafe impl<T: Send> Sync for IrqLock<T> {}

impl<T> IrqLock<T> {
    pub(crate) fn new(data: T) -> Result<Arc<Self>> {
        let lock = pin_init!(Self {
            vector <- new_mutex!(None),
            owned <- new_spinlock_irq!(false),
            wanted: Atomic::new(0),
            data: UnsafeCell::new(data),
        });
        Arc::pin_init(lock, GFP_KERNEL)
    }

    /// Waits for the handler and holds it off. This may sleep, but the holder of the guard may not.
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        let vector = self.vector.lock();
        self.wanted.store(1, Relaxed);
        if let Some(number) = *vector {
            // This takes the lock under which the kernel marks the start of each interrupt, and
            // waits for the thread of a threaded one too. So a call that it does not wait for sees
            // `wanted`.
            // SAFETY: The interrupt stays requested while `vector` is locked.
            unsafe { bindings::synchronize_irq(number) };
        }

        Guard {
            _owned: self.owned.lock(),
            _claim: Some(Claim {
                wanted: &self.wanted,
                _vector: vector,
            }),
            data: &self.data,
        }
    }

    /// Locks the data in any context, unless a handler owns it.
    pub(crate) fn lock_unowned(&self) -> Option<Guard<'_, T>> {
        let owned = self.owned.lock();

        (!*owned).then(|| Guard {
            _owned: owned,
            _claim: None,
            data: &self.data,
        })
    }
}

/// Makes the owner, if there is one, take the spinlock.
struct Claim<'a> {
    wanted: &'a Atomic<u32>,
    _vector: MutexGuard<'a, Option<u32>>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.wanted.store(0, Release);
    }
}

/// Exclusive access to the data of an [`IrqLock`].
pub(crate) struct Guard<'a, T> {
    _owned: SpinLockIrqGuard<'a, bool>,
    _claim: Option<Claim<'a>>,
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

impl<H: OwningHandler> Owner<H> {
    #[cold]
    #[inline(never)]
    fn handle_locked(&self) {
        let _owned = self.lock.owned.lock();
        // SAFETY: This is the lock's only handler, it does not run twice at once, and by the lock's
        // invariants everybody else holds `owned` while they use the data.
        self.handler.handle(unsafe { &mut *self.lock.data.get() });
    }
}

impl<H: OwningHandler> Handler for Owner<H> {
    #[inline(always)]
    fn handle(&self) -> IrqReturn {
        if self.lock.wanted.load(Acquire) == 0 {
            // SAFETY: This is the lock's only handler, and it does not run twice at once. The last
            // guard is gone, and by the lock's invariants the next waits for this call to end.
            self.handler.handle(unsafe { &mut *self.lock.data.get() });
        } else {
            self.handle_locked();
        }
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
