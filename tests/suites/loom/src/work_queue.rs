// SPDX-License-Identifier: GPL-2.0

//! The `rdma` crate's record of outstanding requests.

mod posting;
#[path = "../../../../drivers/infiniband/rust/rdma/work_queue/ring.rs"]
mod ring;
