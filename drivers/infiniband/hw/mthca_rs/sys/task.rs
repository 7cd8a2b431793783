// SPDX-License-Identifier: GPL-2.0

//! Gap: `kernel::task` cannot tell a fatal signal from others, and has no `memalloc_noio_save()`.

extern crate rdma_bindings;

/// Whether the caller has been killed, and ends once it leaves the kernel.
pub(crate) fn is_killed() -> bool {
    // SAFETY: The call only looks at the current task.
    unsafe { rdma_bindings::rdma_rs_fatal_signal_pending() }
}

/// Runs `work`, none of whose allocations will start or wait for I/O.
pub(crate) fn without_io<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: The call only sets a flag of the current task.
    let flags = unsafe { rdma_bindings::rdma_rs_noio_save() };
    let result = work();
    // SAFETY: This is the same task, and `flags` came from the matching call.
    unsafe { rdma_bindings::rdma_rs_noio_restore(flags) };
    result
}
