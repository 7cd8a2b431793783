// SPDX-License-Identifier: GPL-2.0

//! The driver's ring of CQEs.

#[path = "../../../../drivers/infiniband/hw/mthca_rs/queue/cq_ring.rs"]
mod cq_ring;
mod polling;
