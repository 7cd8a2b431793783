// SPDX-License-Identifier: GPL-2.0

//! Registration of a provider with the RDMA core.

use core::marker::PhantomData;

use kernel::{
    error::to_result,
    new_mutex,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Mutex, //
    },
    types::Opaque, //
};

use crate::{
    ah,
    bindings,
    context,
    cq,
    device::{
        self,
        DeviceOps,
        NodeDescription, //
    },
    event::{
        Claim,
        DeviceNotifier, //
    },
    mad::{
        self,
        ClientUse,
        MadOps,
        TrapSender, //
    },
    mr::{
        self,
        MrOps, //
    },
    multicast::{
        self,
        MulticastOps, //
    },
    name::Name,
    namespace::{
        HeldNamespace,
        Namespace, //
    },
    object::Object,
    pd,
    port::{
        self,
        PortOps,
        TableLengths, //
    },
    qp::{
        self,
        QpOps, //
    },
    roster::Roster,
    srq,
    statistics,
    sysfs::Group, //
};

/// A type that implements all the operations of a device.
pub trait Provider: DeviceOps + PortOps + MadOps + MrOps + MulticastOps + QpOps {}

impl<P: DeviceOps + PortOps + MadOps + MrOps + MulticastOps + QpOps> Provider for P {}

/// Where a device is registered. An administrator can change both parts.
#[derive(Clone, Copy)]
pub struct Placement {
    /// Its name.
    pub name: Name,
    /// Its network namespace. The host's stands in for one that has gone.
    pub namespace: Namespace,
}

/// What this crate keeps for a device, whatever its provider.
#[pin_data]
struct Shared {
    notifier: Claim,
    /// The core sizes its caches by one answer and fills them by another, so both come from here.
    tables: TableLengths,
    counters: statistics::Names,
    /// The cookie of the device's namespace, which may be freed before unregistering returns.
    namespace: Atomic<u64>,
    _client: ClientUse,
    #[pin]
    roster: Roster,
    #[pin]
    traps: TrapSender,
    /// Keeps the core's copy of the node description equal to the provider's.
    #[pin]
    description: Mutex<()>,
}

#[repr(C)]
pub(crate) struct Header {
    device: Opaque<bindings::ib_device>,
    // The `Registration` owns what these point to.
    shared: *const Shared,
    pub(crate) roster: *const Roster,
}

pub(crate) type Device<P> = Object<Header, P>;

/// # Safety
///
/// `device` must belong to a [`Registration<P>`] that is not dropped completely during `'a`.
#[inline(always)]
pub(crate) unsafe fn provider<'a, P>(device: *mut bindings::ib_device) -> &'a P {
    // SAFETY: By the safety requirements and the invariants of `Registration`.
    unsafe { Device::<P>::data(device) }
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
unsafe fn shared<'a>(device: *mut bindings::ib_device) -> &'a Shared {
    // SAFETY: By the safety requirements and the invariants of `Registration`.
    unsafe { &*(*device.cast::<Header>()).shared }
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
pub(crate) unsafe fn trap_sender<'a>(device: *mut bindings::ib_device) -> &'a TrapSender {
    // SAFETY: By the safety requirements.
    unsafe { &shared(device).traps }
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
pub(crate) unsafe fn roster<'a>(device: *mut bindings::ib_device) -> &'a Roster {
    // SAFETY: By the safety requirements and the invariants of `Registration`.
    unsafe { &*(*device.cast::<Header>()).roster }
}

/// # Safety
///
/// `device` must belong to a [`Registration`].
pub(crate) unsafe fn table_lengths(device: *mut bindings::ib_device) -> TableLengths {
    // SAFETY: By the safety requirements.
    unsafe { shared(device) }.tables
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
pub(crate) unsafe fn counter_names<'a>(device: *mut bindings::ib_device) -> &'a statistics::Names {
    // SAFETY: By the safety requirements.
    unsafe { &shared(device).counters }
}

/// Whether a device belongs to a [`Registration`].
///
/// # Safety
///
/// `device` must be valid, and have its operations.
pub(crate) unsafe fn is_ours(device: *mut bindings::ib_device) -> bool {
    // SAFETY: By the safety requirements.
    let theirs = unsafe { (*device).ops.enable_driver };
    theirs.is_some_and(|theirs| core::ptr::fn_addr_eq(theirs, ENABLE))
}

/// In a static, since two mentions of a function need not give one address.
static ENABLE: unsafe extern "C" fn(*mut bindings::ib_device) -> c_int = enable;

/// Runs before the clients are added, at registration and after each move to another namespace.
/// Ports come up before `ib_register_device` returns, so events are let through from here on.
///
/// # Safety
///
/// Only the core may call this, as `enable_driver` of a [`Registration`].
unsafe extern "C" fn enable(device: *mut bindings::ib_device) -> c_int {
    // SAFETY: The core passes our device.
    let shared = unsafe { shared(device) };
    // SAFETY: Whoever registers or moves the device holds its namespace, and a move needs the lock
    // of the list of devices, which the caller holds.
    let namespace = unsafe { Namespace::of(device) };
    shared.namespace.store(namespace.cookie, Relaxed);
    // SAFETY: The core has set up its caches, and the registration closes the notifier before it
    // frees the device.
    unsafe { shared.notifier.open(device) };
    0
}

/// Updates the core's copy of the node description, if `accept` succeeds.
///
/// # Safety
///
/// `device` must belong to a [`Registration`].
pub(crate) unsafe fn store_node_description(
    device: *mut bindings::ib_device,
    description: &NodeDescription,
    accept: impl FnOnce() -> Result,
) -> Result {
    // SAFETY: By the safety requirements.
    let _guard = unsafe { shared(device) }.description.lock();
    accept()?;
    // SAFETY: The lock excludes other writers. The core's readers accept a mixture of two texts.
    unsafe { (&raw mut (*device).node_desc).write_volatile(*description) };
    Ok(())
}

/// A registered device. Dropping it destroys all the device's objects, and then the provider.
///
/// # Invariants
///
/// `device` is an allocated `Device<P>` with its data initialised, whose header points to
/// `shared` and its roster, and whose operations are those of `P`. `registered` says whether the
/// core has it.
pub struct Registration<P: Provider> {
    device: *mut bindings::ib_device,
    registered: bool,
    shared: Pin<KBox<Shared>>,
    attributes: Group<P>,
    /// `attributes` alone would make the type contravariant, though it owns a `P`.
    _provider: PhantomData<P>,
}

// SAFETY: The provider is `Send`, and any thread may unregister a device.
unsafe impl<P: Provider> Send for Registration<P> {}
// SAFETY: The provider is `Sync`, and nothing else is changed through a shared reference.
unsafe impl<P: Provider> Sync for Registration<P> {}

impl<P: Provider> Registration<P> {
    /// Registers a device in the host's namespace, as [`Self::new_at`] does.
    pub fn new(
        module: &'static ThisModule,
        name: &Name,
        provider: P,
        notifier: DeviceNotifier,
    ) -> Result<Self> {
        let placement = Placement {
            name: *name,
            namespace: Namespace::default(),
        };
        Self::new_at(module, &placement, provider, notifier)
    }

    /// Registers a device. The core and its clients call the provider before this returns.
    ///
    /// Fails with `ENFILE` if the name is taken.
    pub fn new_at(
        module: &'static ThisModule,
        placement: &Placement,
        provider: P,
        notifier: DeviceNotifier,
    ) -> Result<Self> {
        let identity = provider.identity();
        if identity.ports == 0 || identity.completion_vectors == 0 {
            return Err(EINVAL);
        }
        let namespace = placement.namespace.hold();
        let mut this = Self::allocate(provider, notifier, identity.tables, &namespace)?;
        // CAST: `Device` is a transparent wrapper of the C structure.
        let parent = core::ptr::from_ref(this.provider().parent())
            .cast::<bindings::device>()
            .cast_mut();

        // SAFETY: Nobody else knows the device yet, and the core leaves these fields to drivers.
        // The union's variants both start with the `struct device`.
        unsafe {
            let device = this.device;
            (*device).node_type = bindings::RDMA_NODE_IB_CA as u8;
            (*device).node_guid = identity.node_guid.to_be();
            (*device).node_desc = identity.node_description;
            (*device).phys_port_cnt = identity.ports.into();
            (*device).num_comp_vectors = identity.completion_vectors.into();
            (*(&raw mut (*device).__bindgen_anon_1).cast::<bindings::device>()).parent = parent;
            (*device).ops.owner = module.as_ptr();
            (*device).ops.device_group = this.attributes.as_ptr();
            Self::install(&mut (*device).ops, identity.srq);
        }

        let name = placement.name.as_ptr();
        // SAFETY: The device is complete, its namespace is held, the name is a harmless format, and
        // the provider keeps the parent bound.
        to_result(unsafe { bindings::ib_register_device(this.device, name, parent) })?;
        // INVARIANT: The call succeeded.
        this.registered = true;

        // The core carries on without a client that fails, even without the MAD layer.
        this.shared.traps.status()?;
        Ok(this)
    }

    fn allocate(
        provider: P,
        notifier: DeviceNotifier,
        tables: TableLengths,
        namespace: &HeldNamespace,
    ) -> Result<Self> {
        let notifier = notifier.claim()?;
        let attributes = Group::new(P::ATTRIBUTES)?;
        let counters = statistics::Names::new(P::COUNTERS)?;
        let shared = KBox::pin_init(
            try_pin_init!(Shared {
                notifier,
                tables,
                counters,
                namespace: Atomic::new(0),
                _client: ClientUse::new()?,
                roster <- Roster::new(),
                traps <- TrapSender::new(),
                description <- new_mutex!(()),
            }),
            GFP_KERNEL,
        )?;
        // SAFETY: The size is that of a type which starts with an `ib_device`. `new_at` holds the
        // namespace until the device is registered or freed.
        let device =
            unsafe { bindings::_ib_alloc_device(size_of::<Device<P>>(), namespace.as_ptr()) };
        if device.is_null() {
            return Err(ENOMEM);
        }
        // SAFETY: The allocation is a `Device<P>` that nobody else knows.
        unsafe {
            (*device.cast::<Header>()).shared = &raw const *shared;
            (*device.cast::<Header>()).roster = &raw const shared.roster;
            Device::<P>::init(device, provider);
        }
        // INVARIANT: By the above; the operations are not called before `new_at` has set them.
        Ok(Self {
            device,
            registered: false,
            shared,
            attributes,
            _provider: PhantomData,
        })
    }

    fn install(ops: &mut bindings::ib_device_ops, with_srq: bool) {
        ops.enable_driver = Some(ENABLE);
        device::install::<P>(ops);
        statistics::install::<P>(ops);
        port::install::<P>(ops);
        mad::install::<P>(ops);
        context::install::<P>(ops);
        pd::install::<P>(ops);
        ah::install::<P>(ops);
        mr::install::<P>(ops);
        cq::install::<P>(ops);
        qp::install::<P>(ops);
        multicast::install::<P>(ops);
        if with_srq {
            srq::install::<P>(ops);
        }
    }

    /// The provider.
    pub fn provider(&self) -> &P {
        // SAFETY: The device belongs to `self`, which the result borrows.
        unsafe { provider(self.device) }
    }

    /// The device's present name, under which a successor can be registered.
    ///
    /// An administrator can put a `%` in a name, which registration cannot, so it becomes `_`.
    pub fn name(&self) -> Name {
        // SAFETY: The device is alive. A rename may race with this, hence the volatile read.
        Name::from_raw(unsafe { (&raw const (*self.device).name).read_volatile() })
    }

    /// Takes the device away from its consumers, if that has not been done, and tells where it was.
    /// Nobody can rename it, move it or change its description afterwards.
    pub fn unregister(&mut self) -> Placement {
        self.shared.notifier.close();
        // INVARIANT: The flag is cleared as the core loses the device.
        if core::mem::take(&mut self.registered) {
            // SAFETY: By the type invariants the device is registered.
            unsafe { bindings::ib_unregister_device(self.device) };
        }
        let cookie = self.shared.namespace.load(Relaxed);
        Placement {
            name: self.name(),
            namespace: Namespace { cookie },
        }
    }
}

impl<P: Provider> Drop for Registration<P> {
    fn drop(&mut self) {
        self.unregister();
        // SAFETY: By the type invariants. Once the device is unregistered it has no consumers,
        // no files and no queued events, so only the handlers and the polling of leaked objects can
        // still call the provider, and `destroy_all` ends those.
        unsafe {
            let leaked = self.shared.roster.destroy_all();
            if leaked != 0 {
                let parent = self.provider().parent();
                dev_warn!(
                    parent,
                    "destroyed {leaked} objects that a consumer leaked\n"
                );
            }
            drop(Device::<P>::take(self.device));
            bindings::ib_dealloc_device(self.device);
        }
    }
}
