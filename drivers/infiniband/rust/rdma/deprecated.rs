// SPDX-License-Identifier: GPL-2.0

//! What earlier releases offered, and has been superseded or found unsound.
//!
//! `--cfg rdma_no_deprecated` leaves this file out. The crate is sound only without it.

#![allow(deprecated)]

use kernel::{
    device::Bound,
    pci,
    prelude::*, //
};

use crate::{
    c_enum::c_enum,
    completion::{
        Completions,
        Failure,
        Received,
        Sent,
        Slot, //
    },
    context::BarRange,
    device::{
        self,
        DeviceOps,
        Options,
        UserLibrary, //
    },
    event::DeviceNotifier,
    mad::MadOps,
    mr::MrOps,
    multicast::MulticastOps,
    port::PortOps,
    qp::{
        QpHandle,
        QpOps, //
    },
    request::{
        List,
        ReceiveRequest,
        ReceiveRequests,
        SendRequest,
        SendRequests, //
    },
    Name,
    Placement, //
};

/// A provider, or its data for an object. The core uses both from any thread.
///
/// With `--cfg rdma_no_deprecated` it need not be `'static`.
pub trait Data: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Data for T {}

/// A type that implements all the operations of a device.
#[deprecated = "a device needs only `BaseOps`"]
pub trait Provider: DeviceOps + PortOps + MadOps + MrOps + MulticastOps + QpOps {}

impl<P: DeviceOps + PortOps + MadOps + MrOps + MulticastOps + QpOps> Provider for P {}

c_enum! {
    /// The number by which user space matches a device to its library.
    #[deprecated = "`UserLibrary` takes any number"]
    pub enum DriverId {
        /// No library.
        Unknown = RDMA_DRIVER_UNKNOWN,
        /// `libmthca`.
        Mthca = RDMA_DRIVER_MTHCA,
    }
}

/// The interface between a provider and its user-space library.
#[derive(Clone, Copy)]
#[deprecated = "superseded by `UserLibrary`"]
pub struct UserAbi {
    /// Which library it is.
    pub driver: DriverId,
    /// The version of the driver-specific structures.
    pub version: u32,
    /// Whether the library predates driver numbers, and must find its devices in other ways.
    pub legacy_binding: bool,
}

/// The items of [`DeviceOps`] that only [`Registration`] reads.
macro_rules! device_ops {
    () => {
        /// The interface to user space.
        #[deprecated = "superseded by `Options::user_verbs`"]
        #[allow(deprecated)]
        const USER_ABI: UserAbi = UserAbi {
            driver: DriverId::Unknown,
            version: 0,
            legacy_binding: false,
        };

        /// The files to add to the device's sysfs directory.
        #[deprecated = "superseded by `Options::attributes`"]
        const ATTRIBUTES: &'static [$crate::sysfs::Attribute<Self>] = &[];

        /// The device that does the DMA. Lending it shows that it is bound while the provider
        /// lives.
        #[deprecated = "`device::Registration` borrows the parent itself"]
        fn parent(&self) -> &::kernel::device::Device<::kernel::device::Bound> {
            ::kernel::build_error!("`rdma::Registration` needs `DeviceOps::parent`")
        }
    };
}
pub(crate) use device_ops;

/// The item of [`ContextOps`](crate::context::ContextOps) to which `map` falls back.
macro_rules! context_ops {
    () => {
        /// Chooses what `mmap` on the context's file maps, whatever the offset.
        ///
        /// The call fails with `EINVAL` unless the process asks for one shared page.
        #[deprecated = "superseded by `map`"]
        #[allow(deprecated)]
        fn mmap(&self, _context: &Self::Context) -> Result<BarPage<'_>> {
            Err(EOPNOTSUPP)
        }
    };
}
pub(crate) use context_ops;

/// A page of a BAR, for a process to map uncached.
#[deprecated = "superseded by `BarRange`"]
pub struct BarPage<'a>(BarRange<'a>);

impl<'a> BarPage<'a> {
    /// Picks page number `page`. Fails with `EINVAL` unless the BAR has that page of memory.
    pub fn new(device: &'a pci::Device<Bound>, bar: u32, page: usize) -> Result<Self> {
        BarRange::new(device, bar, page..page.saturating_add(1)).map(Self)
    }
}

impl<'a> From<BarPage<'a>> for BarRange<'a> {
    fn from(page: BarPage<'a>) -> Self {
        page.0
    }
}

/// A registered device. Dropping it destroys all the device's objects, and then the provider.
#[deprecated = "unsound, as it hides the obligations of DMA: use `device::Registration`"]
pub struct Registration<P: Provider>(device::Registration<'static, P>);

impl<P: Provider> Registration<P> {
    /// Registers a device in the host's namespace, as [`Self::new_at`] does.
    pub fn new(
        module: &'static ThisModule,
        name: &Name,
        provider: P,
        notifier: DeviceNotifier,
    ) -> Result<Self> {
        Self::new_at(module, &(*name).into(), provider, notifier)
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
        let library = UserLibrary {
            driver_id: P::USER_ABI.driver as u32,
            abi_version: P::USER_ABI.version,
            legacy_binding: P::USER_ABI.legacy_binding,
        };
        let options = Options::new(module, *placement)
            .events(notifier)
            .user_verbs(library);
        let options = options.attributes(P::ATTRIBUTES).mad().traps().multicast();
        // SAFETY: The provider keeps its parent bound, and the registration uses that only until it
        // drops the provider.
        let parent = unsafe { &*core::ptr::from_ref(provider.parent()) };
        // SAFETY: Nothing is borrowed. The device's DMA is taken on trust, which is the
        // unsoundness.
        unsafe { device::Registration::new(parent, provider, options) }.map(Self)
    }

    /// See [`device::Registration::provider`].
    pub fn provider(&self) -> &P {
        self.0.provider()
    }

    /// See [`device::Registration::name`].
    pub fn name(&self) -> Name {
        self.0.name()
    }

    /// See [`device::Registration::unregister`].
    pub fn unregister(&mut self) -> Placement {
        self.0.unregister()
    }
}

impl Completions<'_> {
    /// Lets `work` have the array by value, which a function that is not inlined can keep in
    /// registers.
    #[deprecated = "superseded by `CqOps::is_cq_empty`"]
    #[inline]
    pub fn lend(&mut self, work: impl for<'b> FnOnce(Completions<'b>) -> Completions<'b>) {
        // INVARIANT: `self` is out of reach meanwhile, and `work` can only return what it is given.
        *self = work(Self { ..*self });
    }
}

impl Slot<'_, '_> {
    /// Reports a send request that succeeded.
    #[deprecated = "unsound, as it reports any request: use `work_queue::Completer`"]
    #[inline]
    pub fn sent(self, qp: &QpHandle, id: u64, sent: Sent) {
        self.write_sent(qp, id, sent);
    }

    /// Reports a receive request that succeeded.
    #[deprecated = "unsound, as it reports any request: use `work_queue::Completer`"]
    #[inline]
    pub fn received(self, qp: &QpHandle, id: u64, received: Received) {
        self.write_received(qp, id, received);
    }

    /// Reports a request that failed.
    #[deprecated = "unsound, as it reports any request: use `work_queue::Completer`"]
    #[inline]
    pub fn failed(self, qp: &QpHandle, id: u64, failure: Failure, vendor_error: u32) {
        self.write_failure(qp, id, failure, vendor_error);
    }
}

/// Takes the first request off `list`, and makes it the one that is blamed for an error.
#[inline]
fn advance<W, R>(list: &mut List<W>, view: impl FnOnce(&List<W>) -> R) -> Option<R> {
    if list.is_empty() {
        return None;
    }
    let (raw, request) = (list.next, view(list));
    // SAFETY: The list is not empty.
    unsafe { list.pop() };
    list.refused = raw;
    Some(request)
}

/// Deprecated: unsound, as a request can be read after it has completed. Use
/// [`WorkQueue::post`](crate::work_queue::WorkQueue).
impl<'a, A> Iterator for SendRequests<'a, A> {
    type Item = SendRequest<'a, A>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: The list is ours and not empty. The provider is trusted for the rest.
        advance(&mut self.list, |list| unsafe { SendRequest::first(list) })
    }
}

/// Deprecated: unsound, as a request can be read after it has completed. Use
/// [`WorkQueue::post`](crate::work_queue::WorkQueue).
impl<'a> Iterator for ReceiveRequests<'a> {
    type Item = ReceiveRequest<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: The list is not empty. The provider is trusted for the rest.
        advance(&mut self.list, |list| unsafe {
            ReceiveRequest::first(list)
        })
    }
}
