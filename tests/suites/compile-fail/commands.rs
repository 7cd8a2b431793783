// SPDX-License-Identifier: GPL-2.0

//! The go bit of a command cannot be set without the barrier that puts its words first.
//!
//! Inside `cmd/interface.rs`.

use super::{
    Commands,
    Hcr,
    Request,
    Stall, //
};

fn control(commands: &Commands<'_>, request: &Request) -> Result<(), Stall> {
    let hcr = Hcr::new(&commands.transport, &commands.slots);
    let idle = hcr.idle(request)?;
    idle.load(request, None).order().go();
    Ok(())
}

#[cfg(wrong)]
fn go_needs_the_barrier(commands: &Commands<'_>, request: &Request) -> Result<(), Stall> {
    let hcr = Hcr::new(&commands.transport, &commands.slots);
    let idle = hcr.idle(request)?;
    idle.load(request, None).go(); // E0599
    Ok(())
}
