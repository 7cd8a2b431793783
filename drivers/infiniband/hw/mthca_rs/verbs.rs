// SPDX-License-Identifier: GPL-2.0

//! The card as `ib_core` and user space see it.
//!
//! Each submodule implements the `rdma` trait for one kind of object on [`Verbs`].

mod abi;
mod ah;
mod context;
mod cq;
mod device;
mod mad;
mod mr;
mod multicast;
mod pd;
mod port;
mod qp;
mod rate;
mod resources;
mod srq;
mod tables;

use kernel::{
    module::this_module,
    prelude::*,
    sync::{
        atomic::Atomic,
        Arc, //
    },
};
use rdma::{
    device::{
        NodeDescription,
        Options,
        UserLibrary, //
    },
    Name,
    Placement, //
};

use self::{
    device::Node,
    multicast::Memberships,
    port::Ports,
    resources::Resources, //
};
use crate::{
    events::Events,
    hal::{
        AvTable,
        DynHal, //
    },
    hca::Hca,
    mcg::Multicast,
    mr::{
        MrTable,
        Pd, //
    },
    profile::MAX_PORTS, //
};

/// `libmthca`, whose number is `RDMA_DRIVER_MTHCA`.
const LIBRARY: UserLibrary = UserLibrary {
    driver_id: 5,
    abi_version: abi::VERSION,
    legacy_binding: true,
};

/// A running card, as a provider of verbs.
pub(crate) struct Verbs<'a> {
    node: Node,
    ports: Ports,
    port_rates: [Atomic<u32>; MAX_PORTS as usize],
    memberships: Memberships,
    resources: Resources<Arc<Pd<'a>>>,
    completion_vectors: u16,
    pub(crate) avs: Option<Arc<AvTable<'a>>>,
    pub(crate) multicast: Arc<Multicast<'a>>,
    pub(crate) mrs: Arc<MrTable<'a>>,
    events: Arc<Events<'a>>,
    hal: Arc<DynHal<'a>>,
    hca: Arc<Hca<'a>>,
}

/// A card that `ib_core` knows. Dropping it destroys every consumer's objects.
pub(crate) type Registration<'a> = rdma::device::Registration<'a, Verbs<'a>>;

/// What an administrator may have set on a device, and expects to find on its successor.
#[derive(Clone, Copy)]
pub(crate) struct DeviceConfig {
    placement: Placement,
    description: NodeDescription,
}

/// Offers a running card to `ib_core`, with its predecessor's `config` if it has one.
///
/// If there is no name, or another device has taken it, the first free `mthcaN` serves.
pub(crate) fn register<'a>(
    hal: &Arc<DynHal<'a>>,
    mrs: &Arc<MrTable<'a>>,
    events: &Arc<Events<'a>>,
    completion_vectors: u32,
    config: Option<&DeviceConfig>,
) -> Result<Registration<'a>> {
    let hca = hal.hca();
    let register_at = |placement: &Placement| {
        let verbs = Verbs {
            node: Node::query(hca, config.map(|config| config.description))?,
            ports: Ports::new(hca.limits.num_ports)?,
            memberships: Memberships::new()?,
            resources: Resources::new(hca.profile.num_pds, hca.profile.mpts.count, hca.key_format)?,
            completion_vectors: completion_vectors.try_into()?,
            events: events.clone(),
            port_rates: [const { Atomic::new(0) }; MAX_PORTS as usize],
            multicast: Multicast::new(hca)?,
            avs: hal.av_table(),
            mrs: mrs.clone(),
            hal: hal.clone(),
            hca: hca.clone(),
        };
        let options = Options::new(this_module::<crate::LocalModule>(), *placement)
            .events(events.device().clone())
            .attributes(Verbs::SYSFS_FILES)
            .user_verbs(LIBRARY)
            .mad()
            .traps()
            .multicast();
        hca.pci.register_provider(verbs, options)
    };

    let old = config.map(|config| &config.placement);
    let registration = match old.map(register_at) {
        None | Some(Err(ENFILE)) => register_at(&Placement {
            name: Name::numbered(c"mthca")?,
            namespace: old.map(|old| old.namespace).unwrap_or_default(),
        }),
        Some(result) => result,
    }?;

    for port in 1..=hca.limits.num_ports {
        registration.provider().refresh_rate(port)?;
    }
    Ok(registration)
}

/// Sends the consumers `DEVICE_FATAL`, and then takes the device away from them.
pub(crate) fn withdraw(registration: &mut Registration<'_>) -> DeviceConfig {
    registration.provider().events.announce_end();
    DeviceConfig {
        placement: registration.unregister(),
        description: registration.provider().node.description(),
    }
}
