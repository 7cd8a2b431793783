// SPDX-License-Identifier: GPL-2.0

//! Where a device is registered, and which of the optional operations it offers.

use kernel::prelude::*;

use crate::{
    ah,
    bindings,
    context,
    cq,
    device,
    event::DeviceNotifier,
    mad::{
        self,
        MadOps, //
    },
    mr,
    multicast::{
        self,
        MulticastOps, //
    },
    name::Name,
    namespace::Namespace,
    pd,
    port,
    qp,
    srq,
    statistics,
    sysfs::Attribute,
    BaseOps, //
};

/// Where a device is registered. An administrator can change both parts.
#[derive(Clone, Copy)]
pub struct Placement {
    /// Its name.
    pub name: Name,
    /// Its network namespace. The host's stands in for one that has gone.
    pub namespace: Namespace,
}

impl From<Name> for Placement {
    /// Places a device in the host's namespace.
    fn from(name: Name) -> Self {
        Self {
            name,
            namespace: Namespace::default(),
        }
    }
}

/// The user-space library of a provider.
#[derive(Clone, Copy)]
pub struct UserLibrary {
    /// Its number in [`enum rdma_driver_id`](srctree/include/uapi/rdma/ib_user_ioctl_verbs.h).
    #[doc(alias = "rdma_driver_id")]
    pub driver_id: u32,
    /// The version of the driver-specific structures.
    pub abi_version: u32,
    /// Whether the library predates driver numbers, and must find its devices in other ways.
    pub legacy_binding: bool,
}

type Install = fn(&mut bindings::ib_device_ops);

/// How a device of a provider `P` is to be registered. It starts with nothing optional.
///
/// # Examples
///
/// ```
/// use kernel::prelude::*;
/// use rdma::{device::Options, event::DeviceNotifier, mad::MadOps, BaseOps, Name};
///
/// fn managed<'a, P: BaseOps + MadOps>(
///     module: &'static ThisModule,
///     notifier: &DeviceNotifier,
/// ) -> Result<Options<'a, P>> {
///     let options = Options::new(module, Name::numbered(c"hca")?);
///     Ok(options.events(notifier.clone()).mad().traps())
/// }
/// ```
pub struct Options<'a, P> {
    module: &'static ThisModule,
    pub(crate) placement: Placement,
    pub(crate) notifier: Option<DeviceNotifier>,
    pub(crate) attributes: &'a [Attribute<P>],
    pub(crate) traps: bool,
    library: Option<UserLibrary>,
    mad: Option<Install>,
    multicast: Option<Install>,
    /// The two functions above are for exactly this `P`.
    _provider: core::marker::PhantomData<fn(P) -> P>,
}

impl<'a, P: BaseOps> Options<'a, P> {
    /// For a device of `module`, which only the kernel's consumers can use, without management.
    pub fn new(module: &'static ThisModule, placement: impl Into<Placement>) -> Self {
        Self {
            module,
            placement: placement.into(),
            notifier: None,
            attributes: &[],
            traps: false,
            library: None,
            mad: None,
            multicast: None,
            _provider: core::marker::PhantomData,
        }
    }

    /// Passes the events of `notifier` on. Registration fails with `EBUSY` while that serves
    /// another device.
    pub fn events(mut self, notifier: DeviceNotifier) -> Self {
        self.notifier = Some(notifier);
        self
    }

    /// Adds files to the device's sysfs directory.
    pub fn attributes(mut self, attributes: &'a [Attribute<P>]) -> Self {
        self.attributes = attributes;
        self
    }

    /// Offers the device to processes.
    pub fn user_verbs(mut self, library: UserLibrary) -> Self {
        self.library = Some(library);
        self
    }

    /// Gives the ports subnet management, for which the core creates QP0 and QP1 on each.
    pub fn mad(mut self) -> Self
    where
        P: MadOps,
    {
        self.mad = Some(mad::install::<P>);
        self
    }

    /// Makes the agents behind [`mad::TrapSender`]. Registration then fails without [`Self::mad`].
    pub fn traps(mut self) -> Self {
        self.traps = true;
        self
    }

    /// Lets QPs join multicast groups.
    pub fn multicast(mut self) -> Self
    where
        P: MulticastOps,
    {
        self.multicast = Some(multicast::install::<P>);
        self
    }

    pub(crate) fn check(&self) -> Result {
        // These two unregister every device that has their number, and the core looks into rxe's.
        let foreign = [bindings::RDMA_DRIVER_RXE, bindings::RDMA_DRIVER_SIW];
        let impostor = self
            .library
            .is_some_and(|it| foreign.contains(&it.driver_id));
        if impostor || (self.traps && self.mad.is_none()) {
            return Err(EINVAL);
        }
        Ok(())
    }

    pub(crate) fn install(&self, ops: &mut bindings::ib_device_ops, with_srq: bool) {
        ops.owner = self.module.as_ptr();
        device::install::<P>(ops);
        statistics::install::<P>(ops);
        port::install::<P>(ops);
        pd::install::<P>(ops);
        ah::install::<P>(ops);
        mr::install::<P>(ops);
        cq::install::<P>(ops);
        qp::install::<P>(ops);
        if with_srq {
            srq::install::<P>(ops);
        }
        if let Some(library) = self.library {
            ops.driver_id = library.driver_id;
            ops.uverbs_abi_ver = library.abi_version;
            ops.set_uverbs_no_driver_id_binding(library.legacy_binding.into());
            context::install::<P>(ops);
        }
        for install in [self.mad, self.multicast].into_iter().flatten() {
            install(ops);
        }
    }
}

#[cfg(mthca_kunit)]
mod tests;
