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
    Verbs, //
};
use crate::{
    cmd::{
        ArmSrq,
        Hw2SwSrq,
        Owned,
        QuerySrq,
        Sw2HwSrq, //
    },
    family::{
        contexts::SrqSetup,
        Family, //
    },
    hca::Number,
    log::debug,
    queue::{
        geometry::{
            Bounds,
            Shape, //
        },
        KernelSrq, //
    },
};

/// An SRQ of the kernel or of a process.
pub(crate) struct Srq<F: Family> {
    ring: Owned<Hw2SwSrq, Ring<F>>,
    shape: Shape,
    number: Number,
}

enum Ring<F: Family> {
    Kernel(Arc<KernelSrq<F>>),
    User { _record: F::UserRecord },
}

impl<F: Family> Srq<F> {
    pub(super) fn number(&self) -> u32 {
        self.number.number()
    }

    /// The ring, unless it is a process's and so out of the kernel's reach.
    #[inline(always)]
    pub(super) fn kernel(&self) -> Result<&Arc<KernelSrq<F>>> {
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

impl<F: Family> SrqOps for Verbs<F> {
    type Srq = Srq<F>;

    fn create_srq(&self, request: SrqRequest<'_, Self>) -> Result<(Srq<F>, SrqSize)> {
        let hca = &self.hca;
        let bounds = Bounds {
            depth: hca.limits().max_srq_wqes,
            sges: hca.limits().max_srq_sge,
            ..self.queue_bounds()
        };
        let shape = Shape::shared(&bounds, request.size.requests, request.size.sges)
            .inspect_err(|_| debug!(hca.dev(), "{:?} is beyond {:?}\n", request.size, bounds))?;
        let number = hca.alloc_srqn()?;
        let (srqn, pd) = (number.number(), request.pd.number());

        let (lkey, uar, record_index, ring) = match &request.user {
            None => {
                let ring = KernelSrq::new(hca, &*self.family, srqn, pd, shape)?;
                let uar = hca.kernel_uar().index();
                (ring.lkey(), uar, ring.record_index(), Ring::Kernel(ring))
            }
            Some(user) => {
                let (wanted, process): (abi::CreateSrq, _) = (user.data.read()?, user.context);
                process.holdings.check_key(pd, wanted.lkey)?;
                let _record =
                    F::map_user_record(&process.records, wanted.db_index, wanted.db_page)?;
                let index = F::user_record_index(&_record);
                (
                    wanted.lkey,
                    process.uar.index(),
                    index,
                    Ring::User { _record },
                )
            }
        };
        let context = F::srq_context(&SrqSetup {
            srqn,
            shape,
            pd,
            lkey,
            uar,
            record_index,
            // The value that firmware has always been given. Any EQ can deliver any event to us.
            eqn: hca.completion_eq(0).try_into()?,
        });
        let ring = hca.with_eqs(|| Owned::new(hca.cmd(), Sw2HwSrq { srqn, context }, ring))?;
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

    fn arm_srq(&self, srq: &Srq<F>, limit: u32) -> Result {
        if limit > F::max_srq_limit(&srq.shape) {
            return Err(EINVAL);
        }
        let srqn = srq.number();
        Ok(self.hca.cmd().run(ArmSrq { srqn, limit })?)
    }

    fn query_srq(&self, srq: &Srq<F>) -> Result<(SrqSize, u32)> {
        let context = self.hca.cmd().run(QuerySrq::new(srq.number()))?;
        Ok((srq.size(), F::srq_limit(&context).into()))
    }

    fn destroy_srq(&self, srq: Srq<F>) {
        self.events.remove_srq(srq.number());
    }

    #[inline(always)]
    fn post_srq_receive(&self, srq: &Srq<F>, requests: &mut ReceiveRequests<'_>) -> Result {
        srq.kernel()?.post(requests)
    }

    fn describe_srq(&self, srq: &Srq<F>, details: &Details) -> Result {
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
