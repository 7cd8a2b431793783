// SPDX-License-Identifier: GPL-2.0

//! The driver's own files for its lock-free rings, compiled against loom.
//!
//! The crate has the driver's module names, and is also the `kernel` crate to those files.

#![cfg(test)]

extern crate self as kernel;

mod hw;
mod model;
mod queue;
mod sync;
mod sys;

mod prelude {
    pub(crate) type Result<T> = core::result::Result<T, ()>;
}

mod hca {
    pub(crate) trait Entries<const WORDS: usize> {
        fn entry(&self, slot: u32) -> Option<&[crate::sys::dma::Be32; WORDS]>;
    }
}
