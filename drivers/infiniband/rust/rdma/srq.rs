// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues, of the basic type.

use kernel::prelude::*;

use crate::{
    bindings,
    c_enum::c_enum,
    details::{
        self,
        Describe,
        Details, //
    },
    handle::{
        self,
        Handle,
        Header, //
    },
    object::{
        errno,
        Object, //
    },
    pd::{
        Pd,
        PdOps, //
    },
    request::ReceiveRequests,
    user::User,
    Data, //
};

/// Operations on shared receive queues. They are offered if [`crate::device::Identity::srq`] is
/// set.
pub trait SrqOps: PdOps {
    /// The provider's data for an SRQ.
    type Srq: Data;

    /// Creates an SRQ. Returns its data and its real size.
    fn create_srq(&self, _request: SrqRequest<'_, Self>) -> Result<(Self::Srq, SrqSize)> {
        Err(EOPNOTSUPP)
    }

    /// Asks for an event when fewer than `limit` requests are left. Resizing is refused.
    #[doc(alias = "modify_srq")]
    fn arm_srq(&self, _srq: &Self::Srq, _limit: u32) -> Result {
        Err(EOPNOTSUPP)
    }

    /// Returns the size and the limit.
    fn query_srq(&self, _srq: &Self::Srq) -> Result<(SrqSize, u32)> {
        Err(EOPNOTSUPP)
    }

    /// Destroys an SRQ. Destruction then waits until its [`SrqNotifier`] and its
    /// [`SharedQueue`](crate::work_queue::SharedQueue) have been dropped.
    fn destroy_srq(&self, srq: Self::Srq) {
        drop(srq);
    }

    /// Posts receive requests. Must not sleep.
    #[doc(alias = "post_srq_recv")]
    fn post_srq_receive(&self, _srq: &Self::Srq, _requests: &mut ReceiveRequests<'_>) -> Result {
        Err(EOPNOTSUPP)
    }

    /// Adds the provider's details of an SRQ. May sleep.
    #[doc(alias = "fill_res_srq_entry")]
    fn describe_srq(&self, _srq: &Self::Srq, _details: &Details) -> Result {
        Ok(())
    }
}

/// The size of an SRQ.
///
/// In C: [`struct ib_srq_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_srq_attr")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SrqSize {
    /// The number of outstanding requests.
    pub requests: u32,
    /// The number of scatter entries in each.
    pub sges: u32,
}

/// What a new SRQ must be like.
///
/// In C: [`struct ib_srq_init_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_srq_init_attr")]
pub struct SrqRequest<'a, P: SrqOps> {
    /// Its protection domain.
    pub pd: &'a P::Pd,
    /// Its least size.
    pub size: SrqSize,
    /// The process that asks, unless the kernel does.
    pub user: Option<User<'a, P::Context>>,
    /// The way to the consumer. It must be dropped if creation fails.
    pub notifier: SrqNotifier,
}

c_enum! {
    /// An asynchronous event of an SRQ.
    ///
    /// In C: [`enum ib_event_type`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_event_type")]
    pub enum SrqEvent {
        /// The SRQ is broken.
        Error = IB_EVENT_SRQ_ERR,
        /// Fewer requests are left than the limit.
        LimitReached = IB_EVENT_SRQ_LIMIT_REACHED,
    }
}

/// Calls an SRQ's consumer, in any context.
///
/// The consumer may post in its handler, so the caller must hold no lock that posting takes.
///
/// In C: [`struct ib_srq`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_srq")]
pub struct SrqNotifier(pub(crate) Handle<bindings::ib_srq>);

impl SrqNotifier {
    /// Reports an event, unless the SRQ is being created or destroyed.
    pub fn event(&self, event: SrqEvent) {
        // SAFETY: The event is one of an SRQ.
        unsafe { self.0.deliver(event as u32) };
    }
}

pub(crate) type Srq<P> = Object<Header<bindings::ib_srq>, <P as SrqOps>::Srq>;

impl<P: SrqOps> Describe<P> for Srq<P> {
    type Raw = bindings::ib_srq;

    fn describe(&self, provider: &P, details: &Details) -> Result {
        provider.describe_srq(&self.data, details)
    }
}

pub(crate) fn install<P: SrqOps>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_srq = size_of::<Srq<P>>();
    ops.create_srq = Some(create::<P>);
    ops.modify_srq = Some(modify::<P>);
    ops.query_srq = Some(query::<P>);
    ops.destroy_srq = Some(destroy::<P>);
    ops.post_srq_recv = Some(post::<P>);
    ops.fill_res_srq_entry = Some(details::fill::<P, Srq<P>>);
}

/// # Safety
///
/// Only the core may call this, as `create_srq` of a `P`.
unsafe extern "C" fn create<P: SrqOps>(
    raw: *mut bindings::ib_srq,
    init: *mut bindings::ib_srq_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    let create = |provider: &P, handle| {
        // SAFETY: The core lends us the attributes.
        let init = unsafe { &mut *init };
        if init.srq_type != bindings::IB_SRQT_BASIC {
            return Err(EOPNOTSUPP);
        }
        let request = SrqRequest {
            // SAFETY: The core has set a live PD.
            pd: &unsafe { Pd::<P>::data((*raw).pd) }.provided,
            size: SrqSize {
                requests: init.attr.max_wr,
                sges: init.attr.max_sge,
            },
            // SAFETY: This is our argument.
            user: unsafe { User::new(udata) },
            notifier: SrqNotifier(handle),
        };
        let (data, size) = provider.create_srq(request)?;
        init.attr.max_wr = size.requests;
        init.attr.max_sge = size.sges;
        Ok(data)
    };
    // SAFETY: The core allocated the size that `install` asked for, and later calls `destroy`.
    errno(|| unsafe { Srq::<P>::create(raw, (), create) })
}

/// # Safety
///
/// Only the core may call this, as `modify_srq` of a `P`.
unsafe extern "C" fn modify<P: SrqOps>(
    raw: *mut bindings::ib_srq,
    attr: *mut bindings::ib_srq_attr,
    mask: bindings::ib_srq_attr_mask,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    use bindings::ib_srq_attr_mask as Mask;

    errno(|| {
        if mask.0 & Mask::IB_SRQ_MAX_WR.0 != 0 {
            return Err(EINVAL);
        }
        if mask.0 & Mask::IB_SRQ_LIMIT.0 == 0 {
            return Ok(());
        }
        // SAFETY: The core passes a live SRQ.
        let (provider, srq) = unsafe { Srq::<P>::parts::<P>(raw) };
        // SAFETY: The caller lends us the attributes, and the mask says that the limit is set.
        let limit = unsafe { (*attr).srq_limit };
        provider.arm_srq(srq, limit)
    })
}

/// # Safety
///
/// Only the core may call this, as `query_srq` of a `P`.
unsafe extern "C" fn query<P: SrqOps>(
    raw: *mut bindings::ib_srq,
    attr: *mut bindings::ib_srq_attr,
) -> c_int {
    errno(|| {
        // SAFETY: The core passes a live SRQ.
        let (provider, srq) = unsafe { Srq::<P>::parts::<P>(raw) };
        let (size, srq_limit) = provider.query_srq(srq)?;
        let answer = bindings::ib_srq_attr {
            max_wr: size.requests,
            max_sge: size.sges,
            srq_limit,
        };
        // SAFETY: The core passes room for the answer.
        unsafe { attr.write(answer) };
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `destroy_srq` of a `P`.
unsafe extern "C" fn destroy<P: SrqOps>(
    raw: *mut bindings::ib_srq,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    let destroy = |provider: &P, data| {
        provider.destroy_srq(data);
        // SAFETY: The SRQ is alive, and is destroyed only once.
        unsafe { handle::await_handles(raw) };
    };
    // SAFETY: This is the last call on an SRQ that `create` initialised, and `destroy` waits.
    unsafe { Srq::<P>::destroy(raw, destroy) };
    0
}

/// # Safety
///
/// Only the core may call this, as `post_srq_recv` of a `P`.
unsafe extern "C" fn post<P: SrqOps>(
    raw: *mut bindings::ib_srq,
    first: *const bindings::ib_recv_wr,
    refused: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: The consumer passes a live SRQ.
    let (provider, srq) = unsafe { Srq::<P>::parts::<P>(raw) };
    // SAFETY: These are our arguments.
    unsafe {
        ReceiveRequests::post(raw, first, refused, |list| {
            provider.post_srq_receive(srq, list)
        })
    }
}
