// SPDX-License-Identifier: GPL-2.0

//! The WQEs of a work queue or an SRQ.

use kernel::{
    prelude::*,
    sync::Arc, //
};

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

/// A ring of WQEs, whose places have been checked once.
pub(super) struct WqeRing<'a> {
    pub(super) shape: Shape,
    /// Starts with the last WQE too, so that each follows its predecessor.
    wqes: Projections<'a, Segment, { (MIN_STRIDE / SEGMENT_BYTES) as usize }>,
    stride: u32,
}

impl<'a> WqeRing<'a> {
    /// Lists the WQEs of the ring that has this `shape` in `memory`.
    pub(super) fn new(memory: &Arc<RingMemory<'a>>, shape: Shape) -> Result<Self> {
        let count = shape.depth as usize + usize::from(shape.depth > 0);
        let segments = (shape.stride() / SEGMENT_BYTES) as usize;
        let wqes = Projections::new(memory, count, segments, |memory, position| {
            // CAST: No position is above the depth.
            let index = (position as u32).checked_sub(1).unwrap_or(shape.last());
            memory.segments(shape.offset_of(index))
        })?;
        Ok(Self {
            shape,
            wqes,
            stride: shape.stride(),
        })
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
