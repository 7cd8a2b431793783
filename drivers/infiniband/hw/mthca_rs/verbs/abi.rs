// SPDX-License-Identifier: GPL-2.0

//! The structures that `libmthca` adds to its requests, and expects in the answers.
//!
//! C header: [`include/uapi/rdma/mthca-abi.h`](srctree/include/uapi/rdma/mthca-abi.h)

use kernel::prelude::*;
use zerocopy_derive::Immutable;

/// The version of these structures.
pub(super) const VERSION: u32 = 1;

/// The answer to the creation of a context.
#[derive(Immutable, IntoBytes)]
#[repr(C)]
pub(super) struct ContextResponse {
    /// The size of the QP table, by which the library finds a QP from its number.
    pub(super) qp_table_size: u32,
    /// The bytes of doorbell records that the context may have; 0 on Tavor.
    pub(super) records_size: u32,
}

/// The answer to the creation of a PD, a CQ or an SRQ.
#[derive(Immutable, IntoBytes)]
#[repr(C)]
pub(super) struct NumberResponse {
    number: u32,
    reserved: u32,
}

impl NumberResponse {
    pub(super) fn new(number: u32) -> Self {
        Self {
            number,
            reserved: 0,
        }
    }
}

/// The registration of memory. Its one flag asks for an ordering that all platforms now give.
#[derive(FromBytes)]
#[repr(C)]
pub(super) struct RegisterMr {
    _flags: u32,
    _reserved: u32,
}

/// The creation of a CQ. Pages and indices place its two doorbell records.
#[derive(FromBytes)]
#[repr(C)]
pub(super) struct CreateCq {
    /// The region that holds the ring, at address 0.
    pub(super) lkey: u32,
    /// That region's PD.
    pub(super) pdn: u32,
    pub(super) arm_db_page: u64,
    pub(super) set_db_page: u64,
    pub(super) arm_db_index: u32,
    pub(super) set_db_index: u32,
}

/// The resizing of a CQ.
#[derive(FromBytes)]
#[repr(C)]
pub(super) struct ResizeCq {
    /// The region that holds the new ring, at address 0.
    pub(super) lkey: u32,
    _reserved: u32,
}

/// The creation of an SRQ. The page and index place its doorbell record.
#[derive(FromBytes)]
#[repr(C)]
pub(super) struct CreateSrq {
    /// The region that holds the ring, at address 0.
    pub(super) lkey: u32,
    pub(super) db_index: u32,
    pub(super) db_page: u64,
}

/// The creation of a QP. Pages and indices place the doorbell records of its two queues.
#[derive(FromBytes)]
#[repr(C)]
pub(super) struct CreateQp {
    /// The region that holds both rings, at address 0.
    pub(super) lkey: u32,
    _reserved: u32,
    pub(super) sq_db_page: u64,
    pub(super) rq_db_page: u64,
    pub(super) sq_db_index: u32,
    pub(super) rq_db_index: u32,
}

static_assert!(size_of::<CreateCq>() == 32);
static_assert!(size_of::<CreateSrq>() == 16);
static_assert!(size_of::<CreateQp>() == 32);
