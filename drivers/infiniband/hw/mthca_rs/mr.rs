// SPDX-License-Identifier: GPL-2.0

//! Protection domains and memory regions (MR), with the tables behind them: the memory protection
//! table (MPT) and the memory translation table (MTT).

mod mtt;
mod page_cache;
mod pd;
mod region;
mod ring_memory;
mod table;

pub(crate) use self::{
    pd::{
        Pd,
        SpecialQpUse, //
    },
    region::{
        Access,
        Extent,
        Mr, //
    },
    ring_memory::{
        Entries,
        EntryMemory,
        RingMemory, //
    },
    table::MrTable, //
};
