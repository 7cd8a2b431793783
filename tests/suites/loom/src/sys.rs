// SPDX-License-Identifier: GPL-2.0

//! The driver's ordering primitives, and memory that loom can watch.

#[path = "../../../../drivers/infiniband/hw/mthca_rs/sys/order.rs"]
pub(crate) mod order;

pub(crate) mod dma {
    pub(crate) type Be32 = super::order::Shared<u32>;
}

pub(crate) mod descriptors {
    use loom::cell::UnsafeCell;

    pub(crate) trait Words {}
    impl Words for () {}

    pub(crate) struct Descriptor<'a, T> {
        /// Loom fails a test in which two accesses to this are not ordered.
        pub(crate) contents: &'a UnsafeCell<()>,
        pub(crate) notes: &'a T,
    }

    pub(crate) struct Descriptors<T>(pub(crate) Vec<(UnsafeCell<()>, T)>);

    impl<T> Descriptors<T> {
        pub(crate) fn get(&self, index: u32) -> Option<Descriptor<'_, T>> {
            let (contents, notes) = self.0.get(index as usize)?;
            Some(Descriptor { contents, notes })
        }

        pub(crate) fn iter(&self) -> impl Iterator<Item = Descriptor<'_, T>> {
            (0..).map_while(|index| self.get(index))
        }
    }
}
