// SPDX-License-Identifier: GPL-2.0

//! Where the families differ in their limits and in the tables that they have.

use crate::{
    hw::{
        limits::DeviceLimits,
        mpt, //
    },
    params::Request, //
};

/// The limits that each family's firmware states in its own way. They are not checked yet.
pub(crate) struct FamilyLimits {
    /// Bytes in the largest WQE of any kind.
    pub(crate) descriptor_size: u16,
    /// Scatter entries in a request of any kind.
    pub(crate) sges: u8,
    pub(crate) wqes: u32,
    pub(crate) srq_wqes: u32,
    /// Log2 of the entries in an EQ, if the firmware says.
    pub(crate) log_eq_size: Option<u8>,
    /// How many of the units in which the firmware counts the MTT make a segment.
    pub(crate) mtt_units_per_segment: u32,
    pub(crate) mpt_entry_size: u16,
    pub(crate) ip_checksum: bool,
}

/// A family's part in the limits and in the profile.
pub(crate) struct Sizing {
    /// The least context memory that a table takes up, even an empty one.
    pub(crate) min_table_size: u64,
    /// Log2 of the entries in the smallest MTT segment.
    pub(crate) min_log_mtts_per_segment: u32,
    /// Bytes of doorbell records for each UAR.
    pub(crate) uar_context_size: u32,
    /// Whether context memory holds address vectors.
    pub(crate) has_av_table: bool,
    pub(crate) limits: fn(&DeviceLimits, &Request) -> FamilyLimits,
    /// Bytes in the largest WQE of an SRQ, given that of a QP.
    pub(crate) srq_descriptor_size: fn(u32) -> u32,
}

pub(crate) const MTT_ENTRY_SIZE: u32 = mpt::MTT_ENTRY_SIZE as u32;

/// Two to the power of `log`, which is first cut down to `max_log`.
pub(crate) fn power(log: u8, max_log: u8) -> u32 {
    1 << log.min(max_log)
}

/// Log2 rounded down, and zero for zero.
pub(crate) fn log(value: u32) -> u8 {
    // CAST: The result is below 32.
    value.checked_ilog2().unwrap_or(0) as u8
}
