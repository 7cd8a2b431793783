// SPDX-License-Identifier: GPL-2.0

//! Commands about queue pairs.

use super::{
    call::{
        commands,
        Call,
        Command,
        Hw2Sw,
        Unread, //
    },
    opcode::Opcode, //
};
use crate::hw::qp::{
    QpParameters,
    QpState, //
};

/// The variant of the move to reset that starts from any state.
const FROM_ANY_STATE: u8 = 2;
/// The same, without writing the old context out.
const FROM_ANY_STATE_SILENTLY: u8 = 3;
/// Asks the move from RTS to SQD for an event when the send queue has drained.
const NOTIFY_DRAINED: u32 = 1 << 31;

/// The two kinds of special QP.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SpecialQp {
    /// QP0, for subnet management.
    Smi = 0,
    /// QP1, for general services.
    Gsi = 1,
}

commands! {
    /// Moves a QP from any state to reset, in which the card uses none of its memory.
    ResetQp { qpn: u32 } -> Unread = Call::new(Opcode::ToReset).variant(FROM_ANY_STATE).on(*qpn);

    /// Does the same for a QP that stays in use.
    RecycleQp { qpn: u32 } -> Unread
        = Call::new(Opcode::ToReset).variant(FROM_ANY_STATE_SILENTLY).on(*qpn);

    /// Reads a QP's context.
    QueryQp { qpn: u32 } -> QpParameters = Call::new(Opcode::QueryQp).on(*qpn);

    /// Makes `qpn` the special QP of port 1, and the next number that of port 2.
    ConfSpecialQp { kind: SpecialQp, qpn: u32 } -> ()
        = Call::new(Opcode::ConfSpecialQp).variant(*kind as u8).on(*qpn),
        until ClearSpecialQp { kind };

    /// Leaves the ports without a special QP of one kind.
    ClearSpecialQp { kind: SpecialQp } -> ()
        = Call::new(Opcode::ConfSpecialQp).variant(*kind as u8);
}

impl Hw2Sw for ResetQp {}

/// Moves a QP to any state but reset, for which there is [`RecycleQp`].
pub(crate) struct ModifyQp<'a> {
    opcode: Opcode,
    modifier: u32,
    parameters: &'a QpParameters,
}

impl<'a> ModifyQp<'a> {
    /// Returns the command that leads to the error state.
    pub(super) fn to_error(qpn: u32, parameters: &'a QpParameters) -> Self {
        Self {
            opcode: Opcode::ToError,
            modifier: qpn,
            parameters,
        }
    }

    /// Returns the command that leads `from` one state `to` another, if there is one.
    /// `notify_drained` counts only on the way from RTS to SQD.
    pub(crate) fn new(
        qpn: u32,
        from: QpState,
        to: QpState,
        parameters: &'a QpParameters,
        notify_drained: bool,
    ) -> Option<Self> {
        use QpState::*;
        let opcode = match (from, to) {
            (_, Error) => Opcode::ToError,
            (Reset, Init) => Opcode::ResetToInit,
            (Init, Init) => Opcode::InitToInit,
            (Init, Rtr) => Opcode::InitToRtr,
            (Rtr, Rts) => Opcode::RtrToRts,
            (Rts, Rts) => Opcode::RtsToRts,
            (Rts, SqDrained) => Opcode::RtsToSqd,
            (SqDrained | SqDraining, SqDrained) => Opcode::SqdToSqd,
            (SqDrained | SqDraining, Rts) => Opcode::SqdToRts,
            (SqError, Rts) => Opcode::SqErrorToRts,
            _ => return None,
        };
        let notify = notify_drained && opcode == Opcode::RtsToSqd;
        Some(Self {
            opcode,
            modifier: if notify { qpn | NOTIFY_DRAINED } else { qpn },
            parameters,
        })
    }
}

impl Command for ModifyQp<'_> {
    type Output = ();

    fn call(&self) -> Call<'_> {
        Call::new(self.opcode)
            .on(self.modifier)
            .mailbox(self.parameters)
    }
}
