// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate has no device core dumps.

#[cfg(CONFIG_DEV_COREDUMP)]
extern crate rdma_bindings;

use kernel::{
    device::Device,
    fmt,
    prelude::*,
    str::CString, //
};

/// Offers `text` under `/sys/class/devcoredump`, unless an earlier dump of `dev` is still there or
/// the kernel keeps none. May sleep.
pub(crate) fn leave(dev: &Device, text: fmt::Arguments<'_>) -> Result {
    let mut dump = VVec::new();
    dump.extend_from_slice(CString::try_from_fmt(text)?.to_bytes(), GFP_KERNEL)?;
    if !dump.is_empty() {
        hand_over(dev, dump);
    }
    Ok(())
}

#[cfg(CONFIG_DEV_COREDUMP)]
fn hand_over(dev: &Device, dump: VVec<u8>) {
    let (data, length, _) = dump.into_raw_parts();
    // SAFETY: The device is valid. A `VVec` that is not empty is memory from `vmalloc`, which the
    // callee takes over and frees.
    unsafe {
        rdma_bindings::dev_coredumpv(
            super::pci::raw_device(dev),
            data.cast(),
            length,
            kernel::bindings::GFP_KERNEL,
        );
    }
}

#[cfg(not(CONFIG_DEV_COREDUMP))]
fn hand_over(_: &Device, _: VVec<u8>) {}
