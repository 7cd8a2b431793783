// SPDX-License-Identifier: GPL-2.0

//! A ring that has been lent to the card cannot be freed before it is taken back.
//!
//! Inside `verbs.rs`.

use core::mem;

use kernel::prelude::*;

use crate::{
    cmd::{
        Hw2SwCq,
        Owned,
        Sw2HwCq, //
    },
    hca::Hca,
    mr::RingMemory,
    sys::dma::DmaRange, //
};

type Lent<'a> = Owned<'a, Hw2SwCq, RingMemory<'a>>;

fn control<'a>(
    hca: &Hca<'a>,
    handover: Sw2HwCq,
    ring: RingMemory<'a>,
    spare: &mut Lent<'a>,
) -> Result {
    let lent = Owned::new(&hca.cmd, handover, ring)?;
    lent.segments(0).ok_or(EINVAL)?[0][0].get();
    drop(mem::replace(spare, lent));
    Ok(())
}

#[cfg(wrong)]
fn it_cannot_be_lent_without_a_guard(hca: &Hca<'_>, handover: Sw2HwCq) {
    let _ = hca.cmd.run(handover); // E0277
}

#[cfg(wrong)]
fn a_guard_needs_its_handover<'a>(
    hca: &Hca<'a>,
    release: Hw2SwCq,
    ring: RingMemory<'a>,
) -> Lent<'a> {
    Owned::armed(&hca.cmd, release, ring) // E0624
}

#[cfg(wrong)]
fn the_lender_gives_it_up<'a>(
    hca: &Hca<'a>,
    handover: Sw2HwCq,
    ring: RingMemory<'a>,
) -> Result<Lent<'a>> {
    let lent = Owned::new(&hca.cmd, handover, ring)?;
    drop(ring); // E0382
    Ok(lent)
}

#[cfg(wrong)]
fn a_borrow_cannot_be_lent<'a>(hca: &Hca<'a>, handover: Sw2HwCq, ring: RingMemory<'a>) {
    mem::forget(Owned::new(&hca.cmd, handover, &ring)); // E0597
}

#[cfg(wrong)]
fn it_cannot_leave_its_guard(lent: Lent<'_>) {
    drop(*lent); // E0507
}

#[cfg(wrong)]
fn it_cannot_be_exchanged<'a>(lent: &mut Lent<'a>, spare: RingMemory<'a>) {
    drop(mem::replace(&mut **lent, spare)); // E0596
}

#[cfg(wrong)]
fn the_guard_cannot_be_opened<'a>(lent: &mut Lent<'a>, spare: RingMemory<'a>) {
    lent.resources = spare; // E0616
}

#[cfg(wrong)]
fn its_memory_cannot_go_before_its_region(ring: RingMemory<'_>) {
    drop(ring.blocks); // E0616
}

#[cfg(wrong)]
fn it_cannot_be_read_once_freed(lent: Lent<'_>) -> Option<u64> {
    let segments = lent.segments(0)?;
    drop(lent); // E0505
    Some(segments[0][0].get())
}

#[cfg(wrong)]
fn a_range_of_bus_addresses_cannot_be_invented() -> DmaRange {
    DmaRange::new(0, 4096) // E0624
}
