// SPDX-License-Identifier: GPL-2.0

//! A queue cannot announce work without the barrier that puts the work first.
//!
//! Inside `queue.rs`.

use kernel::{
    io::Io,
    prelude::*, //
};

use crate::{
    hal::{
        on_data_path,
        Batch,
        DataPath,
        Doorbell, //
    },
    sys::mmio::Register, //
};

fn control(doorbell: &Doorbell<'_>, batch: Batch<u32>, register: Register<'_, u64>) {
    on_data_path!(doorbell, |path| path.ring_receive(batch));
    register.write64(0);
}

fn control_of_a_word(register: Register<'_, u32>) {
    register.write_relaxed(0);
}

#[cfg(wrong)]
fn a_doorbell_has_no_relaxed_store(register: Register<'_, u64>) {
    register.write_relaxed(0); // E0599
}

#[cfg(wrong)]
fn its_window_is_out_of_reach(register: Register<'_, u64>) {
    register.0.relaxed().write_val(0); // E0616
}

#[cfg(wrong)]
fn only_tavor_rings_its_doorbell(doorbell: &Doorbell<'_>) {
    if let Doorbell::Tavor(doorbell) = doorbell {
        doorbell.register.write64(0); // E0616
    }
}

#[cfg(wrong)]
fn only_memfree_rings_its_doorbell(doorbell: &Doorbell<'_>) {
    if let Doorbell::MemFree(doorbell) = doorbell {
        doorbell.send.write64(0); // E0616
    }
}

#[cfg(wrong)]
fn only_the_family_writes_a_record(doorbell: &Doorbell<'_>) {
    if let Doorbell::MemFree(doorbell) = doorbell {
        doorbell.record.publish(0); // E0616
    }
}
