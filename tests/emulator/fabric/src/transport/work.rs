// SPDX-License-Identifier: GPL-2.0

//! Work requests, completions and events: what passes between a card and the transport.

use super::attributes::Address;
use crate::packet::GRH_SIZE;

/// What a card does for one queue pair.
pub trait Backend {
    /// Takes the next request off the send queue.
    fn next_send(&mut self) -> Option<SendRequest>;

    /// Takes the next request off the receive queue or the SRQ.
    fn next_receive(&mut self) -> Option<ReceiveRequest>;

    /// Checks key, protection domain, bounds and rights. `segment` is never empty.
    fn check(&mut self, segment: Segment, access: Access) -> Result<(), AccessError>;

    /// Fills `data` from memory, with the checks of [`Backend::check`].
    fn read(
        &mut self,
        key: u32,
        address: u64,
        data: &mut [u8],
        access: Access,
    ) -> Result<(), AccessError>;

    /// Stores `data` in memory, with the checks of [`Backend::check`].
    fn write(
        &mut self,
        key: u32,
        address: u64,
        data: &[u8],
        access: Access,
    ) -> Result<(), AccessError>;

    /// Lets the card change the payload of the UD send with this `id` before it leaves.
    fn finish_datagram(&mut self, _id: u64, _payload: &mut [u8]) {}

    /// What to put in the room for a GRH if a datagram has none. Its contents are then undefined.
    fn absent_grh(&mut self) -> Option<[u8; GRH_SIZE]> {
        None
    }

    /// Writes a completion. Each queue completes in order; a send that succeeds without being
    /// signalled is not reported.
    fn complete(&mut self, completion: Completion);

    /// Raises an asynchronous event.
    fn event(&mut self, event: Event);
}

/// The right that a memory access needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Gathering, by L_Key.
    LocalRead,
    /// Scattering, by L_Key.
    LocalWrite,
    /// RDMA read, by R_Key.
    RemoteRead,
    /// RDMA write, by R_Key.
    RemoteWrite,
    /// The read and the write of an atomic operation, by R_Key.
    RemoteAtomic,
}

/// A key does not allow an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessError;

/// A range of registered memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The L_Key or R_Key.
    pub key: u32,
    /// The virtual address.
    pub address: u64,
    /// The length in bytes, which may be 0.
    pub length: u32,
}

/// A piece of a send request's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gather {
    /// Registered memory.
    Memory(Segment),
    /// Bytes that were in the request itself. Reads and atomics cannot have these.
    Inline(Vec<u8>),
}

/// A place in the peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The R_Key.
    pub key: u32,
    /// The virtual address.
    pub address: u64,
}

/// An operation on 8 bytes of the peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOperation {
    /// Stores `swap` if the memory holds `compare`.
    CompareSwap {
        /// The value to expect.
        compare: u64,
        /// The value to store.
        swap: u64,
    },
    /// Adds the value.
    FetchAdd(u64),
}

/// What a send request asks for. One that the service lacks fails with
/// [`Status::LocalQpOperation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A send on a connection.
    Send,
    /// An RDMA write.
    Write(Remote),
    /// An RDMA read.
    Read(Remote),
    /// An atomic operation.
    Atomic(Remote, AtomicOperation),
    /// A UD send.
    Datagram {
        /// The destination port.
        address: Address,
        /// The destination QP.
        qpn: u32,
        /// The Q_Key; with its top bit set, the QP's own is sent.
        qkey: u32,
    },
    /// A send on QP0 or QP1, whose data is a whole packet from the LRH to four bytes of room for
    /// the ICRC. The port supplies the CRCs and the virtual lane.
    Raw {
        /// The packet goes on VL15.
        management_lane: bool,
        /// The source LID is sent as it stands. Otherwise only its path bits are kept.
        keep_source_lid: bool,
    },
    /// The card could not make sense of the request, which fails in its turn with this status.
    Invalid(Status),
}

/// A request from the send queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SendRequest {
    /// Whatever the card needs to write the completion, such as the WQE's address and opcode.
    pub id: u64,
    /// What to do.
    pub operation: Operation,
    /// The data, or for reads and atomics the place for it.
    pub data: Vec<Gather>,
    /// Immediate data, for sends and writes.
    pub immediate: Option<u32>,
    /// Success is reported too.
    pub signalled: bool,
    /// Asks for a solicited event at the peer.
    pub solicited: bool,
    /// Waits for earlier reads and atomics.
    pub fence: bool,
}

/// A request from the receive queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReceiveRequest {
    /// Whatever the card needs to write the completion.
    pub id: u64,
    /// The place for the message.
    pub scatter: Vec<Segment>,
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The message is too long, or does not fit the receive request.
    LocalLength,
    /// The request makes no sense on this QP.
    LocalQpOperation,
    /// An L_Key does not allow the access.
    LocalProtection,
    /// The QP was in an error state.
    Flushed,
    /// The peer's response does not fit the request.
    BadResponse,
    /// The R_Key of an incoming write with immediate data does not allow the access.
    LocalAccess,
    /// The responder found the request invalid.
    RemoteInvalidRequest,
    /// The R_Key does not allow the access.
    RemoteAccess,
    /// The responder failed for a reason of its own.
    RemoteOperation,
    /// The peer did not answer.
    RetryExceeded,
    /// The peer had no receive request.
    RnrRetryExceeded,
}

/// One of a QP's two work queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// The send queue.
    Send,
    /// The receive queue or the SRQ.
    Receive,
}

/// A message that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// The BTH opcode of its last packet.
    pub opcode: u8,
    /// Its length, which for datagrams includes the 40 bytes kept for a GRH.
    pub length: u32,
    /// Its immediate data.
    pub immediate: Option<u32>,
    /// The sender asked for a solicited event.
    pub solicited: bool,
    /// The sending QP.
    pub source_qpn: u32,
    /// The sender's LID; 0 for a trap of the port's own agent.
    pub source_lid: u16,
    /// The service level.
    pub service_level: u8,
    /// The low bits of the LID that it was sent to.
    pub path_bits: u8,
    /// It had a GRH.
    pub global: bool,
    /// The index of the P_Key that matched.
    pub pkey_index: u16,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A send request succeeded.
    Sent {
        /// The bytes that it moved.
        length: u32,
    },
    /// A receive request succeeded.
    Received(Received),
    /// A request failed. All later ones on its queue follow as [`Status::Flushed`] by the end of
    /// the next [`Qp::run`](crate::Qp::run), unless the queue is an SRQ.
    Failed(Queue, Status),
}

/// The end of a work request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    /// The request's `id`.
    pub id: u64,
    /// How it ended.
    pub outcome: Outcome,
}

/// An asynchronous event of a queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The alternate path has become the primary one.
    PathMigrated,
    /// The peer asked to migrate, but not over the alternate path.
    PathMigrationFailed,
    /// The first packet arrived while in RTR.
    CommunicationEstablished,
    /// The send queue has drained.
    SendQueueDrained,
    /// The peer sent an invalid request, and the QP is in error.
    InvalidRequest,
    /// The peer broke an access rule, and the QP is in error.
    AccessViolation,
    /// A QP in error will take nothing more from its SRQ.
    LastWqeReached,
}
