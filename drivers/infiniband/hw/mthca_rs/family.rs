// SPDX-License-Identifier: GPL-2.0

//! The two programming models of these cards.
//!
//! [`Tavor`] keeps its contexts in memory on the card and is told of work by doorbells.
//! [`MemFree`] borrows host memory for both. Probe chooses one, and the layers above are generic
//! over it, so that the data path never asks which it is.

pub(crate) mod contexts;
mod memfree;
#[cfg(mthca_kunit)]
mod sizing_tests;
mod tavor;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use self::contexts::Contexts;
pub(crate) use self::{
    memfree::MemFree,
    tavor::Tavor, //
};
use crate::{
    hca::{
        interrupts::EventDelivery,
        Firmware,
        Hca,
        Link,
        Pd,
        StaticRate,
        Uar, //
    },
    hw::av::AddressVector,
    queue::Model,
};

/// A programming model. A value holds what the model needs of one open card.
pub(crate) trait Family: Model + Contexts + EventDelivery + StaticRate {
    /// The doorbell records of one user context. They must be dropped before its UAR.
    type UserRecords: Send + Sync + Unpin;
    /// Keeps one of them readable by the card.
    type UserRecord: Send + Sync + Unpin;

    /// Starts the firmware of a card that has been reset, and gives it its context memory.
    fn start_firmware(link: &Link) -> Result<Firmware>;

    fn new(hca: &Arc<Hca>) -> Result<Self>;

    fn user_records(&self, uar: &Uar) -> Result<Self::UserRecords>;

    /// Lets the card read the record numbered `index`, in the calling process's page at `address`.
    fn map_user_record(
        records: &Self::UserRecords,
        index: u32,
        address: u64,
    ) -> Result<Self::UserRecord>;

    /// The index by which a context names `record`.
    fn user_record_index(record: &Self::UserRecord) -> u32;

    /// Puts `vector` where the card looks for those of `pd`. Does not sleep.
    fn place_av(&self, pd: &Pd, vector: &AddressVector) -> Result<Self::Av>;

    /// The address vectors that lie in the card's memory.
    fn avs_on_card(&self) -> u32;
}
