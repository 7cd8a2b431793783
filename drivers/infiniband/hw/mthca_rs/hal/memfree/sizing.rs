// SPDX-License-Identifier: GPL-2.0

//! The limits and tables of mem-free cards.

use kernel::page::PAGE_SIZE;

use crate::{
    hw::limits::DeviceLimits,
    params::Request,
    profile::sizing::{
        power,
        FamilyLimits,
        Sizing, //
    },
};

/// The deepest ring that a context can describe.
const LOG_MAX_WQES: u8 = 15;

pub(in crate::hal) const SIZING: Sizing = Sizing {
    // ICM is mapped by the page, so no two tables may share one.
    min_table_size: PAGE_SIZE as u64,
    min_log_mtts_per_segment: 0,
    uar_context_size: 256 << 10,
    has_av_table: false,
    limits,
    srq_descriptor_size: |size| size,
};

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
