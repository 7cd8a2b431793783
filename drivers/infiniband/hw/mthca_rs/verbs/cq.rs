// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
};
use rdma::{
    completion::Completions,
    cq::{
        CqOps,
        CqRequest, //
    },
    details::Details,
    user::User, //
};

use super::{
    abi,
    context::{
        record_index,
        Context, //
    },
    Verbs, //
};
use crate::{
    cmd::{
        Hw2SwCq,
        Owned,
        QueryCq,
        ResizeCq,
        Sw2HwCq, //
    },
    eq::Role,
    hal::{
        Arming,
        UserRecord, //
    },
    hca::{
        Number,
        Resource, //
    },
    hw::{
        context::{
            CqContext,
            CqResize, //
        },
        doorbell::Arm, //
    },
    log::{
        debug,
        warn_limited, //
    },
    mr,
    queue::KernelCq, //
};

/// A CQ of the kernel or of a process.
pub(crate) struct Cq<'a> {
    ring: Owned<'a, Hw2SwCq, Ring<'a>>,
    number: Number<'a>,
    vector: u32,
}

enum Ring<'a> {
    /// With a clone of the ring's `arming` here, one tag tells both the owner and the family. That
    /// drops first, so the ring gives its records up in its own order.
    Kernel(Arming<'a>, Arc<KernelCq<'a>>),
    User(Pin<KBox<UserRing<'a>>>),
}

/// What the driver holds of a ring that a process has made for itself.
#[pin_data]
struct UserRing<'a> {
    /// The number of entries, locked for the length of a resize.
    #[pin]
    size: Mutex<u32>,
    records: [Option<UserRecord<'a>>; 2],
    pd: Arc<mr::Pd<'a>>,
}

impl<'a> Cq<'a> {
    pub(super) fn number(&self) -> u32 {
        self.number.number()
    }

    /// The ring, unless it is a process's and so out of the kernel's reach.
    #[inline]
    pub(super) fn kernel(&self) -> Result<&Arc<KernelCq<'a>>> {
        match &*self.ring {
            Ring::Kernel(_, ring) => Ok(ring),
            Ring::User(_) => Err(EINVAL),
        }
    }
}

impl<'a> Verbs<'a> {
    /// The size of a ring for `entries`. The card takes a ring with no spare entry for overrun.
    fn cq_size(&self, entries: u32) -> Result<u32> {
        let most = self.hca.limits.max_cqes;
        if entries > most {
            debug!(
                self.hca.dev(),
                "a CQ holds at most {} entries, not {}\n", most, entries
            );
            return Err(EINVAL);
        }
        (entries + 1).checked_next_power_of_two().ok_or(EINVAL)
    }

    /// The core gives a process no way here. With a call on this branch, the compiler sets up a
    /// stack frame for it alone.
    #[cold]
    #[inline(never)]
    fn refuse_user_cq(&self, cq: &Cq<'a>) {
        let cqn = cq.number();
        warn_limited!(
            self.hca.dev(),
            "only its process can poll or arm CQ {cqn:#08x}\n"
        );
    }

    fn kernel_ring(&self, size: u32, context: &mut CqContext) -> Result<Ring<'a>> {
        let ring = KernelCq::new(&self.mrs, &*self.hal, context.cqn, size)?;
        context.uar = self.hca.kernel_uar;
        context.pd = self.hca.driver_pd;
        context.lkey = ring.lkey();
        (context.consumer_db_index, context.arm_db_index) = ring.record_indices();
        Ok(Ring::Kernel(ring.arming.clone(), ring))
    }

    fn user_ring(
        &self,
        user: &User<'_, Context<'a>>,
        size: u32,
        context: &mut CqContext,
    ) -> Result<Ring<'a>> {
        let request: abi::CreateCq = user.data.read()?;
        let process = user.context;
        let pd = self.resources.pd(process.owner, request.pdn)?;
        self.resources.check_key(request.pdn, request.lkey)?;
        let records = [
            process.map_record(&user.data, request.set_db_index, request.set_db_page)?,
            process.map_record(&user.data, request.arm_db_index, request.arm_db_page)?,
        ];

        context.uar = process.uar.number();
        context.pd = request.pdn;
        context.lkey = request.lkey;
        [context.consumer_db_index, context.arm_db_index] = records.each_ref().map(record_index);
        let ring = pin_init!(UserRing {
            size <- new_mutex!(size, "UserRing::size"),
            records,
            pd,
        });
        KBox::pin_init(ring, GFP_KERNEL).map(Ring::User)
    }
}

impl<'a> CqOps for Verbs<'a> {
    type Cq = Cq<'a>;

    fn create_cq(&self, request: CqRequest<'_, Self>) -> Result<(Cq<'a>, u32)> {
        if request.entries == 0 {
            return Err(EINVAL);
        }
        let size = self.cq_size(request.entries)?;
        let number = Number::alloc(&self.hca, Resource::Cq)?;
        let cqn = number.number();

        let mut context = CqContext {
            translated: true,
            log_size: size.trailing_zeros() as u8,
            error_eqn: Role::Async.eqn(&self.hca).try_into()?,
            completion_eqn: Role::Completion(request.vector).eqn(&self.hca).try_into()?,
            cqn,
            ..Default::default()
        };
        let ring = match &request.user {
            None => self.kernel_ring(size, &mut context)?,
            Some(user) => self.user_ring(user, size, &mut context)?,
        };
        let ring = self
            .events
            .with_eqs(|| Owned::new(&self.hca.cmd, Sw2HwCq { cqn, context }, ring))?;
        let cq = Cq {
            ring,
            number,
            vector: request.vector,
        };

        if let Some(user) = &request.user {
            user.data.respond(&abi::NumberResponse::new(cqn))?;
        }
        self.events
            .add_cq(cqn, cq.vector, request.notifier, cq.kernel().ok().cloned())?;
        Ok((cq, size - 1))
    }

    fn resize_cq(&self, cq: &Cq<'a>, entries: u32, user: User<'_, Context<'a>>) -> Result<u32> {
        let Ring::User(ring) = &*cq.ring else {
            return Err(EINVAL);
        };
        let wanted = self.cq_size(entries)?;

        let mut size = ring.size.lock();
        if wanted != *size {
            let abi::ResizeCq { lkey, .. } = user.data.read()?;
            self.resources.check_key(ring.pd.number(), lkey)?;
            self.hca.cmd.run(ResizeCq {
                cqn: cq.number(),
                ring: CqResize {
                    log_size: wanted.trailing_zeros() as u8,
                    lkey,
                },
            })?;
            *size = wanted;
        }
        Ok(wanted - 1)
    }

    fn stop_cq(&self, cq: &Cq<'a>) {
        self.events.remove_cq(cq.number(), cq.vector);
    }

    #[inline]
    fn is_cq_empty(&self, cq: &Cq<'a>) -> bool {
        let Ring::Kernel(_, ring) = &*cq.ring else {
            self.refuse_user_cq(cq);
            return false;
        };
        ring.is_empty()
    }

    #[inline(always)]
    fn poll_cq(&self, cq: &Cq<'a>, completions: &mut Completions<'_>) -> Result {
        cq.kernel()?.poll(completions);
        Ok(())
    }

    #[inline]
    fn arm_cq(&self, cq: &Cq<'a>, solicited_only: bool) -> Result {
        let Ring::Kernel(arming, ring) = &*cq.ring else {
            self.refuse_user_cq(cq);
            return Err(EINVAL);
        };
        let arm = if solicited_only {
            Arm::Solicited
        } else {
            Arm::Next
        };
        ring.arm(arming, arm);
        Ok(())
    }

    fn describe_cq(&self, cq: &Cq<'a>, details: &Details) -> Result {
        let cqn = cq.number();
        details.hex(c"cqn", cqn)?;
        if let Ok(ring) = cq.kernel() {
            details.number(c"driver_ci", ring.consumer_index())?;
        }
        // A dead card must not hide the list of CQs.
        let Ok(context) = self.hca.cmd.run(QueryCq { cqn }) else {
            return Ok(());
        };
        details.number(c"card_ci", context.consumer_index)?;
        details.number(c"card_pi", context.producer_index)?;
        details.text(c"status", context.status_name())?;
        details.text(c"arm", context.state_name())?;
        details.number(c"eqn", context.completion_eqn)?;
        details.number(c"uar", context.uar)
    }
}
