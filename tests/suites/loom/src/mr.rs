// SPDX-License-Identifier: GPL-2.0

//! A CQ's memory, built on `Marked` as the driver's is.

use std::array::from_fn;

use crate::{
    hw::cqe::WORDS,
    prelude::*,
    sys::{
        dma::Be32,
        projection::{Marked, Projections},
    },
};

pub(crate) const SIZE: usize = 4;

type Entry = [Be32; WORDS];

pub(crate) trait Entries {
    fn entry(&self, slot: u32) -> Option<&Entry>;
    fn mark(&self, slot: Option<u32>);
    fn marked(&self) -> &Entry;
}

fn zeroed() -> Entry {
    from_fn(|_| Be32::zero())
}

loom::lazy_static! {
    static ref ZEROED: Entry = zeroed();
}

pub(crate) struct EntryMemory {
    pages: Marked<'static, Entry, SIZE>,
    /// Loom counts each use of its statics as an acquire, so there is only one.
    zeroed: &'static Entry,
}

impl EntryMemory {
    pub(crate) fn new() -> Result<Self> {
        let page: [Entry; SIZE] = from_fn(|_| zeroed());
        let [pages] = Projections::new(page, [(1, SIZE)], |page, _, _| Some(page))?;
        let zeroed = &*ZEROED;
        Ok(Self {
            pages: Marked::new(pages, zeroed),
            zeroed,
        })
    }
}

impl Entries for EntryMemory {
    fn entry(&self, slot: u32) -> Option<&Entry> {
        self.pages.get(slot as usize)
    }

    fn mark(&self, slot: Option<u32>) {
        self.pages.mark(slot.map(|slot| slot as usize), self.zeroed);
    }

    fn marked(&self) -> &Entry {
        self.pages.marked()
    }
}
