// SPDX-License-Identifier: GPL-2.0

//! The card as `ib_core` and user space see it.
//!
//! Each submodule implements the `rdma` trait for one kind of object on [`Verbs`].

mod abi;
mod ah;
mod context;
mod cq;
mod device;
pub(crate) mod events;
mod holdings;
mod mad;
mod mr;
mod multicast;
mod overrun;
mod pd;
mod port;
mod qp;
mod smp;
mod srq;
mod tables;

use kernel::{
    module::this_module,
    prelude::*,
    sync::Arc, //
};
use rdma::{
    device::NodeDescription,
    Name,
    Placement, //
};

use crate::{
    family::Family,
    hca::Hca, //
};
use device::Node;
use events::Events;
use multicast::Memberships;
use port::Ports;

/// A running card, as a provider of verbs.
pub(crate) struct Verbs<F: Family> {
    node: Node,
    ports: Ports,
    memberships: Memberships,
    completion_vectors: u16,
    events: Arc<Events<F>>,
    family: Arc<F>,
    hca: Arc<Hca>,
}

/// A card that `ib_core` knows. Dropping it destroys every consumer's objects.
pub(crate) type Registration<F> = rdma::Registration<Verbs<F>>;

/// What an administrator may have set on a device, and expects to find on its successor.
#[derive(Clone, Copy)]
pub(crate) struct DeviceConfig {
    placement: Placement,
    description: NodeDescription,
}

/// Offers a running card to `ib_core`, with its predecessor's `config` if it has one.
///
/// If there is no name, or another device has taken it, the first free `mthcaN` serves.
pub(crate) fn register<F: Family>(
    hca: &Arc<Hca>,
    family: &Arc<F>,
    events: &Arc<Events<F>>,
    completion_vectors: u32,
    config: Option<&DeviceConfig>,
) -> Result<Registration<F>> {
    let register_at = |placement: &Placement| {
        let verbs = Verbs {
            node: Node::query(hca, config.map(|config| config.description))?,
            ports: Ports::new(hca.limits().num_ports)?,
            memberships: Memberships::new()?,
            completion_vectors: completion_vectors.try_into()?,
            events: events.clone(),
            family: family.clone(),
            hca: hca.clone(),
        };
        let module = this_module::<crate::LocalModule>();
        Registration::new_at(module, placement, verbs, events.device().clone())
    };

    let old = config.map(|config| &config.placement);
    let registration = match old.map(register_at) {
        None | Some(Err(ENFILE)) => register_at(&Placement {
            name: Name::numbered(c"mthca")?,
            namespace: old.map(|old| old.namespace).unwrap_or_default(),
        }),
        Some(result) => result,
    }?;

    for port in 1..=hca.limits().num_ports {
        port::refresh_rate(hca, port)?;
    }
    Ok(registration)
}

/// Sends the consumers `DEVICE_FATAL`, and then takes the device away from them.
pub(crate) fn withdraw<F: Family>(registration: &mut Registration<F>) -> DeviceConfig {
    registration.provider().events.announce_end();
    DeviceConfig {
        placement: registration.unregister(),
        description: registration.provider().node.description(),
    }
}
