// SPDX-License-Identifier: GPL-2.0

//! The settings that start the card and its ports.

use super::layout::layout;

layout! {
    /// The place and size of a table of contexts, which share two words. Mellanox: `qpcbaseaddr`.
    struct ContextTable[0x08] {
        /// The table's address in units of 32 bytes.
        base: u64 = 0x00[63:5],
        /// Log2 of its entries.
        log_entries: u8 = 0x04[4:0],
    }

    /// The input of INIT_HCA. The bases are addresses in the card's memory (Tavor) or in its
    /// context memory (mem-free). Mellanox: `init_hca`.
    struct HcaSetup[0x200] {
        /// Sinai: bits 3 and 23 of every memory key's index are equal, which speeds up look-ups.
        sinai_keys: bool = 0x00c[0],
        /// [`HcaSetup::ALL_CHECKSUMS`] to have the IP checksums of datagrams made and checked.
        checksums: u8 = 0x014[5:3],
        /// The host is big-endian.
        big_endian_host: bool = 0x014[1],
        /// A datagram's address vector must name its QP's port.
        check_av_port: bool = 0x014[0],
        /// The QP contexts.
        qpc: ContextTable = 0x030,
        /// The end-to-end contexts.
        eec: ContextTable = 0x040,
        /// The SRQ contexts.
        srqc: ContextTable = 0x048,
        /// The CQ contexts.
        cqc: ContextTable = 0x050,
        /// The extended QP contexts.
        eqpc_base: u64 = 0x060,
        /// The extended end-to-end contexts.
        eeec_base: u64 = 0x070,
        /// The EQ contexts.
        eqc: ContextTable = 0x080,
        /// The RDB, where the card keeps incoming RDMA reads and atomics.
        rdb_base: u64 = 0x090,
        /// The multicast table.
        mgm_base: u64 = 0x0c0,
        /// Log2 of the bytes in a multicast entry.
        log_mgm_entry_size: u16 = 0x0d0[15:0],
        /// Multicast entries that are hash buckets; the rest are for chains.
        mgm_buckets: u32 = 0x0d4[16:0],
        /// Log2 of the multicast entries.
        log_mgms: u8 = 0x0d8[4:0],
        /// The MPT.
        mpt_base: u64 = 0x0f0,
        /// Tavor: log2 of an MTT segment's size in units of 64 bytes.
        log_mtt_segment_size: u8 = 0x0f8[18:16],
        /// Log2 of the MPT entries.
        log_mpts: u8 = 0x0f8[5:0],
        /// The MTT.
        mtt_base: u64 = 0x100,
        /// Mem-free: log2 of a UAR's doorbell record space in units of 4 KiB.
        log_uarc_size: u8 = 0x128[23:16],
        /// Mem-free: log2 of the UARs.
        log_uars: u8 = 0x128[15:8],
        /// Log2 of a UAR's size in units of 4 KiB.
        log_uar_page_size: u8 = 0x128[7:0],
        /// The UARs' scratch space.
        uar_scratch_base: u64 = 0x130,
        /// Mem-free: the UARs' doorbell records.
        uarc_base: u64 = 0x138,
    }

    /// The input of INIT_IB, which brings a port's link up. Mellanox: `init_ib`.
    struct PortSetup[0x38] {
        /// Largest MTU, in the InfiniBand encoding.
        mtu: u8 = 0x00[15:12],
        /// Link widths, in the InfiniBand encoding.
        width: u8 = 0x00[11:8],
        /// Virtual lanes, in the InfiniBand encoding.
        vls: u8 = 0x00[7:4],
        /// Entries in the GID table.
        gids: u16 = 0x04[15:0],
        /// Entries in the P_Key table.
        pkeys: u16 = 0x08[15:0],
    }

    /// The input of SET_IB, which changes a running port. Mellanox: `set_ib`.
    struct PortChange[0x40] {
        /// Clears the count of Q_Key violations.
        reset_qkey_violations: bool = 0x00[0],
        /// The whole new capability mask of PortInfo.
        capabilities: u32 = 0x04,
    }
}

impl ContextTable {
    /// Describes a table at `address`, which is aligned to the table's size.
    pub(crate) fn new(address: u64, log_entries: u8) -> Self {
        const BASE_UNIT: u64 = 32;
        Self {
            base: address / BASE_UNIT,
            log_entries,
        }
    }
}

impl HcaSetup {
    /// The `checksums` that switches on all three engines.
    pub(crate) const ALL_CHECKSUMS: u8 = 0b111;
}
