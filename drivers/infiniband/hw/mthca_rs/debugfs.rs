// SPDX-License-Identifier: GPL-2.0

//! A folder in debugfs for each card, named after its PCI address.

use kernel::{
    debugfs::Scope,
    fmt::{
        self,
        Formatter, //
    },
    prelude::*,
    sync::Arc,
};

use crate::{
    counters::Counter,
    hca::Resource,
    params::Request,
    recovery::{
        Card,
        Phase, //
    },
    running::Running,
    sys::debugfs::Root,
};

/// A card's folder. Its drop waits for readers.
pub(crate) struct Folder {
    _scope: Pin<KBox<Scope<Arc<Card>>>>,
}

impl Folder {
    pub(crate) fn new(card: Arc<Card>) -> Result<Self> {
        let root = Root::folder().ok_or(ENODEV)?;
        let name = card.pci().dev().name();

        let scope = root.scope(card.clone(), name, |card, dir| {
            dir.read_callback_file(c"health", card, &health);
            dir.read_callback_file(c"limits", card, &|card, f| show(card, f, limits));
            dir.read_callback_file(c"profile", card, &|card, f| show(card, f, profile));
            dir.read_callback_file(c"resources", card, &|card, f| show(card, f, resources));
            dir.read_callback_file(c"eqs", card, &|card, f| show(card, f, eqs));
            dir.read_callback_file(c"commands", card, &|card, f| show(card, f, commands));
        });
        Ok(Self {
            _scope: KBox::pin_init(scope, GFP_KERNEL)?,
        })
    }
}

fn health(card: &Arc<Card>, f: &mut Formatter<'_>) -> fmt::Result {
    // This is read when things are stuck, so it does not wait for a restart.
    let state = (!card.is_being_replaced()).then(|| card.state());
    let word = match state.as_ref().map(|state| (&state.running, state.phase)) {
        Some((_, Phase::GivenUp)) => "given-up",
        Some((Some(device), _)) if !device.hca().is_dead() => "running",
        _ => "dead",
    };

    let resets = card.counters().get(Counter::Resets);
    writeln!(f, "state {word}\nresets {resets}")
}

/// The files that describe the running device are empty while there is none.
fn show(
    card: &Card,
    f: &mut Formatter<'_>,
    contents: fn(&dyn Running, &mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    match &card.state().running {
        Some(device) => contents(&**device, f),
        None => Ok(()),
    }
}

fn commands(device: &dyn Running, f: &mut Formatter<'_>) -> fmt::Result {
    f.write_fmt(fmt!("{}", device.hca().cmd().history()))
}

fn limits(device: &dyn Running, f: &mut Formatter<'_>) -> fmt::Result {
    let limits = device.hca().limits();

    f.write_fmt(fmt!("firmware {}\n", device.hca().identity().firmware))?;
    f.write_fmt(fmt!("features {}\n", limits.features))?;
    for (name, value) in [
        ("ports", limits.num_ports.into()),
        ("gids", limits.gid_table_len),
        ("pkeys", limits.pkey_table_len),
        ("max_descriptor_size", limits.max_desc_sz),
        ("max_sge", limits.max_sg),
        ("max_srq_sge", limits.max_srq_sge),
        ("max_wqes", limits.max_wqes),
        ("max_srq_wqes", limits.max_srq_wqes),
        ("max_cqes", limits.max_cqes),
        ("max_initiator_depth", limits.max_qp_init_rdma),
        ("max_rdb_per_qp", limits.max_rdb_per_qp),
        ("max_multicast_groups", limits.max_multicast_groups),
        ("reserved_eqs", limits.reserved_eqs),
    ] {
        writeln!(f, "{name} {value}")?;
    }
    for (name, capacity) in [
        ("qps", limits.qps),
        ("cqs", limits.cqs),
        ("srqs", limits.srqs),
        ("pds", limits.pds),
        ("mpts", limits.mpts),
        ("mtt_segments", limits.mtts),
        ("uars", limits.uars),
    ] {
        writeln!(f, "max_{name} {}", capacity.max)?;
        writeln!(f, "reserved_{name} {}", capacity.reserved)?;
    }
    Ok(())
}

fn profile(device: &dyn Running, f: &mut Formatter<'_>) -> fmt::Result {
    for (name, region) in device.hca().profile().regions() {
        if region.size() != 0 {
            writeln!(
                f,
                "{name} base={:#x} entries={} entry_size={}",
                region.base, region.count, region.entry_size
            )?;
        }
    }
    Ok(())
}

fn resources(device: &dyn Running, f: &mut Formatter<'_>) -> fmt::Result {
    const FIXED: &str = "none";
    let hca = device.hca();
    let by = Request::DEFAULT;
    let groups = (hca.multicast.used(), hca.profile().multicast.count);
    let avs = (device.avs_on_card(), hca.profile().avs.count);
    let numbered = |table: Resource| {
        let parameter = table.parameter().unwrap_or(FIXED);
        (table.name(), hca.usage(table), parameter)
    };

    for (name, (used, limit), parameter) in [
        numbered(Resource::Qp),
        numbered(Resource::Cq),
        numbered(Resource::Srq),
        numbered(Resource::Pd),
        numbered(Resource::Mpt),
        ("mtt", hca.mtt_usage(), by.num_mtt.name),
        numbered(Resource::Uar),
        ("multicast", groups, by.num_mcg.name),
        ("av", avs, by.num_udav.name),
    ] {
        writeln!(f, "{name} used={used} limit={limit} parameter={parameter}")?;
    }
    if let Some(used) = hca.mapped_context_bytes() {
        let limit = hca.profile().size;
        writeln!(f, "icm used={used} limit={limit} parameter={FIXED}")?;
    }
    Ok(())
}

fn eqs(device: &dyn Running, f: &mut Formatter<'_>) -> fmt::Result {
    (0..)
        .map_while(|index| device.eq(index))
        .try_for_each(|eq| {
            writeln!(
                f,
                "{} eqn={} entries={} consumer_index={}",
                eq.name, eq.eqn, eq.entries, eq.consumer_index
            )
        })
}
