// SPDX-License-Identifier: GPL-2.0

//! The queue side of the tests' driver: a QP with a CQ of its own, for either family.

use card_model::layout::{cqe, link, path, qp_transition, qpc};

use crate::rig::*;

pub const RC: u32 = 0;
pub const UD: u32 = 3;
pub const WRITE: u32 = 0x08;
pub const SEND: u32 = 0x0a;
pub const QKEY: u32 = 0x1234;
pub const FIRST_QPN: u32 = 1024;
pub const FIRST_CQN: u32 = 128;
pub const LOG_CQ_SIZE: u32 = 3;

const LOG_DEPTH: u32 = 4;
const STRIDE: u64 = 128;
const UNIT: usize = 16;
const SW2HW_CQ: u32 = 0x16;
const RESET_TO_INIT: u32 = 0x19;
const INIT_TO_RTR: u32 = 0x1a;
const RTR_TO_RTS: u32 = 0x1b;

/// The kinds of doorbell record.
#[derive(Clone, Copy)]
pub enum Record {
    CqIndex = 1,
    CqArm,
    Send,
    Receive,
}

/// A signalled send request: its opcode, and its segments after the control segment.
pub type Request = (u32, Vec<u8>);

fn size(request: &Request) -> usize {
    1 + request.1.len() / UNIT
}

pub struct Qp {
    pub qpn: u32,
    pub cqn: u32,
    pub cq: Ring,
    /// Whether its sends ask for checksums.
    pub checksums: bool,
    send_start: u64,
    receive_start: u64,
    sent: u32,
    offered: u32,
}

impl Qp {
    pub fn send_wqe(&self, counter: u32) -> u64 {
        self.send_start + u64::from(counter % (1 << LOG_DEPTH)) * STRIDE
    }

    pub fn receive_wqe(&self, counter: u32) -> u64 {
        self.receive_start + u64::from(counter % (1 << LOG_DEPTH)) * STRIDE
    }

    fn record_index(&self, kind: Record) -> u32 {
        (self.qpn - FIRST_QPN) * 8 + kind as u32
    }
}

impl Rig {
    /// Makes the `index`th QP, ready to send to the `peer`th at `lid`.
    pub fn qp(&mut self, service: u32, index: u32, peer: u32, lid: u32) -> Qp {
        let qp = Qp {
            qpn: FIRST_QPN + index,
            cqn: FIRST_CQN + index,
            cq: self.ring(LOG_CQ_SIZE),
            send_start: self.allocate(STRIDE << LOG_DEPTH),
            receive_start: self.allocate(STRIDE << LOG_DEPTH),
            checksums: false,
            sent: 0,
            offered: 0,
        };
        for kind in [
            Record::CqIndex,
            Record::CqArm,
            Record::Send,
            Record::Receive,
        ] {
            self.set_record(&qp, kind, 0);
        }
        self.create_cq(&qp);
        let mailbox = self.qp_mailbox(&qp, service, FIRST_QPN + peer, lid);
        for transition in [RESET_TO_INIT, INIT_TO_RTR, RTR_TO_RTS] {
            self.must(transition, qp.qpn, &mailbox);
        }
        qp
    }

    /// Two QPs of card 0 that are connected to each other.
    pub fn pair(&mut self, service: u32) -> (Qp, Qp) {
        (self.qp(service, 0, 1, 1), self.qp(service, 1, 0, 1))
    }

    fn create_cq(&mut self, qp: &Qp) {
        let context = build!(cqc {
            TR: 1,
            START_ADDRESS: qp.cq.start,
            LOG_CQ_SIZE: qp.cq.log_size,
            USR_PAGE: UAR,
            E_EQN: EQN,
            C_EQN: EQN,
            PD: PD,
            L_KEY: self.key(REGION),
            CQN: qp.cqn,
            CQ_CI_DB_RECORD: qp.record_index(Record::CqIndex),
            CQ_STATE_DB_RECORD: qp.record_index(Record::CqArm),
        });
        self.must(SW2HW_CQ, qp.cqn, &context);
    }

    fn qp_mailbox(&self, qp: &Qp, service: u32, peer: u32, lid: u32) -> Vec<u8> {
        let mut context = build!(qpc {
            ST: service,
            PM_STATE: 3,
            MTU: 3,
            MSG_MAX: 31,
            USR_PAGE: UAR,
            PD: PD,
            Q_KEY: QKEY,
            LOG_SQ_STRIDE: 3,
            LOG_RQ_STRIDE: 3,
            LOG_SQ_SIZE: LOG_DEPTH,
            LOG_RQ_SIZE: LOG_DEPTH,
            SWE: 1,
            SRE: 1,
            SAE: 1,
            RWE: 1,
            RRE: 1,
            RAE: 1,
            RSC: 1,
            RETRY_COUNT: 2,
            REMOTE_QPN: peer,
            WQE_BASE_ADR_H: qp.send_start >> 32,
            WQE_LKEY: self.key(REGION),
            RA_BUFF_INDX: self.table(Table::Rdb),
            CQN_SND: qp.cqn,
            CQN_RCV: qp.cqn,
            SND_WQE_BASE_ADR_L: qp.send_start,
            RCV_WQE_BASE_ADR_L: qp.receive_start,
            SND_DB_RECORD_INDEX: qp.record_index(Record::Send),
            RCV_DB_RECORD_INDEX: qp.record_index(Record::Receive),
        });
        let route = build!(path {
            PORT_NUMBER: 1,
            RLID: lid,
            ACK_TIMEOUT: 14
        });
        context[qpc::PRIMARY..][..path::SIZE].copy_from_slice(&route);
        [vec![0; qp_transition::QPC], context].concat()
    }

    /// Writes a doorbell record, if the card has any.
    pub fn set_record(&self, qp: &Qp, kind: Record, counter: u32) {
        let (number, command) = match kind {
            Record::CqIndex => (qp.cqn, 0),
            Record::CqArm => (qp.cqn, 2),
            Record::Send | Record::Receive => (qp.qpn, 0),
        };
        if self.memfree {
            let offset = UAR * PAGE + 8 * u64::from(qp.record_index(kind));
            let record = build!(record {
                COUNTER: counter,
                RES: kind as u32,
                NUMBER: number,
                CMD: command
            });
            self.poke(self.backing(Table::UarContext) + offset, &record);
        }
    }

    pub fn data(&self, address: u64, length: u32) -> Vec<u8> {
        build!(data {
            BYTE_COUNT: length,
            L_KEY: self.key(REGION),
            LOCAL_ADDRESS: address
        })
    }

    /// The segment that sends a datagram to a QP of the same port.
    pub fn datagram_to(&mut self, b: &Qp) -> Vec<u8> {
        let vector = build!(address_vector {
            PD: PD,
            PORT_NUMBER: 1,
            RLID: 1,
            SL: 3,
            RGID_L: 2
        });
        let place = self.allocate(PAGE);
        self.poke(place, &vector);
        let mut segment = build!(tavor_datagram {
            L_KEY: self.key(REGION),
            AV_ADDRESS: place,
            DESTINATION_QP: b.qpn,
            Q_KEY: QKEY,
        });
        if self.memfree {
            segment[..vector.len()].copy_from_slice(&vector);
        }
        segment
    }

    /// An RDMA write.
    pub fn copy(&self, from: u64, to: u64, length: u32) -> Request {
        let target = build!(remote_address {
            REMOTE_VIRT_ADDR: to,
            RKEY: self.key(REGION)
        });
        (WRITE, [target, self.data(from, length)].concat())
    }

    /// An RDMA write of nothing.
    pub fn nothing(&self) -> Request {
        self.copy(0, 0, 0)
    }

    /// Posts requests under one doorbell.
    pub fn send(&mut self, qp: &mut Qp, requests: &[Request]) {
        let first = qp.sent;
        self.link(qp, requests, first);
        self.ring_send(qp, requests, first);
    }

    /// Adds requests to the list whose first WQE has the counter `first`.
    pub fn link(&self, qp: &mut Qp, requests: &[Request], first: u32) {
        for request in requests {
            let address = qp.send_wqe(qp.sent);
            let control = build!(control {
                ALWAYS1: 1,
                C: 1,
                IP: qp.checksums,
                TCP_UDP: qp.checksums
            });
            self.poke(
                address,
                &[&[0; link::SIZE], &control[..], &request.1].concat(),
            );
            let link = build!(link {
                NDA: address,
                NOPCODE: request.0,
                NDS: size(request),
                DBD: qp.sent == first,
            });
            self.poke(qp.send_wqe(qp.sent.wrapping_sub(1)), &link);
            qp.sent += 1;
        }
    }

    /// Rings for a list that has been linked.
    pub fn ring_send(&mut self, qp: &Qp, requests: &[Request], first: u32) {
        self.set_record(qp, Record::Send, qp.sent);
        let (opcode, size) = (requests[0].0, size(&requests[0]));
        let doorbell = if self.memfree {
            build!(memfree_send_doorbell {
                NOPCODE: opcode,
                NDS: size,
                QPN: qp.qpn,
                WQE_COUNTER: first,
                WQE_CNT: requests.len(),
            })
        } else {
            build!(tavor_send_doorbell {
                NOPCODE: opcode,
                NDS: size,
                QPN: qp.qpn,
                NDA: qp.send_wqe(first)
            })
        };
        self.doorbell(0x10, &doorbell);
    }

    /// Posts a receive.
    pub fn offer(&mut self, qp: &mut Qp, address: u64, length: u32) {
        let wqe = qp.receive_wqe(qp.offered);
        qp.offered += 1;
        let link = build!(link {
            NDA: qp.receive_wqe(qp.offered),
            NOPCODE: 1,
            NDS: 2,
            DBD: 1
        });
        let end = build!(data { L_KEY: 0x100 });
        self.poke(
            wqe,
            &[link, vec![0; 8], self.data(address, length), end].concat(),
        );
        self.set_record(qp, Record::Receive, qp.offered);
        if !self.memfree {
            self.doorbell(
                0x18,
                &build!(receive_doorbell {
                    NDA: wqe,
                    NDS: 2,
                    CREDITS: 1,
                    QPN: qp.qpn
                }),
            );
        }
    }

    /// Takes the new completions, and tells the card.
    pub fn poll(&mut self, qp: &mut Qp) -> Vec<Vec<u8>> {
        let entries = self.drain(&mut qp.cq);
        self.set_record(qp, Record::CqIndex, qp.cq.consumed);
        if !self.memfree && !entries.is_empty() {
            self.doorbell(
                0x20,
                &build!(cq_doorbell {
                    CMD: 1,
                    CQN: qp.cqn,
                    CQ_PARAM: entries.len() - 1
                }),
            );
        }
        entries
    }

    /// The WQE of each new completion, and its syndrome or 0.
    pub fn results(&mut self, qp: &mut Qp) -> Vec<(u64, u32)> {
        let result = |entry: &Vec<u8>| {
            let failed = cqe::OPCODE.get(entry) >= 0xfe;
            (
                cqe::WQE_ADR.get64(entry),
                if failed { cqe::SYNDROME.get(entry) } else { 0 },
            )
        };
        self.poll(qp).iter().map(result).collect()
    }

    /// Asks for an event at the next completion.
    pub fn arm(&mut self, qp: &Qp, sequence: u32) {
        let index = if self.memfree {
            qp.cq.consumed
        } else {
            u32::MAX
        };
        self.doorbell(
            0x20,
            &build!(cq_doorbell {
                CMD: 2,
                CMD_SN: sequence,
                CQN: qp.cqn,
                CQ_PARAM: index
            }),
        );
    }
}
