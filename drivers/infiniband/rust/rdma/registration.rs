// SPDX-License-Identifier: GPL-2.0

//! Registration of a provider with the RDMA core.

use core::{
    marker::PhantomData,
    ptr, //
};

use kernel::{
    device::{
        Bound,
        Device as Parent, //
    },
    error::to_result,
    faux,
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
    bindings,
    device::NodeDescription,
    event::{
        Claim,
        DeviceNotifier, //
    },
    mad::{
        ClientUse,
        TrapSender, //
    },
    name::Name,
    namespace::{
        HeldNamespace,
        Namespace, //
    },
    object::Object,
    options::{
        Options,
        Placement, //
    },
    port::TableLengths,
    statistics,
    sysfs::Group,
    tracker::Tracker,
    BaseOps, //
};

/// What this crate keeps for a device, whatever its provider.
#[pin_data]
struct Shared {
    notifier: Option<Claim>,
    /// The core sizes its caches by one answer and fills them by another, so both come from here.
    tables: TableLengths,
    counters: statistics::Names,
    /// The cookie of the device's namespace, which may be freed before unregistering returns.
    namespace: Atomic<u64>,
    /// Keeps the agents for traps, if the device has any.
    client: Option<ClientUse>,
    #[pin]
    tracker: Tracker,
    #[pin]
    traps: TrapSender,
    /// Keeps the core's copy of the node description equal to the provider's.
    #[pin]
    description: Mutex<()>,
}

#[repr(C)]
pub(crate) struct Header {
    device: Opaque<bindings::ib_device>,
    /// The `Registration` owns this.
    shared: *const Shared,
}

pub(crate) type Device<P> = Object<Header, P>;

/// # Safety
///
/// `device` must belong to a [`Registration<P>`] that is not dropped completely during `'a`.
#[inline]
pub(crate) unsafe fn provider<'a, P>(device: *mut bindings::ib_device) -> &'a P {
    // SAFETY: A `Registration<P>` allocates a `Device<P>` and stores the provider. It takes that
    // out only when the core and every object have finished with the device.
    unsafe { Device::<P>::data(device) }
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
unsafe fn shared<'a>(device: *mut bindings::ib_device) -> &'a Shared {
    // SAFETY: The device starts with a `Header`. Its pointer is set before anyone sees the device,
    // to a box that the registration frees last.
    unsafe { &*(*device.cast::<Header>()).shared }
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
pub(crate) unsafe fn trap_sender<'a>(device: *mut bindings::ib_device) -> &'a TrapSender {
    // SAFETY: The requirements are those of `shared`.
    unsafe { &shared(device).traps }
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
pub(crate) unsafe fn tracker<'a>(device: *mut bindings::ib_device) -> &'a Tracker {
    // SAFETY: The requirements are the same.
    &unsafe { shared(device) }.tracker
}

/// # Safety
///
/// `device` must belong to a [`Registration`].
pub(crate) unsafe fn table_lengths(device: *mut bindings::ib_device) -> TableLengths {
    // SAFETY: The requirements are those of `shared`.
    unsafe { shared(device) }.tables
}

/// # Safety
///
/// `device` must belong to a [`Registration`] that is not dropped completely during `'a`.
pub(crate) unsafe fn counter_names<'a>(device: *mut bindings::ib_device) -> &'a statistics::Names {
    // SAFETY: The requirements are those of `shared`.
    unsafe { &shared(device).counters }
}

/// Whether a device belongs to a [`Registration`] that has asked for agents to send traps.
///
/// # Safety
///
/// `device` must be valid, and have its operations.
pub(crate) unsafe fn sends_traps(device: *mut bindings::ib_device) -> bool {
    // SAFETY: The device is valid, and its operations no longer change.
    let theirs = unsafe { (*device).ops.enable_driver };
    theirs.is_some_and(|theirs| core::ptr::fn_addr_eq(theirs, ENABLE))
        // SAFETY: Only a `Registration` has that operation.
        && unsafe { shared(device) }.client.is_some()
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
    // SAFETY: Whoever registers or moves the device holds its namespace. A move needs
    // `devices_rwsem` for writing, and `enable_device_and_get()` holds that for reading.
    let namespace = unsafe { Namespace::of(device) };
    shared.namespace.store(namespace.cookie, Relaxed);
    if let Some(notifier) = &shared.notifier {
        // SAFETY: The core has set up its caches, and the registration closes the notifier before
        // it frees the device.
        unsafe { notifier.open(device) };
    }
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
    // SAFETY: The device belongs to a registration, which outlasts this call.
    let _guard = unsafe { shared(device) }.description.lock();
    accept()?;
    // SAFETY: The lock excludes other writers. The core's readers accept a mixture of two texts.
    unsafe { (&raw mut (*device).node_desc).write_volatile(*description) };
    Ok(())
}

/// A registered device. Dropping it destroys all the device's objects, and then the provider.
///
/// It borrows the parent for `'bound`, so it goes before the driver is unbound.
///
/// In C: [`struct ib_device`](srctree/include/rdma/ib_verbs.h).
///
/// # Examples
///
/// A driver keeps the registration in the data that it has for as long as it is bound.
///
/// ```
/// use kernel::{
///     device::{Bound, Device},
///     prelude::*,
/// };
/// use rdma::{
///     device::{Options, Registration},
///     BaseOps, Name,
/// };
///
/// struct Data<'bound, P: BaseOps> {
///     _device: Registration<'bound, P>,
/// }
///
/// fn probe<'bound, P: BaseOps>(
///     module: &'static ThisModule,
///     parent: &'bound Device<Bound>,
///     provider: P,
/// ) -> Result<Data<'bound, P>> {
///     let options = Options::new(module, Name::numbered(c"hca")?);
///     // SAFETY: The driver core drops `Data` at unbinding. The provider makes the card let go of
///     // a queue or a region before it resets or drops that, and reports only what the card does.
///     let _device = unsafe { Registration::new(parent, provider, options) }?;
///     Ok(Data { _device })
/// }
/// ```
///
/// # Invariants
///
/// `device` is an allocated `Device<P>` with its data initialised, whose header points to `shared`,
/// and whose operations are those of `P`. `registered` says whether the core has it.
#[doc(alias = "ib_device")]
pub struct Registration<'bound, P: BaseOps> {
    device: *mut bindings::ib_device,
    registered: bool,
    parent: &'bound Parent<Bound>,
    /// Keeps the parent of a software device bound.
    faux: Option<faux::Registration>,
    shared: Pin<KBox<Shared>>,
    attributes: Group<P>,
    /// `attributes` alone would make the type contravariant, though it owns a `P`.
    _provider: PhantomData<P>,
}

// SAFETY: The provider is `Send`, and any thread may unregister a device.
unsafe impl<P: BaseOps> Send for Registration<'_, P> {}
// SAFETY: The provider is `Sync`, and nothing else is changed through a shared reference.
unsafe impl<P: BaseOps> Sync for Registration<'_, P> {}

impl<P: BaseOps + 'static> Registration<'static, P> {
    /// Registers a device that has no hardware, and moves its data with [`soft`](crate::soft).
    ///
    /// It has a `parent` all the same, since IPoIB reads that one's name. The core and its clients
    /// call the provider before this returns. Fails with `ENFILE` if the name is taken. As with
    /// any registration in the kernel, a module that leaks the result must never be unloaded.
    pub fn software(
        parent: faux::Registration,
        provider: P,
        options: Options<'_, P>,
    ) -> Result<Self> {
        let bound: &Parent<Bound> = parent.as_ref().as_ref();
        // SAFETY: The device does not move with `parent`, which is dropped after the only user of
        // this reference, whether that is the result or is dropped by a failure.
        let bound = unsafe { &*ptr::from_ref(bound) };
        // SAFETY: `P` borrows nothing, a leak keeps the parent bound, and there is no DMA.
        let mut this = unsafe { Self::register(bound, false, provider, options) }?;
        this.faux = Some(parent);
        Ok(this)
    }
}

impl<'bound, P: BaseOps> Registration<'bound, P> {
    /// Registers a device whose DMA is done by `parent`, as [`Self::software`] does one without.
    ///
    /// # Safety
    ///
    /// - The result must be dropped, and not leaked, before `'bound` or a borrow in `P` ends.
    /// - The device must access a request's buffers only as the request asks, and only until the
    ///   request has been retired, or its queue reset or dropped.
    /// - It must access other memory of a consumer only as a region allows, and only until that
    ///   region's data has been dropped.
    /// - It must report a message or an RDMA write only with the length that it has placed.
    /// - It must complete a QP's receives from an SRQ only from a move to RTR that succeeds, and
    ///   until it has said that the QP has reached its last WQE.
    #[doc(alias = "ib_register_device")]
    pub unsafe fn new(
        parent: &'bound Parent<Bound>,
        provider: P,
        options: Options<'_, P>,
    ) -> Result<Self> {
        // SAFETY: The requirements are our own.
        unsafe { Self::register(parent, true, provider, options) }
    }

    /// # Safety
    ///
    /// As for [`Self::new`].
    unsafe fn register(
        parent: &'bound Parent<Bound>,
        does_dma: bool,
        provider: P,
        options: Options<'_, P>,
    ) -> Result<Self> {
        let identity = provider.identity();
        if identity.ports == 0 || identity.completion_vectors == 0 {
            return Err(EINVAL);
        }
        options.check()?;
        let namespace = options.placement.namespace.hold();
        let mut this = Self::allocate(parent, provider, &options, identity.tables, &namespace)?;
        // CAST: `Device` is a transparent wrapper of the C structure.
        let parent = ptr::from_ref(parent).cast::<bindings::device>().cast_mut();
        let dma_device = if does_dma { parent } else { ptr::null_mut() };

        // SAFETY: Nobody else knows the device until it is registered, which ends this borrow.
        let device = unsafe { &mut *this.device };
        device.node_type = bindings::RDMA_NODE_IB_CA as u8;
        device.node_guid = identity.node_guid.to_be();
        device.node_desc = identity.node_description;
        device.phys_port_cnt = identity.ports.into();
        device.num_comp_vectors = identity.completion_vectors.into();
        // SAFETY: Both variants of the union start with the `struct device`.
        unsafe { (*(&raw mut device.__bindgen_anon_1).cast::<bindings::device>()).parent = parent };
        device.ops.device_group = this.attributes.as_ptr();
        device.ops.enable_driver = Some(ENABLE);
        options.install(&mut device.ops, identity.srq);

        let name = options.placement.name.as_ptr();
        // SAFETY: The device is complete, its namespace is held, the name is a harmless format, and
        // the parent stays bound until the drop has unregistered the device.
        to_result(unsafe { bindings::ib_register_device(this.device, name, dma_device) })?;
        // INVARIANT: The call succeeded.
        this.registered = true;

        // The core carries on without a client that fails, even without the MAD layer.
        this.shared.traps.status()?;
        Ok(this)
    }

    fn allocate(
        parent: &'bound Parent<Bound>,
        provider: P,
        options: &Options<'_, P>,
        tables: TableLengths,
        namespace: &HeldNamespace,
    ) -> Result<Self> {
        let notifier = options
            .notifier
            .clone()
            .map(DeviceNotifier::claim)
            .transpose()?;
        let attributes = Group::new(options.attributes)?;
        let counters = statistics::Names::new(P::COUNTERS)?;
        let shared = KBox::pin_init(
            try_pin_init!(Shared {
                notifier,
                tables,
                counters,
                namespace: Atomic::new(0),
                client: options.traps.then(ClientUse::new).transpose()?,
                tracker <- Tracker::new(),
                traps <- TrapSender::new(),
                description <- new_mutex!(()),
            }),
            GFP_KERNEL,
        )?;
        // SAFETY: The size is that of a type which starts with an `ib_device`. `register` holds the
        // namespace until the device is registered or freed.
        let device =
            unsafe { bindings::_ib_alloc_device(size_of::<Device<P>>(), namespace.as_ptr()) };
        if device.is_null() {
            return Err(ENOMEM);
        }
        // SAFETY: The allocation starts with a `Header`, and nobody else knows it.
        unsafe { (*device.cast::<Header>()).shared = &raw const *shared };
        // SAFETY: It is a whole `Device<P>`.
        unsafe { Device::<P>::init(device, provider) };
        // INVARIANT: By the above; the operations are not called before `register` has set them.
        Ok(Self {
            device,
            registered: false,
            parent,
            faux: None,
            shared,
            attributes,
            _provider: PhantomData,
        })
    }

    #[cfg(mthca_kunit)]
    pub(crate) fn as_raw(&self) -> *mut bindings::ib_device {
        self.device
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
        self.shared.notifier.iter().for_each(Claim::close);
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

impl<P: BaseOps> Drop for Registration<'_, P> {
    fn drop(&mut self) {
        self.unregister();
        // SAFETY: The provider is alive. An unregistered device has no consumers, no files and no
        // queued events, so only the handlers and the polling of leaked objects still use it.
        let leaked = unsafe { self.shared.tracker.destroy_all() };
        if leaked > 0 {
            dev_warn!(
                self.parent,
                "destroyed {leaked} objects that a consumer leaked\n"
            );
        }
        // SAFETY: By the type invariants the data is initialised, and no object is left to use it.
        drop(unsafe { Device::<P>::take(self.device) });
        // SAFETY: The device is allocated and not registered, and this is our last use of it.
        unsafe { bindings::ib_dealloc_device(self.device) };
    }
}
