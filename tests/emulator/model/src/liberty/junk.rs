// SPDX-License-Identifier: GPL-2.0

//! Junk in whatever the register descriptions call reserved or not valid.

use fabric::{packet::Packet, Service};

use super::Liberty;
use crate::{
    answers::{BOARD_ID, FLAG_CHECKSUM},
    card::Card,
    eq::event,
    layout::{
        cqc, cqe, eqc, eqe, hcr, qp_transition, qpc, query_adapter, query_dev_lim as limit,
        query_fw, Field, Layout,
    },
    ring::ENTRY,
};

/// The opcodes of error CQEs start here.
const ERROR_OPCODES: u32 = 0xfe;
/// Multicast LIDs start here, and the permissive one follows them.
const MULTICAST_LIDS: u16 = 0xc000;
/// The flags of `QUERY_DEV_LIM` that neither description names.
const UNNAMED_FLAGS: u32 = 0xfcc0_fc00;
const HCR_RESERVED: Field = Field::bits(0x18, 16, 6);

/// The fields that a command's output has in our layouts, but not on this family of cards.
fn absent_fields(command: &str, memfree: bool) -> Vec<Field> {
    let in_qpc = |fields: &[Field]| {
        let fields = fields.iter().map(|field| field.at(qp_transition::QPC));
        fields.chain([qp_transition::OPT_PARAM_MASK]).collect()
    };
    match (command, memfree) {
        ("QUERY_FW", true) => vec![query_fw::FW_END_ADDR],
        ("QUERY_FW", false) => vec![
            query_fw::FW_PAGES,
            query_fw::WQE_H_MODE,
            query_fw::ZB_WQ_CQ,
            query_fw::EQ_ARM_BASE_ADDR,
            query_fw::EQ_SET_CI_BASE_ADDR,
        ],
        ("QUERY_DEV_LIM", true) => vec![limit::LOG_MAX_AV, limit::RESD_LKEY],
        ("QUERY_DEV_LIM", false) => vec![
            limit::LOG_MAX_EQ_SZ,
            limit::LOG2_RSVD_RDBS,
            limit::RSZ_SRQ,
            limit::MAX_DESC_SZ_RQ,
            limit::MAX_SG_RQ,
            limit::MPT_ENTRY_SZ,
            limit::MTT_ENTRY_SZ,
            limit::MEMORY_EXTENSIONS,
            limit::LOG_PBL_SZ,
            limit::RESD_LKEY,
            limit::LAMR,
            limit::MAX_ICM_SIZE,
        ],
        ("QUERY_ADAPTER", true) => vec![
            query_adapter::VENDOR_ID,
            query_adapter::DEVICE_ID,
            query_adapter::REVISION_ID,
            query_adapter::MODE_PCI,
            query_adapter::MODE_32BIT,
        ],
        ("QUERY_CQ" | "HW2SW_CQ", true) => vec![cqc::TR, cqc::E_EQN],
        ("QUERY_CQ" | "HW2SW_CQ", false) => vec![cqc::CQ_CI_DB_RECORD, cqc::CQ_STATE_DB_RECORD],
        ("QUERY_EQ" | "HW2SW_EQ", true) => vec![eqc::USR_PAGE, eqc::TAVOR_PD],
        ("QUERY_QP" | "2RST_QP", true) => in_qpc(&[qpc::TAVOR_SCHED_QUEUE]),
        ("QUERY_QP" | "2RST_QP", false) => in_qpc(&[
            qpc::MEMFREE_SCHED_QUEUE,
            qpc::RLKY,
            qpc::LOG_SQ_STRIDE,
            qpc::LOG_SQ_SIZE,
            qpc::LOG_RQ_STRIDE,
            qpc::LOG_RQ_SIZE,
            qpc::SND_WQE_BASE_ADR_L,
            qpc::SND_DB_RECORD_INDEX,
            qpc::RCV_WQE_BASE_ADR_L,
            qpc::RCV_DB_RECORD_INDEX,
            qpc::SQ_WQE_COUNTER,
            qpc::RQ_WQE_COUNTER,
        ]),
        _ => Vec::new(),
    }
}

impl Card {
    /// Junk, if the card takes this liberty now.
    pub fn junk(&mut self, liberty: Liberty) -> Option<u64> {
        self.takes(liberty).then(|| self.liberties.dice.u64(..))
    }

    fn soil_fields(&mut self, buffer: &mut [u8], fields: &[Field]) {
        for field in fields {
            field.set(buffer, self.liberties.dice.u64(..));
        }
    }

    fn soil_all_but(&mut self, entry: &mut [u8; ENTRY], valid: &[Field]) {
        let clean = *entry;
        self.liberties.dice.fill(entry);
        valid.iter().for_each(|field| field.copy(&clean, entry));
    }

    /// Even an ideal card has junk in the reserved bits of an answer, but always the same.
    pub fn soil_answer(&mut self, command: &str, layout: &Layout, answer: &mut [u8]) {
        if !self.takes(Liberty::JunkAnswers) {
            return layout.add_junk(answer);
        }
        let memfree = self.variant.memfree();
        layout.soil(answer, || self.liberties.dice.u8(..));
        self.soil_fields(answer, &absent_fields(command, memfree));
        let dice = &mut self.liberties.dice;
        match command {
            "QUERY_DEV_LIM" => {
                let unnamed = UNNAMED_FLAGS | if memfree { 0 } else { FLAG_CHECKSUM };
                limit::FLAGS.set(answer, limit::FLAGS.get(answer) | dice.u32(..) & unnamed);
            }
            // What a vendor puts before the board's name, and what describes the DIMMs.
            "QUERY_ADAPTER" => dice.fill(&mut answer[layout.size..BOARD_ID]),
            "QUERY_DDR" | "ENABLE_LAM" => dice.fill(&mut answer[layout.size..]),
            _ => {}
        }
    }

    /// The status is valid only once a polled command has ended.
    pub fn soil_hcr(&mut self, shown: &mut [u8]) {
        if self.takes(Liberty::JunkRegisters) {
            self.soil_fields(shown, &[HCR_RESERVED]);
            if hcr::GO.is_set(shown) || hcr::E.is_set(shown) {
                self.soil_fields(shown, &[hcr::STATUS]);
            }
        }
    }

    pub fn soil_event(&mut self, entry: &mut [u8; ENTRY]) {
        if !self.takes(Liberty::JunkEvents) {
            return;
        }
        let data: &[Field] = match eqe::EVENT_TYPE.get(entry) as u8 {
            event::COMPLETION | event::SRQ_LIMIT => &[eqe::NUMBER],
            event::CQ_ERROR => &[eqe::NUMBER, eqe::SYNDROME],
            event::PORT_CHANGE => &[eqe::PORT],
            event::COMMAND => &[eqe::TOKEN, eqe::STATUS, eqe::OUT_PARAM],
            event::CARD_FATAL | event::OVERRUN => &[],
            _ => &[eqe::NUMBER, eqe::E_Q],
        };
        let frame = [eqe::EVENT_TYPE, eqe::EVENT_SUB_TYPE, eqe::OWNER];
        self.soil_all_but(entry, &[&frame, data].concat());
    }

    /// `last` is the packet that ends a received message.
    pub fn soil_completion(
        &mut self,
        entry: &mut [u8; ENTRY],
        service: Service,
        last: Option<&Packet>,
    ) {
        if !self.takes(Liberty::JunkCompletions) {
            return;
        }
        // Drivers compare all of the first word with a QP's number.
        let mut valid = vec![Field::word(0), cqe::WQE_ADR, cqe::OWNER, cqe::OPCODE];
        let mut keep =
            |wanted: bool, fields: &[Field]| valid.extend(fields.iter().filter(|_| wanted));
        let (tavor, failed) = (
            !self.variant.memfree(),
            cqe::OPCODE.get(entry) >= ERROR_OPCODES,
        );
        keep(tavor, &[cqe::WQE_SIZE]);
        keep(failed, &[cqe::SYNDROME]);
        keep(failed && tavor, &[cqe::DB_CNT]);
        keep(!failed, &[cqe::S, cqe::BYTE_CNT]);
        let mut checked = false;
        if let Some(packet) = last.filter(|_| !failed && !cqe::S.is_set(entry)) {
            let headers = packet.headers();
            let datagram = !matches!(service, Service::Rc | Service::Uc);
            checked = service == Service::Ud && self.hca.profile.offload.is_some();
            keep(headers.body.immediate().is_some(), &[cqe::IMMEDIATE]);
            keep(service == Service::Gsi, &[cqe::PKEY_INDX]);
            keep(datagram, &[cqe::RQPN, cqe::RLID, cqe::SL, cqe::G]);
            keep(
                datagram && headers.local.dlid < MULTICAST_LIDS,
                &[cqe::ML_PATH],
            );
            keep(checked, &[cqe::IPOK, cqe::CHECKSUM_15_8, cqe::CHECKSUM_7_0]);
        }
        self.soil_all_but(entry, &valid);
        // The C driver would believe a sum that looks right, even on Tavor.
        if !checked {
            cqe::CHECKSUM_7_0.set(entry, self.liberties.dice.u8(..u8::MAX));
        }
    }
}
