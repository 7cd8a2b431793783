// SPDX-License-Identifier: GPL-2.0

//! The QP and SRQ contexts of mem-free cards.

use super::MemFree;
use crate::{
    family::contexts::{
        Contexts,
        SrqSetup, //
    },
    hw::{
        context::MemFreeSrqContext,
        qp::QpContext, //
    },
    queue::geometry::{
        QpShape,
        Shape, //
    },
};

impl Contexts for MemFree {
    type SrqContext = MemFreeSrqContext;

    fn srq_context(setup: &SrqSetup) -> MemFreeSrqContext {
        MemFreeSrqContext {
            log_size: setup.shape.log_depth(),
            srqn: setup.srqn,
            lkey: setup.lkey,
            db_index: setup.record_index,
            log_stride: setup.shape.log_segments(),
            uar: setup.uar,
            eqn: setup.eqn,
            pd: setup.pd,
            ..Default::default()
        }
    }

    fn srq_limit(context: &MemFreeSrqContext) -> u16 {
        context.limit
    }

    fn max_srq_limit(shape: &Shape) -> u32 {
        shape.depth - 1
    }

    fn describe_rings(context: &mut QpContext, shape: &QpShape) {
        context.log_rq_size = shape.receive.log_depth();
        context.log_rq_stride = shape.receive.log_segments();
        context.log_sq_size = shape.send.log_depth();
        context.log_sq_stride = shape.send.log_segments();
        context.send_wqe_base = shape.send.offset;
    }

    fn schedule(context: &mut QpContext, queue: u8) {
        context.memfree_sched_queue = queue;
    }
}
