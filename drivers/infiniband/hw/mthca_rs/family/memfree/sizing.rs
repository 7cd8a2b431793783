// SPDX-License-Identifier: GPL-2.0

//! The limits and tables of mem-free cards.

use kernel::page::PAGE_SIZE;

use super::MemFree;
use crate::{
    hca::sizing::{
        power,
        FamilyLimits,
        Sizing, //
    },
    hw::limits::DeviceLimits,
    params::Request,
};

/// The deepest ring that a context can describe.
const LOG_MAX_WQES: u8 = 15;

impl Sizing for MemFree {
    /// ICM is mapped by the page, so no two tables may share one.
    const MIN_TABLE_SIZE: u64 = PAGE_SIZE as u64;
    const MIN_LOG_MTTS_PER_SEGMENT: u32 = 0;
    const UAR_CONTEXT_SIZE: u32 = 256 << 10;
    const HAS_AV_TABLE: bool = false;

    fn limits(raw: &DeviceLimits, request: &Request) -> FamilyLimits {
        FamilyLimits {
            descriptor_size: raw.max_descriptor_size.min(raw.max_receive_descriptor_size),
            sges: raw.max_sge.min(raw.max_receive_sge),
            wqes: power(raw.log_max_qp_size, LOG_MAX_WQES),
            // An SRQ's ring has a spare entry, and so may be twice as long as it is deep.
            srq_wqes: power(raw.log_max_srq_size, LOG_MAX_WQES - 1),
            log_eq_size: Some(raw.log_max_eq_size).filter(|&log| log != 0),
            // The firmware knows nothing of segments, and counts entries.
            mtt_units_per_segment: 1 << request.log_mtts_per_seg.value,
            mpt_entry_size: raw.mpt_entry_size,
            ip_checksum: raw.features.ip_checksum,
        }
    }

    fn srq_descriptor_size(descriptor_size: u32) -> u32 {
        descriptor_size
    }
}
