// SPDX-License-Identifier: GPL-2.0

//! What a card would do: carry requests out, and queue their completions.
//!
//! A send is carried out as it is posted, and never retried. So an RC send fails at once if its
//! peer has no buffer. There is no SQD or SQE: a send that fails puts any QP in the error state.

use kernel::{
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNode, //
    },
};
use rdma::{
    ah::{
        GlobalRoute,
        Path, //
    },
    completion::{
        Arrival,
        Completions,
        Failure,
        Received,
        Slot, //
    },
    cq::CqNotifier,
    mad::Grh,
    mr::{
        Access,
        AccessFlags, //
    },
    qp::{
        QpChange,
        QpHandle,
        QpRequest,
        QpState,
        QpStatus,
        QpType, //
    },
    request::{
        Operation,
        ReceiveRequests,
        SendFlag,
        SendRequest, //
    },
    soft::{
        self,
        DeferredNotifier,
        ReceiveQueue, //
    },
    work_queue::{
        Completer,
        Report,
        Sends,
        WorkQueue, //
    },
};

use crate::{
    Loopback,
    LID, //
};

type Request<'a> = SendRequest<'a, Path>;

/// A region covers all memory, so its key needs to hold only its PD and its rights.
pub(crate) struct Key(pub(crate) u32);

impl Key {
    pub(crate) fn new(pd: u32, access: AccessFlags) -> Self {
        Self(pd << u8::BITS | u32::from(access))
    }

    fn is_of(&self, pd: u32) -> bool {
        self.0 >> u8::BITS == pd
    }

    fn allows(&self, right: Access) -> bool {
        self.0 & right as u32 != 0
    }
}

/// How a request has ended.
#[derive(Clone, Copy)]
enum Outcome {
    Send(Result<(), Failure>),
    Receive(Result<Received, Failure>),
}

/// A completion that has not been polled. Like a card's, it names its request by QP and slot.
struct Cqe {
    qpn: u32,
    index: u32,
    outcome: Outcome,
}

pub(crate) struct Cq {
    entries: KVVec<Cqe>,
    overrun: bool,
    /// If it is armed, whether that is for solicited completions only.
    armed: Option<bool>,
    notifier: DeferredNotifier,
}

impl Cq {
    pub(crate) fn new(entries: u32, notifier: CqNotifier) -> Result<Self> {
        Ok(Self {
            entries: KVVec::with_capacity(entries as usize, GFP_KERNEL)?,
            overrun: false,
            armed: None,
            notifier: DeferredNotifier::new(notifier)?,
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && !self.overrun
    }

    pub(crate) fn arm(&mut self, solicited_only: bool) {
        self.armed = Some(solicited_only && self.armed != Some(false));
    }

    fn push(&mut self, cqe: Cqe, solicited: bool) {
        self.overrun = self.overrun || self.entries.push_within_capacity(cqe).is_err();
        if self.armed.take_if(|only| solicited || !*only).is_some() {
            self.notifier.completion();
        }
    }
}

pub(crate) struct Qp {
    pub(crate) status: QpStatus,
    kind: QpType,
    pd: u32,
    send_cq: u32,
    receive_cq: u32,
    handle: QpHandle,
    sends: Completer<Sends>,
    receives: ReceiveQueue,
}

impl Qp {
    pub(crate) fn new(request: &QpRequest<'_, Loopback>, sends: Completer<Sends>) -> Result<Self> {
        let capacity = request.capacity;
        let max_sges = capacity.receive_sges.try_into()?;
        Ok(Self {
            status: QpStatus {
                capacity,
                signal_all: request.signal_all,
                ..QpStatus::default()
            },
            kind: request.kind,
            pd: *request.pd,
            send_cq: *request.send_cq,
            receive_cq: *request.receive_cq,
            handle: request.handle.clone(),
            sends,
            receives: ReceiveQueue::new(&request.handle, capacity.receive_requests, max_sges)?,
        })
    }

    fn can_receive(&self, kind: QpType) -> bool {
        self.kind == kind && matches!(self.status.state, QpState::Rtr | QpState::Rts)
    }

    fn report(&mut self, cqe: &Cqe, slot: Slot<'_, '_>) -> Report {
        match cqe.outcome {
            Outcome::Send(Ok(())) => self.sends.succeed(cqe.index, slot),
            Outcome::Send(Err(failure)) => self.sends.fail(cqe.index, slot, failure, 0),
            Outcome::Receive(Ok(received)) => self.receives.succeed(cqe.index, slot, received),
            Outcome::Receive(Err(failure)) => self.receives.fail(cqe.index, slot, failure),
        }
    }

    /// Lets the other end of the connection at this one's memory.
    fn access(&self, request: &Request<'_>, rkey: u32, right: Access) -> Result<u32, Failure> {
        let key = Key(rkey);
        if !(key.is_of(self.pd) && key.allows(right) && self.status.access.contains(right)) {
            return Err(Failure::RemoteAccess);
        }
        soft::access(request, &self.handle)
    }
}

/// Every QP and CQ, by its number.
#[derive(Default)]
pub(crate) struct Fabric {
    pub(crate) qps: RBTree<u32, Qp>,
    pub(crate) cqs: RBTree<u32, Cq>,
}

impl Fabric {
    pub(crate) fn qp(&mut self, qpn: u32) -> Result<&mut Qp> {
        self.qps.get_mut(&qpn).ok_or(EINVAL)
    }

    pub(crate) fn poll(&mut self, cqn: u32, completions: &mut Completions<'_>) -> Result {
        let cq = self.cqs.get_mut(&cqn).ok_or(EINVAL)?;
        cq.entries.retain(|cqe| {
            while let (Some(qp), Some(slot)) = (self.qps.get_mut(&cqe.qpn), completions.slot()) {
                if qp.report(cqe, slot) != Report::Skipped {
                    return false;
                }
            }
            true
        });
        if cq.overrun {
            return Err(EOVERFLOW);
        }
        Ok(())
    }

    pub(crate) fn modify(
        &mut self,
        qpn: u32,
        change: &QpChange,
        sends: &mut WorkQueue<Sends>,
    ) -> Result {
        let qp = self.qp(qpn)?;
        let status = &mut qp.status;
        let to = change.state.unwrap_or(status.state);
        if to == QpState::Sqd || !change.is_allowed(qp.kind, status.state, to) {
            return Err(EINVAL);
        }
        status.state = to;
        status.access = change.access.unwrap_or(status.access);
        status.qkey = change.qkey.unwrap_or(status.qkey);
        status.path = change.path.unwrap_or(status.path);
        status.destination_qpn = change.destination_qpn.unwrap_or(status.destination_qpn);

        if change.state == Some(QpState::Reset) {
            sends.reset(&mut qp.sends)?;
            qp.receives.reset()?;
            self.purge(qpn);
        } else if to == QpState::Err {
            self.flush(qpn);
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, qpn: u32) -> Option<RBTreeNode<u32, Qp>> {
        self.purge(qpn);
        self.qps.remove_node(&qpn)
    }

    fn purge(&mut self, qpn: u32) {
        for cq in self.cqs.values_mut() {
            cq.entries.retain(|cqe| cqe.qpn != qpn);
        }
    }

    pub(crate) fn post_receives(&mut self, qpn: u32, requests: &mut ReceiveRequests<'_>) -> Result {
        let qp = self.qp(qpn)?;
        let result = qp.receives.post(requests);
        if qp.status.state == QpState::Err {
            self.flush(qpn);
        }
        result
    }

    /// Puts a QP in the error state. Only receives can be waiting.
    fn flush(&mut self, qpn: u32) {
        while let Ok(qp) = self.qp(qpn) {
            qp.status.state = QpState::Err;
            let Some(index) = qp.receives.take().map(|buffers| buffers.index()) else {
                return;
            };
            self.complete(qpn, index, Outcome::Receive(Err(Failure::Flushed)), false);
        }
    }

    fn complete(&mut self, qpn: u32, index: u32, outcome: Outcome, solicited: bool) {
        let Ok(qp) = self.qp(qpn) else { return };
        let (cqn, failed) = match outcome {
            Outcome::Send(result) => (qp.send_cq, result.is_err()),
            Outcome::Receive(result) => (qp.receive_cq, result.is_err()),
        };
        if let Some(cq) = self.cqs.get_mut(&cqn) {
            let cqe = Cqe {
                qpn,
                index,
                outcome,
            };
            cq.push(cqe, solicited || failed);
        }
    }

    /// Carries out the request for the slot `index`. An error refuses it.
    pub(crate) fn send(&mut self, qpn: u32, index: u32, request: &Request<'_>) -> Result {
        let qp = self.qp(qpn)?;
        let operation = request.operation().ok_or(EINVAL)?;
        let sges = request.sges(qp.status.capacity.send_sges.try_into()?);
        let keys_fit = sges
            .ok_or(EINVAL)?
            .iter()
            .all(|it| Key(it.lkey).is_of(qp.pd));
        let signaled = qp.status.signal_all || request.flags().contains(SendFlag::Signaled);

        let result = match (qp.status.state, qp.kind) {
            (QpState::Err, _) => Err(Failure::Flushed),
            (QpState::Rts, _) if !keys_fit => Err(Failure::LocalProtection),
            (QpState::Rts, QpType::Rc) => {
                let (path, peer) = (qp.status.path, qp.status.destination_qpn);
                self.send_reliably(qpn, &path, peer, operation, request)
            }
            (QpState::Rts, _) => {
                let own_qkey = qp.status.qkey;
                self.send_datagram(qpn, own_qkey, operation, request)?;
                Ok(())
            }
            _ => return Err(EINVAL),
        };
        if signaled || result.is_err() {
            self.complete(qpn, index, Outcome::Send(result), false);
        }
        if result.is_err() {
            self.flush(qpn);
        }
        Ok(())
    }

    fn send_reliably(
        &mut self,
        from: u32,
        path: &Path,
        to: u32,
        operation: Operation,
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        let peer = self.qps.get(&to).filter(|peer| {
            path.dlid == LID && peer.can_receive(QpType::Rc) && peer.status.destination_qpn == from
        });
        let peer = peer.ok_or(Failure::RetriesExceeded)?;
        let (remote, right) = match operation {
            Operation::Send | Operation::SendWithImmediate(_) => {
                return self.deliver(to, message(from, path, operation), &[], request);
            }
            Operation::Write(at) | Operation::WriteWithImmediate(at, _) => {
                (at, Access::RemoteWrite)
            }
            Operation::Read(at) => (at, Access::RemoteRead),
            Operation::CompareSwap { remote, .. } | Operation::FetchAdd { remote, .. } => {
                (remote, Access::RemoteAtomic)
            }
        };
        let length = peer.access(request, remote.rkey, right);
        let length = length.inspect_err(|_| self.flush(to))?;
        if let Operation::WriteWithImmediate(..) = operation {
            let received = Received {
                length,
                ..message(from, path, operation)
            };
            self.deliver(to, received, &[], request)?;
        }
        Ok(())
    }

    fn send_datagram(
        &mut self,
        from: u32,
        own_qkey: u32,
        operation: Operation,
        request: &Request<'_>,
    ) -> Result {
        let to = request.datagram().ok_or(EINVAL)?;
        let qkey = if to.qkey >> 31 == 0 {
            to.qkey
        } else {
            own_qkey
        };
        let listens = |peer: &Qp| peer.can_receive(QpType::Ud) && peer.status.qkey == qkey;
        if to.ah.dlid == LID && self.qps.get(&to.qpn).is_some_and(listens) {
            let received = Received {
                grh: to.ah.grh.is_some(),
                ..message(from, to.ah, operation)
            };
            let header = route_header(&to.ah.grh.unwrap_or_default());
            // The sender of a datagram never learns what became of it.
            let _ = self.deliver(to.qpn, received, &header, request);
        }
        Ok(())
    }

    /// Uses up a receive request of the QP `to`. The error is the sender's.
    fn deliver(
        &mut self,
        to: u32,
        received: Received,
        header: &[u8],
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        let buffers = self.qps.get_mut(&to).and_then(|qp| qp.receives.take());
        let buffers = buffers.ok_or(Failure::RnrRetriesExceeded)?;
        let length = match received.arrival {
            Arrival::WriteWithImmediate(_) => Ok(received.length),
            _ => buffers.fill(header, request),
        };
        let outcome = Outcome::Receive(length.map(|length| Received { length, ..received }));
        let (index, flags) = (buffers.index(), request.flags());
        self.complete(to, index, outcome, flags.contains(SendFlag::Solicited));
        if length.is_err() {
            self.flush(to);
            return Err(Failure::RemoteInvalidRequest);
        }
        Ok(())
    }
}

/// What the receiver learns of a message, but for its length.
fn message(source_qpn: u32, path: &Path, operation: Operation) -> Received {
    Received {
        arrival: match operation {
            Operation::SendWithImmediate(data) => Arrival::SendWithImmediate(data),
            Operation::WriteWithImmediate(_, data) => Arrival::WriteWithImmediate(data),
            _ => Arrival::Send,
        },
        length: 0,
        source_qpn,
        slid: LID,
        pkey_index: 0,
        sl: path.sl,
        path_bits: 0,
        grh: false,
        checksum_ok: false,
    }
}

/// There is no packet, so the fields that would describe one are zero.
fn route_header(route: &GlobalRoute) -> Grh {
    let first = 6 << 28 | u32::from(route.traffic_class) << 20 | route.flow_label & 0xf_ffff;
    let mut header: Grh = [0; _];
    header[..4].copy_from_slice(&first.to_be_bytes());
    header[7] = route.hop_limit;
    header[8..24].copy_from_slice(&route.sgid);
    header[24..].copy_from_slice(&route.dgid);
    header
}
