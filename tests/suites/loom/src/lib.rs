// SPDX-License-Identifier: GPL-2.0

//! The lock-free rings of the driver and of `rdma`, compiled from their own files against loom.
//!
//! The crate has their module names, and is also the `kernel` crate to those files.

#![cfg(test)]
// For an `Arc` like the kernel's. As there, `RUSTC_BOOTSTRAP` must be set.
#![feature(coerce_unsized, unsize)]

extern crate self as kernel;

mod hw;
mod model;
mod mr;
mod prelude;
mod queue;
mod sync;
mod sys;
mod work_queue;
