// SPDX-License-Identifier: GPL-2.0

//! Between a QP's context and the attributes of its transport.

use fabric::{Address, GlobalRoute, Migration, Path, RemoteRights, State};

use super::{receive::ReceiveQueue, wqe::Descriptors, Qp, Queues};
use crate::{
    layout::{path, put, qpc, query_dev_lim::LOG_MAX_GID},
    tpt::Key,
    variant::Variant,
};

const DRAINING: u8 = 7;
/// The bytes of the MTU that is encoded as 0.
const MTU_UNIT: u32 = 128;

const ARMED: u32 = 0;
const REARM: u32 = 1;
const MIGRATED: u32 = 3;

/// The destination in a path or an address vector.
pub fn address(variant: &Variant, bytes: &[u8]) -> Address {
    let gid = (u128::from(path::RGID_H.get64(bytes)) << 64) | u128::from(path::RGID_L.get64(bytes));
    Address {
        dlid: path::RLID.get(bytes) as u16,
        source_path_bits: path::MY_LID_PATH_BITS.get(bytes) as u8,
        service_level: path::SL.get(bytes) as u8,
        global: path::G.is_set(bytes).then(|| GlobalRoute {
            destination: gid.to_be_bytes(),
            // An address vector counts the second port's GIDs after the first's.
            source_index: (path::MGID_INDEX.get(bytes) % (1 << variant.limit(LOG_MAX_GID))) as u8,
            traffic_class: path::TCLASS.get(bytes) as u8,
            flow_label: path::FLOW_LABEL.get(bytes),
            hop_limit: path::HOP_LIMIT.get(bytes) as u8,
        }),
    }
}

fn parse_path(variant: &Variant, bytes: &[u8]) -> Path {
    Path {
        port: path::PORT_NUMBER.get(bytes) as u8,
        pkey_index: path::PKEY_INDEX.get(bytes) as u16,
        address: address(variant, bytes),
        ack_timeout: path::ACK_TIMEOUT.get(bytes) as u8,
        rnr_retry: path::RNR_RETRY.get(bytes) as u8,
    }
}

pub fn migration(context: &[u8]) -> Option<Migration> {
    match qpc::PM_STATE.get(context) {
        ARMED => Some(Migration::Armed),
        REARM => Some(Migration::Rearm),
        MIGRATED => Some(Migration::Migrated),
        _ => None,
    }
}

impl Queues {
    pub fn descriptors(&self, queue: &'static str) -> Descriptors {
        let key = Key {
            key: qpc::WQE_LKEY.get(&self.context),
            pd: qpc::PD.get(&self.context),
        };
        Descriptors {
            key,
            high: qpc::WQE_BASE_ADR_H.get(&self.context),
            queue,
            number: self.number,
        }
    }

    /// Makes the alternate path the primary one.
    pub fn migrate(&mut self) {
        self.context.copy_within(
            qpc::ALTERNATIVE..qpc::ALTERNATIVE + path::SIZE,
            qpc::PRIMARY,
        );
    }
}

impl Qp {
    /// Gives the transport the attributes in the context.
    pub fn configure(&mut self, variant: &Variant) {
        let context = &self.queues.context;
        let attributes = &mut self.transport.attributes;
        attributes.path = parse_path(variant, &context[qpc::PRIMARY..]);
        attributes.alternate_path = parse_path(variant, &context[qpc::ALTERNATIVE..]);
        attributes.mtu = MTU_UNIT << qpc::MTU.get(context);
        attributes.max_message = 1 << qpc::MSG_MAX.get(context);
        attributes.remote_qpn = qpc::REMOTE_QPN.get(context);
        attributes.qkey = qpc::Q_KEY.get(context);
        attributes.next_send_psn = qpc::NEXT_SEND_PSN.get(context);
        attributes.next_receive_psn = qpc::NEXT_RCV_PSN.get(context);
        attributes.retry_count = qpc::RETRY_COUNT.get(context) as u8;
        attributes.min_rnr_timer = qpc::MIN_RNR_NAK.get(context) as u8;
        attributes.initiator_depth = 1 << qpc::SRA_MAX.get(context);
        attributes.responder_depth = 1 << qpc::RRA_MAX.get(context);
        attributes.remote_rights = RemoteRights {
            read: qpc::RRE.is_set(context),
            write: qpc::RWE.is_set(context),
            atomic: qpc::RAE.is_set(context),
        };
        attributes.shared_receive_queue = qpc::SRQ.is_set(context);
    }

    /// The context, with what the transport has changed since software set it.
    pub fn current_context(&self) -> [u8; qpc::SIZE] {
        let transport = &self.transport;
        let mut context = self.queues.context;
        put!(
            &mut context,
            qpc {
                STATE: match transport.state() {
                    State::Reset => 0,
                    State::Init => 1,
                    State::Rtr => 2,
                    State::Rts => 3,
                    State::Sqe => 4,
                    State::Sqd if transport.is_draining() => DRAINING,
                    State::Sqd => 5,
                    State::Error => 6,
                },
                PM_STATE: match transport.migration() {
                    Migration::Armed => ARMED,
                    Migration::Rearm => REARM,
                    Migration::Migrated => MIGRATED,
                },
                LOCAL_QPN: self.queues.number,
                NEXT_SEND_PSN: transport.attributes.next_send_psn,
                NEXT_RCV_PSN: transport.attributes.next_receive_psn,
            }
        );
        if let Some(array) = self.queues.send.array {
            qpc::SQ_WQE_COUNTER.set(&mut context, array.counter);
        }
        if let ReceiveQueue::Ring(array) = self.queues.receive {
            qpc::RQ_WQE_COUNTER.set(&mut context, array.counter);
        }
        context
    }
}
