// SPDX-License-Identifier: GPL-2.0

//! Taking things back from the card, and what follows if it refuses.
//!
//! `ib_mthca` ignores the status of several releases, so nobody knows that healthy cards accept
//! them. Their refusal must not cost the card's users their work, and what the card may still use
//! is *set aside* until its next reset. Any other refusal leaves the card with memory that its
//! owner is about to free, and so kills it.

use kernel::prelude::*;

use super::{
    call::Hw2Sw,
    device::UnmapIcm,
    error::{
        Cause,
        CommandError,
        Status, //
    },
    interface::Commands,
    opcode::Opcode,
    qp::{
        ModifyQp,
        ResetQp, //
    },
    transport::Transport, //
};
use crate::{
    hw::qp::QpParameters,
    sys::task, //
};

/// Passes over the refusal of a command that only routes events or places QPs. It has been logged.
pub(super) fn excuse(
    opcode: Opcode,
    outcome: Result<(), CommandError>,
) -> Result<(), CommandError> {
    match (opcode, outcome) {
        (Opcode::MapEq | Opcode::ConfSpecialQp, Err(CommandError::Status(_))) => Ok(()),
        _ => outcome,
    }
}

impl<'a, T: Transport> Commands<'a, T> {
    pub(super) fn release(&self, release: &impl Hw2Sw) -> Result<(), CommandError> {
        excuse(release.call().header.opcode, self.run(release).map(drop))
    }

    /// Runs `release`, and makes sure by other means if that fails.
    ///
    /// The commands that close the card find no user left, so the reset that follows a refusal of
    /// one of those harms nobody. Nor can the card be closed around what has been set aside.
    pub(super) fn take_back(&self, release: &impl Hw2Sw) {
        let opcode = release.call().header.opcode;
        let closes = matches!(opcode, Opcode::CloseHca | Opcode::UnmapIcmAux);
        if (closes && !self.set_aside.is_empty()) || self.release(release).is_err() {
            self.not_released(opcode);
        }
    }

    /// Runs `release`. The card is done with whatever that leaves in `memory`.
    pub(super) fn unmap_icm<M: Send + 'a>(&self, release: &UnmapIcm, memory: &mut Option<M>) {
        let mut keep = || task::without_io(|| self.set_aside.keep(release.address, memory));
        match self.release(release) {
            Ok(()) => {}
            Err(CommandError::Status(_)) if keep().is_ok() => self.transport.count_set_aside(),
            Err(_) => self.not_released(Opcode::UnmapIcm),
        }
    }

    /// Stops QP `qpn` for good. Returns `false` if the card keeps it, in the error state: its
    /// number and its context must then be set aside.
    #[must_use]
    pub(crate) fn reset_qp(&self, qpn: u32) -> bool {
        let reset = ResetQp { qpn };
        let outcome = match self.release(&reset) {
            // A live QP could still write to the buffers of its requests.
            Err(CommandError::Status(_)) => match self.fail_qp(qpn) {
                Ok(()) => self.release(&reset),
                // Every state but reset leads to the error state, so the QP has been reset.
                Err(CommandError::Status(Status::BadQpState)) => Ok(()),
                Err(_) => {
                    self.not_released(Opcode::ToReset);
                    Ok(())
                }
            },
            outcome => outcome,
        };

        match outcome {
            Ok(()) => {}
            Err(CommandError::Status(_)) => {
                self.set_aside.note();
                self.transport.count_set_aside();
                return false;
            }
            Err(_) => self.not_released(Opcode::ToReset),
        }
        true
    }

    #[cold]
    #[inline(never)]
    fn fail_qp(&self, qpn: u32) -> Result<(), CommandError> {
        task::without_io(|| self.run(ModifyQp::to_error(qpn, &QpParameters::default())))
    }

    fn not_released(&self, opcode: Opcode) {
        self.mark_dead(Cause::NotReleased(opcode.name()));
    }
}
