// SPDX-License-Identifier: GPL-2.0

//! All that differs between the two families of these cards.
//!
//! [`tavor`] keeps its contexts in memory on the card, and is told of work by doorbells.
//! [`memfree`] has host memory for both. The control path reaches either through one [`Hal`].
//! Posting is compiled once for each [`DataPath`].

mod data_path;
mod eq;
pub(crate) mod memfree;
mod queue;
#[cfg(mthca_kunit)]
mod sizing_tests;
pub(crate) mod tavor;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use crate::{
    cmd::Commands,
    hca::Hca,
    hw::{
        context::{
            EqContext,
            SrqContext, //
        },
        geometry::{
            QpShape,
            Shape, //
        },
        qp::QpContext,
        record::Kind, //
    },
    profile::Chip, //
};

pub(crate) use self::{
    data_path::{
        Batch,
        DataPath, //
    },
    eq::{
        EqDoorbell,
        Intx, //
    },
    memfree::doorbell_records::{
        UserRecord,
        UserRecords, //
    },
    queue::{
        on_data_path,
        Arming,
        Av,
        Doorbell, //
    },
    tavor::av::AvTable,
};

/// The static rate code for sending as fast as the port can.
pub(crate) const FULL_RATE: u8 = 0;

/// The family of one open card.
pub(crate) type DynHal<'a> = dyn Hal<'a> + 'a;

/// Starts the firmware of a card that has been reset, and opens the card.
pub(crate) fn open<'a>(cmd: &Arc<Commands<'a>>, chip: Chip) -> Result<Arc<DynHal<'a>>> {
    Ok(match chip {
        Chip::Tavor | Chip::ArbelCompat => tavor::Tavor::open(cmd, chip)?,
        Chip::Arbel | Chip::Sinai => memfree::MemFree::open(cmd, chip)?,
    })
}

/// Everything that an SRQ's context may have to say.
pub(crate) struct SrqSetup {
    pub(crate) srqn: u32,
    pub(crate) shape: Shape,
    pub(crate) pd: u32,
    pub(crate) lkey: u32,
    pub(crate) uar: u32,
    pub(crate) record_index: u32,
    pub(crate) eqn: u8,
}

/// The hardware abstraction layer: a family's part in the control path.
pub(crate) trait Hal<'a>: Send + Sync {
    fn hca(&self) -> &Arc<Hca<'a>>;

    /// The fields of an EQ's context that only this family has.
    fn eq_context(&self) -> EqContext;
    /// The doorbell of EQ `eqn`, whose ring has `entries`.
    fn eq_doorbell(&self, eqn: u32, entries: u32) -> Result<EqDoorbell<'a>>;
    /// The registers for serving the interrupt pin.
    fn intx(&self) -> Result<Intx<'a>>;

    /// The doorbell of the kernel's queue `number`.
    fn doorbell(&self, kind: Kind, number: u32) -> Result<Doorbell<'a>>;
    /// The means of asking for the events of the kernel's CQ `cqn`.
    fn arming(&self, cqn: u32) -> Result<Arming<'a>>;
    /// The doorbell records of the process that has `uar`, if the card reads any. They must be
    /// dropped before the UAR is.
    fn user_records(&self, uar: u32) -> Result<Option<Arc<UserRecords<'a>>>>;

    /// Whether the depth of a work queue must be a power of two.
    fn needs_power_of_two(&self) -> bool;
    /// Says where a QP's rings are, to a card that does not learn it from doorbells.
    fn describe_rings(&self, context: &mut QpContext, shape: &QpShape);
    /// Puts a QP in one of the card's scheduling queues.
    fn schedule(&self, context: &mut QpContext, queue: u8);

    fn srq_context(&self, setup: &SrqSetup) -> SrqContext;
    /// Asks the card for the limit at which an SRQ is armed.
    fn query_srq_limit(&self, srqn: u32) -> Result<u16>;
    /// The highest limit at which an SRQ of this `shape` may be armed.
    fn max_srq_limit(&self, shape: &Shape) -> u32;

    /// The table of address vectors, if the card fetches them by address.
    fn av_table(&self) -> Option<Arc<AvTable<'a>>>;

    /// The static rate code that slows a port running at `port` down to `wanted`, which is less.
    /// Rates are multiples of 2.5 Gb/s.
    fn slow_code(&self, wanted: u32, port: u32) -> u8;
    /// The rate that `code` gives on a port running at `port`.
    fn multiple(&self, code: u8, port: u32) -> u32;
}
