// SPDX-License-Identifier: GPL-2.0

//! Where the families differ in their limits and in the tables that they have.

use crate::{
    hw::limits::DeviceLimits,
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

/// A family's part in [`Limits`](super::Limits) and in the [`Profile`](super::Profile).
pub(crate) trait Sizing {
    /// The least context memory that a table takes up, even an empty one.
    const MIN_TABLE_SIZE: u64;
    /// Log2 of the entries in the smallest MTT segment.
    const MIN_LOG_MTTS_PER_SEGMENT: u32;
    /// Bytes of doorbell records for each UAR.
    const UAR_CONTEXT_SIZE: u32;
    /// Whether context memory holds address vectors.
    const HAS_AV_TABLE: bool;

    fn limits(raw: &DeviceLimits, request: &Request) -> FamilyLimits;

    /// Bytes in the largest WQE of an SRQ, if that of a QP has `descriptor_size`.
    fn srq_descriptor_size(descriptor_size: u32) -> u32;
}

/// Two to the power of `log`, which is first cut down to `max_log`.
pub(crate) fn power(log: u8, max_log: u8) -> u32 {
    1 << log.min(max_log)
}

/// Log2 rounded down, and zero for zero.
pub(crate) fn log(value: u32) -> u8 {
    // CAST: The result is below 32.
    value.checked_ilog2().unwrap_or(0) as u8
}
