// SPDX-License-Identifier: GPL-2.0

//! Event queue entries (EQE). Mellanox: `event_queue_entry`.

use super::NUMBER_MASK;
use crate::sys::dma::Be32;

/// Words in an entry.
pub(crate) const EQE_WORDS: usize = 8;

/// The word that holds [`HARDWARE_OWNED`]. The card writes it last.
const OWNER_WORD: usize = EQE_WORDS - 1;
const HARDWARE_OWNED: u32 = 1 << 7;

const PORT_SHIFT: u32 = 28;
const PORT_MASK: u32 = 0x3;
const SUBTYPE_PORT_ACTIVE: u8 = 4;
const SYNDROME_CQ_OVERRUN: u8 = 1;

/// Event types, which are also the bit numbers of MAP_EQ's mask.
mod kind {
    pub(super) const COMPLETION: u8 = 0x00;
    pub(super) const PATH_MIGRATED: u8 = 0x01;
    pub(super) const ESTABLISHED: u8 = 0x02;
    pub(super) const SQ_DRAINED: u8 = 0x03;
    pub(super) const CQ_ERROR: u8 = 0x04;
    pub(super) const QP_FATAL: u8 = 0x05;
    pub(super) const EE_FATAL: u8 = 0x06;
    pub(super) const MIGRATION_FAILED: u8 = 0x07;
    pub(super) const CARD_FATAL: u8 = 0x08;
    pub(super) const PORT_CHANGE: u8 = 0x09;
    pub(super) const COMMAND: u8 = 0x0a;
    pub(super) const ECC: u8 = 0x0e;
    pub(super) const EQ_OVERRUN: u8 = 0x0f;
    pub(super) const INVALID_REQUEST: u8 = 0x10;
    pub(super) const ACCESS_ERROR: u8 = 0x11;
    pub(super) const SRQ_FATAL: u8 = 0x12;
    pub(super) const LAST_WQE: u8 = 0x13;
    pub(super) const SRQ_LIMIT: u8 = 0x14;
}

/// A set of event types, which MAP_EQ sends to an EQ.
#[derive(Clone, Copy)]
pub(crate) struct EventMask(u64);

impl EventMask {
    /// The completions of firmware commands.
    pub(crate) const COMMANDS: Self = Self(1 << kind::COMMAND);

    /// Returns the asynchronous events of a card with or without SRQs.
    pub(crate) fn asynchronous(srq: bool) -> Self {
        use kind::*;
        const ALWAYS: &[u8] = &[
            PATH_MIGRATED,
            ESTABLISHED,
            SQ_DRAINED,
            CQ_ERROR,
            QP_FATAL,
            EE_FATAL,
            MIGRATION_FAILED,
            CARD_FATAL,
            PORT_CHANGE,
            ECC,
            INVALID_REQUEST,
            ACCESS_ERROR,
        ];
        let optional: &[u8] = if srq {
            &[SRQ_FATAL, LAST_WQE, SRQ_LIMIT]
        } else {
            &[]
        };
        Self(ALWAYS.iter().chain(optional).map(|kind| 1 << kind).sum())
    }

    /// Returns the mask as the firmware takes it.
    pub(crate) fn bits(self) -> u64 {
        self.0
    }
}

/// What happened to a QP.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum QpEvent {
    /// It moved to its alternate path.
    PathMigrated,
    /// Its first packet arrived while it was ready to receive only.
    Established,
    /// Its send queue has drained.
    SqDrained,
    /// It met an error that no completion can report.
    Fatal,
    /// The peer asked for a migration that is not possible.
    MigrationFailed,
    /// The peer sent an invalid request.
    InvalidRequest,
    /// The peer broke the access rights.
    AccessError,
    /// It will take no more requests from its SRQ.
    LastWqeReached,
}

/// What happened to an SRQ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SrqEvent {
    /// Fewer requests are left than it was armed for.
    LimitReached,
    /// It can no longer be used.
    Fatal,
}

/// An asynchronous event. The numbers are the card's word, and need not name anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// The card could not write to a CQ: it was full if `overrun`, and otherwise out of reach.
    CqError { cqn: u32, overrun: bool },
    /// Something happened to a QP.
    Qp { qpn: u32, event: QpEvent },
    /// Something happened to an SRQ.
    Srq { srqn: u32, event: SrqEvent },
    /// A port, numbered from 1, became active or went down.
    Port { port: u8, active: bool },
    /// The card has failed.
    Fatal,
}

/// A decoded entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Eqe {
    /// An armed CQ has a new entry.
    Completion { cqn: u32 },
    /// The firmware has finished the command that was posted with `token`.
    Command { token: u16 },
    /// An asynchronous event.
    Event(Event),
    /// The EQ was full, and events were lost.
    Overrun,
    /// A type that the driver does not act on.
    Other { kind: u8, subtype: u8 },
}

impl Eqe {
    /// Tells whether the card has filled `entry`. A read barrier must follow before decoding it.
    #[inline]
    pub(crate) fn is_ready(entry: &[Be32; EQE_WORDS]) -> bool {
        entry[OWNER_WORD].get() & HARDWARE_OWNED == 0
    }

    /// Gives `entry` to the card to fill.
    #[inline]
    pub(crate) fn release(entry: &[Be32; EQE_WORDS]) {
        entry[OWNER_WORD].set(HARDWARE_OWNED);
    }

    /// The CQ that `entry` is about, if it is a completion event.
    #[inline]
    pub(crate) fn completion([head, subject, ..]: &[Be32; EQE_WORDS]) -> Option<u32> {
        let [_, kind, ..] = head.get().to_be_bytes();
        (kind == kind::COMPLETION).then(|| subject.get() & NUMBER_MASK)
    }

    /// A command's token, status and output, if `entry` reports its end.
    #[inline]
    pub(crate) fn command(entry: &[Be32; EQE_WORDS]) -> Option<(u16, u8, u64)> {
        let [head, token, _, status, high, low, ..] = entry;
        let [_, kind, ..] = head.get().to_be_bytes();
        let output = (u64::from(high.get()) << 32) | u64::from(low.get());
        // CAST: The narrow fields are the low bits of their words.
        (kind == kind::COMMAND).then(|| (token.get() as u16, status.get() as u8, output))
    }

    /// Decodes `entry`, whatever it holds.
    pub(crate) fn decode(entry: &[Be32; EQE_WORDS]) -> Self {
        let [head, subject, _, detail, ..] = entry;
        let [_, kind, _, subtype] = head.get().to_be_bytes();
        let number = subject.get() & NUMBER_MASK;
        let qp = |event| Self::Event(Event::Qp { qpn: number, event });
        let srq = |event| {
            Self::Event(Event::Srq {
                srqn: number,
                event,
            })
        };

        // CAST: The narrow fields are the low bits of their words.
        match kind {
            kind::COMPLETION => Self::Completion { cqn: number },
            kind::COMMAND => Self::Command {
                token: number as u16,
            },
            kind::PATH_MIGRATED => qp(QpEvent::PathMigrated),
            kind::ESTABLISHED => qp(QpEvent::Established),
            kind::SQ_DRAINED => qp(QpEvent::SqDrained),
            kind::QP_FATAL => qp(QpEvent::Fatal),
            kind::MIGRATION_FAILED => qp(QpEvent::MigrationFailed),
            kind::INVALID_REQUEST => qp(QpEvent::InvalidRequest),
            kind::ACCESS_ERROR => qp(QpEvent::AccessError),
            kind::LAST_WQE => qp(QpEvent::LastWqeReached),
            kind::SRQ_LIMIT => srq(SrqEvent::LimitReached),
            kind::SRQ_FATAL => srq(SrqEvent::Fatal),
            kind::CQ_ERROR => Self::Event(Event::CqError {
                cqn: number,
                overrun: detail.get() as u8 == SYNDROME_CQ_OVERRUN,
            }),
            kind::PORT_CHANGE => Self::Event(Event::Port {
                port: ((detail.get() >> PORT_SHIFT) & PORT_MASK) as u8,
                active: subtype == SUBTYPE_PORT_ACTIVE,
            }),
            kind::CARD_FATAL => Self::Event(Event::Fatal),
            kind::EQ_OVERRUN => Self::Overrun,
            _ => Self::Other { kind, subtype },
        }
    }
}
