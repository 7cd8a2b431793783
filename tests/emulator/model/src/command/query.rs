// SPDX-License-Identifier: GPL-2.0

//! The commands by which the card describes itself.

use super::{Outcome, Refusal, Reply, Request, Status};
use crate::{
    card::{Card, Phase},
    layout::{mtt, put, query_adapter, query_ddr, query_dev_lim, query_fw},
    registers,
    report::Rule,
    variant::{limit, Chip, Version, INTERRUPT_PIN, MIB, PAGE_SHIFT, UARS_SIZE},
};

const ADAPTER_SIZE: usize = 0x100;
/// Where the board's name is in the result of `QUERY_ADAPTER`, with each word reversed.
const BOARD_ID: usize = 0xf0;
const COMMAND_INTERFACE_REVISION: u32 = 1;

impl Card {
    pub fn query_fw(&mut self, _: &Request) -> Outcome {
        let memfree = self.variant.memfree();
        if !memfree && self.firmware.phase == Phase::Reset {
            let text = "the system is not enabled";
            return Err(Refusal::breach(Status::BadSystemState, Rule::Command, text));
        }
        let Version(major, minor, subminor) = self.variant.firmware;
        let (bar0, bar2) = (self.config.bar(0), self.config.bar(2));
        let offsets = self.variant.command_doorbell();
        let pack = |offsets: &[u64]| offsets.iter().fold(0, |all, offset| (all << 16) | offset);
        let errors = registers::ERROR_BUFFER;
        let mut out = [0; query_fw::SIZE];
        put!(
            &mut out,
            query_fw {
                FW_REV_MAJOR: major,
                FW_REV_MINOR: minor,
                FW_REV_SUBMINOR: subminor,
                CMD_INTERFACE_REV: COMMAND_INTERFACE_REVISION,
                LOG_MAX_OUTSTANDING_CMD: self.variant.log_commands(),
                ERROR_BUF_START: bar0 + errors.start,
                ERROR_BUF_SIZE: (errors.end - errors.start) / 4,
                CMD_INTERFACE_DB: true,
                CMD_DB_DW0_TO_3: pack(&offsets[..4]),
                CMD_DB_DW4_TO_7: pack(&offsets[4..]),
                CMD_DB_ADDR_BASE: bar2,
            }
        );
        if memfree {
            put!(
                &mut out,
                query_fw {
                    FW_PAGES: limit::FIRMWARE_PAGES,
                    CLR_INT_BASE_ADDR: bar0 + registers::CLEAR_INTERRUPT.start,
                    EQ_ARM_BASE_ADDR: bar0 + registers::EQ_ARM.start,
                    EQ_SET_CI_BASE_ADDR: bar0 + registers::EQ_INDEX.start,
                }
            );
        } else {
            let start = self.context_space().end;
            put!(
                &mut out,
                query_fw {
                    FW_BASE_ADDR: start,
                    FW_END_ADDR: start + limit::FIRMWARE_IN_DDR - 1,
                }
            );
        }
        Ok(Reply::context(&query_fw::LAYOUT, &out))
    }

    pub fn query_ddr(&mut self, _: &Request) -> Outcome {
        let mut out = [0; query_ddr::SIZE];
        put!(
            &mut out,
            query_ddr {
                START_ADR: self.firmware.ddr_start,
                END_ADR: self.firmware.ddr_start + self.variant.ddr - 1,
                DH: self.variant.ddr_hidden,
            }
        );
        Ok(Reply::context(&query_ddr::LAYOUT, &out))
    }

    pub fn query_adapter(&mut self, _: &Request) -> Outcome {
        let variant = &self.variant;
        let mut out = [0; ADAPTER_SIZE];
        query_adapter::INTAPIN.set(&mut out, INTERRUPT_PIN);
        if variant.memfree() {
            // These are reserved here.
            put!(
                &mut out,
                query_adapter {
                    VENDOR_ID: !0u32,
                    DEVICE_ID: !0u32,
                    REVISION_ID: !0u32
                }
            );
        } else {
            put!(
                &mut out,
                query_adapter {
                    VENDOR_ID: variant.vendor,
                    DEVICE_ID: variant.device,
                    REVISION_ID: variant.revision,
                }
            );
        }
        out[BOARD_ID..][..variant.board.len()].copy_from_slice(variant.board.as_bytes());
        out[BOARD_ID..].chunks_mut(4).for_each(<[u8]>::reverse);
        Ok(Reply::context(&query_adapter::LAYOUT, &out))
    }

    /// The limits on EE contexts, which no driver uses, are assumed.
    pub fn query_dev_lim(&mut self, _: &Request) -> Outcome {
        let variant = &self.variant;
        let missing = if variant.has_srq() {
            0
        } else {
            limit::FLAG_SRQ
        };
        let mut out = [0; query_dev_lim::SIZE];
        put!(
            &mut out,
            query_dev_lim {
                FLAGS: limit::FLAGS & !missing
                    | (u32::from(variant.checksums) * limit::FLAG_CHECKSUM),
                LOG_MAX_QP: limit::LOG_QPS,
                LOG2_RSVD_QPS: limit::LOG_RESERVED_QPS,
                LOG_MAX_QP_SZ: variant.log_queue_size(),
                LOG_MAX_SRQS: limit::LOG_SRQS,
                LOG2_RSVD_SRQS: limit::LOG_RESERVED_SRQS,
                LOG_MAX_SRQ_SZ: variant.log_queue_size(),
                LOG_MAX_EE: limit::LOG_QPS,
                LOG2_RSVD_EES: limit::LOG_RESERVED_EECS,
                LOG_MAX_CQ: limit::LOG_CQS,
                LOG2_RSVD_CQS: limit::LOG_RESERVED_CQS,
                LOG_MAX_CQ_SZ: limit::LOG_CQ_SIZE,
                LOG_MAX_EQ: limit::LOG_EQS,
                NUM_RSVD_EQS: limit::RESERVED_EQS,
                LOG_MAX_EQ_SZ: limit::LOG_EQ_SIZE,
                LOG_MAX_MPTS: limit::LOG_MPTS,
                LOG2_RSVD_MRWS: limit::LOG_RESERVED_MPTS,
                LOG_MAX_MRW_SZ: limit::LOG_REGION_SIZE,
                LOG_MAX_MTTS: limit::LOG_MTTS,
                LOG2_RSVD_MTTS: limit::LOG_RESERVED_MTTS,
                LOG_MAX_RA_RES_QP: limit::LOG_READS,
                LOG_MAX_RA_REQ_QP: limit::LOG_READS,
                LOG_MAX_RA_RES_GLOBAL: limit::LOG_RDBS,
                NUM_PORTS: variant.ports,
                MAX_VL: variant.vl_cap(),
                MAX_PORT_WIDTH: limit::WIDTHS,
                MAX_MTU: limit::MTU,
                LOCAL_CA_ACK_DELAY: limit::ACK_DELAY,
                LOG_MAX_GID: limit::LOG_GIDS,
                LOG_MAX_PKEY: limit::LOG_PKEYS,
                STAT_RATE_SUPPORT: variant.static_rates(),
                LOG_PG_SZ: PAGE_SHIFT,
                UAR_SZ: (UARS_SIZE / MIB).ilog2(),
                NUM_RSVD_UARS: limit::RESERVED_UARS,
                MAX_DESC_SZ_SQ: variant.descriptor_size(),
                MAX_SG_SQ: variant.gather_entries(),
                LOG_MAX_MCG: limit::LOG_GROUPS,
                LOG_MAX_QP_MCG: limit::LOG_GROUP_MEMBERS,
                LOG_MAX_PD: variant.log_pds(),
                NUM_RSVD_PDS: variant.reserved_pds(),
                QPC_ENTRY_SZ: limit::QPC_ENTRY,
                EEC_ENTRY_SZ: limit::QPC_ENTRY,
                EQPC_ENTRY_SZ: variant.eqpc_entry(),
                EEEC_ENTRY_SZ: variant.eqpc_entry(),
                CQC_ENTRY_SZ: limit::CQC_ENTRY,
                EQC_ENTRY_SZ: limit::EQC_ENTRY,
                SRQ_ENTRY_SZ: limit::SRQC_ENTRY,
                UAR_SCRATCH_ENTRY_SZ: limit::UAR_SCRATCH_ENTRY,
            }
        );
        match variant.chip {
            Chip::Tavor | Chip::ArbelCompat => {
                query_dev_lim::LOG_MAX_AV.set(&mut out, limit::LOG_AVS)
            }
            Chip::Arbel | Chip::Sinai => put!(
                &mut out,
                query_dev_lim {
                    MAX_DESC_SZ_RQ: variant.descriptor_size(),
                    MAX_SG_RQ: variant.gather_entries(),
                    MPT_ENTRY_SZ: limit::MPT_ENTRY,
                    MTT_ENTRY_SZ: mtt::SIZE as u32,
                    MAX_ICM_SIZE: limit::ICM_SIZE,
                }
            ),
        }
        Ok(Reply::context(&query_dev_lim::LAYOUT, &out))
    }
}
