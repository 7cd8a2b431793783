// SPDX-License-Identifier: GPL-2.0

//! The context of a queue pair (QP).

use super::layout::layout;

/// Values of [`QpContext::state`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum QpState {
    /// Not in use; software owns the context.
    Reset = 0,
    /// Accepts receive requests.
    Init = 1,
    /// Ready to receive.
    Rtr = 2,
    /// Ready to send.
    Rts = 3,
    /// The send queue has met an error.
    SqError = 4,
    /// The send queue is drained.
    SqDrained = 5,
    /// All work is flushed.
    Error = 6,
    /// The send queue is still draining. Only ever reported, never asked for.
    SqDraining = 7,
}

impl QpState {
    /// Decodes a state that the card reported.
    pub(crate) fn from_bits(bits: u8) -> Option<Self> {
        use QpState::*;
        [Reset, Init, Rtr, Rts, SqError, SqDrained, Error, SqDraining]
            .into_iter()
            .find(|state| *state as u8 == bits)
    }
}

/// Values of [`QpContext::service`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    /// Reliable connection.
    Rc = 0,
    /// Unreliable connection.
    Uc = 1,
    /// Unreliable datagram.
    Ud = 3,
    /// Datagrams whose headers software builds, for QP0 and QP1.
    Mlx = 7,
}

/// Values of [`QpContext::migration`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Migration {
    /// Both ends are ready to move to the alternate path.
    Armed = 0,
    /// An alternate path is loaded, and the peer has yet to confirm it.
    Rearm = 1,
    /// There is no alternate path to move to.
    Migrated = 3,
}

impl Migration {
    /// Decodes a state that the card reported.
    pub(crate) fn from_bits(bits: u8) -> Option<Self> {
        [Self::Armed, Self::Rearm, Self::Migrated]
            .into_iter()
            .find(|state| *state as u8 == bits)
    }
}

layout! {
    /// The way to a connected QP's peer. Datagram QPs use only the port and the P_Key.
    /// Mellanox: `address_path`.
    struct QpPath[0x20] {
        /// Local port, from 1.
        port: u8 = 0x00[25:24],
        /// Index into the port's P_Key table.
        pkey_index: u16 = 0x00[6:0],
        /// Retries after an RNR NAK; 7 is for ever.
        rnr_retry: u8 = 0x04[31:29],
        /// Packets carry a global route header.
        grh: bool = 0x04[23],
        /// Low bits of the source LID.
        path_bits: u8 = 0x04[22:16],
        /// Destination LID.
        dlid: u16 = 0x04[15:0],
        /// Wait for an acknowledgement, as an exponent of 4.096 us.
        ack_timeout: u8 = 0x08[31:27],
        /// Index into the port's GID table.
        gid_index: u8 = 0x08[21:16],
        /// Rate limit, in the family's encoding.
        static_rate: u8 = 0x08[10:8],
        /// Hop limit of the global route header.
        hop_limit: u8 = 0x08[7:0],
        /// Service level.
        sl: u8 = 0x0c[31:28],
        /// Traffic class of the global route header.
        traffic_class: u8 = 0x0c[27:20],
        /// Flow label of the global route header.
        flow_label: u32 = 0x0c[19:0],
        /// Destination GID.
        dgid: [u8; 16] = 0x10,
    }

    /// What the card keeps about a QP. Mellanox: `queue_pair_ee_context_entry`.
    struct QpContext[0x100] {
        /// A [`QpState`].
        state: u8 = 0x00[31:28],
        /// A [`Service`].
        service: u8 = 0x00[18:16],
        /// A [`Migration`].
        migration: u8 = 0x00[12:11],
        /// Lets descriptors ask for events.
        descriptor_events: bool = 0x00[8],
        /// Tavor: the scheduling queue.
        tavor_sched_queue: u8 = 0x04[3:0],
        /// Path MTU, in the InfiniBand encoding.
        mtu: u8 = 0x08[31:29],
        /// Log2 of the longest message.
        log_max_message: u8 = 0x08[28:24],
        /// Mem-free: log2 of the entries in the receive queue.
        log_rq_size: u8 = 0x08[22:19],
        /// Mem-free: log2 of a receive entry's size in units of 16 bytes.
        log_rq_stride: u8 = 0x08[18:16],
        /// Mem-free: log2 of the entries in the send queue.
        log_sq_size: u8 = 0x08[14:11],
        /// Mem-free: log2 of a send entry's size in units of 16 bytes.
        log_sq_stride: u8 = 0x08[10:8],
        /// Mem-free: the scheduling queue.
        memfree_sched_queue: u8 = 0x08[3:0],
        /// The UAR whose doorbells may drive the QP.
        uar: u32 = 0x0c[23:0],
        /// The QP's own number.
        qpn: u32 = 0x10[23:0],
        /// The peer's QP number.
        remote_qpn: u32 = 0x14[23:0],
        /// The path in use.
        primary: QpPath = 0x20,
        /// The path to migrate to.
        alternate: QpPath = 0x40,
        /// Protection domain.
        pd: u32 = 0x64[23:0],
        /// Key of the region that holds both queues, from address 0.
        wqe_lkey: u32 = 0x6c,
        /// Log2 of the packets between requests for an acknowledgement.
        ack_request_frequency: u8 = 0x70[31:28],
        /// Log2 of the packets that may be unacknowledged.
        flight_limit: u8 = 0x70[27:24],
        /// Log2 of the RDMA reads and atomics that the QP may have outstanding.
        log_initiator_depth: u8 = 0x70[23:21],
        /// Retries after a time-out or a sequence error.
        retry_count: u8 = 0x70[18:16],
        /// The QP may send RDMA reads.
        send_read: bool = 0x70[15],
        /// The QP may send RDMA writes.
        send_write: bool = 0x70[14],
        /// The QP may send atomics.
        send_atomic: bool = 0x70[13],
        /// Every send request completes with a CQE, signalled or not.
        signal_all_sends: bool = 0x70[3],
        /// Sequence number of the next packet to send.
        send_psn: u32 = 0x78[23:0],
        /// CQ of the send queue.
        send_cqn: u32 = 0x7c[23:0],
        /// Mem-free: offset of the send queue in its region.
        send_wqe_base: u32 = 0x80,
        /// Mem-free: doorbell record of the send queue.
        send_db_index: u32 = 0x84,
        /// Log2 of the RDMA reads and atomics that the peer may have outstanding.
        log_responder_depth: u8 = 0x90[23:21],
        /// The peer may send RDMA reads.
        remote_read: bool = 0x90[15],
        /// The peer may send RDMA writes.
        remote_write: bool = 0x90[14],
        /// The peer may send atomics.
        remote_atomic: bool = 0x90[13],
        /// Acknowledgements carry no credit count, as a QP with an SRQ has none to give.
        invalid_credits: bool = 0x90[4],
        /// Every receive request completes with a CQE.
        signal_all_receives: bool = 0x90[3],
        /// Delay that an RNR NAK asks of the peer, in the InfiniBand encoding.
        min_rnr_timer: u8 = 0x94[28:24],
        /// Sequence number of the next packet expected.
        receive_psn: u32 = 0x94[23:0],
        /// Low word of the address of the QP's entries in the RDB, where the card keeps incoming
        /// RDMA reads and atomics.
        rdb_address: u32 = 0x98,
        /// CQ of the receive queue.
        receive_cqn: u32 = 0x9c[23:0],
        /// Mem-free: doorbell record of the receive queue.
        receive_db_index: u32 = 0xa4,
        /// Q_Key of a datagram QP.
        qkey: u32 = 0xa8,
        /// Receive requests come from an SRQ.
        use_srq: bool = 0xac[24],
        /// Number of that SRQ.
        srqn: u32 = 0xac[23:0],
    }

    /// The fields that a transition is to take from the context, beyond those that it always does.
    /// Mellanox: `qp_ee_state_transitions`.
    struct QpOptions[0x04] {
        /// The scheduling queue.
        sched_queue: bool = 0x00[16],
        /// The primary path's `rnr_retry`.
        rnr_retry: bool = 0x00[15],
        /// The primary path's `ack_timeout`.
        ack_timeout: bool = 0x00[14],
        /// The alternate path's `rnr_retry`.
        alternate_rnr_retry: bool = 0x00[13],
        /// `retry_count`.
        retry_count: bool = 0x00[12],
        /// The primary path's `port`.
        port: bool = 0x00[11],
        /// `migration`.
        migration: bool = 0x00[10],
        /// `log_responder_depth`.
        responder_depth: bool = 0x00[9],
        /// `log_initiator_depth`.
        initiator_depth: bool = 0x00[8],
        /// The primary path's address.
        primary_path: bool = 0x00[7],
        /// `min_rnr_timer`.
        min_rnr_timer: bool = 0x00[6],
        /// `qkey`.
        qkey: bool = 0x00[5],
        /// The primary path's `pkey_index`.
        pkey_index: bool = 0x00[4],
        /// `remote_write`.
        remote_write: bool = 0x00[3],
        /// `remote_atomic`.
        remote_atomic: bool = 0x00[2],
        /// `remote_read`.
        remote_read: bool = 0x00[1],
        /// The alternate path.
        alternate_path: bool = 0x00[0],
    }

    /// The input of a transition, and the answer to QUERY_QP. Mellanox: `qp_ee_state_transitions`.
    struct QpParameters[0x108] {
        /// Which optional fields count.
        options: QpOptions = 0x00,
        /// The context.
        context: QpContext = 0x08,
    }
}
