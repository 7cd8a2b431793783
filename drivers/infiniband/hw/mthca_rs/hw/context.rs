// SPDX-License-Identifier: GPL-2.0

//! The contexts of completion queues (CQ), shared receive queues (SRQ) and event queues (EQ).
//!
//! Every ring starts at address 0 of its own region, so the start addresses are left out.

use kernel::str::CStr;

use super::layout::layout;

layout! {
    /// What the card keeps about a CQ. Mellanox: `completion_queue_context`.
    struct CqContext[0x40] {
        /// Zero while healthy, 9 after an overrun, 10 after a failed write.
        status: u8 = 0x00[31:28],
        /// The ring's address is translated through `lkey`.
        translated: bool = 0x00[18],
        /// The card overwrites entries rather than report an overrun.
        ignore_overrun: bool = 0x00[17],
        /// Whether the CQ is armed: see [`CqContext::state_name`].
        state: u8 = 0x00[11:8],
        /// Log2 of the entries in the ring.
        log_size: u8 = 0x0c[28:24],
        /// The UAR whose doorbells may drive the CQ.
        uar: u32 = 0x0c[23:0],
        /// Tavor: the EQ for errors.
        error_eqn: u8 = 0x10[7:0],
        /// The EQ for completion events.
        completion_eqn: u8 = 0x14[7:0],
        /// Protection domain of the ring's region.
        pd: u32 = 0x18[23:0],
        /// Key of the ring's region.
        lkey: u32 = 0x1c,
        /// Producer index at the last event.
        last_notified_index: u32 = 0x20,
        /// Producer index at the last solicited completion.
        solicited_index: u32 = 0x24,
        /// The next entry that software will take, as far as the card knows.
        consumer_index: u32 = 0x28,
        /// The next entry that the card will write.
        producer_index: u32 = 0x2c,
        /// The CQ's own number.
        cqn: u32 = 0x30[23:0],
        /// Mem-free: doorbell record that holds the consumer index.
        consumer_db_index: u32 = 0x34,
        /// Mem-free: doorbell record that holds the request to arm.
        arm_db_index: u32 = 0x38,
    }

    /// The ring that RESIZE_CQ moves a CQ to. Mellanox: `resize_cq`.
    struct CqResize[0x40] {
        /// Log2 of the entries in the ring.
        log_size: u8 = 0x0c[28:24],
        /// Key of the ring's region.
        lkey: u32 = 0x1c,
    }

    /// What a Tavor card keeps about an SRQ. Mellanox: `srq_context`.
    struct TavorSrqContext[0x20] {
        /// Size of an entry in units of 16 bytes.
        descriptor_size: u8 = 0x04[5:0],
        /// Protection domain.
        pd: u32 = 0x08[23:0],
        /// Key of the ring's region.
        lkey: u32 = 0x0c,
        /// The UAR whose doorbells may drive the SRQ.
        uar: u32 = 0x10[23:0],
        /// An event is due when fewer requests than this are left; zero while disarmed.
        limit: u16 = 0x14[31:16],
        /// Requests in the queue.
        wqe_count: u16 = 0x14[15:0],
    }

    /// What a mem-free card keeps about an SRQ. Mellanox: `srq_context`.
    struct MemFreeSrqContext[0x30] {
        /// Log2 of the entries in the ring.
        log_size: u8 = 0x00[27:24],
        /// The SRQ's own number.
        srqn: u32 = 0x00[23:0],
        /// Key of the ring's region.
        lkey: u32 = 0x04,
        /// Doorbell record that counts the posted requests.
        db_index: u32 = 0x08,
        /// Log2 of an entry's size in units of 16 bytes.
        log_stride: u8 = 0x0c[31:29],
        /// The UAR that holds the doorbell record.
        uar: u32 = 0x0c[23:0],
        /// The EQ for the SRQ's events.
        eqn: u8 = 0x18[31:24],
        /// Protection domain.
        pd: u32 = 0x18[23:0],
        /// An event is due when fewer requests than this are left; zero while disarmed.
        limit: u16 = 0x1c[31:16],
        /// Requests in the queue.
        wqe_count: u16 = 0x1c[15:0],
    }

    /// What the card keeps about an EQ. Mellanox: `eqc`.
    struct EqContext[0x40] {
        /// Zero while healthy, 9 after an overrun, 10 after a failed write.
        status: u8 = 0x00[31:28],
        /// The card owns the context.
        hardware_owned: bool = 0x00[24],
        /// The ring's address is translated through `lkey`.
        translated: bool = 0x00[18],
        /// Set on mem-free cards, whose states all have this bit.
        memfree: bool = 0x00[11],
        /// The next event raises an interrupt.
        armed: bool = 0x00[8],
        /// Log2 of the entries in the ring.
        log_size: u8 = 0x0c[28:24],
        /// Tavor: the UAR whose doorbells may drive the EQ.
        uar: u32 = 0x0c[23:0],
        /// Tavor: protection domain of the ring's region.
        tavor_pd: u32 = 0x10[23:0],
        /// The pin from QUERY_ADAPTER, or [`EqContext::FIRST_MSI_X`] plus a vector.
        interrupt: u8 = 0x14[7:0],
        /// Mem-free: protection domain of the ring's region.
        memfree_pd: u32 = 0x18[23:0],
        /// Key of the ring's region.
        lkey: u32 = 0x1c,
        /// The next entry that software will take, as far as the card knows.
        consumer_index: u32 = 0x28,
        /// The next entry that the card will write.
        producer_index: u32 = 0x2c,
    }
}

impl CqContext {
    /// Names the `status`.
    pub(crate) fn status_name(&self) -> &'static CStr {
        const HEALTHY: u8 = 0;
        const OVERRUN: u8 = 9;
        const WRITE_FAILED: u8 = 10;

        match self.status {
            HEALTHY => c"ok",
            OVERRUN => c"overrun",
            WRITE_FAILED => c"write-failed",
            _ => c"unknown",
        }
    }

    /// Names the `state`.
    pub(crate) fn state_name(&self) -> &'static CStr {
        const DISARMED: u8 = 0;
        const TAVOR_ARMED: u8 = 1;
        const TAVOR_SOLICITED: u8 = 4;
        const MEMFREE_SOLICITED: u8 = 6;
        const MEMFREE_ARMED: u8 = 9;
        const FIRED: u8 = 10;

        match self.state {
            DISARMED => c"disarmed",
            TAVOR_ARMED | MEMFREE_ARMED => c"armed",
            TAVOR_SOLICITED | MEMFREE_SOLICITED => c"solicited",
            FIRED => c"fired",
            _ => c"unknown",
        }
    }
}

impl EqContext {
    /// The `interrupt` that stands for MSI-X vector 0.
    pub(crate) const FIRST_MSI_X: u8 = 128;
}

/// An SRQ's context, in the layout of either family.
#[derive(Clone, Copy)]
pub(crate) enum SrqContext {
    Tavor(TavorSrqContext),
    MemFree(MemFreeSrqContext),
}
