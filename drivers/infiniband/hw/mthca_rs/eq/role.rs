// SPDX-License-Identifier: GPL-2.0

//! The EQs that a card has.

use crate::{
    hca::Hca,
    hw::{
        eqe::EventMask,
        mpt::MTT_ENTRY_SIZE, //
    },
    profile::eq::{
        completion_entries,
        CONTROL_COUNT,
        ENTRIES_PER_PAGE, //
    },
};

/// The size of the EQ for commands, and the least of that for asynchronous events.
const CONTROL_ENTRIES: u32 = 256;

/// Room for two events from each of 4,000 QPs that lose their peer together.
const ASYNC_ENTRIES: u32 = 8192;

/// A small MTT gives up no more than this fraction of itself for that.
const ASYNC_SHARE_OF_MTT: u64 = 128;

/// What an EQ is for.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Completions of the CQs on this completion vector.
    Completion(u32),
    Async,
    Command,
}

impl Role {
    /// The EQ's MSI-X vector, and its place among the driver's EQs. The first three are where
    /// `ib_mthca` has them.
    pub(super) fn index(self) -> u32 {
        match self {
            Self::Completion(0) => 0,
            Self::Async => 1,
            Self::Command => 2,
            Self::Completion(vector) => CONTROL_COUNT + vector,
        }
    }

    pub(crate) fn eqn(self, hca: &Hca<'_>) -> u32 {
        hca.limits.reserved_eqs + self.index()
    }

    pub(super) fn entries(self, hca: &Hca<'_>) -> u32 {
        match self {
            // Every CQ may be on one vector.
            Self::Completion(_) => {
                completion_entries(hca.profile.cqs.count - hca.limits.cqs.reserved)
            }
            Self::Async => {
                let pages = hca.profile.mtts.size() / MTT_ENTRY_SIZE as u64 / ASYNC_SHARE_OF_MTT;
                let room = pages.saturating_mul(ENTRIES_PER_PAGE.into());
                1 << room
                    .clamp(CONTROL_ENTRIES.into(), ASYNC_ENTRIES.into())
                    .ilog2()
            }
            Self::Command => CONTROL_ENTRIES,
        }
    }
}

pub(super) fn async_events(hca: &Hca<'_>) -> EventMask {
    EventMask::asynchronous(hca.limits.features.srq)
}
