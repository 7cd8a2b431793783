// SPDX-License-Identifier: GPL-2.0

//! Completion queue entries (CQEs). Mellanox: `completion_queue_entry`, `completion_with_error`.
//!
//! A CQE is eight words, which the card writes with the ownership bit last. The poll loop reads
//! only the words that it needs, so each word that packs several fields has a type of its own.

use super::{
    wqe::Opcode,
    NUMBER_MASK, //
};

/// Words in a CQE.
pub(crate) const WORDS: usize = 8;

/// The words of a CQE.
pub(crate) mod word {
    /// The local QP.
    pub(crate) const QPN: usize = 0;
    /// Receives: the high byte of the checksum, in the top byte.
    pub(crate) const CHECKSUM: usize = 1;
    /// Receives: the sender's QP, below the low byte of the checksum.
    pub(crate) const REMOTE_QPN: usize = 2;
    /// Receives: a [`Source`](super::Source).
    pub(crate) const SOURCE: usize = 3;
    /// Receives: immediate data, or the P_Key index in the high half.
    pub(crate) const IMMEDIATE: usize = 4;
    /// Errors: a [`Failure`](super::Failure).
    pub(crate) const FAILURE: usize = 4;
    /// Bytes received or read.
    pub(crate) const LENGTH: usize = 5;
    /// The WQE's offset in its ring, in the form of a link.
    pub(crate) const WQE: usize = 6;
    /// A [`Status`](super::Status).
    pub(crate) const STATUS: usize = 7;
}

kernel::bitfield! {
    /// The last word of a CQE: its owner and its kind.
    pub(crate) struct Status(u32) {
        31:24 opcode;
        23:23 send => bool;
        /// Whether the card has yet to fill the entry.
        7:7 card_owns => bool;
    }
}

impl Status {
    /// The word that hands an entry to the card.
    pub(crate) const CARD_OWNS: u32 = Self::CARD_OWNS_MASK;

    const RECEIVE_ERROR: u8 = 0xfe;
    const SEND_ERROR: u8 = 0xff;

    #[inline]
    fn code(self) -> u8 {
        self.opcode().get() as u8
    }

    /// Whether the request failed.
    #[inline]
    pub(crate) fn failed(self) -> bool {
        self.code() >= Self::RECEIVE_ERROR
    }

    /// Whether the request came from a send queue.
    #[inline]
    pub(crate) fn is_send(self) -> bool {
        if self.failed() {
            self.code() == Self::SEND_ERROR
        } else {
            self.send()
        }
    }

    /// Whether the request was a send without immediate data, and succeeded.
    #[inline]
    pub(crate) fn is_plain_send(self) -> bool {
        self.into_raw() & (Self::OPCODE_MASK | Self::SEND_MASK)
            == u32::from_be_bytes([Opcode::Send as u8, 0, 0, 0]) | Self::SEND_MASK
    }

    /// A quick test for the usual receive: one that succeeded, and has no immediate data. The codes
    /// of errors have their top bit set, and those with immediate data are odd.
    #[inline]
    pub(crate) fn is_plain_receive(self) -> bool {
        self.into_raw() & (u32::from_be_bytes([0x81, 0, 0, 0]) | Self::SEND_MASK) == 0
    }

    /// What a successful send did.
    #[inline]
    pub(crate) fn send_opcode(self) -> Option<Opcode> {
        Opcode::from_code(self.code())
    }

    /// What a successful receive took in, from the opcode of the message's last packet.
    #[inline]
    pub(crate) fn arrival(self) -> Arrival {
        const OPERATION: u8 = 0x1f;
        const SEND_LAST_IMMEDIATE: u8 = 0x03;
        const SEND_ONLY_IMMEDIATE: u8 = 0x05;
        const WRITE_LAST_IMMEDIATE: u8 = 0x09;
        const WRITE_ONLY_IMMEDIATE: u8 = 0x0b;

        match self.code() & OPERATION {
            SEND_LAST_IMMEDIATE | SEND_ONLY_IMMEDIATE => Arrival::SendImmediate,
            WRITE_LAST_IMMEDIATE | WRITE_ONLY_IMMEDIATE => Arrival::WriteImmediate,
            _ => Arrival::Send,
        }
    }
}

/// The kinds of message that consume a receive WQE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    Send,
    SendImmediate,
    WriteImmediate,
}

kernel::bitfield! {
    /// The link-level origin of a received message.
    pub(crate) struct Source(u32) {
        31:28 service_level;
        /// Whether the card found a correct IP header.
        24:24 ip_ok => bool;
        /// Whether the buffer starts with a global route header.
        23:23 has_grh => bool;
        /// The low bits of the LID to which the message was sent.
        22:16 path_bits;
        /// The sender's LID.
        15:0 lid;
    }
}

/// Whether the checksum that is split over these two words is that of an intact payload.
#[inline]
pub(crate) fn checksum_ok(checksum: u32, remote_qpn: u32) -> bool {
    checksum & remote_qpn & !NUMBER_MASK == !NUMBER_MASK
}

/// The P_Key index in the [`word::IMMEDIATE`] word.
#[inline]
pub(crate) fn pkey_index(immediate: u32) -> u16 {
    (immediate >> 16) as u16
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    /// One of the [`syndrome`] codes.
    pub(crate) syndrome: u8,
    /// The firmware's own detail.
    pub(crate) vendor: u8,
    /// Tavor: doorbells rung for WQEs behind this one. Mem-free cards leave junk here.
    pub(crate) doorbells: u16,
}

impl Failure {
    /// Decodes the [`word::FAILURE`] word.
    pub(crate) fn from_word(word: u32) -> Self {
        let [syndrome, vendor, ..] = word.to_be_bytes();
        Self {
            syndrome,
            vendor,
            doorbells: word as u16,
        }
    }

    /// Encodes the [`word::FAILURE`] word.
    pub(crate) fn to_word(self) -> u32 {
        u32::from_be_bytes([self.syndrome, self.vendor, 0, 0]) | u32::from(self.doorbells)
    }
}

/// The causes of a failure, named as in the InfiniBand specification.
pub(crate) mod syndrome {
    pub(crate) const LOCAL_LENGTH: u8 = 0x01;
    pub(crate) const LOCAL_QP_OPERATION: u8 = 0x02;
    pub(crate) const LOCAL_EEC_OPERATION: u8 = 0x03;
    pub(crate) const LOCAL_PROTECTION: u8 = 0x04;
    pub(crate) const FLUSHED: u8 = 0x05;
    pub(crate) const WINDOW_BIND: u8 = 0x06;
    pub(crate) const BAD_RESPONSE: u8 = 0x10;
    pub(crate) const LOCAL_ACCESS: u8 = 0x11;
    pub(crate) const REMOTE_INVALID_REQUEST: u8 = 0x12;
    pub(crate) const REMOTE_ACCESS: u8 = 0x13;
    pub(crate) const REMOTE_OPERATION: u8 = 0x14;
    pub(crate) const RETRIES_EXCEEDED: u8 = 0x15;
    pub(crate) const RNR_RETRIES_EXCEEDED: u8 = 0x16;
    pub(crate) const LOCAL_RDD_VIOLATION: u8 = 0x20;
    pub(crate) const REMOTE_INVALID_RD_REQUEST: u8 = 0x21;
    pub(crate) const REMOTE_ABORTED: u8 = 0x22;
    pub(crate) const INVALID_EEC_NUMBER: u8 = 0x23;
    pub(crate) const INVALID_EEC_STATE: u8 = 0x24;
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_cqe)]
mod tests {
    use super::*;

    #[test]
    fn errors_carry_their_queue_in_the_opcode() {
        assert!(Status::from_raw(0xff00_0000).failed() && Status::from_raw(0xff00_0000).is_send());
        assert!(Status::from_raw(0xfe80_0000).failed() && !Status::from_raw(0xfe80_0000).is_send());
        assert!(!Status::from_raw(0x0a80_0000).failed() && Status::from_raw(0x0a80_0000).is_send());
        assert!(Status::from_raw(0x0a80_0001).is_plain_send());
        assert!(
            !Status::from_raw(0x0a00_0000).is_plain_send()
                && !Status::from_raw(0x0b80_0000).is_plain_send()
        );
        assert!(Status::from_raw(0x80).card_owns() && !Status::from_raw(0xffff_ff7f).card_owns());
    }

    #[test]
    fn plain_receive_agrees_with_the_full_decoding() {
        for status in (0..1 << 9).map(|top| Status::from_raw(top << 23)) {
            let plain = !status.failed() && !status.is_send() && status.arrival() == Arrival::Send;
            assert!(plain || !status.is_plain_receive());
        }
        assert!(
            Status::from_raw(0x0400_0000).is_plain_receive()
                && Status::from_raw(0x6400_0000).is_plain_receive()
        );
    }

    #[test]
    fn arrival_ignores_the_transport() {
        assert_eq!(
            Status::from_raw(0x6500_0000).arrival(),
            Arrival::SendImmediate
        );
        assert_eq!(
            Status::from_raw(0x2b00_0000).arrival(),
            Arrival::WriteImmediate
        );
        assert_eq!(Status::from_raw(0x6400_0000).arrival(), Arrival::Send);
    }

    #[test]
    fn source_and_failure_fields() {
        let source = Source::from_raw(0x5183_1234);
        assert_eq!(
            (source.service_level().get(), source.path_bits().get()),
            (5, 3)
        );
        assert!(source.lid().get() == 0x1234 && source.has_grh() && source.ip_ok());
        assert!(checksum_ok(0xff00_0000, 0xff00_0001) && !checksum_ok(0xfe00_0000, !0));

        let failure = Failure::from_word(0x1581_0203);
        assert_eq!(failure.syndrome, syndrome::RETRIES_EXCEEDED);
        assert_eq!((failure.vendor, failure.doorbells), (0x81, 0x203));
        assert_eq!(failure.to_word(), 0x1581_0203);
    }
}
