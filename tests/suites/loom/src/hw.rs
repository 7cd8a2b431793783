// SPDX-License-Identifier: GPL-2.0

//! The layout of a CQE.

#[path = "../../../../drivers/infiniband/hw/mthca_rs/hw/cqe.rs"]
pub(crate) mod cqe;
#[path = "../../../../drivers/infiniband/hw/mthca_rs/hw/wqe.rs"]
mod wqe;

const NUMBER_MASK: u32 = 0x00ff_ffff;
