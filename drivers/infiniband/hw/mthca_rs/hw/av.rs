// SPDX-License-Identifier: GPL-2.0

//! Address vectors (AV), which say where a datagram goes.

use super::{
    layout::{
        layout,
        Layout, //
    },
    wqe::join, //
};

/// Size and alignment in bytes of an address vector.
pub(crate) const AV_SIZE: usize = 0x20;

layout! {
    /// The destination of a datagram. Mellanox: `ud_address_vector`.
    struct AddressVector[0x20] {
        /// Local port, from 1.
        port: u8 = 0x00[25:24],
        /// Protection domain, which must be the sending QP's.
        pd: u32 = 0x00[23:0],
        /// Packets carry a global route header.
        grh: bool = 0x04[23],
        /// Low bits of the source LID.
        path_bits: u8 = 0x04[22:16],
        /// Destination LID.
        dlid: u16 = 0x04[15:0],
        /// Index of the source GID in the tables of both ports, laid end to end.
        gid_index: u8 = 0x08[21:16],
        /// Log2 of the longest message in units of 256 bytes.
        log_max_message: u8 = 0x08[13:12],
        /// Rate limit, in the family's encoding.
        static_rate: u8 = 0x08[10:8],
        /// Hop limit of the global route header.
        hop_limit: u8 = 0x08[7:0],
        /// Service level.
        sl: u8 = 0x0c[31:28],
        /// Traffic class of the global route header.
        traffic_class: u8 = 0x0c[27:20],
        /// Flow label of the global route header.
        flow_label: u32 = 0x0c[19:0],
        /// Destination GID, or [`AddressVector::NO_GID`].
        dgid: [u8; 16] = 0x10,
    }
}

impl AddressVector {
    /// The `log_max_message` for 2048 bytes, the largest MTU.
    pub(crate) const MESSAGE_2048: u8 = 3;
    /// The `dgid` of a vector without a global route. Arbel needs the last byte to be 2.
    pub(crate) const NO_GID: [u8; 16] = 2u128.to_be_bytes();

    /// Encodes into host-order 64-bit values, for writing with half as many stores.
    #[inline]
    pub(crate) fn to_u64s(self) -> [u64; AV_SIZE / size_of::<u64>()] {
        let [a, b, c, d, e, f, g, h] = self.to_words();
        [join(a, b), join(c, d), join(e, f), join(g, h)]
    }
}
