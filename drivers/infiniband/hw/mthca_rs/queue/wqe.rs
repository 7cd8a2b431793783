// SPDX-License-Identifier: GPL-2.0

//! Access to the WQEs of a ring.

use kernel::prelude::*;
use rdma::request::Sge;

use super::geometry::Shape;
use crate::{
    hca::RingMemory,
    hw::wqe::{
        self,
        control,
        SEGMENT_BYTES, //
    },
    sys::{
        order::dma_wmb,
        segment::Segment, //
    },
};

/// The control segment of a WQE.
#[derive(Clone, Copy)]
pub(crate) struct Control<'a>(&'a Segment);

impl<'a> Control<'a> {
    /// The control segment of WQE `index`.
    #[inline(always)]
    pub(super) fn at(memory: &'a RingMemory, shape: &Shape, index: u32) -> Result<Self> {
        Ok(Wqe::span(memory, shape.offset_of(index), SEGMENT_BYTES)?.control)
    }

    /// The two link words: where the next WQE is, and its size.
    pub(super) fn link(self) -> (u32, u32) {
        let words = self.0.words();
        (
            words[control::NEXT_ADDRESS].get(),
            words[control::NEXT_SIZE].get(),
        )
    }

    /// Points at the next WQE, which the card does not follow while the size is zero.
    #[inline(always)]
    pub(crate) fn set_next_address(self, address: u32) {
        self.0.words()[control::NEXT_ADDRESS].set(address);
    }

    /// Sets the size word of a link that the card follows only after a doorbell.
    #[inline(always)]
    pub(crate) fn set_next_size(self, size: u32) {
        self.0.words()[control::NEXT_SIZE].set(size);
    }

    /// Makes this WQE the end of its chain.
    #[inline(always)]
    pub(crate) fn end_chain(self) {
        self.0.set_half(false, 0);
    }

    /// Links a send WQE that has been written in full.
    ///
    /// The card may be reading this segment, and follows the link as soon as it has a size. So
    /// the size goes last, after the address and the whole of the next WQE.
    #[inline(always)]
    pub(super) fn link_send(self, address: u32, size: u32) {
        self.set_next_address(address);
        dma_wmb();
        self.set_next_size(size);
    }

    /// Sets the words that describe this WQE itself.
    #[inline(always)]
    pub(super) fn set_flags(self, flags: u32, immediate: u32) {
        self.0.set_half(true, wqe::join(flags, immediate));
    }
}

/// One WQE.
#[derive(Clone, Copy)]
pub(crate) struct Wqe<'a> {
    pub(crate) control: Control<'a>,
    /// The segments that follow.
    pub(super) body: &'a [Segment],
}

impl<'a> Wqe<'a> {
    /// WQE `index` of a ring.
    #[inline(always)]
    pub(super) fn at(memory: &'a RingMemory, shape: &Shape, index: u32) -> Result<Self> {
        Self::span(memory, shape.offset_of(index), shape.stride())
    }

    #[inline(always)]
    fn span(memory: &'a RingMemory, offset: u32, bytes: u32) -> Result<Self> {
        let (control, body) = memory
            .words(offset as usize, bytes as usize / size_of::<u32>())
            .and_then(Segment::view)
            .and_then(<[Segment]>::split_first)
            .ok_or(EIO)?;
        Ok(Self {
            control: Control(control),
            body,
        })
    }

    /// Makes every scatter list that this WQE may hold end where its entries do.
    pub(crate) fn clear_list(self) {
        for segment in self.body {
            segment.set(wqe::END_OF_LIST);
        }
    }

    /// Ends a scatter list of `length` entries, unless it fills the WQE's `capacity`.
    #[inline(always)]
    pub(crate) fn end_list(self, length: usize, capacity: u16) {
        if length < usize::from(capacity) {
            if let Some(segment) = self.body.get(length) {
                segment.set(wqe::END_OF_LIST);
            }
        }
    }
}

/// The bytes that a scatter or gather list covers.
#[inline(always)]
pub(super) fn list_bytes(list: &[Sge]) -> u64 {
    list.iter()
        .fold(0, |sum, sge| sum.wrapping_add(sge.length.into()))
}

/// Writes a scatter or gather list. The caller has checked it against the ring's limit.
#[inline(always)]
pub(super) fn write_list(segments: &[Segment], list: &[Sge]) {
    for (segment, sge) in segments.iter().zip(list) {
        segment.set(wqe::data(sge.address, sge.length, sge.lkey));
    }
}
