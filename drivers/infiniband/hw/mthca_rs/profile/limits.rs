// SPDX-License-Identifier: GPL-2.0

//! The firmware's limits, checked once so that the rest of the driver can compute with them.

use kernel::{
    fmt,
    page::PAGE_SIZE,
    prelude::*, //
};

use super::{
    chip::Chip,
    eq::{
        self,
        NUM_EQS, //
    },
    sizing::{
        power,
        FamilyLimits,
        Sizing,
        MTT_ENTRY_SIZE, //
    },
};
use crate::{
    hw::{
        firmware::ICM_PAGE_SIZE,
        limits::{
            DeviceLimits,
            Features, //
        },
        wqe::{
            DATAGRAM_SEGMENTS,
            SEGMENT_BYTES, //
        },
    },
    params::{
        Request,
        Setting, //
    },
};

/// The most ports that a card has.
pub(crate) const MAX_PORTS: u8 = 2;

// A limit is cut down to what the field that would hold it can express.
const LOG_MAX_NUMBERS: u8 = 24;
const LOG_MAX_TABLE: u8 = 30;
const LOG_MAX_RD_ATOMIC: u8 = 7;
const LOG_MAX_GROUPS: u8 = 17;
const MAX_DESCRIPTOR_SIZE: u32 = 63 * SEGMENT_BYTES;

/// The largest fixed part of a WQE, which is that of a datagram.
const DATAGRAM_OVERHEAD: u32 = (1 + DATAGRAM_SEGMENTS as u32) * SEGMENT_BYTES;
const LOG_MIB: u32 = 20;

/// The static rates of firmware that is too old to report them.
pub(crate) const BASIC_STATIC_RATES: u16 = 0x3;
const SINAI_STATIC_RATES: u16 = 0xf;

/// How large a table can be, and how many of its first entries the firmware keeps.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    pub(crate) max: u32,
    pub(crate) reserved: u32,
}

/// Bytes in an entry of each table: a power of two, or zero for a table that the card lacks.
pub(super) struct EntrySizes {
    pub(super) qp: u32,
    pub(super) extended_qp: u32,
    pub(super) srq: u32,
    pub(super) cq: u32,
    pub(super) eq: u32,
    pub(super) mpt: u32,
    pub(super) mtt_segment: u32,
    pub(super) uar_scratch: u32,
}

/// A value from the firmware that the driver cannot work with.
pub(crate) struct LimitError {
    what: &'static str,
    value: u32,
}

impl fmt::Display for LimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, value } = self;
        write!(f, "the firmware's {what} is {value}, which is unusable")
    }
}

impl From<LimitError> for Error {
    fn from(_: LimitError) -> Self {
        ENODEV
    }
}

/// Passes on the firmware's `value` for `what` if it is `valid`.
fn checked(
    what: &'static str,
    value: impl Into<u32>,
    valid: impl FnOnce(u32) -> bool,
) -> Result<u32, LimitError> {
    let value = value.into();
    valid(value)
        .then_some(value)
        .ok_or(LimitError { what, value })
}

impl Capacity {
    /// Raises the maximum to what cards have always been given.
    fn at_least(self, proven: Setting) -> Self {
        Self {
            max: self.max.max(proven.value),
            ..self
        }
    }
}

fn capacity(log_max: u8, log_reserved: u8) -> Capacity {
    Capacity {
        max: power(log_max, LOG_MAX_NUMBERS),
        reserved: power(log_reserved, LOG_MAX_NUMBERS),
    }
}

/// What a card can do.
pub(crate) struct Limits {
    pub(crate) features: Features,
    /// One or two.
    pub(crate) num_ports: u8,
    pub(crate) vl_cap: u8,
    pub(crate) mtu_cap: u8,
    pub(crate) port_width_cap: u8,
    pub(crate) local_ca_ack_delay: u8,
    pub(crate) gid_table_len: u32,
    pub(crate) pkey_table_len: u32,
    /// One bit for each static rate encoding that works.
    pub(crate) stat_rate_support: u16,
    /// One bit for each page size that works.
    pub(crate) page_size_cap: u32,
    pub(crate) max_desc_sz: u32,
    pub(crate) max_sg: u32,
    pub(crate) max_srq_sge: u32,
    pub(crate) max_wqes: u32,
    pub(crate) max_srq_wqes: u32,
    pub(crate) max_cqes: u32,
    pub(crate) max_eqes: u32,
    pub(crate) max_qp_init_rdma: u32,
    pub(crate) max_rdb_per_qp: u32,
    pub(crate) max_multicast_groups: u32,
    pub(crate) max_avs: u32,
    pub(crate) qps: Capacity,
    pub(crate) srqs: Capacity,
    pub(crate) cqs: Capacity,
    pub(crate) mpts: Capacity,
    /// Counted in segments.
    pub(crate) mtts: Capacity,
    pub(crate) pds: Capacity,
    pub(crate) uars: Capacity,
    pub(crate) reserved_eqs: u32,
    /// Mem-free: the size of the address space for contexts.
    pub(crate) max_icm_size: u64,
    pub(super) entry_sizes: EntrySizes,
}

impl Limits {
    /// Checks what the firmware said of a card whose UAR BAR has `uar_bar_size` bytes.
    pub(crate) fn new(
        sizing: &Sizing,
        chip: Chip,
        raw: &DeviceLimits,
        request: &Request,
        uar_bar_size: u64,
    ) -> Result<Self, LimitError> {
        let own = (sizing.limits)(raw, request);
        let mut features = raw.features;
        features.ip_checksum = own.ip_checksum;

        let ports = 1..=u32::from(MAX_PORTS);
        checked("number of ports", raw.ports, |n| ports.contains(&n))?;
        let log_page_size = checked("log2 of the page size", raw.log_min_page_size, |log| {
            log <= PAGE_SIZE.ilog2()
        })?;
        // The register description calls this a count, while cards have always been driven as if
        // it were a logarithm. A power of two is above its exponent, so this is safe both ways.
        let reserved_eqs = power(raw.reserved_eqs, LOG_MAX_NUMBERS);
        checked("number of reserved EQs", reserved_eqs, |reserved| {
            reserved + eq::CONTROL_COUNT < NUM_EQS
        })?;
        let srqs = capacity(raw.log_max_srqs, raw.log_reserved_srqs);
        checked("number of reserved SRQs", srqs.reserved, |reserved| {
            !features.srq || reserved <= srqs.max
        })?;

        let (max_desc_sz, max_sg) = descriptors(&own)?;
        let max_srq_sge = max_sg.min((sizing.srq_descriptor_size)(max_desc_sz) / SEGMENT_BYTES - 1);

        // Cards have always been given the default profile unchecked. These maxima are known from
        // the register description alone, so they refuse only what goes beyond it.
        let proven = Request::DEFAULT;

        let max_rdb_per_qp = power(raw.log_max_responder_depth, LOG_MAX_RD_ATOMIC);
        let max_multicast_groups = power(raw.log_max_groups, LOG_MAX_GROUPS);
        let max_avs = power(raw.log_max_avs, LOG_MAX_NUMBERS);
        let max_eqes = power(own.log_eq_size.unwrap_or(LOG_MAX_TABLE), LOG_MAX_TABLE);

        Ok(Self {
            features,
            num_ports: raw.ports,
            vl_cap: raw.max_vl,
            mtu_cap: raw.max_mtu,
            port_width_cap: raw.max_port_width,
            local_ca_ack_delay: raw.ack_delay,
            gid_table_len: power(raw.log_max_gids, LOG_MAX_NUMBERS),
            pkey_table_len: power(raw.log_max_pkeys, LOG_MAX_NUMBERS),
            stat_rate_support: match (raw.static_rates, chip) {
                (0, Chip::Sinai) => SINAI_STATIC_RATES,
                (0, _) => BASIC_STATIC_RATES,
                (rates, _) => rates,
            },
            page_size_cap: u32::MAX << log_page_size,
            max_desc_sz,
            max_sg,
            max_srq_sge,
            max_wqes: own.wqes,
            max_srq_wqes: own.srq_wqes,
            // One entry stays empty, which tells a full CQ from an empty one.
            max_cqes: power(raw.log_max_cq_size, LOG_MAX_NUMBERS) - 1,
            // `ib_mthca`'s completion EQ has twice as many entries as there are CQs.
            max_eqes: max_eqes.max(2 * proven.num_cq.value),
            max_qp_init_rdma: power(raw.log_max_initiator_depth, LOG_MAX_RD_ATOMIC),
            max_rdb_per_qp: max_rdb_per_qp.max(proven.rdb_per_qp.value),
            max_multicast_groups: max_multicast_groups.max(proven.num_mcg.value),
            max_avs: max_avs.max(proven.num_udav.value),
            qps: capacity(raw.log_max_qps, raw.log_reserved_qps).at_least(proven.num_qp),
            srqs,
            cqs: capacity(raw.log_max_cqs, raw.log_reserved_cqs).at_least(proven.num_cq),
            mpts: capacity(raw.log_max_mpts, raw.log_reserved_mpts).at_least(proven.num_mpt),
            mtts: mtt_segments(raw, own.mtt_units_per_segment).at_least(proven.num_mtt),
            pds: Capacity {
                max: power(raw.log_max_pds, LOG_MAX_NUMBERS),
                reserved: raw.reserved_pds.into(),
            },
            uars: uars(raw, uar_bar_size)?,
            reserved_eqs,
            max_icm_size: raw.max_icm_size,
            entry_sizes: EntrySizes::new(raw, request, own.mpt_entry_size)?,
        })
    }
}

/// The size of the largest WQE, and the scatter entries that fit in every kind.
fn descriptors(own: &FamilyLimits) -> Result<(u32, u32), LimitError> {
    let size = checked("descriptor size", own.descriptor_size, |size| {
        size >= DATAGRAM_OVERHEAD + SEGMENT_BYTES
    })?
    .min(MAX_DESCRIPTOR_SIZE);
    let entries = checked("number of scatter entries", own.sges, |entries| entries > 0)?;
    Ok((
        size,
        entries.min((size - DATAGRAM_OVERHEAD) / SEGMENT_BYTES),
    ))
}

fn mtt_segments(raw: &DeviceLimits, unit: u32) -> Capacity {
    Capacity {
        max: power(raw.log_max_mtt_segments, LOG_MAX_TABLE) / unit,
        reserved: power(raw.log_reserved_mtts, LOG_MAX_NUMBERS).div_ceil(unit),
    }
}

fn uars(raw: &DeviceLimits, bar_size: u64) -> Result<Capacity, LimitError> {
    let log_count = |log_mib| log_mib + LOG_MIB - PAGE_SIZE.ilog2();
    let log_mib = checked("log2 of the UAR size in MiB", raw.log_uar_bar_mib, |log| {
        log_count(log) <= LOG_MAX_NUMBERS.into() && 1 << (log + LOG_MIB) <= bar_size
    })?;

    Ok(Capacity {
        max: 1 << log_count(log_mib),
        // The page after the firmware's own is left for the command doorbell.
        reserved: u32::from(raw.reserved_uars) + 1,
    })
}

impl EntrySizes {
    fn new(raw: &DeviceLimits, request: &Request, mpt: u16) -> Result<Self, LimitError> {
        let valid = |size: u32| size.is_power_of_two() && size as usize <= ICM_PAGE_SIZE;
        let required = |what, size: u16| checked(what, size, valid);
        let optional = |what, size: u16| checked(what, size, |size| size == 0 || valid(size));

        Ok(Self {
            qp: required("QP context size", raw.qpc_entry_size)?,
            extended_qp: optional("extended QP context size", raw.eqpc_entry_size)?,
            srq: if raw.features.srq {
                required("SRQ context size", raw.srq_entry_size)?
            } else {
                0
            },
            cq: required("CQ context size", raw.cqc_entry_size)?,
            eq: required("EQ context size", raw.eqc_entry_size)?,
            mpt: required("MPT entry size", mpt)?,
            mtt_segment: MTT_ENTRY_SIZE << request.log_mtts_per_seg.value,
            uar_scratch: optional("UAR scratch size", raw.uar_scratch_entry_size)?,
        })
    }
}
