// SPDX-License-Identifier: GPL-2.0

//! The two files under test, and as much of their neighbours as they name.

#[path = "../../../../drivers/infiniband/hw/mthca_rs/queue/cq_ring.rs"]
mod cq_ring;
#[path = "../../../../drivers/infiniband/hw/mthca_rs/queue/ledger.rs"]
mod ledger;
mod polling;
mod posting;

/// A ring in which a WQE takes one byte.
mod geometry {
    #[derive(Clone, Copy)]
    pub(super) struct Shape {
        pub(super) depth: u32,
    }

    impl Shape {
        pub(super) fn index_at(&self, offset: u32) -> u32 {
            offset
        }

        pub(super) fn last(&self) -> u32 {
            self.depth - 1
        }
    }
}

mod wqe {
    use loom::cell::UnsafeCell;

    use super::geometry::Shape;
    use crate::{
        prelude::*,
        sys::descriptors::{Descriptor, Descriptors},
    };

    #[derive(Clone, Copy)]
    pub(super) struct Wqe<'a>(&'a UnsafeCell<()>);

    impl<'a> Wqe<'a> {
        pub(super) fn new<T>(descriptor: &Descriptor<'a, T>) -> Self {
            Self(descriptor.contents)
        }

        pub(super) fn read(self) {
            self.0.with(|_| ());
        }

        pub(super) fn write(self) {
            self.0.with_mut(|_| ());
        }
    }

    pub(super) fn table<M, T>(
        _: &M,
        shape: &Shape,
        notes: impl Fn(u32) -> T,
    ) -> Result<Descriptors<T>> {
        let entry = |offset| (UnsafeCell::new(()), notes(offset));
        Ok(Descriptors((0..shape.depth).map(entry).collect()))
    }
}
