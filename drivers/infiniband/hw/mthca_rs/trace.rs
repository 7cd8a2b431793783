// SPDX-License-Identifier: GPL-2.0

//! The trace events of the data path.
//!
//! A caller asks an event of `sys::trace` whether it is enabled, which is one no-op instruction
//! while it is not. The decoding is here, out of line.

use kernel::{
    device::Device,
    prelude::*, //
};
use rdma::{
    completion::Failure,
    request::Sge, //
};

use crate::{
    hw::{
        cqe::{
            self,
            word,
            Status, //
        },
        eqe::{
            Eqe,
            Event,
            EQE_WORDS, //
        },
        wqe::{
            link,
            Opcode, //
        },
        NUMBER_MASK,
    },
    sys::{
        dma::Be32,
        trace, //
    },
};

/// A request that a queue has accepted.
pub(crate) struct Post<'a> {
    pub(crate) dev: &'a Device,
    /// The QP or the SRQ.
    pub(crate) number: u32,
    /// The WQE's offset in its ring, by which its CQE will name it.
    pub(crate) wqe: u32,
    pub(crate) id: u64,
    pub(crate) list: &'a [Sge],
}

impl Post<'_> {
    fn sges(&self) -> u32 {
        // CAST: A queue accepts no list that is longer than a `u16` can count.
        self.list.len() as u32
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn emit_send(self, opcode: Opcode) {
        trace::PostSend {
            dev: self.dev,
            qpn: self.number,
            wqe: self.wqe,
            id: self.id,
            opcode: fmt!("{:?}", opcode),
            sges: self.sges(),
            bytes: Sge::total_length(self.list),
        }
        .emit();
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn emit_receive(self) {
        trace::PostReceive {
            dev: self.dev,
            number: self.number,
            wqe: self.wqe,
            id: self.id,
            sges: self.sges(),
            bytes: Sge::total_length(self.list),
        }
        .emit();
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn emit_srq_receive(self) {
        trace::PostSrqReceive {
            dev: self.dev,
            number: self.number,
            wqe: self.wqe,
            id: self.id,
            sges: self.sges(),
            bytes: Sge::total_length(self.list),
        }
        .emit();
    }
}

/// A CQE, as the card wrote it.
pub(crate) struct Completion<'a> {
    pub(crate) dev: &'a Device,
    pub(crate) cqn: u32,
    pub(crate) entry: &'a [Be32; cqe::WORDS],
    /// What the syndrome of a failed request means to the consumer.
    pub(crate) cause: fn(u8) -> Failure,
}

impl Completion<'_> {
    #[cold]
    #[inline(never)]
    pub(crate) fn emit(self) {
        let get = |word: usize| self.entry[word].get();
        let status = Status::from_raw(get(word::STATUS));
        let emit = |bytes, outcome: kernel::fmt::Arguments<'_>| {
            trace::Completion {
                dev: self.dev,
                cqn: self.cqn,
                qpn: get(word::QPN) & NUMBER_MASK,
                queue: fmt!("{}", if status.is_send() { "send" } else { "recv" }),
                wqe: get(word::WQE) & link::ADDRESS,
                bytes,
                status: outcome,
            }
            .emit();
        };

        if status.failed() {
            let syndrome = cqe::Failure::from_word(get(word::FAILURE)).syndrome;
            emit(0, fmt!("{}", (self.cause)(syndrome)));
        } else if status.is_send() && status.send_opcode() != Some(Opcode::RdmaRead) {
            // The card counts only the bytes that come in.
            emit(0, fmt!("ok"));
        } else {
            emit(get(word::LENGTH), fmt!("ok"));
        }
    }
}

/// Traces an EQE, which must not have been handed back yet.
#[cold]
#[inline(never)]
pub(crate) fn emit_event(dev: &Device, eqn: u32, entry: &[Be32; EQE_WORDS]) {
    let emit = |kind: kernel::fmt::Arguments<'_>, number| {
        trace::Event {
            dev,
            eqn,
            kind,
            number,
        }
        .emit();
    };

    match Eqe::decode(entry) {
        Eqe::Completion { cqn } => emit(fmt!("Completion"), cqn),
        Eqe::Command { token } => emit(fmt!("Command"), token.into()),
        Eqe::Event(Event::CqError { cqn, overrun }) if overrun => emit(fmt!("CqOverrun"), cqn),
        Eqe::Event(Event::CqError { cqn, .. }) => emit(fmt!("CqAccessError"), cqn),
        Eqe::Event(Event::Qp { qpn, event }) => emit(fmt!("Qp{:?}", event), qpn),
        Eqe::Event(Event::Srq { srqn, event }) => emit(fmt!("Srq{:?}", event), srqn),
        Eqe::Event(Event::Port { port, active }) if active => emit(fmt!("PortActive"), port.into()),
        Eqe::Event(Event::Port { port, .. }) => emit(fmt!("PortDown"), port.into()),
        Eqe::Event(Event::Fatal) => emit(fmt!("Fatal"), 0),
        Eqe::Overrun => emit(fmt!("EqOverrun"), eqn),
        Eqe::Other { kind, .. } => emit(fmt!("Unknown"), kind.into()),
    }
}
