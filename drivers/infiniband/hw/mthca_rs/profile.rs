// SPDX-License-Identifier: GPL-2.0

//! What a card can hold, and how its context memory is divided. Nothing here does I/O.

mod chip;
pub(crate) mod eq;
mod layout;
mod limits;
pub(crate) mod sizing;
#[cfg(mthca_kunit)]
pub(crate) mod testing;

pub(crate) use self::{
    chip::Chip,
    layout::{
        Profile,
        ProfileError,
        Region,
        Table, //
    },
    limits::{
        Limits,
        BASIC_STATIC_RATES,
        MAX_PORTS, //
    },
};
