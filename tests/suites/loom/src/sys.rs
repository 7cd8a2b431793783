// SPDX-License-Identifier: GPL-2.0

//! The driver's mark, and memory that loom can watch.

#[path = "../../../../drivers/infiniband/hw/mthca_rs/sys/projection.rs"]
pub(crate) mod projection;

pub(crate) mod dma {
    use loom::sync::atomic::{AtomicU32, Ordering::Relaxed};

    /// A volatile access is a relaxed one.
    pub(crate) struct Be32(AtomicU32);

    impl Be32 {
        pub(crate) fn zero() -> Self {
            Self(AtomicU32::new(0))
        }

        pub(crate) fn get(&self) -> u32 {
            self.0.load(Relaxed)
        }

        pub(crate) fn set(&self, value: u32) {
            self.0.store(value, Relaxed);
        }
    }
}
