// SPDX-License-Identifier: GPL-2.0

//! What the firmware says that the card can do. None of it is checked here.

use super::layout::layout;

layout! {
    /// The card's optional features. Mellanox: `query_dev_lim`.
    struct Features[0x04] {
        /// A datagram's address vector is checked against its QP's port.
        av_port_check: bool = 0x00[20],
        /// Raw QPs can join multicast groups.
        raw_multicast: bool = 0x00[19],
        /// Atomic operations.
        atomics: bool = 0x00[18],
        /// Automatic path migration.
        path_migration: bool = 0x00[17],
        /// Ports count Q_Key violations.
        bad_qkey_counter: bool = 0x00[9],
        /// Ports count P_Key violations.
        bad_pkey_counter: bool = 0x00[8],
        /// IP checksums of datagrams are made and checked.
        ip_checksum: bool = 0x00[7],
        /// Shared receive queues.
        srq: bool = 0x00[6],
    }

    /// The answer to QUERY_DEV_LIM. The firmware keeps the reserved objects, which are the first of
    /// each table, for itself. Mellanox: `query_dev_lim`.
    struct DeviceLimits[0x100] {
        /// Log2 of the entries in an SRQ.
        log_max_srq_size: u8 = 0x10[31:24],
        /// Log2 of the entries in a send or receive queue.
        log_max_qp_size: u8 = 0x10[23:16],
        /// Log2 of the reserved QPs.
        log_reserved_qps: u8 = 0x10[11:8],
        /// Log2 of the QPs.
        log_max_qps: u8 = 0x10[4:0],
        /// Log2 of the reserved SRQs.
        log_reserved_srqs: u8 = 0x14[31:28],
        /// Log2 of the SRQs.
        log_max_srqs: u8 = 0x14[20:16],
        /// Log2 of the reserved end-to-end contexts.
        log_reserved_eecs: u8 = 0x14[11:8],
        /// Log2 of the end-to-end contexts.
        log_max_eecs: u8 = 0x14[4:0],
        /// Log2 of the entries in a CQ.
        log_max_cq_size: u8 = 0x18[23:16],
        /// Log2 of the reserved CQs.
        log_reserved_cqs: u8 = 0x18[11:8],
        /// Log2 of the CQs.
        log_max_cqs: u8 = 0x18[4:0],
        /// Mem-free: log2 of the entries in an EQ.
        log_max_eq_size: u8 = 0x1c[31:24],
        /// Log2 of the MPT entries.
        log_max_mpts: u8 = 0x1c[21:16],
        /// Reserved EQs.
        reserved_eqs: u8 = 0x1c[11:8],
        /// Log2 of the EQs.
        log_max_eqs: u8 = 0x1c[2:0],
        /// Log2 of the reserved MTT segments (Tavor) or entries (mem-free).
        log_reserved_mtts: u8 = 0x20[31:28],
        /// Log2 of the size of a region.
        log_max_region_size: u8 = 0x20[23:16],
        /// Log2 of the reserved MPT entries.
        log_reserved_mpts: u8 = 0x20[11:8],
        /// Log2 of the MTT segments (Tavor) or entries (mem-free).
        log_max_mtt_segments: u8 = 0x20[5:0],
        /// Tavor: log2 of the address vectors.
        log_max_avs: u8 = 0x24[5:0],
        /// Log2 of the RDMA reads and atomics that a QP may have outstanding.
        log_max_initiator_depth: u8 = 0x28[21:16],
        /// Log2 of those that it may be answering.
        log_max_responder_depth: u8 = 0x28[5:0],
        /// Log2 of those that the whole card may be answering.
        log_max_responder_total: u8 = 0x2c[5:0],
        /// Longest delay of an acknowledgement, as an exponent of 4.096 us.
        ack_delay: u8 = 0x34[20:16],
        /// Largest MTU, in the InfiniBand encoding.
        max_mtu: u8 = 0x34[15:12],
        /// Link widths, in the InfiniBand encoding.
        max_port_width: u8 = 0x34[11:8],
        /// Virtual lanes, in the InfiniBand encoding.
        max_vl: u8 = 0x34[7:4],
        /// Ports.
        ports: u8 = 0x34[3:0],
        /// Log2 of a port's GIDs.
        log_max_gids: u8 = 0x38[3:0],
        /// One bit for each static rate encoding that works. Old firmware leaves it zero.
        static_rates: u16 = 0x3c[31:16],
        /// Log2 of a port's P_Keys.
        log_max_pkeys: u8 = 0x3c[3:0],
        /// Optional features.
        features: Features = 0x44,
        /// Reserved UARs.
        reserved_uars: u8 = 0x48[31:28],
        /// Log2 of the size of the UAR BAR in MiB.
        log_uar_bar_mib: u8 = 0x48[21:16],
        /// Log2 of the smallest page size.
        log_min_page_size: u8 = 0x48[7:0],
        /// Scatter entries in a request (mem-free: a send request).
        max_sge: u8 = 0x50[23:16],
        /// Bytes in a descriptor (mem-free: a send descriptor).
        max_descriptor_size: u16 = 0x50[15:0],
        /// Mem-free: scatter entries in a receive request.
        max_receive_sge: u8 = 0x54[23:16],
        /// Mem-free: bytes in a receive descriptor.
        max_receive_descriptor_size: u16 = 0x54[15:0],
        /// Log2 of the QPs in a multicast group.
        log_max_qps_per_group: u8 = 0x60[23:16],
        /// Reserved multicast entries.
        reserved_mgms: u8 = 0x60[11:8],
        /// Log2 of the multicast groups.
        log_max_groups: u8 = 0x60[7:0],
        /// Reserved protection domains.
        reserved_pds: u8 = 0x64[31:28],
        /// Log2 of the protection domains.
        log_max_pds: u8 = 0x64[21:16],
        /// Bytes in an end-to-end context.
        eec_entry_size: u16 = 0x80[31:16],
        /// Bytes in a QP context.
        qpc_entry_size: u16 = 0x80[15:0],
        /// Bytes in an extended end-to-end context.
        eeec_entry_size: u16 = 0x84[31:16],
        /// Bytes in an extended QP context.
        eqpc_entry_size: u16 = 0x84[15:0],
        /// Bytes in an EQ context.
        eqc_entry_size: u16 = 0x88[31:16],
        /// Bytes in a CQ context.
        cqc_entry_size: u16 = 0x88[15:0],
        /// Bytes in an SRQ context.
        srq_entry_size: u16 = 0x8c[31:16],
        /// Bytes of scratch space for a UAR.
        uar_scratch_entry_size: u16 = 0x8c[15:0],
        /// Mem-free: bytes in an MPT entry.
        mpt_entry_size: u16 = 0x90[15:0],
        /// Mem-free: bytes of context memory that the card can address.
        max_icm_size: u64 = 0xa0,
    }
}
