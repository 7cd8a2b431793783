// SPDX-License-Identifier: GPL-2.0

//! A folder in debugfs for each card, named after its PCI address.

use kernel::{
    fmt::{
        self,
        Formatter, //
    },
    prelude::*,
    sync::Arc,
    ModuleMetadata, //
};

use crate::{
    counters::Counter,
    hca::Resource,
    params::Request,
    recovery::{
        Card,
        State, //
    },
    running::Running,
    sys::debugfs,
    MthcaModule,
};

/// A card's folder. Its drop waits for readers.
pub(crate) type Folder<'a> = debugfs::Folder<'a, Card<'a>>;

/// Makes a card's folder, in the module's.
pub(crate) fn folder<'a>(card: &Arc<Card<'a>>) -> Folder<'a> {
    let folder = Folder::new(MthcaModule::NAME, card.pci().function, card.clone());

    folder.add(c"health", health);
    folder.add(c"limits", |card, f| show(card, f, limits));
    folder.add(c"profile", |card, f| show(card, f, profile));
    folder.add(c"resources", |card, f| show(card, f, resources));
    folder.add(c"eqs", |card, f| show(card, f, eqs));
    folder.add(c"commands", |card, f| show(card, f, commands));
    folder.add(c"answers", |card, f| show(card, f, answers));
    folder
}

fn health(card: &Card<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    let word = match &*card.state() {
        State::Running(device) if !device.hca().is_dead() => "running",
        State::Running(_) | State::Resetting => "dead",
        State::Stopped => "stopped",
        State::Absent | State::GivenUp => "given-up",
    };

    let resets = card.counters().get(Counter::Resets);
    writeln!(f, "state {word}\nresets {resets}")
}

/// The files that describe the running device are empty while there is none.
fn show<'a>(
    card: &Card<'a>,
    f: &mut Formatter<'_>,
    contents: fn(&Running<'a>, &mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    match &*card.state() {
        State::Running(device) => contents(device, f),
        _ => Ok(()),
    }
}

fn commands(device: &Running<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    f.write_fmt(fmt!("{}", device.hca().cmd.history()))
}

fn answers(device: &Running<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    let hca = device.hca();
    let (answers, card) = (hca.cmd.answers(), hca.dev().name());
    answers.show(card, &mut |line| f.write_fmt(fmt!("{}\n", line)))
}

fn limits(device: &Running<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    let limits = &device.hca().limits;

    f.write_fmt(fmt!("firmware {}\n", device.hca().identity.firmware))?;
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

fn profile(device: &Running<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    for (name, region) in device.hca().profile.regions() {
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

fn resources(device: &Running<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    const FIXED: &str = "none";
    let (hca, verbs) = (device.hca(), device.verbs());
    let by = Request::DEFAULT;
    let groups = (verbs.multicast.used(), hca.profile.multicast.count);
    let avs = (
        verbs.avs.as_ref().map_or(0, |avs| avs.used()),
        hca.profile.avs.count,
    );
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
        ("mtt", verbs.mrs.mtt_usage(), by.num_mtt.name),
        numbered(Resource::Uar),
        ("multicast", groups, by.num_mcg.name),
        ("av", avs, by.num_udav.name),
    ] {
        writeln!(f, "{name} used={used} limit={limit} parameter={parameter}")?;
    }
    if let Some(used) = hca.memory.icm().map(|icm| icm.mapped_bytes()) {
        let limit = hca.profile.size;
        writeln!(f, "icm used={used} limit={limit} parameter={FIXED}")?;
    }
    Ok(())
}

fn eqs(device: &Running<'_>, f: &mut Formatter<'_>) -> fmt::Result {
    (0..)
        .map_while(|index| device.interrupts.status(index))
        .try_for_each(|eq| {
            writeln!(
                f,
                "{} eqn={} entries={} consumer_index={}",
                eq.name, eq.eqn, eq.entries, eq.consumer_index
            )
        })
}
