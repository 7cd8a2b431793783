// SPDX-License-Identifier: GPL-2.0

//! The guard of whatever the card has been given.

use core::ops::Deref;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::{
    call::{
        Call,
        Command,
        Hw2Sw,
        Sw2Hw, //
    },
    error::CommandError,
    interface::Commands,
    objects::{
        MapEq,
        UnmapEq, //
    },
    opcode::Opcode,
    release::excuse,
    transport::{
        PciTransport,
        Transport, //
    },
};

impl<C: Command> Command for &C {
    type Output = C::Output;
    const TIMEOUT: kernel::time::Delta = C::TIMEOUT;

    fn call(&self) -> Call<'_> {
        C::call(self)
    }
}

/// A [`Sw2Hw`] command whose guard is about to be made.
struct Guarded<'a, H>(&'a H);

impl<H: Sw2Hw> Command for Guarded<'_, H> {
    type Output = H::Output;

    fn call(&self) -> Call<'_> {
        self.0.call()
    }
}

/// Resources `M` that the card uses until it is sent the command `R`.
///
/// The drop sends `R` before `M` is dropped, and may sleep but does not allocate. A card that does
/// not let go of memory is marked dead, which cuts it off from that.
#[must_use = "dropping the guard takes the object back from the card"]
pub(crate) struct Owned<'a, R: Hw2Sw, M = (), T: Transport = PciTransport<'a>> {
    release: R,
    resources: M,
    commands: Arc<Commands<'a, T>>,
}

// A borrow in `M` would end if the guard were forgotten, while the card still has the memory.
impl<'a, R: Hw2Sw, M: 'a, T: Transport> Owned<'a, R, M, T> {
    /// Runs `sw2hw`, which gives the card `resources`.
    pub(crate) fn new(
        commands: &Arc<Commands<'a, T>>,
        sw2hw: impl Sw2Hw<Hw2Sw = R>,
        resources: M,
    ) -> Result<Self, CommandError> {
        commands.run(Guarded(&sw2hw))?;
        Ok(Self::armed(commands, sw2hw.release(), resources))
    }

    /// Takes the resources back for the length of `between`, and gives them again by `sw2hw`,
    /// which must be the opposite of the guard's release.
    ///
    /// After a failure nobody knows who has them, so the caller must mark the card dead.
    pub(crate) fn renew(
        &self,
        sw2hw: impl Sw2Hw<Hw2Sw = R>,
        between: impl FnOnce(&M) -> Result<(), CommandError>,
    ) -> Result<(), CommandError> {
        self.commands.release(&self.release)?;
        between(&self.resources)?;
        self.commands.run(Guarded(&sw2hw)).map(drop)
    }

    /// Guards `resources` that the card has just been given.
    pub(super) fn armed(commands: &Arc<Commands<'a, T>>, release: R, resources: M) -> Self {
        Self {
            release,
            resources,
            commands: commands.clone(),
        }
    }
}

impl<'a, R: Hw2Sw, T: Transport> Owned<'a, R, (), T> {
    /// Runs a `sw2hw` that gives no memory, and gives its answer too.
    pub(crate) fn with_answer<H: Sw2Hw<Hw2Sw = R>>(
        commands: &Arc<Commands<'a, T>>,
        sw2hw: H,
    ) -> Result<(Self, H::Output), CommandError> {
        let answer = commands.run(Guarded(&sw2hw))?;
        Ok((Self::armed(commands, sw2hw.release(), ()), answer))
    }
}

impl<'a, T: Transport> Owned<'a, UnmapEq, (), T> {
    /// Sends events to an EQ. As in `ib_mthca`, a refusal is only logged.
    pub(crate) fn route(commands: &Arc<Commands<'a, T>>, map: MapEq) -> Result<Self, CommandError> {
        excuse(Opcode::MapEq, commands.run(Guarded(&map)))?;
        Ok(Self::armed(commands, map.release(), ()))
    }
}

impl<'a, R: Hw2Sw, M, T: Transport> Deref for Owned<'a, R, M, T> {
    type Target = M;

    #[inline]
    fn deref(&self) -> &M {
        &self.resources
    }
}

impl<'a, R: Hw2Sw, M, T: Transport> Drop for Owned<'a, R, M, T> {
    fn drop(&mut self) {
        self.commands.take_back(&self.release);
    }
}
