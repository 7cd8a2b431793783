// SPDX-License-Identifier: GPL-2.0

//! The calling task.

extern crate rdma_bindings;

/// Whether the caller has been killed, and ends once it leaves the kernel.
pub(crate) fn is_killed() -> bool {
    // SAFETY: The call only looks at the current task.
    unsafe { rdma_bindings::rdma_rs_fatal_signal_pending() }
}
