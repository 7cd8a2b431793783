// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use kernel::{
    prelude::*,
    sync::Arc, //
};
use rdma::{
    details::Details,
    request::ReceiveRequests,
    srq::{
        SrqOps,
        SrqRequest,
        SrqSize, //
    },
};

use super::{
    abi,
    context::record_index,
    Verbs, //
};
use crate::{
    cmd::{
        ArmSrq,
        Hw2SwSrq,
        Owned,
        Sw2HwSrq, //
    },
    eq::Role,
    hal::{
        SrqSetup,
        UserRecord, //
    },
    hca::{
        Number,
        Resource, //
    },
    hw::geometry::{
        Bounds,
        Shape, //
    },
    log::debug,
    queue::KernelSrq, //
};

/// An SRQ of the kernel or of a process.
pub(crate) struct Srq<'a> {
    ring: Owned<'a, Hw2SwSrq, Ring<'a>>,
    shape: Shape,
    number: Number<'a>,
}

enum Ring<'a> {
    Kernel(Arc<KernelSrq<'a>>),
    User { _record: Option<UserRecord<'a>> },
}

impl<'a> Srq<'a> {
    pub(super) fn number(&self) -> u32 {
        self.number.number()
    }

    /// The ring, unless it is a process's and so out of the kernel's reach.
    #[inline]
    pub(super) fn kernel(&self) -> Result<&Arc<KernelSrq<'a>>> {
        match &*self.ring {
            Ring::Kernel(ring) => Ok(ring),
            Ring::User { .. } => Err(EINVAL),
        }
    }

    fn size(&self) -> SrqSize {
        SrqSize {
            requests: self.shape.depth - 1,
            sges: self.shape.sges.into(),
        }
    }
}

impl<'a> SrqOps for Verbs<'a> {
    type Srq = Srq<'a>;

    fn create_srq(&self, request: SrqRequest<'_, Self>) -> Result<(Srq<'a>, SrqSize)> {
        let hca = &self.hca;
        let bounds = Bounds {
            depth: hca.limits.max_srq_wqes,
            sges: hca.limits.max_srq_sge,
            ..self.queue_bounds()
        };
        let shape = Shape::shared(&bounds, request.size.requests, request.size.sges)
            .inspect_err(|_| debug!(hca.dev(), "{:?} is beyond {:?}\n", request.size, bounds))?;
        let number = Number::alloc(hca, Resource::Srq)?;
        let (srqn, pd) = (number.number(), request.pd.number());

        let (lkey, uar, record_index, ring) = match &request.user {
            None => {
                let ring =
                    KernelSrq::new(&self.mrs, &*self.hal, &request.notifier, srqn, pd, shape)?;
                let uar = hca.kernel_uar;
                (ring.lkey, uar, ring.record_index(), Ring::Kernel(ring))
            }
            Some(user) => {
                let (wanted, process): (abi::CreateSrq, _) = (user.data.read()?, user.context);
                self.resources.check_key(pd, wanted.lkey)?;
                let _record = process.map_record(&user.data, wanted.db_index, wanted.db_page)?;
                let index = record_index(&_record);
                (
                    wanted.lkey,
                    process.uar.number(),
                    index,
                    Ring::User { _record },
                )
            }
        };
        let context = self.hal.srq_context(&SrqSetup {
            srqn,
            shape,
            pd,
            lkey,
            uar,
            record_index,
            // The value that firmware has always been given. Any EQ can deliver any event to us.
            eqn: Role::Completion(0).eqn(hca).try_into()?,
        });
        let ring = self
            .events
            .with_eqs(|| Owned::new(&hca.cmd, Sw2HwSrq { srqn, context }, ring))?;
        let srq = Srq {
            ring,
            shape,
            number,
        };

        if let Some(user) = &request.user {
            user.data.respond(&abi::NumberResponse::new(srqn))?;
        }
        self.events.add_srq(srqn, request.notifier)?;
        let size = srq.size();
        Ok((srq, size))
    }

    #[inline]
    fn arm_srq(&self, srq: &Srq<'a>, limit: u32) -> Result {
        if limit > self.hal.max_srq_limit(&srq.shape) {
            return Err(EINVAL);
        }
        let srqn = srq.number();
        Ok(self.hca.cmd.run(ArmSrq { srqn, limit })?)
    }

    fn query_srq(&self, srq: &Srq<'a>) -> Result<(SrqSize, u32)> {
        Ok((srq.size(), self.hal.query_srq_limit(srq.number())?.into()))
    }

    fn destroy_srq(&self, srq: Srq<'a>) {
        self.events.remove_srq(srq.number());
    }

    #[inline(always)]
    fn post_srq_receive(&self, srq: &Srq<'a>, requests: &mut ReceiveRequests<'_>) -> Result {
        srq.kernel()?.post(requests)
    }

    fn describe_srq(&self, srq: &Srq<'a>, details: &Details) -> Result {
        let size = srq.size();
        details.hex(c"srqn", srq.number())?;
        details.number(c"depth", size.requests)?;
        details.number(c"sges", size.sges)?;
        details.number(c"wqe_bytes", srq.shape.stride())?;
        // A dead card must not hide the list of SRQs.
        match self.query_srq(srq) {
            Ok((_, limit)) => details.number(c"limit", limit),
            Err(_) => Ok(()),
        }
    }
}
