// SPDX-License-Identifier: GPL-2.0

//! The mailboxes of MAD_IFC, by which management datagrams (MAD) reach the firmware's agents.

use super::layout::layout;

layout! {
    /// How a MAD arrived, so that the firmware can check its keys and address a trap.
    /// Mellanox: `mad_ifc`.
    struct MadOrigin[0x68] {
        /// The QP that received it.
        qpn: u32 = 0x00[23:0],
        /// The QP that sent it.
        source_qpn: u32 = 0x08[23:0],
        /// Service level.
        sl: u8 = 0x0c[31:28],
        /// It had a global route header.
        has_grh: bool = 0x0c[23],
        /// Low bits of the destination LID.
        path_bits: u8 = 0x0c[22:16],
        /// Source LID.
        slid: u16 = 0x0c[15:0],
        /// Index of its P_Key in the port's table.
        pkey_index: u16 = 0x10[15:0],
        /// The global route header.
        grh: [u8; 40] = 0x40,
    }

    /// The input of MAD_IFC. Mellanox: `mad_ifc`.
    struct MadRequest[0x168] {
        /// The datagram.
        mad: [u8; 256] = 0x000,
        /// All zero for a request that the host makes itself.
        origin: MadOrigin = 0x100,
    }

    /// The answer to MAD_IFC. Mellanox: `mad_ifc`.
    struct MadResponse[0x100] {
        /// The datagram.
        mad: [u8; 256] = 0x000,
    }
}
