// SPDX-License-Identifier: GPL-2.0

//! Access to the WQEs of a ring.

use kernel::{
    prelude::*,
    sync::{
        barrier::{
            dma_mb,
            Write, //
        },
        Arc, //
    },
};
use rdma::request::Sge;

use super::geometry::Shape;
use crate::{
    hw::wqe::{
        self,
        control,
        SEGMENT_BYTES, //
    },
    sys::{
        descriptors::{
            Descriptor,
            Descriptors,
            Words, //
        },
        segment::Segment, //
    },
};

/// The control segment of a WQE.
#[derive(Clone, Copy)]
pub(crate) struct Control<'a>(&'a Segment);

impl Control<'_> {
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
        dma_mb(Write);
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
    #[inline(always)]
    pub(super) fn new<T>(descriptor: &Descriptor<'a, T>) -> Self {
        Self {
            control: Control(descriptor.head),
            body: descriptor.body,
        }
    }

    /// Makes every scatter list that this WQE may hold end where its entries do.
    pub(crate) fn clear_list(self) {
        for segment in self.body {
            segment.set(wqe::END_OF_LIST);
        }
    }

    /// Writes a scatter list, with a mark at its end if asked, and gives the bytes that it covers.
    #[inline(always)]
    pub(super) fn write_scatter(self, list: &[Sge], marked: bool) -> u64 {
        write_list_and(self.body, list, |rest| {
            if let (true, Some(segment)) = (marked, rest) {
                segment.set(wqe::END_OF_LIST);
            }
        })
    }
}

/// Lists the WQEs of the ring that has this `shape` in `memory`. `notes` is given each offset.
pub(super) fn table<T>(
    memory: &Arc<impl Words>,
    shape: &Shape,
    notes: impl Fn(u32) -> T,
) -> Result<Descriptors<T>> {
    let segments = (shape.stride() / SEGMENT_BYTES) as usize;
    let offsets = (0..shape.depth).map(|index| shape.offset_of(index));
    Descriptors::new(memory, segments, offsets, notes)
}

/// Writes a gather list, and gives the bytes that it covers.
#[inline(always)]
pub(super) fn write_list(segments: &[Segment], list: &[Sge]) -> u64 {
    write_list_and(segments, list, |_| ())
}

/// Writes a list, which the caller has checked against the ring's limit, and passes the segment
/// after it to `end`.
#[inline(always)]
fn write_list_and(segments: &[Segment], list: &[Sge], end: impl FnOnce(Option<&Segment>)) -> u64 {
    let write = |segment: &Segment, sge: &Sge| {
        let length = sge.length;
        segment.set(wqe::data(sge.address, length, sge.lkey));
        u64::from(length)
    };

    // Most lists have one entry, and setting up a loop costs as much as writing it.
    if let ([segment, rest @ ..], [sge]) = (segments, list) {
        end(rest.first());
        return write(segment, sge);
    }
    end(segments.get(list.len()));
    // `Zip` would bring checks for overflow.
    (0..list.len().min(segments.len()))
        .filter_map(|index| Some(write(segments.get(index)?, list.get(index)?)))
        .fold(0, u64::wrapping_add)
}
