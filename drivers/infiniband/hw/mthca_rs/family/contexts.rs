// SPDX-License-Identifier: GPL-2.0

//! Where the families' QP and SRQ contexts differ.

use crate::{
    hw::{
        layout::Layout,
        qp::QpContext, //
    },
    queue::geometry::{
        QpShape,
        Shape, //
    },
};

/// Everything that an SRQ's context may have to say.
pub(crate) struct SrqSetup {
    pub(crate) srqn: u32,
    pub(crate) shape: Shape,
    pub(crate) pd: u32,
    pub(crate) lkey: u32,
    pub(crate) uar: u32,
    pub(crate) record_index: u32,
    pub(crate) eqn: u8,
}

/// A family's part in describing QPs and SRQs to the card.
pub(crate) trait Contexts {
    /// The layout of an SRQ's context.
    type SrqContext: Layout;

    /// Builds the context of a new SRQ.
    fn srq_context(setup: &SrqSetup) -> Self::SrqContext;
    /// The limit for which an SRQ is armed.
    fn srq_limit(context: &Self::SrqContext) -> u16;
    /// The highest limit for which an SRQ of this `shape` may be armed.
    fn max_srq_limit(shape: &Shape) -> u32;

    /// Says where a QP's rings are, to a card that does not learn it from doorbells.
    fn describe_rings(context: &mut QpContext, shape: &QpShape);
    /// Puts a QP in one of the card's scheduling queues.
    fn schedule(context: &mut QpContext, queue: u8);
}
