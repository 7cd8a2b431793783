// SPDX-License-Identifier: GPL-2.0

//! A provider for tests, which does whatever the running test tells it to.
//!
//! A test plays both sides. It calls a verb of the core as a [`consumer`], and lends a closure that
//! the crate's real callback then reaches in the provider's place.

pub(crate) mod consumer;

use core::{
    mem::{
        replace,
        transmute, //
    },
    ptr, //
};

use kernel::{
    new_spinlock,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            AtomicFlag,
            Relaxed, //
        },
        Arc,
        SpinLock, //
    },
};

use crate::{
    ah::AhOps,
    completion::Completions,
    context::ContextOps,
    cq::{
        CqNotifier,
        CqOps,
        CqRequest, //
    },
    device::{
        Attributes,
        DeviceOps,
        Identity,
        Options, //
    },
    mad::{
        Mad,
        MadOps,
        MadRequest,
        Outcome, //
    },
    mr::{
        AccessFlags,
        MrOps,
        NewMr, //
    },
    multicast::MulticastOps,
    pd::PdOps,
    port::{
        Gid,
        PortOps,
        PortStatus,
        TableLengths, //
    },
    qp::{
        NewQp,
        QpChange,
        QpOps,
        QpRequest, //
    },
    request::{
        ReceiveRequests,
        SendRequests, //
    },
    srq::{
        SrqNotifier,
        SrqOps,
        SrqRequest,
        SrqSize, //
    },
    user::User,
    Name, //
};

/// What the provider has been called for, with what it was given.
pub(crate) enum Call<'a, 'b> {
    QueryDevice(&'a mut Attributes),
    CreateCq(CqNotifier),
    CreateQp(QpRequest<'a, Fake>),
    CreateSrq(SrqNotifier),
    Modify,
    Destroy,
    Send(&'a mut SendRequests<'b, ()>),
    Receive(&'a mut ReceiveRequests<'b>),
    Poll(&'a mut Completions<'b>),
    Mad(&'a MadRequest<'b>),
}

type Script<'s> = dyn FnMut(Call<'_, '_>) -> Result + 's;

/// # Invariants
///
/// The pointer is to the script of a running [`Fake::during`], and nobody else has it.
struct Lent(*mut Script<'static>);

// SAFETY: Another task runs a script only while the test that has lent it waits for that task.
unsafe impl Send for Lent {}

#[pin_data]
struct Shared {
    #[pin]
    script: SpinLock<Option<Lent>>,
    /// How often a handler of the consumer has been called.
    heard: Atomic<i32>,
    /// Whether the next poll, of any CQ, reaches the script.
    pending: AtomicFlag,
}

/// The provider. Its clones share their script.
#[derive(Clone)]
pub(crate) struct Fake(Arc<Shared>);

impl Fake {
    pub(crate) fn new() -> Result<Self> {
        let shared = pin_init!(Shared {
            script <- new_spinlock!(None),
            heard: Atomic::new(0),
            pending: AtomicFlag::new(false),
        });
        Arc::pin_init(shared, GFP_KERNEL).map(Self)
    }

    pub(crate) fn options<'a>() -> Result<Options<'a, Self>> {
        // SAFETY: Null stands for code that is never unloaded, and no device outlasts its test.
        static MODULE: ThisModule = unsafe { ThisModule::from_ptr(ptr::null_mut()) };

        Ok(Options::new(&MODULE, Name::numbered(c"fake")?))
    }

    /// Has `script` answer the calls that `verb` causes. Other calls do nothing, and succeed.
    pub(crate) fn during<T>(
        &self,
        mut script: impl FnMut(Call<'_, '_>) -> Result,
        verb: impl FnOnce() -> T,
    ) -> T {
        // SAFETY: Only the lifetime changes, and the pointer is taken back below.
        let script = unsafe { transmute::<*mut Script<'_>, *mut Script<'static>>(&raw mut script) };
        // INVARIANT: This call is running.
        let outer = self.swap(Some(Lent(script)));
        let result = verb();
        self.swap(outer);
        result
    }

    /// Makes the CQs seem to have a completion, until one of them is polled.
    pub(crate) fn set_pending(&self) {
        self.0.pending.store(true, Relaxed);
    }

    fn swap(&self, script: Option<Lent>) -> Option<Lent> {
        replace(&mut self.0.script.lock(), script)
    }

    fn play(&self, call: Call<'_, '_>) -> Result {
        let Some(script) = self.swap(None) else {
            return Ok(());
        };
        // SAFETY: By the type invariant the script is ours. `during` is waiting for its verb.
        let result = unsafe { (*script.0)(call) };
        self.swap(Some(script));
        result
    }
}

impl DeviceOps for Fake {
    fn identity(&self) -> Identity {
        Identity {
            node_guid: 1,
            node_description: [0; _],
            ports: 1,
            tables: TableLengths { gids: 1, pkeys: 1 },
            completion_vectors: 1,
            srq: true,
        }
    }

    fn query_device(&self) -> Result<Attributes> {
        let mut attributes = Attributes {
            max_sges: 1,
            ..Attributes::default()
        };
        self.play(Call::QueryDevice(&mut attributes))?;
        Ok(attributes)
    }
}

impl PortOps for Fake {
    fn query_port(&self, _: u8) -> Result<PortStatus> {
        Ok(PortStatus::default())
    }

    fn query_gid(&self, _: u8, _: u16) -> Result<Gid> {
        Ok([1; _])
    }

    fn query_pkey(&self, _: u8, _: u16) -> Result<u16> {
        Ok(u16::MAX)
    }
}

impl ContextOps for Fake {
    type Context = ();
}

impl AhOps for Fake {
    type Ah = ();
}

impl PdOps for Fake {
    type Pd = ();

    fn create_pd(&self, _: Option<User<'_, ()>>) -> Result {
        Ok(())
    }
}

impl MrOps for Fake {
    type Mr = ();

    fn create_dma_mr(&self, (): &(), _: AccessFlags) -> Result<NewMr<()>> {
        let (data, lkey, rkey) = ((), 0, 0);
        Ok(NewMr { data, lkey, rkey })
    }
}

impl CqOps for Fake {
    type Cq = ();

    const MISSES_EVENTS: bool = true;

    fn create_cq(&self, request: CqRequest<'_, Self>) -> Result<((), u32)> {
        Ok((
            self.play(Call::CreateCq(request.notifier))?,
            request.entries,
        ))
    }

    fn stop_cq(&self, (): &()) {
        let _ = self.play(Call::Destroy);
    }

    fn is_cq_empty(&self, (): &()) -> bool {
        !self.0.pending.load(Relaxed)
    }

    fn poll_cq(&self, (): &(), completions: &mut Completions<'_>) -> Result {
        self.0.pending.store(false, Relaxed);
        self.play(Call::Poll(completions))
    }

    fn arm_cq(&self, (): &(), _: bool) -> Result {
        Ok(())
    }
}

impl SrqOps for Fake {
    type Srq = ();

    fn create_srq(&self, request: SrqRequest<'_, Self>) -> Result<((), SrqSize)> {
        Ok((self.play(Call::CreateSrq(request.notifier))?, request.size))
    }

    fn destroy_srq(&self, (): ()) {
        let _ = self.play(Call::Destroy);
    }

    fn post_srq_receive(&self, (): &(), requests: &mut ReceiveRequests<'_>) -> Result {
        self.play(Call::Receive(requests))
    }
}

impl QpOps for Fake {
    type Qp = ();

    fn create_qp(&self, request: QpRequest<'_, Self>) -> Result<NewQp<()>> {
        Ok(NewQp {
            number: 2,
            capacity: request.capacity,
            data: self.play(Call::CreateQp(request))?,
        })
    }

    fn modify_qp(&self, (): &(), _: &QpChange) -> Result {
        self.play(Call::Modify)
    }

    fn destroy_qp(&self, (): ()) {
        let _ = self.play(Call::Destroy);
    }

    fn post_send(&self, (): &(), requests: &mut SendRequests<'_, ()>) -> Result {
        self.play(Call::Send(requests))
    }

    fn post_receive(&self, (): &(), requests: &mut ReceiveRequests<'_>) -> Result {
        self.play(Call::Receive(requests))
    }
}

impl MadOps for Fake {
    fn process_mad(&self, request: &MadRequest<'_>, _: &mut Mad) -> Result<Outcome> {
        self.play(Call::Mad(request)).map(|()| Outcome::Consumed)
    }
}

impl MulticastOps for Fake {
    fn attach_multicast(&self, _: u32, _: &Gid, _: u16) -> Result {
        Err(ENOSPC)
    }

    fn detach_multicast(&self, _: u32, _: &Gid, _: u16) -> Result {
        Err(ENOENT)
    }
}
