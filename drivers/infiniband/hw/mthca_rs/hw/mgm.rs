// SPDX-License-Identifier: GPL-2.0

//! Entries of the multicast group table (MGM).

use super::layout::layout;

/// QPs that one group can hold.
pub(crate) const QPS_PER_GROUP: usize = 56;

/// Size in bytes of an entry.
pub(crate) const MGM_ENTRY_SIZE: usize = 0x100;

/// Marks a word of [`MgmEntry::members`] as in use.
pub(crate) const MEMBER_VALID: u32 = 1 << 31;

layout! {
    /// One group, and a link in the chain of those with the same hash. Mellanox: `mgm_entry`.
    struct MgmEntry[0x100] {
        /// Index of the next entry in the chain, or zero.
        next: u32 = 0x00[31:6],
        /// The group's address. Zero in an empty bucket.
        gid: [u8; 16] = 0x10,
        /// QP numbers with [`MEMBER_VALID`]. The card stops at the first word without it.
        members: [u32; QPS_PER_GROUP] = 0x20,
    }

    /// The input of MGID_HASH.
    struct GroupAddress[0x10] {
        /// The group's address.
        gid: [u8; 16] = 0x00,
    }
}
