// SPDX-License-Identifier: GPL-2.0

//! Ordering primitives for the data path.
//!
//! The `kernel` crate reaches every barrier and every atomic load through a call to a C helper,
//! even where the operation is only a constraint on the compiler. x86-64 keeps loads in order and
//! stores in order, so there these primitives are written out and cost nothing. Every other
//! architecture uses the `kernel` crate's.

use core::sync::atomic::{
    compiler_fence,
    Ordering, //
};

use kernel::sync::{
    atomic::{
        Acquire,
        Atomic,
        Release, //
    },
    barrier::{
        dma_mb,
        Read,
        Write, //
    },
};

/// Whether the processor itself keeps loads, and stores, in program order.
const TOTAL_STORE_ORDER: bool = cfg!(CONFIG_X86_64);

/// Makes the card see earlier stores to coherent memory before later ones.
#[inline(always)]
pub(crate) fn dma_wmb() {
    if TOTAL_STORE_ORDER {
        compiler_fence(Ordering::SeqCst);
    } else {
        dma_mb(Write);
    }
}

/// Completes earlier loads from coherent memory before later ones.
#[inline(always)]
pub(crate) fn dma_rmb() {
    if TOTAL_STORE_ORDER {
        compiler_fence(Ordering::SeqCst);
    } else {
        dma_mb(Read);
    }
}

/// An integer that one context writes while others read it, with no lock in common.
pub(crate) struct Shared<T: Word>(Atomic<T>);

/// The integers that every supported processor loads and stores whole.
pub(crate) trait Word: kernel::sync::atomic::AtomicType {}
impl Word for u32 {}
impl Word for u64 {}

impl<T: Word> Shared<T> {
    /// Wraps `value`.
    pub(crate) const fn new(value: T) -> Self {
        Self(Atomic::new(value))
    }

    /// Loads the value, like `READ_ONCE()`.
    #[inline(always)]
    pub(crate) fn get(&self) -> T {
        // SAFETY: The pointer is valid and aligned. Under the kernel's memory model a volatile
        // access to an aligned machine word is a marked access, which may race with others.
        unsafe { self.0.as_ptr().read_volatile() }
    }

    /// Stores a value, like `WRITE_ONCE()`.
    #[inline(always)]
    pub(crate) fn set(&self, value: T) {
        // SAFETY: As in `get`; `Atomic` has interior mutability.
        unsafe { self.0.as_ptr().write_volatile(value) }
    }
}

impl Shared<u32> {
    /// Loads the value before any later access, like `smp_load_acquire()`.
    #[inline(always)]
    pub(crate) fn acquire(&self) -> u32 {
        if TOTAL_STORE_ORDER {
            let value = self.get();
            compiler_fence(Ordering::Acquire);
            value
        } else {
            self.0.load(Acquire)
        }
    }

    /// Stores a value after every earlier access, like `smp_store_release()`.
    #[inline(always)]
    pub(crate) fn release(&self, value: u32) {
        if TOTAL_STORE_ORDER {
            compiler_fence(Ordering::Release);
            self.set(value);
        } else {
            self.0.store(value, Release);
        }
    }
}
