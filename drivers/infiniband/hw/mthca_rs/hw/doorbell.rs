// SPDX-License-Identifier: GPL-2.0

//! The doorbells of work queues, completion queues and event queues.
//!
//! A doorbell is one 64-bit store to a register in a UAR page. Each function here gives its
//! value, as a high and a low word.
//!
//! Mellanox: `uar`, `send_doorbell`, `receive_doorbell`, `cq_cmd_doorbell`, `eq_cmd_doorbell`.

use super::wqe::{
    join,
    Opcode, //
};

/// The send doorbell's offset in a UAR page.
pub(crate) const SEND: usize = 0x10;
/// The offset of Tavor's doorbell for receive queues and SRQs.
pub(crate) const RECEIVE: usize = 0x18;
/// The CQ doorbell's offset.
pub(crate) const CQ: usize = 0x20;
/// The offset of Tavor's EQ doorbell.
pub(crate) const EQ: usize = 0x28;

/// Position of a queue's number in a doorbell or a record.
const NUMBER_SHIFT: u32 = 8;
/// Position of the command in a CQ doorbell, and of the count in a mem-free send doorbell.
const TOP_BYTE_SHIFT: u32 = 24;

/// What a send doorbell says of the first WQE in its batch, which no link describes.
#[derive(Clone, Copy)]
pub(crate) struct FirstSend {
    /// The opcode and the fence flag.
    action: u32,
    /// The size in segments.
    size: u32,
}

impl FirstSend {
    const FENCE: u32 = 1 << 5;

    /// Describes a WQE of `size` segments.
    #[inline]
    pub(crate) const fn new(opcode: Opcode, fence: bool, size: u32) -> Self {
        Self {
            action: opcode as u32 | if fence { Self::FENCE } else { 0 },
            size,
        }
    }
}

/// Which completion a CQ is armed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arm {
    /// A solicited or a failed one.
    Solicited,
    /// Any.
    Next,
}

impl Arm {
    /// Both kinds, each at the index that is its value.
    pub(crate) const ALL: [Self; 2] = [Self::Solicited, Self::Next];
}

/// Doorbells of the Tavor programming model, which name a WQE by its offset in the ring.
pub(crate) mod tavor {
    use super::*;

    /// The most WQEs that one receive doorbell can announce.
    pub(crate) const MAX_RECEIVES: u32 = 256;

    const CQ_CONSUMED: u32 = 1;
    const CQ_ARM_NEXT: u32 = 2;
    const CQ_ARM_SOLICITED: u32 = 3;

    /// What the EQ doorbell asks for.
    #[derive(Clone, Copy)]
    pub(crate) enum EqCommand {
        /// An interrupt as soon as the EQ is not empty.
        Arm = 2,
        /// Acknowledges the event of the CQ whose number is the argument.
        DisarmCq = 3,
        /// The argument is the consumer index, modulo the size of the ring.
        SetConsumerIndex = 4,
    }

    /// Gives EQ `eqn` a command.
    #[inline]
    pub(crate) const fn event_queue(eqn: u32, command: EqCommand, argument: u32) -> u64 {
        join((command as u32) << TOP_BYTE_SHIFT | eqn, argument)
    }

    /// Starts the chain of send WQEs at `offset`.
    #[inline]
    pub(crate) const fn send(qpn: u32, offset: u32, first: FirstSend) -> u64 {
        join(offset | first.action, qpn << NUMBER_SHIFT | first.size)
    }

    /// Announces `count` receive WQEs from `offset`. An SRQ gives zero for `size`.
    #[inline]
    pub(crate) const fn receive(number: u32, offset: u32, size: u32, count: u32) -> u64 {
        join(
            offset | size,
            (number << NUMBER_SHIFT) | (count % MAX_RECEIVES),
        )
    }

    /// Hands back `count` CQ entries, at least one.
    #[inline]
    pub(crate) const fn consumed(cqn: u32, count: u32) -> u64 {
        join(CQ_CONSUMED << TOP_BYTE_SHIFT | cqn, count.wrapping_sub(1))
    }

    /// Asks for an event. All ones makes the card use its own consumer index.
    #[inline]
    pub(crate) const fn arm(cqn: u32, arm: Arm) -> u64 {
        let command = match arm {
            Arm::Next => CQ_ARM_NEXT,
            Arm::Solicited => CQ_ARM_SOLICITED,
        };
        join(command << TOP_BYTE_SHIFT | cqn, u32::MAX)
    }
}

/// Doorbells and records of the mem-free programming model, which counts WQEs.
pub(crate) mod memfree {
    use super::*;
    use crate::hw::record::Kind;

    /// The most WQEs that one send doorbell can announce.
    pub(crate) const MAX_SENDS: u32 = 255;

    const SEQUENCE_MASK: u32 = 3;
    const DOORBELL_SEQUENCE_SHIFT: u32 = 28;
    const RECORD_SEQUENCE_SHIFT: u32 = 3;

    /// A work queue's counter as the card keeps it, in 16 bits.
    #[inline]
    pub(crate) const fn counter(posted: u32) -> u32 {
        posted & u16::MAX as u32
    }

    /// Announces `count` send WQEs, which follow `earlier` others.
    #[inline]
    pub(crate) const fn send(qpn: u32, earlier: u32, count: u32, first: FirstSend) -> u64 {
        join(
            count << TOP_BYTE_SHIFT | counter(earlier) << NUMBER_SHIFT | first.action,
            qpn << NUMBER_SHIFT | first.size,
        )
    }

    /// A request for one kind of a CQ's events, but for the parts that change.
    ///
    /// Its `sequence` counts the CQ's events, so that the card can tell a new request from one that
    /// it has answered already.
    #[derive(Clone, Copy)]
    pub(crate) struct ArmRequest {
        record: u64,
        doorbell: u64,
    }

    impl ArmRequest {
        pub(crate) const fn new(cqn: u32, arm: Arm) -> Self {
            let command = match arm {
                Arm::Solicited => 1,
                Arm::Next => 2,
            };
            Self {
                record: join(0, Kind::CqArm.label(cqn) | command),
                doorbell: join(command << TOP_BYTE_SHIFT | cqn, 0),
            }
        }

        /// The two words of the CQ's arm record.
        #[inline]
        pub(crate) const fn record(&self, sequence: u32, consumed: u32) -> u64 {
            self.record
                | join(
                    consumed,
                    (sequence & SEQUENCE_MASK) << RECORD_SEQUENCE_SHIFT,
                )
        }

        /// The doorbell that follows the record.
        #[inline]
        pub(crate) const fn doorbell(&self, sequence: u32, consumed: u32) -> u64 {
            self.doorbell
                | join(
                    (sequence & SEQUENCE_MASK) << DOORBELL_SEQUENCE_SHIFT,
                    consumed,
                )
        }
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_doorbell)]
mod tests {
    use super::*;

    #[test]
    fn tavor_doorbells() {
        let first = FirstSend::new(Opcode::RdmaRead, true, 3);
        assert_eq!(tavor::send(0x405, 0x1c0, first), join(0x1f0, 0x4_0503));
        assert_eq!(tavor::receive(0x405, 0x80, 2, 255), join(0x82, 0x4_05ff));
        assert_eq!(tavor::receive(0x404, 0x80, 2, 256), join(0x82, 0x4_0400));
        assert_eq!(tavor::consumed(0x82, 1), join(0x0100_0082, 0));
        assert_eq!(tavor::arm(0x82, Arm::Solicited), join(0x0300_0082, !0));
    }

    #[test]
    fn memfree_counters_wrap() {
        let first = FirstSend::new(Opcode::Send, false, 2);
        assert_eq!(
            memfree::send(0x405, !0, 255, first),
            join(0xffff_ff0a, 0x4_0502)
        );
        assert_eq!(
            memfree::send(0x405, 1 << 16, 1, first),
            join(0x0100_000a, 0x4_0502)
        );
        assert_eq!(
            memfree::ArmRequest::new(0x82, Arm::Next).doorbell(7, !0),
            join(0x3200_0082, !0)
        );
        assert_eq!(
            memfree::ArmRequest::new(0x82, Arm::Solicited).record(5, 9),
            join(9, 0x8249)
        );
    }
}
