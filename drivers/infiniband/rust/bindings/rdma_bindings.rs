// SPDX-License-Identifier: GPL-2.0

//! Raw bindings to the RDMA core, on top of the kernel's own.
//!
//! Drivers use the `rdma` crate instead. Only the driver's `sys` module takes a few things straight
//! from here.

#![allow(
    clippy::all,
    clippy::as_underscore,
    clippy::cast_lossless,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    improper_ctypes,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]
#![cfg_attr(CONFIG_RUSTC_HAS_UNNECESSARY_TRANSMUTES, allow(unnecessary_transmutes))]

pub use kernel::bindings::*;
use kernel::ffi;

/// Interrupt moderation state, which is only ever pointed to.
pub type dim = ffi::c_void;

/// A control group, which is only ever pointed to.
pub type rdma_cgroup = ffi::c_void;

include!(env!("RDMA_BINDINGS"));
