// SPDX-License-Identifier: GPL-2.0

//! Other values than the usual ones, where no card's are known or another firmware could differ.
//!
//! Each range leaves room for the C driver's default profile, and for the lab's small one.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::{
    layout::{query_adapter, query_ddr, query_dev_lim, query_fw, Field},
    variant::{Chip, Variant, LOG_DESCRIBED_EQ_SIZE, MIB, PAGE},
};

/// A part of BAR0 that has no fixed register.
const FREE_REGISTERS: u64 = 0x10000;
/// Tavor's pins, besides the usual one.
const PINS: RangeInclusive<u32> = 0..=39;

pub fn vary(variant: &mut Variant, dice: &mut Rng) {
    vary_limits(variant, dice);
    vary_firmware(variant, dice);
    variant.spare_aux_pages = pick(dice, 0..=300).into();
    if dice.bool() {
        query_adapter::INTAPIN.set(&mut variant.answers.adapter, dice.u32(PINS));
    }
    query_ddr::DI.set(&mut variant.answers.ddr, dice.u8(..4));
    query_ddr::AP.set(&mut variant.answers.ddr, dice.u8(..3));
}

/// An end of the range as often as something within.
fn pick(dice: &mut Rng, range: RangeInclusive<u32>) -> u32 {
    match dice.u8(..4) {
        0 => *range.start(),
        1 => *range.end(),
        _ => dice.u32(range),
    }
}

fn vary_limits(variant: &mut Variant, dice: &mut Rng) {
    use query_dev_lim::*;

    let (chip, out) = (variant.chip, &mut variant.answers.limits);
    let mut ranges = vec![
        (LOG2_RSVD_QPS, 3..=10),
        (LOG2_RSVD_EES, 0..=7),
        (LOG2_RSVD_CQS, 0..=7),
        (LOG2_RSVD_SRQS, 0..=7),
        (NUM_RSVD_EQS, 0..=4),
        // The second region of a mem-free card has the key that ends a scatter list.
        (LOG2_RSVD_MRWS, 1..=6),
        (LOG2_RSVD_MTTS, 0..=6),
        (NUM_RSVD_UARS, 1..=15),
        (NUM_RSVD_PDS, 0..=15),
        (NUM_RSVD_MCGS, 0..=15),
        (UAR_SZ, 0..=3),
        (LOG_MAX_EE, 0..=24),
        (LOG_MAX_EQ, 5..=6),
        (LOG_MAX_SRQS, 10..=12),
        (LOG_MAX_MPTS, 17..=24),
        (LOG_MAX_MTTS, 25..=30),
        (LOG_MAX_RA_RES_GLOBAL, 20..=27),
        (LOG_MAX_MCG, 13..=16),
        (LOG_MAX_QP_MCG, 6..=24),
    ];
    if chip.memfree() {
        LOG_MAX_EQ_SZ.set(out, LOG_DESCRIBED_EQ_SIZE);
        // No more than belong to the reserved QPs, as the C driver sets no others aside.
        ranges.push((LOG2_RSVD_RDBS, 0..=3));
    } else {
        ranges.push((LOG_MAX_AV, 15..=24));
    }
    if chip == Chip::Arbel {
        MAX_ICM_SIZE.set(out, (4096 * MIB) << dice.u8(..8));
        ranges.extend([(RSZ_SRQ, 0..=1), (LOG_PBL_SZ, 0..=20)]);
    }
    if chip == Chip::Tavor {
        ranges.extend([
            (LOG_MAX_QP, 16..=24),
            (LOG_MAX_CQ, 16..=24),
            (LOG_MAX_PD, 15..=24),
            (LOG_MAX_QP_SZ, 14..=16),
            (LOG_MAX_SRQ_SZ, 14..=16),
            (LOG_MAX_RA_REQ_QP, 4..=7),
            (LOG_MAX_RA_RES_QP, 4..=7),
            (LOG_MAX_PKEY, 5..=7),
            (LOCAL_CA_ACK_DELAY, 12..=16),
            (MAX_VL, 2..=4),
        ]);
        // IPoIB needs 16 entries in a shared receive, whose size is a power of two.
        let size = 16 * pick(dice, 32..=63);
        MAX_DESC_SZ_SQ.set(out, size);
        // The description's formula gives one entry more than a datagram's WQE has room for.
        MAX_SG_SQ.set(out, size / 16 - 3);
    }
    for (field, range) in ranges {
        field.set(out, pick(dice, range));
    }
    EQPC_ENTRY_SZ.set(out, 32u8 << dice.u8(..2));
}

fn vary_firmware(variant: &mut Variant, dice: &mut Rng) {
    use query_fw::*;

    let (memfree, out) = (variant.memfree(), &mut variant.answers.firmware);
    LOG_MAX_OUTSTANDING_CMD.set(out, pick(dice, 1..=7));
    ERROR_BUF_SIZE.set(out, pick(dice, 1..=32));
    CMD_INTERFACE_REV.set(out, pick(dice, 0..=2));
    DT.set(out, dice.bool());
    let mut registers = vec![ERROR_BUF_START];
    if memfree {
        registers.extend([CLR_INT_BASE_ADDR, EQ_ARM_BASE_ADDR, EQ_SET_CI_BASE_ADDR]);
        FW_PAGES.set(out, pick(dice, 1024..=2048));
    } else {
        FW_BASE_ADDR.set(out, dice.u64(2..=12) * MIB - 1);
        CMD_INTERFACE_DB.set(out, dice.bool());
    }
    // Each gets two pages, and may reach from the first into the second.
    for (field, slot) in registers
        .into_iter()
        .zip((FREE_REGISTERS..).step_by(2 * PAGE as usize))
    {
        field.set(out, slot + 8 * dice.u64(..PAGE / 8));
    }
    if variant.chip != Chip::Sinai {
        CMD_DB_ADDR_BASE.set(out, dice.u64(..PAGE / 64) * 32);
        for word in 0..8 {
            let offset = Field::bits(word / 2 * 4, 16 - word as u32 % 2 * 16, 16);
            offset
                .at(CMD_DB_DW0_TO_3.offset())
                .set(out, 4 * dice.u16(..256));
        }
    }
}
