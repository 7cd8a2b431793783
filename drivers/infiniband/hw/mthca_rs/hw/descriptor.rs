// SPDX-License-Identifier: GPL-2.0

//! Descriptors: the WQEs of a ring, as they lie in memory.

use kernel::sync::barrier::{
    dma_mb,
    Write, //
};
use rdma::request::Sge;

use super::wqe::{
    self,
    control,
    Halves, //
};
use crate::sys::dma::Be64;

/// Sixteen bytes of a WQE.
pub(crate) type Segment = [Be64; 2];

/// Fills a segment.
#[inline]
pub(crate) fn store(segment: &Segment, [first, second]: Halves) {
    segment[0].set(first);
    segment[1].set(second);
}

/// The control segment of a WQE.
#[derive(Clone, Copy)]
pub(crate) struct Control<'a>(&'a Segment);

impl Control<'_> {
    /// The two link words: where the next WQE is, and its size.
    pub(crate) fn link(self) -> (u32, u32) {
        let words = self.0[0].halves();
        (
            words[control::NEXT_ADDRESS].get(),
            words[control::NEXT_SIZE].get(),
        )
    }

    /// Points at the next WQE, which the card does not follow while the size is zero.
    #[inline]
    pub(crate) fn set_next_address(self, address: u32) {
        self.0[0].halves()[control::NEXT_ADDRESS].set(address);
    }

    /// Sets the size word of a link that the card follows only after a doorbell.
    #[inline]
    pub(crate) fn set_next_size(self, size: u32) {
        self.0[0].halves()[control::NEXT_SIZE].set(size);
    }

    /// Makes this WQE the end of its chain.
    #[inline]
    pub(crate) fn end_chain(self) {
        self.0[0].set(0);
    }

    /// Links a send WQE that has been written in full.
    ///
    /// The card may be reading this segment, and follows the link as soon as it has a size. So
    /// the size goes last, after the address and the whole of the next WQE.
    #[inline]
    pub(crate) fn link_send(self, address: u32, size: u32) {
        self.set_next_address(address);
        dma_mb(Write);
        self.set_next_size(size);
    }

    /// Sets the words that describe this WQE itself.
    #[inline]
    pub(crate) fn set_flags(self, flags: u32, immediate: u32) {
        let [first, second] = self.0[1].halves();
        first.set(flags);
        second.set(immediate);
    }
}

/// One WQE.
#[derive(Clone, Copy)]
pub(crate) struct Wqe<'a> {
    pub(crate) control: Control<'a>,
    /// The segments that follow.
    pub(crate) body: &'a [Segment],
}

impl<'a> Wqe<'a> {
    #[inline]
    pub(crate) fn new(segments: &'a [Segment]) -> Option<Self> {
        let (control, body) = segments.split_first()?;
        Some(Self {
            control: Control(control),
            body,
        })
    }

    /// Makes every scatter list that this WQE may hold end where its entries do.
    #[inline]
    pub(crate) fn clear_list(self) {
        for segment in self.body {
            store(segment, wqe::END_OF_LIST);
        }
    }
}

/// Writes a scatter or gather list that is within the ring's limit, with a mark at its end if asked.
#[inline(always)]
pub(crate) fn write_list(segments: &[Segment], list: &[Sge], marked: bool) {
    // Most lists have one entry, and setting up a loop costs as much as writing it.
    let ([segment, rest @ ..], [sge]) = (segments, list) else {
        return write_any_list(segments, list, marked);
    };
    store(segment, wqe::data(sge.address, sge.length, sge.lkey));
    if let (true, Some(end)) = (marked, rest.first()) {
        store(end, wqe::END_OF_LIST);
    }
}

/// The same, out of line. Being cold, it leaves the registers to its caller's other paths.
#[cold]
#[inline(never)]
pub(crate) fn write_any_list(segments: &[Segment], list: &[Sge], marked: bool) {
    for (segment, sge) in segments.iter().zip(list) {
        store(segment, wqe::data(sge.address, sge.length, sge.lkey));
    }
    if let (true, Some(end)) = (marked, segments.get(list.len())) {
        store(end, wqe::END_OF_LIST);
    }
}
