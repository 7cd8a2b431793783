// SPDX-License-Identifier: GPL-2.0

//! What the cards say of themselves, which is also what the model holds a driver to.
//!
//! A value comes from a real card's log or listing unless it is marked as assumed. No log of an
//! MT23108's limits is known, so it has those of Arbel in compatibility mode; likewise mem-free
//! Arbel has Sinai's.

use crate::{
    layout::{mtt, put, query_fw},
    registers::CLEAR_INTERRUPT,
    variant::{Chip, LOG_EQ_SIZE, MIB, PAGE_SHIFT, UARS_SIZE},
};

pub const ANSWER_SIZE: usize = query_fw::SIZE;
pub const FLAG_SRQ: u32 = 1 << 6;
pub const FLAG_CHECKSUM: u32 = 1 << 7;
/// Where the board's name is in the result of `QUERY_ADAPTER`, with each word reversed.
pub const BOARD_ID: usize = 0xf0;

pub type Answer = [u8; ANSWER_SIZE];

/// The results of four commands, but for what depends on the bus or on a card's options.
///
/// A register's address counts from its BAR. `FW_BASE_ADDR` and `FW_END_ADDR` count back from the
/// last byte of the DDR.
#[derive(Clone, Debug)]
pub struct Answers {
    pub firmware: Answer,
    pub limits: Answer,
    pub adapter: Answer,
    pub ddr: Answer,
}

impl Answers {
    pub fn new(chip: Chip, board: &str) -> Self {
        Self {
            firmware: firmware(chip),
            limits: limits(chip),
            adapter: adapter(board),
            ddr: [0; ANSWER_SIZE],
        }
    }
}

fn firmware(chip: Chip) -> Answer {
    // The offsets of the command doorbell are assumed, but for Sinai's.
    let [first, second]: [u64; 2] = match chip {
        Chip::Sinai => [0x000c_000c_000c_000c; 2],
        _ => [0x0000_0004_0008_000c, 0x0010_0014_0018_001c],
    };
    let mut out = [0; ANSWER_SIZE];
    put!(
        &mut out,
        query_fw {
            CMD_INTERFACE_REV: 1u8,
            ERROR_BUF_START: 0x82a50u32,
            ERROR_BUF_SIZE: 16u8,
            CMD_INTERFACE_DB: true,
            CMD_DB_DW0_TO_3: first,
            CMD_DB_DW4_TO_7: second,
        }
    );
    if chip.memfree() {
        put!(
            &mut out,
            query_fw {
                LOG_MAX_OUTSTANDING_CMD: 4u8,
                FW_PAGES: 1284u16,
                CLR_INT_BASE_ADDR: CLEAR_INTERRUPT,
                EQ_ARM_BASE_ADDR: 0x61748u32,
                EQ_SET_CI_BASE_ADDR: 0x72000u32,
            }
        );
    } else {
        put!(
            &mut out,
            query_fw {
                LOG_MAX_OUTSTANDING_CMD: 6u8,
                FW_BASE_ADDR: 6 * MIB - 1,
            }
        );
    }
    out
}

fn adapter(board: &str) -> Answer {
    let mut out = [0; ANSWER_SIZE];
    put!(&mut out, query_adapter { INTAPIN: 63u8 });
    out[BOARD_ID..][..board.len()].copy_from_slice(board.as_bytes());
    out[BOARD_ID..].chunks_mut(4).for_each(<[u8]>::reverse);
    out
}

fn limits(chip: Chip) -> Answer {
    use crate::layout::query_dev_lim::*;

    let by_family = |tavor, memfree| if chip.memfree() { memfree } else { tavor };
    let known = [
        (FLAGS, 0x0037_0347),
        (LOG_MAX_QP, 24),
        (LOG2_RSVD_QPS, 10),
        (LOG_MAX_QP_SZ, by_family(16, 14)),
        (LOG_MAX_SRQS, 10),
        (LOG2_RSVD_SRQS, 6),
        (LOG_MAX_SRQ_SZ, by_family(16, 14)),
        (LOG2_RSVD_EES, 4),
        (LOG_MAX_CQ, 24),
        (LOG2_RSVD_CQS, 7),
        (LOG_MAX_CQ_SZ, 17),
        (LOG_MAX_EQ, 6),
        // A count. The C driver takes it for a logarithm, and so logs 1.
        (NUM_RSVD_EQS, 0),
        (LOG2_RSVD_MRWS, 4),
        // In segments on Tavor, in entries on mem-free cards.
        (LOG2_RSVD_MTTS, 4),
        (LOG_MAX_RA_RES_QP, 7),
        (LOG_MAX_RA_REQ_QP, 7),
        // Four lanes on Sinai and eight on the others, encoded as in `PortInfo`.
        (MAX_VL, if chip == Chip::Sinai { 3 } else { 4 }),
        // 1X and 4X, and 2048 bytes.
        (MAX_PORT_WIDTH, 3),
        (MAX_MTU, 4),
        (LOCAL_CA_ACK_DELAY, 15),
        (LOG_MAX_GID, 5),
        (LOG_MAX_PKEY, 6),
        // Tavor's firmware predates the field.
        (STAT_RATE_SUPPORT, if chip == Chip::Tavor { 0 } else { 0xf }),
        (LOG_PG_SZ, PAGE_SHIFT),
        (UAR_SZ, (UARS_SIZE / MIB).ilog2()),
        (NUM_RSVD_UARS, 1),
        (MAX_DESC_SZ_SQ, by_family(1008, 496)),
        (MAX_SG_SQ, by_family(59, 27)),
        (MAX_DESC_SZ_RQ, by_family(0, 496)),
        (MAX_SG_RQ, by_family(0, 27)),
        (LOG_MAX_PD, by_family(24, 23)),
        (NUM_RSVD_PDS, by_family(0, 4)),
        (QPC_ENTRY_SZ, 256),
        (EQPC_ENTRY_SZ, by_family(32, 64)),
        (CQC_ENTRY_SZ, 64),
        (EQC_ENTRY_SZ, 64),
        (SRQ_ENTRY_SZ, 32),
        (UAR_SCRATCH_ENTRY_SZ, 32),
        (MPT_ENTRY_SZ, by_family(0, 64)),
        (MTT_ENTRY_SZ, by_family(0, mtt::SIZE as u32)),
    ];
    let assumed = [
        (LOG_MAX_EE, 24),
        (EEC_ENTRY_SZ, 256),
        (EEEC_ENTRY_SZ, by_family(32, 64)),
        (LOG_MAX_EQ_SZ, LOG_EQ_SIZE),
        (LOG_MAX_MPTS, 24),
        // The C driver shifts an `int` by it and then ignores it, as the model does.
        (LOG_MAX_MRW_SZ, 31),
        (LOG_MAX_MTTS, 30),
        (LOG_MAX_RA_RES_GLOBAL, 27),
        (LOG_MAX_AV, by_family(24, 0)),
        (LOG_MAX_MCG, 16),
        (LOG_MAX_QP_MCG, 8),
    ];
    let mut out = [0; ANSWER_SIZE];
    for (field, value) in known.into_iter().chain(assumed) {
        field.set(&mut out, value);
    }
    if chip.memfree() {
        MAX_ICM_SIZE.set(&mut out, 523_264 * MIB);
    }
    out
}
