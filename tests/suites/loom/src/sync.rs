// SPDX-License-Identifier: GPL-2.0

//! Stands for `kernel::sync`.

use std::{
    marker::Unsize,
    ops::{CoerceUnsized, Deref},
};

use crate::prelude::*;

/// Loom does not see its count, which therefore orders nothing.
pub(crate) struct Arc<T: ?Sized>(std::sync::Arc<T>);

impl<T> Arc<T> {
    pub(crate) fn new(value: T, _: Flags) -> Result<Self> {
        Ok(Self(value.into()))
    }
}

impl<T> Clone for Arc<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Arc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Unsize<U> + ?Sized, U: ?Sized> CoerceUnsized<Arc<U>> for Arc<T> {}

pub(crate) mod atomic {
    use std::marker::PhantomData;

    use loom::sync::atomic::AtomicU64;
    pub(crate) use loom::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

    pub(crate) trait AtomicType {
        fn into_bits(self) -> u64;
        fn from_bits(bits: u64) -> Self;
    }

    macro_rules! atomic_type {
        ($type:ty $(, $parameter:ident)?) => {
            impl<$($parameter)?> AtomicType for $type {
                fn into_bits(self) -> u64 {
                    self as u64
                }

                fn from_bits(bits: u64) -> Self {
                    bits as Self
                }
            }
        };
    }
    atomic_type!(u32);
    atomic_type!(u64);
    atomic_type!(*mut T, T);

    pub(crate) struct Atomic<T>(AtomicU64, PhantomData<fn(T) -> T>);

    impl<T: AtomicType> Atomic<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(AtomicU64::new(value.into_bits()), PhantomData)
        }

        pub(crate) fn load(&self, order: Ordering) -> T {
            T::from_bits(self.0.load(order))
        }

        pub(crate) fn store(&self, value: T, order: Ordering) {
            self.0.store(value.into_bits(), order);
        }
    }
}

pub(crate) mod barrier {
    pub(crate) use loom::sync::atomic::{
        fence as dma_mb,
        Ordering::{Acquire as Read, Release as Write},
    };
}
