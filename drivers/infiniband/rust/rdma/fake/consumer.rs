// SPDX-License-Identifier: GPL-2.0

//! A consumer of a [`Fake`] device.
//!
//! Like any consumer it is trusted: a test declares each object after those that it is made from,
//! and lets data be moved only in its own memory.

use core::{
    mem::ManuallyDrop,
    ptr::{
        self,
        null_mut, //
    },
};

use kernel::{
    device::{
        Bound,
        Device, //
    },
    error::{
        from_err_ptr,
        to_result, //
    },
    faux,
    prelude::*,
    str::CString,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
    types::Opaque,
};

use super::{
    Call,
    Fake, //
};
use crate::{
    bindings,
    completion::{
        Arrival,
        Failure,
        Received,
        Slot, //
    },
    cq::CqNotifier,
    device::{
        Options,
        Registration, //
    },
    mr::AccessFlags,
    qp::{
        QpHandle,
        QpState,
        QpType, //
    },
    request::{
        ReceiveRequests,
        SendRequests,
        Sge, //
    },
    srq::SrqNotifier,
    work_queue::Report, //
};

/// The structures that a consumer fills in.
pub(crate) trait Blank: Sized {
    fn blank() -> Self {
        // SAFETY: Each of the types below holds only integers, raw pointers and optional functions.
        unsafe { core::mem::zeroed() }
    }
}

impl Blank for bindings::ib_atomic_wr {}
impl Blank for bindings::ib_cq_init_attr {}
impl Blank for bindings::ib_qp_attr {}
impl Blank for bindings::ib_qp_init_attr {}
impl Blank for bindings::ib_recv_wr {}
impl Blank for bindings::ib_srq_init_attr {}
impl Blank for bindings::ib_wc {}

type Destroy<C> = unsafe extern "C" fn(*mut C, *mut bindings::ib_udata) -> c_int;

/// # Invariants
///
/// `raw` is a live object of a device of `fake`, which `destroy` ends.
pub(crate) struct Owned<C> {
    raw: *mut C,
    destroy: Destroy<C>,
    fake: Fake,
}

impl<C> Drop for Owned<C> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant this is the object's destructor, and it is called once.
        unsafe { (self.destroy)(self.raw, null_mut()) };
    }
}

/// An object, and the provider's handle to it, which goes first.
pub(crate) struct Held<H, C> {
    pub(crate) handle: H,
    pub(crate) object: Owned<C>,
}

pub(crate) type Cq = Held<CqNotifier, bindings::ib_cq>;
pub(crate) type Qp = Held<QpHandle, bindings::ib_qp>;
pub(crate) type Srq = Held<SrqNotifier, bindings::ib_srq>;

/// # Safety
///
/// `heard` must be the count of a [`Fake`] that is alive.
unsafe extern "C" fn count<T>(_: *mut T, heard: *mut c_void) {
    // SAFETY: The caller vouches for the pointer.
    unsafe { &*heard.cast::<Atomic<i32>>() }.add(1, Relaxed);
}

/// How a QP differs from an RC one that has both queues on the first CQ.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape<'a> {
    pub(crate) datagram: bool,
    pub(crate) signal_all: bool,
    pub(crate) receive_cq: Option<&'a Cq>,
    pub(crate) srq: Option<&'a Srq>,
}

/// A device, with a PD.
pub(crate) struct Rig {
    pd: Owned<bindings::ib_pd>,
    device: Registration<'static, Fake>,
    parent: Option<(
        faux::Registration,
        KBox<Opaque<bindings::device_dma_parameters>>,
    )>,
}

impl Rig {
    pub(crate) fn software() -> Result<Self> {
        Self::with(&Fake::new()?, Fake::options()?)
    }

    pub(crate) fn with(fake: &Fake, options: Options<'_, Fake>) -> Result<Self> {
        Self::open(Registration::software(
            new_parent()?,
            fake.clone(),
            options,
        )?)
    }

    /// A device with a parent, whose consumers would give it DMA addresses.
    pub(crate) fn hardware() -> Result<Self> {
        let limits = KBox::new(Opaque::zeroed(), GFP_KERNEL)?;
        let parent = new_parent()?;
        let bound: &Device<Bound> = parent.as_ref().as_ref();
        let bound = ptr::from_ref(bound);
        // SAFETY: `Device` wraps a C structure that only we use, and the limits outlive it.
        unsafe { (*bound.cast::<bindings::device>().cast_mut()).dma_parms = limits.get() };
        // SAFETY: The parent does not move with its registration, which a rig drops last.
        let bound = unsafe { &*bound };
        // SAFETY: The rig drops the device before its parent, and there is no DMA.
        let device = unsafe { Registration::new(bound, Fake::new()?, Fake::options()?) }?;
        let mut rig = Self::open(device)?;
        rig.parent = Some((parent, limits));
        Ok(rig)
    }

    /// Makes the QPs and regions that follow those of another module. There must be none yet.
    pub(crate) fn of_another_consumer(mut self) -> Result<Self> {
        self.pd = Self::alloc_pd(&self.device, c"other")?;
        Ok(self)
    }

    fn alloc_pd(
        device: &Registration<'static, Fake>,
        consumer: &'static CStr,
    ) -> Result<Owned<bindings::ib_pd>> {
        // SAFETY: The device is registered, and the name is static.
        let pd = unsafe { bindings::__ib_alloc_pd(device.as_raw(), 0, consumer.as_char_ptr()) };
        own(device.provider(), pd, bindings::ib_dealloc_pd_user)
    }

    fn open(device: Registration<'static, Fake>) -> Result<Self> {
        static NAME: &CStr = c"fake";

        Ok(Self {
            pd: Self::alloc_pd(&device, NAME)?,
            device,
            parent: None,
        })
    }

    pub(crate) fn fake(&self) -> &Fake {
        self.device.provider()
    }

    pub(crate) fn ops(&self) -> &bindings::ib_device_ops {
        // SAFETY: The borrow keeps the device alive, and its operations no longer change.
        unsafe { &(*self.device.as_raw()).ops }
    }

    /// How often the handlers have been called since the last time that this was asked.
    pub(crate) fn heard(&self) -> i32 {
        self.fake().0.heard.xchg(0, Relaxed)
    }

    fn context(&self) -> *mut c_void {
        self.fake().0.heard.as_ptr().cast()
    }

    /// Makes a region of all memory.
    pub(crate) fn expose(&self, access: impl Into<AccessFlags>) -> Result<Owned<bindings::ib_mr>> {
        let (create, destroy) = self.ops().get_dma_mr.zip(self.ops().dereg_mr).ok_or(EIO)?;
        // SAFETY: The PD is alive, and of this device.
        let raw = unsafe { create(self.pd.raw, u32::from(access.into()) as c_int) };
        own(self.fake(), raw, destroy)
    }

    pub(crate) fn create_cq(&self) -> Result<Owned<bindings::ib_cq>> {
        let mut attr = bindings::ib_cq_init_attr::blank();
        attr.cqe = 1;
        let (device, context, name) = (self.device.as_raw(), self.context(), c"fake".as_char_ptr());
        // SAFETY: The device is registered, the context suits `count`, and the name is static.
        let raw = unsafe {
            bindings::__ib_create_cq(device, Some(count), Some(count), context, &attr, name)
        };
        own(self.fake(), raw, bindings::ib_destroy_cq_user)
    }

    pub(crate) fn create_srq(&self) -> Result<Owned<bindings::ib_srq>> {
        let mut attr = bindings::ib_srq_init_attr::blank();
        attr.event_handler = Some(count);
        attr.srq_context = self.context();
        // SAFETY: The PD is alive, and the context suits `count`.
        let raw =
            unsafe { bindings::ib_create_srq_user(self.pd.raw, &mut attr, null_mut(), null_mut()) };
        own(self.fake(), raw, bindings::ib_destroy_srq_user)
    }

    pub(crate) fn create_qp(&self, cq: &Cq, shape: Shape<'_>) -> Result<Owned<bindings::ib_qp>> {
        let mut attr = bindings::ib_qp_init_attr::blank();
        attr.event_handler = Some(count);
        attr.qp_context = self.context();
        attr.send_cq = cq.object.raw;
        attr.recv_cq = shape.receive_cq.unwrap_or(cq).object.raw;
        attr.srq = shape.srq.map_or(null_mut(), |srq| srq.object.raw);
        attr.qp_type = if shape.datagram {
            QpType::Ud
        } else {
            QpType::Rc
        } as u32;
        if !shape.signal_all {
            attr.sq_sig_type = bindings::IB_SIGNAL_REQ_WR;
        }
        // SAFETY: The objects are alive, the context suits `count`, and the name is static.
        let raw =
            unsafe { bindings::ib_create_qp_kernel(self.pd.raw, &mut attr, c"fake".as_char_ptr()) };
        own(self.fake(), raw, bindings::ib_destroy_qp_user)
    }

    /// Runs `create`, and keeps the handle that `pick` finds in the provider's call.
    fn hold<H, C>(
        &self,
        pick: fn(Call<'_, '_>) -> Option<H>,
        create: impl FnOnce() -> Result<Owned<C>>,
    ) -> Result<Held<H, C>> {
        let mut handle = None;
        let script = |call: Call<'_, '_>| pick(call).map(|it| handle = Some(it)).ok_or(EIO);
        let object = self.fake().during(script, create)?;
        let handle = handle.ok_or(EIO)?;
        Ok(Held { handle, object })
    }

    pub(crate) fn cq(&self) -> Result<Cq> {
        let pick = |call: Call<'_, '_>| match call {
            Call::CreateCq(notifier) => Some(notifier),
            _ => None,
        };
        self.hold(pick, || self.create_cq())
    }

    pub(crate) fn srq(&self) -> Result<Srq> {
        let pick = |call: Call<'_, '_>| match call {
            Call::CreateSrq(notifier) => Some(notifier),
            _ => None,
        };
        self.hold(pick, || self.create_srq())
    }

    /// Makes a QP, and takes it out of reset.
    pub(crate) fn qp(&self, cq: &Cq, shape: Shape<'_>) -> Result<Qp> {
        let pick = |call: Call<'_, '_>| match call {
            Call::CreateQp(request) => Some(request.handle),
            _ => None,
        };
        let qp = self.hold(pick, || self.create_qp(cq, shape))?;
        qp.modify(QpState::Init, || Ok(()))?;
        qp.modify(QpState::Rtr, || Ok(()))?;
        Ok(qp)
    }
}

fn new_parent() -> Result<faux::Registration> {
    static COUNT: Atomic<u32> = Atomic::new(0);

    let name = CString::try_from_fmt(fmt!("rdma-fake{}", COUNT.fetch_add(1, Relaxed)))?;
    faux::Registration::new(&name, None)
}

/// Takes the result of a verb that creates what `destroy` ends.
fn own<C>(fake: &Fake, raw: *mut C, destroy: Destroy<C>) -> Result<Owned<C>> {
    // INVARIANT: Each caller in this file passes such a pair.
    Ok(Owned {
        raw: from_err_ptr(raw)?,
        destroy,
        fake: fake.clone(),
    })
}

/// What a poll has given to the consumer: the QP, the ID, and the opcode and length or the failure.
pub(crate) type Polled = Option<(*mut bindings::ib_qp, u64, Result<(u32, u32), Failure>)>;

impl Cq {
    /// Polls for one completion, which `provider` may write.
    pub(crate) fn poll(
        &self,
        mut provider: impl FnMut(Slot<'_, '_>) -> Report,
    ) -> Result<(Report, Polled)> {
        let (cq, mut report, mut wc) = (self.object.raw, None, bindings::ib_wc::blank());
        let script = |call: Call<'_, '_>| {
            if let Call::Poll(completions) = call {
                report = completions.slot().map(&mut provider);
            }
            Ok(())
        };
        // SAFETY: The CQ is alive, and so is its device.
        let poll = unsafe { (*(*cq).device).ops.poll_cq }.ok_or(EIO)?;
        // SAFETY: The CQ is alive, and there is room for one completion.
        let verb = || unsafe { poll(cq, 1, &mut wc) };
        self.object.fake.set_pending();
        let count = self.object.fake.during(script, verb);
        let outcome = match wc.status {
            bindings::IB_WC_SUCCESS => Ok((wc.opcode, wc.byte_len)),
            status => Err(status.try_into()?),
        };
        // SAFETY: Any bytes are an ID.
        let id = unsafe { *wc.__bindgen_anon_1.wr_id };
        Ok((
            report.ok_or(EIO)?,
            (count == 1).then_some((wc.qp, id, outcome)),
        ))
    }

    pub(crate) fn arm(&self, flags: bindings::ib_cq_notify_flags) -> Result<c_int> {
        // SAFETY: The CQ is alive, and so is its device.
        let arm = unsafe { (*(*self.object.raw).device).ops.req_notify_cq }.ok_or(EIO)?;
        // SAFETY: The CQ is alive.
        Ok(unsafe { arm(self.object.raw, flags) })
    }
}

/// The error of a post, and the place in its list of the request that was refused.
pub(crate) type Posted = Result<(), (Error, usize)>;

type Post<C, W> = Option<unsafe extern "C" fn(*mut C, *const W, *mut *const W) -> c_int>;

impl<C> Owned<C> {
    /// Links the requests of `list`, each of which starts with a `W`, and posts them.
    fn post<R, W>(
        &self,
        post: Post<C, W>,
        list: &mut [R],
        script: impl FnMut(Call<'_, '_>) -> Result,
    ) -> Posted {
        let (post, first, mut refused) = (post.ok_or((EIO, 0))?, list.as_mut_ptr(), ptr::null());
        for index in 1..list.len() {
            let (link, next) = (first.wrapping_add(index - 1), first.wrapping_add(index));
            // SAFETY: The element is in the list, and starts with the pointer to its successor.
            unsafe { link.cast::<*mut R>().write(next) };
        }
        // SAFETY: The object is alive, and the list is whole.
        let verb = || unsafe { post(self.raw, first.cast(), &mut refused) };
        to_result(self.fake.during(script, verb)).map_err(|error| {
            (
                error,
                refused.addr().wrapping_sub(first.addr()) / size_of::<R>(),
            )
        })
    }

    fn receive(
        &self,
        post: Post<C, bindings::ib_recv_wr>,
        list: &mut [bindings::ib_recv_wr],
        mut provider: impl FnMut(&mut ReceiveRequests<'_>) -> Result,
    ) -> Posted {
        self.post(post, list, |call| match call {
            Call::Receive(requests) => provider(requests),
            _ => Err(EIO),
        })
    }
}

impl Srq {
    pub(crate) fn receive(
        &self,
        list: &mut [bindings::ib_recv_wr],
        provider: impl FnMut(&mut ReceiveRequests<'_>) -> Result,
    ) -> Posted {
        // SAFETY: The SRQ is alive, and so is its device.
        let post = unsafe { (*(*self.object.raw).device).ops.post_srq_recv };
        self.object.receive(post, list, provider)
    }
}

impl Qp {
    fn ops(&self) -> &bindings::ib_device_ops {
        // SAFETY: The QP is alive, and so is its device.
        unsafe { &(*(*self.object.raw).device).ops }
    }

    pub(crate) fn send(
        &self,
        list: &mut [bindings::ib_atomic_wr],
        mut provider: impl FnMut(&mut SendRequests<'_, ()>) -> Result,
    ) -> Posted {
        self.object
            .post(self.ops().post_send, list, |call| match call {
                Call::Send(requests) => provider(requests),
                _ => Err(EIO),
            })
    }

    pub(crate) fn receive(
        &self,
        list: &mut [bindings::ib_recv_wr],
        provider: impl FnMut(&mut ReceiveRequests<'_>) -> Result,
    ) -> Posted {
        self.object.receive(self.ops().post_recv, list, provider)
    }

    pub(crate) fn modify(&self, to: QpState, mut provider: impl FnMut() -> Result) -> Result {
        let (mut attr, mask) = (
            bindings::ib_qp_attr::blank(),
            bindings::IB_QP_STATE as c_int,
        );
        attr.qp_state = to as u32;
        // SAFETY: The QP is alive, and the mask names what is set.
        let verb = || unsafe { bindings::ib_modify_qp(self.object.raw, &mut attr, mask) };
        to_result(self.object.fake.during(|_| provider(), verb))
    }

    pub(crate) fn success(&self, id: u64, opcode: bindings::ib_wc_opcode, length: u32) -> Polled {
        Some((self.object.raw, id, Ok((opcode, length))))
    }

    pub(crate) fn failure(&self, id: u64, failure: Failure) -> Polled {
        Some((self.object.raw, id, Err(failure)))
    }
}

/// A signaled send request. It is an `ib_atomic_wr`, which has room for an `ib_rdma_wr` too.
pub(crate) fn send(
    id: u64,
    opcode: bindings::ib_wr_opcode,
    list: &[Sge],
) -> bindings::ib_atomic_wr {
    let mut raw = bindings::ib_atomic_wr::blank();
    raw.wr.__bindgen_anon_1.wr_id = ManuallyDrop::new(id);
    (raw.wr.opcode, raw.wr.send_flags) = (opcode, bindings::IB_SEND_SIGNALED as c_int);
    (raw.wr.sg_list, raw.wr.num_sge) = (list.as_ptr().cast_mut().cast(), list.len() as c_int);
    raw
}

pub(crate) fn receive(id: u64, list: &[Sge]) -> bindings::ib_recv_wr {
    let mut raw = bindings::ib_recv_wr::blank();
    raw.__bindgen_anon_1.wr_id = ManuallyDrop::new(id);
    (raw.sg_list, raw.num_sge) = (list.as_ptr().cast_mut().cast(), list.len() as c_int);
    raw
}

/// An entry that has only a length.
pub(crate) fn bytes(length: u32) -> Sge {
    Sge {
        length,
        ..Sge::default()
    }
}

/// What a provider says of a message.
pub(crate) fn message(length: u32) -> Received {
    Received {
        arrival: Arrival::Send,
        length,
        source_qpn: 3,
        slid: 4,
        pkey_index: 0,
        sl: 5,
        path_bits: 6,
        grh: false,
        checksum_ok: false,
    }
}

/// The body of a provider's `post` that moves every request into `$queue`.
macro_rules! take_all {
    ($queue:expr) => {
        |requests| {
            let mut posting = $queue.post(requests)?;
            while let Some(next) = posting.next_request()? {
                next.commit();
            }
            Ok(())
        }
    };
}
pub(crate) use take_all;
