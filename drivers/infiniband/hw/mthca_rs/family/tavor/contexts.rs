// SPDX-License-Identifier: GPL-2.0

//! Tavor's QP and SRQ contexts.

use super::Tavor;
use crate::{
    family::contexts::{
        Contexts,
        SrqSetup, //
    },
    hw::{
        context::TavorSrqContext,
        qp::QpContext, //
    },
    queue::geometry::{
        QpShape,
        Shape, //
    },
};

impl Contexts for Tavor {
    type SrqContext = TavorSrqContext;

    fn srq_context(setup: &SrqSetup) -> TavorSrqContext {
        TavorSrqContext {
            descriptor_size: 1u8.wrapping_shl(setup.shape.log_segments().into()),
            pd: setup.pd,
            lkey: setup.lkey,
            uar: setup.uar,
            ..Default::default()
        }
    }

    fn srq_limit(context: &TavorSrqContext) -> u16 {
        context.limit
    }

    fn max_srq_limit(shape: &Shape) -> u32 {
        shape.depth
    }

    fn describe_rings(_: &mut QpContext, _: &QpShape) {}

    fn schedule(context: &mut QpContext, queue: u8) {
        context.tavor_sched_queue = queue;
    }
}
