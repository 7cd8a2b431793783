// SPDX-License-Identifier: GPL-2.0

//! Memory regions: the memory protection table (MPT) and the memory translation table (MTT).

use super::layout::layout;

/// Size in bytes of an MTT entry.
pub(crate) const MTT_ENTRY_SIZE: usize = size_of::<u64>();

/// Returns the MTT entry for the page at bus address `page`.
pub(crate) const fn mtt_entry(page: u64) -> u64 {
    const PRESENT: u64 = 1;
    page | PRESENT
}

layout! {
    /// An MPT entry, which describes one region. Mellanox: `mpt`.
    struct MptEntry[0x40] {
        /// [`MptEntry::SOFTWARE_OWNED`] when it is handed to the card.
        status: u8 = 0x00[31:28],
        /// Accesses use memory cycles on the bus, not I/O cycles.
        memory_cycles: bool = 0x00[17],
        /// Peers may use atomics.
        atomic: bool = 0x00[14],
        /// Peers may write.
        remote_write: bool = 0x00[13],
        /// Peers may read.
        remote_read: bool = 0x00[12],
        /// The card may write for local requests.
        local_write: bool = 0x00[11],
        /// The card may read for local requests.
        local_read: bool = 0x00[10],
        /// Addresses are bus addresses, and there is no MTT.
        physical: bool = 0x00[9],
        /// The entry is a region, not a window.
        region: bool = 0x00[8],
        /// Log2 of the page size in units of 4 KiB.
        log_page_size: u8 = 0x04[4:0],
        /// The key, in the form whose low bits are the entry's index.
        key: u32 = 0x08,
        /// Protection domain.
        pd: u32 = 0x0c[23:0],
        /// The address by which requests name the first byte.
        start: u64 = 0x10,
        /// Size in bytes.
        length: u64 = 0x18,
        /// Where the first MTT entry lies in context memory.
        mtt_address: u64 = 0x2c,
    }
}

impl MptEntry {
    /// The `status` of an entry that the card does not use yet.
    pub(crate) const SOFTWARE_OWNED: u8 = 0xf;
    /// The page shift that a `log_page_size` of zero stands for.
    pub(crate) const MIN_PAGE_SHIFT: u32 = 12;
}
