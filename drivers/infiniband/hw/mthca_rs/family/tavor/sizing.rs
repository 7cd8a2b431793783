// SPDX-License-Identifier: GPL-2.0

//! Tavor's limits and tables.

use super::Tavor;
use crate::{
    hca::sizing::{
        power,
        FamilyLimits,
        Sizing, //
    },
    hw::{
        limits::DeviceLimits,
        mpt::MTT_ENTRY_SIZE, //
    },
    params::Request,
};

/// The size of an MTT segment is this, shifted left by a field of `INIT_HCA`.
pub(super) const MIN_SEGMENT_SIZE: u32 = 64;
/// The firmware does not report it.
const MPT_ENTRY_SIZE: u16 = 64;
const LOG_MAX_WQES: u8 = 16;

impl Sizing for Tavor {
    const MIN_TABLE_SIZE: u64 = 0;
    const MIN_LOG_MTTS_PER_SEGMENT: u32 = (MIN_SEGMENT_SIZE / MTT_ENTRY_SIZE as u32).ilog2();
    const UAR_CONTEXT_SIZE: u32 = 0;
    const HAS_AV_TABLE: bool = true;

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

    /// An SRQ's descriptors are as large as their stride, a power of two.
    fn srq_descriptor_size(descriptor_size: u32) -> u32 {
        1 << descriptor_size.ilog2()
    }
}
