// SPDX-License-Identifier: GPL-2.0

//! The limits of real cards, for tests.

use crate::hw::{
    layout::Layout,
    limits::{
        DeviceLimits,
        Features, //
    },
};

/// The size of every known card's UAR BAR.
pub(crate) const UAR_BAR_SIZE: u64 = 8 << 20;

/// The limits of a Sinai with firmware 1.2.0, as far as its owners have published them.
pub(crate) fn sinai() -> DeviceLimits {
    DeviceLimits {
        features: Features::from_words(&[0x0037_0347]),
        ports: 1,
        log_max_qps: 24,
        log_reserved_qps: 10,
        log_max_srqs: 10,
        log_reserved_srqs: 6,
        log_max_cqs: 24,
        log_reserved_cqs: 7,
        log_reserved_mpts: 4,
        log_reserved_mtts: 4,
        reserved_pds: 4,
        reserved_uars: 1,
        log_uar_bar_mib: 3,
        log_min_page_size: 12,
        log_max_qp_size: 14,
        log_max_srq_size: 14,
        log_max_cq_size: 17,
        log_max_initiator_depth: 7,
        max_sge: 30,
        max_receive_sge: 30,
        max_descriptor_size: 496,
        max_receive_descriptor_size: 496,
        qpc_entry_size: 256,
        eqpc_entry_size: 64,
        srq_entry_size: 32,
        cqc_entry_size: 64,
        eqc_entry_size: 64,
        mpt_entry_size: 64,
        uar_scratch_entry_size: 32,
        max_icm_size: 523_264 << 20,
        ..Default::default()
    }
}

/// The same for an Arbel in Tavor mode.
pub(crate) fn arbel_compat() -> DeviceLimits {
    DeviceLimits {
        ports: 2,
        reserved_pds: 0,
        log_max_qp_size: 16,
        log_max_srq_size: 16,
        max_sge: 60,
        max_descriptor_size: 1008,
        eqpc_entry_size: 32,
        mpt_entry_size: 0,
        max_icm_size: 0,
        ..sinai()
    }
}
