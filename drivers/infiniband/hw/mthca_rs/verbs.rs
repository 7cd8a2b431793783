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
use rdma::Name;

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

/// Offers a running card to `ib_core`, as `name` or else as the first free `mthcaN`.
pub(crate) fn register<F: Family>(
    hca: Arc<Hca>,
    family: Arc<F>,
    events: Arc<Events<F>>,
    completion_vectors: u32,
    name: Option<Name>,
) -> Result<Registration<F>> {
    let name = name.map_or_else(|| Name::numbered(c"mthca"), Ok)?;
    let notifier = events.device().clone();
    let verbs = Verbs {
        node: Node::query(&hca)?,
        ports: Ports::new(hca.limits().num_ports)?,
        memberships: Memberships::new()?,
        completion_vectors: completion_vectors.try_into()?,
        events,
        family,
        hca,
    };
    let registration =
        Registration::new(this_module::<crate::LocalModule>(), &name, verbs, notifier)?;

    let hca = &registration.provider().hca;
    for port in 1..=hca.limits().num_ports {
        port::refresh_rate(hca, port)?;
    }
    Ok(registration)
}
