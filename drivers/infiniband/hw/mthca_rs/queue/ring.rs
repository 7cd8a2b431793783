// SPDX-License-Identifier: GPL-2.0

//! The WQEs of a work queue or an SRQ.

use kernel::prelude::*;

use crate::{
    hw::{
        descriptor::{
            Control,
            Segment,
            Wqe, //
        },
        geometry::Shape,
        wqe::{
            MIN_STRIDE,
            SEGMENT_BYTES, //
        },
    },
    mr::RingMemory,
    sys::projection::Projections, //
};

/// The WQEs of a ring. The list starts with the last one too, so that each follows its predecessor.
type Wqes<'a> = Projections<'a, Segment, { (MIN_STRIDE / SEGMENT_BYTES) as usize }>;

/// A ring of WQEs, whose places have been checked once.
pub(super) struct WqeRing<'a> {
    pub(super) shape: Shape,
    wqes: Wqes<'a>,
    stride: u32,
}

impl<'a> WqeRing<'a> {
    /// Lists the WQEs of the rings that have these `shapes` in `memory`.
    pub(super) fn list<const N: usize>(
        memory: RingMemory<'a>,
        shapes: [Shape; N],
    ) -> Result<[Wqes<'a>; N]> {
        let sizes = shapes.map(|shape| {
            let count = shape.depth as usize + usize::from(shape.depth > 0);
            (count, (shape.stride() / SEGMENT_BYTES) as usize)
        });
        Projections::new(memory, sizes, |memory, ring, position| {
            let shape = &shapes[ring];
            // CAST: No position is above the depth.
            let index = (position as u32).checked_sub(1).unwrap_or(shape.last());
            memory.segments(shape.offset_of(index))
        })
    }

    /// `wqes` is what [`Self::list`] has made for `shape`.
    pub(super) fn new(shape: Shape, wqes: Wqes<'a>) -> Self {
        Self {
            shape,
            wqes,
            stride: shape.stride(),
        }
    }

    /// Where WQE `index` is, in bytes.
    #[inline]
    pub(super) fn offset_of(&self, index: u32) -> u32 {
        index
            .wrapping_mul(self.stride)
            .wrapping_add(self.shape.offset)
    }

    /// WQE `index`.
    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<Wqe<'_>> {
        Wqe::new(self.wqes.get(index as usize + 1)?)
    }

    /// The same, with the control segment of the WQE before it.
    #[inline]
    pub(super) fn with_previous(&self, index: u32) -> Option<(Wqe<'_>, Control<'_>)> {
        Some((
            self.get(index)?,
            Wqe::new(self.wqes.get(index as usize)?)?.control,
        ))
    }

    /// Passes each WQE to `visit`, with the offset of the one that follows it.
    #[inline]
    pub(super) fn for_each_link(&self, visit: impl Fn(Wqe<'_>, u32)) {
        for next in 0..self.shape.depth {
            if let Some(wqe) = self.wqes.get(next as usize).and_then(Wqe::new) {
                visit(wqe, self.shape.offset_of(next));
            }
        }
    }
}
