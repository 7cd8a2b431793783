// SPDX-License-Identifier: GPL-2.0

//! What a queue of the kernel holds of its family.

use kernel::prelude::*;

use super::{
    memfree,
    tavor::{
        self,
        av::AvTable, //
    },
};
use crate::{
    hw::{
        av::AddressVector,
        descriptor::{
            store,
            Segment, //
        },
        doorbell::Arm,
        wqe, //
    },
    mr::Pd, //
};

/// The means of telling the card about one work queue, SRQ or CQ. Its drop may sleep.
pub(crate) enum Doorbell<'a> {
    Tavor(tavor::data_path::Doorbell<'a>),
    MemFree(memfree::data_path::Doorbell<'a>),
}

/// Compiles `$code` for each family, with `$path` as the doorbell's `DataPath`.
macro_rules! on_data_path {
    ($doorbell:expr, |$path:ident| $code:expr) => {
        match $doorbell {
            $crate::hal::Doorbell::Tavor($path) => $code,
            $crate::hal::Doorbell::MemFree($path) => $code,
        }
    };
}
pub(crate) use on_data_path;

impl Doorbell<'_> {
    /// The index by which a context names the doorbell record, if there is one.
    pub(crate) fn record_index(&self) -> u32 {
        match self {
            Self::Tavor(_) => 0,
            Self::MemFree(doorbell) => doorbell.record.index(),
        }
    }

    /// Sets the queue's counter back to zero.
    pub(crate) fn reset(&self) {
        if let Self::MemFree(doorbell) = self {
            doorbell.record.publish(0);
        }
    }

    /// Reports that `count` more CQEs are consumed, which makes `total`.
    #[inline(always)]
    pub(crate) fn consumed(&self, count: u32, total: u32) {
        match self {
            Self::Tavor(doorbell) => doorbell.consumed(count),
            Self::MemFree(doorbell) => doorbell.consumed(total),
        }
    }

    /// Whether a CQE says if the IP checksums were right.
    #[inline]
    pub(crate) fn checks_checksums(&self) -> bool {
        matches!(self, Self::MemFree(_))
    }

    /// Whether one error CQE stands for a whole chain of WQEs, which software must walk.
    pub(crate) fn chains_errors(&self) -> bool {
        matches!(self, Self::Tavor(_))
    }
}

/// The means of asking for a CQ's events. Its drop may sleep.
#[derive(Clone)]
pub(crate) enum Arming<'a> {
    Tavor(tavor::data_path::Arming<'a>),
    MemFree(memfree::data_path::Arming<'a>),
}

impl Arming<'_> {
    /// The index by which a context names the doorbell record, if there is one.
    pub(crate) fn record_index(&self) -> u32 {
        match self {
            Self::Tavor(_) => 0,
            Self::MemFree(arming) => arming.record.index(),
        }
    }

    /// Asks for an event. `counts` gives its number and the consumer index.
    #[inline]
    pub(crate) fn arm(&self, arm: Arm, counts: impl FnOnce() -> (u32, u32)) {
        match self {
            Self::Tavor(arming) => arming.arm(arm),
            Self::MemFree(arming) => arming.arm(arm, counts()),
        }
    }
}

/// An address vector, as a datagram's WQE names it. May be dropped in any context.
pub(crate) struct Av<'a> {
    /// Two segments, in the card's byte order.
    segments: [u64; 4],
    _slot: Option<tavor::av::PlacedAv<'a>>,
}

impl<'a> Av<'a> {
    /// Puts `vector` where the card looks for those of `pd`: in its `table`, if it has one, and
    /// otherwise in every datagram. Does not sleep.
    #[inline(always)]
    pub(crate) fn new(
        table: Option<&AvTable<'a>>,
        pd: &Pd<'_>,
        vector: AddressVector,
    ) -> Result<Self> {
        let vector = vector.to_u64s();
        let Some(table) = table else {
            return Ok(Self {
                segments: vector.map(u64::to_be),
                _slot: None,
            });
        };
        let lkey = pd.physical_lkey().ok_or(EINVAL)?;
        let slot = table.place(pd, vector)?;
        let [first, second] = wqe::address_vector_reference(slot.address, lkey);
        Ok(Self {
            segments: [first.to_be(), second.to_be(), 0, 0],
            _slot: Some(slot),
        })
    }

    #[inline]
    pub(crate) fn write(&self, first: &Segment, second: &Segment) {
        let [a, b, c, d] = self.segments;
        store(first, [u64::from_be(a), u64::from_be(b)]);
        store(second, [u64::from_be(c), u64::from_be(d)]);
    }
}
