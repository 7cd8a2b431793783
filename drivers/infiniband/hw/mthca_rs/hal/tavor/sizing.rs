// SPDX-License-Identifier: GPL-2.0

//! Tavor's limits and tables.

use crate::{
    hw::{
        limits::DeviceLimits,
        mpt::MTT_ENTRY_SIZE, //
    },
    params::Request,
    profile::sizing::{
        power,
        FamilyLimits,
        Sizing, //
    },
};

/// The size of an MTT segment is this, shifted left by a field of `INIT_HCA`.
pub(super) const MIN_SEGMENT_SIZE: u32 = 64;
/// The firmware does not report it.
const MPT_ENTRY_SIZE: u16 = 64;
const LOG_MAX_WQES: u8 = 16;

pub(in crate::hal) const SIZING: Sizing = Sizing {
    min_table_size: 0,
    min_log_mtts_per_segment: (MIN_SEGMENT_SIZE / MTT_ENTRY_SIZE as u32).ilog2(),
    uar_context_size: 0,
    has_av_table: true,
    limits,
    // An SRQ's descriptors are as large as their stride, a power of two.
    srq_descriptor_size: |size| 1 << size.ilog2(),
};

fn limits(raw: &DeviceLimits, _: &Request) -> FamilyLimits {
    // The card cannot fill the last entry of a work queue.
    let depth = |log| power(log, LOG_MAX_WQES) - 1;

    FamilyLimits {
        descriptor_size: raw.max_descriptor_size,
        sges: raw.max_sge,
        wqes: depth(raw.log_max_qp_size),
        srq_wqes: depth(raw.log_max_srq_size),
        log_eq_size: None,
        mtt_units_per_segment: 1,
        mpt_entry_size: MPT_ENTRY_SIZE,
        ip_checksum: false,
    }
}
