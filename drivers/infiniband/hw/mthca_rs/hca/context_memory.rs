// SPDX-License-Identifier: GPL-2.0

//! What a family provides for the tables that the card keeps its objects in.

use core::ops::Range;

use kernel::prelude::*;

use super::Resource;

/// The tables whose entries come and go.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Qp,
    ExtendedQp,
    Rdb,
    Cq,
    Srq,
    Mpt,
    /// Counted in segments.
    Mtt,
}

/// The memory behind the card's tables.
///
/// The value also keeps the firmware running, and stops it when dropped.
pub(crate) trait ContextMemory: Send + Sync {
    /// The tables whose entries a numbered object cannot use until they have been acquired.
    fn tables_to_acquire(&self, resource: Resource) -> &'static [Table];

    /// Makes `entries` usable by the card until the matching [`Self::release`].
    fn acquire(&self, table: Table, entries: Range<u32>) -> Result;

    fn release(&self, table: Table, entries: Range<u32>);

    /// Enters `pages` at byte `offset` of the MTT, in segments that have been acquired.
    fn write_mtt(&self, offset: u64, pages: &[u64]) -> Result;

    /// The host memory that backs the tables now, if the family uses any.
    fn mapped_bytes(&self) -> Option<usize>;
}
