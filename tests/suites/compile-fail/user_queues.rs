// SPDX-License-Identifier: GPL-2.0

//! The kernel cannot post to a queue, or poll one, without ruling out that it is a process's.
//!
//! Inside `verbs/qp.rs`.

use kernel::prelude::*;
use rdma::{
    completion::Completions,
    request::ReceiveRequests, //
};

use super::{
    Qp,
    Rings, //
};
use crate::verbs::{
    cq::Cq,
    srq::Srq, //
};

fn control(
    (qp, srq, cq): (&Qp<'_>, &Srq<'_>, &Cq<'_>),
    requests: &mut ReceiveRequests<'_>,
    completions: &mut Completions<'_>,
) -> Result {
    if let Rings::Kernel(rings) = &qp.rings {
        rings.post_receive(requests)?;
    }
    qp.kernel()?.post_receive(requests)?;
    cq.kernel()?.poll(completions);
    srq.kernel()?.post(requests)
}

#[cfg(wrong)]
fn a_qp_may_not_be_the_kernels(qp: &Qp<'_>, list: &mut ReceiveRequests<'_>) -> Result {
    let Rings::Kernel(rings) = &qp.rings; // E0005
    rings.post_receive(list)
}

#[cfg(wrong)]
fn a_users_qp_has_no_ring(qp: &Qp<'_>, list: &mut ReceiveRequests<'_>) -> Result {
    match &qp.rings {
        Rings::Kernel(rings) => rings.post_receive(list),
        user @ Rings::User { .. } => user.post_receive(list), // E0599
    }
}

#[cfg(wrong)]
fn a_qps_rings_may_be_missing(qp: &Qp<'_>, list: &mut ReceiveRequests<'_>) {
    qp.kernel().post_receive(list); // E0599
}

#[cfg(wrong)]
fn an_srq_may_not_be_the_kernels(srq: &Srq<'_>, list: &mut ReceiveRequests<'_>) {
    srq.kernel().post(list); // E0599
}

#[cfg(wrong)]
fn a_cq_may_not_be_the_kernels(cq: &Cq<'_>, completions: &mut Completions<'_>) {
    cq.kernel().poll(completions); // E0599
}
