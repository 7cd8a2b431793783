// SPDX-License-Identifier: GPL-2.0

//! Stands for `kernel::sync`.

pub(crate) use std::sync::Arc;

pub(crate) mod atomic {
    use std::cell::OnceCell;

    use loom::sync::atomic::AtomicU64;
    pub(crate) use loom::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

    pub(crate) trait AtomicType: Copy + Into<u64> + TryFrom<u64> {}
    impl AtomicType for u32 {}
    impl AtomicType for u64 {}

    pub(crate) struct Atomic<T> {
        initial: T,
        /// The bits in which the value differs from `initial`.
        change: OnceCell<AtomicU64>,
    }

    impl<T: AtomicType> Atomic<T> {
        pub(crate) const fn new(initial: T) -> Self {
            Self {
                initial,
                change: OnceCell::new(),
            }
        }

        fn change(&self) -> &AtomicU64 {
            self.change.get_or_init(crate::model::spare_atomic)
        }

        pub(crate) fn load(&self, order: Ordering) -> T {
            let value = self.change().load(order) ^ self.initial.into();
            value.try_into().ok().expect("only a `T` was stored")
        }

        pub(crate) fn store(&self, value: T, order: Ordering) {
            self.change()
                .store(value.into() ^ self.initial.into(), order);
        }

        /// A volatile access through the pointer is a relaxed one.
        pub(crate) fn as_ptr(&self) -> &Self {
            self
        }

        /// # Safety
        ///
        /// None. The driver calls this as it would a pointer's method.
        pub(crate) unsafe fn read_volatile(&self) -> T {
            self.load(Relaxed)
        }

        /// # Safety
        ///
        /// As for `read_volatile`.
        pub(crate) unsafe fn write_volatile(&self, value: T) {
            self.store(value, Relaxed);
        }
    }
}

pub(crate) mod barrier {
    pub(crate) use loom::sync::atomic::{
        fence as dma_mb,
        Ordering::{Acquire as Read, Release as Write},
    };
}
