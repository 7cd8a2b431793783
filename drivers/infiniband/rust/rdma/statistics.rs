// SPDX-License-Identifier: GPL-2.0

//! A provider's counters, for `rdma statistic` and each port's `hw_counters` in sysfs.

use core::ptr;

use kernel::prelude::*;

use crate::{
    bindings,
    device::DeviceOps,
    port::port_number,
    registration::{
        counter_names,
        provider, //
    },
};

/// The names of a device's counters, as the core wants them.
pub(crate) struct Names(KVec<bindings::rdma_stat_desc>);

impl Names {
    pub(crate) fn new(names: &[&'static CStr]) -> Result<Self> {
        let mut list = KVec::with_capacity(names.len(), GFP_KERNEL)?;
        for name in names {
            let description = bindings::rdma_stat_desc {
                name: name.as_char_ptr(),
                flags: 0,
                priv_: ptr::null(),
            };
            list.push(description, GFP_KERNEL)?;
        }
        Ok(Self(list))
    }
}

pub(crate) fn install<P: DeviceOps>(ops: &mut bindings::ib_device_ops) {
    if !P::COUNTERS.is_empty() {
        ops.alloc_hw_port_stats = Some(allocate);
        ops.get_hw_stats = Some(read::<P>);
    }
}

/// # Safety
///
/// Only the core may call this, as `alloc_hw_port_stats` of a registration.
unsafe extern "C" fn allocate(
    device: *mut bindings::ib_device,
    _port: u32,
) -> *mut bindings::rdma_hw_stats {
    // SAFETY: The device belongs to a registration, which outlasts its operations.
    let Names(names) = unsafe { counter_names(device) };
    let (count, lifespan) = (
        names.len() as c_int,
        bindings::RDMA_HW_STATS_DEFAULT_LIFESPAN as c_ulong,
    );
    // SAFETY: There are `count` names. The core follows the pointer only while the device is
    // registered, and the registration keeps them for longer.
    unsafe { bindings::rdma_alloc_hw_stats_struct(names.as_ptr(), count, lifespan) }
}

/// # Safety
///
/// Only the core may call this, as `get_hw_stats` of a `P`.
unsafe extern "C" fn read<P: DeviceOps>(
    device: *mut bindings::ib_device,
    stats: *mut bindings::rdma_hw_stats,
    port: u32,
    _index: c_int,
) -> c_int {
    // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
    let provider = unsafe { provider::<P>(device) };
    // SAFETY: The core passes a live structure from `allocate`.
    let values = unsafe { &raw mut (*stats).value }.cast::<u64>();
    // SAFETY: That ends in one zeroed value for each counter. The core holds the structure's lock,
    // or has not published it yet.
    let values = unsafe { core::slice::from_raw_parts_mut(values, P::COUNTERS.len()) };
    provider.read_counters(port_number(port), values);
    values.len() as c_int
}
