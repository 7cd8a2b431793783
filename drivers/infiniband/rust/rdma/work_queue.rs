// SPDX-License-Identifier: GPL-2.0

//! The record of the requests that a QP has outstanding.
//!
//! A provider makes one pair of ends for each work queue of a kernel consumer's QP. The
//! [`WorkQueue`] takes requests, and belongs under the provider's lock for posting. The
//! [`Completer`] reports them, and belongs under that of the CQ. They need no lock in common.
//! Requests take the queue's *slots* in turn, from zero, as they do the entries of a device's ring.
//!
//! Whatever the provider or its device says, a consumer is told of a request at most once, in
//! order, on the right CQ, with the QP and the opcode that it was posted with, and with no more
//! bytes than its buffers hold. The exception is an RDMA write, which goes to other memory.
//!
//! # Examples
//!
//! ```
//! use kernel::prelude::*;
//! use rdma::{
//!     completion::Completions,
//!     request::SendRequests,
//!     work_queue::{Completer, Sends, WorkQueue},
//! };
//! # fn write_wqe(_: u32, _: &[rdma::request::Sge]) {}
//! # fn ring_doorbell() {}
//!
//! fn post(queue: &mut WorkQueue<Sends>, requests: &mut SendRequests<'_, ()>) -> Result {
//!     let mut posting = queue.post(requests)?;
//!     while let Some(next) = posting.next_request()? {
//!         write_wqe(next.index(), next.request().sges(4).ok_or(EINVAL)?);
//!         next.commit();
//!         ring_doorbell();
//!     }
//!     Ok(())
//! }
//!
//! fn poll(completer: &mut Completer<Sends>, index: u32, completions: &mut Completions<'_>) {
//!     if let Some(slot) = completions.slot() {
//!         let _report = completer.succeed(index, slot);
//!     }
//! }
//! ```

mod records;
mod ring;
mod shared;

use core::marker::PhantomData;

use kernel::prelude::*;

use self::{
    records::RingOf,
    ring::Request, //
};
use crate::{
    bindings,
    completion::{
        Failure,
        Received,
        SendOpcode,
        Sent,
        Slot, //
    },
    qp::QpHandle,
    request::{
        self,
        List,
        ReceiveRequest,
        ReceiveRequests,
        SendRequest,
        SendRequests, //
    },
};

pub(crate) use self::records::Records;
pub use self::shared::{
    NextShared,
    SharedPosting,
    SharedQueue, //
};

/// Which of a QP's queues it is: [`Sends`] or [`Receives`].
#[expect(private_bounds, reason = "sealed")]
pub trait Kind: Sealed {}

pub(crate) trait Sealed {
    /// The queue's place in the QP's arrays.
    const INDEX: usize;

    /// Whether a request of this kind is to be reported even if it succeeds.
    fn is_signaled(kind: u32, qp: &QpHandle) -> bool;
}

/// The send queue.
pub enum Sends {}

/// The receive queue.
pub enum Receives {}

impl Kind for Sends {}
impl Kind for Receives {}

/// A record's kind is a send's opcode, above its flag for a completion.
const SIGNALED: u32 = bindings::IB_SEND_SIGNALED as u32;
const OPCODE_SHIFT: u32 = SIGNALED.ilog2() + 1;

impl Sealed for Sends {
    const INDEX: usize = 0;

    #[inline]
    fn is_signaled(kind: u32, qp: &QpHandle) -> bool {
        kind & SIGNALED != 0 || qp.extra().signal_all
    }
}

impl Sealed for Receives {
    const INDEX: usize = 1;

    fn is_signaled(_: u32, _: &QpHandle) -> bool {
        true
    }
}

/// The end of a work queue that takes requests. It holds up the destruction of its QP.
pub struct WorkQueue<K: Kind> {
    poster: ring::Poster<RingOf<K>>,
}

impl<K: Kind> WorkQueue<K> {
    /// Makes both ends of a queue with `depth` slots. Fails with `EBUSY` if `qp` has had one.
    pub fn new(qp: &QpHandle, depth: u32) -> Result<(Self, Completer<K>)> {
        let (poster, poller) = ring::ends(RingOf::new(qp, depth)?);
        let cq = qp.extra().cqs[K::INDEX];
        Ok((Self { poster }, Completer { poller, cq }))
    }

    /// How many requests it has taken since its last reset, modulo 2^32.
    #[inline]
    pub fn head(&self) -> u32 {
        self.poster.head() as u32
    }

    /// How many requests have been posted and not yet retired.
    pub fn outstanding(&self) -> u32 {
        // CAST: There are no more than the depth.
        self.poster.head().wrapping_sub(self.poster.tail()) as u32
    }

    /// Forgets every request, and starts again at the first slot.
    ///
    /// [`QpOps::modify_qp`] must do this when it moves the QP to reset, or the consumer is told
    /// that the move has failed. At any other time this fails with `EINVAL`.
    ///
    /// [`QpOps::modify_qp`]: crate::qp::QpOps::modify_qp
    pub fn reset(&mut self, completer: &mut Completer<K>) -> Result {
        let qp = self.poster.ring.qp().clone();
        qp.extra().queues[K::INDEX].reset(|| self.poster.reset(&mut completer.poller))
    }

    #[inline]
    fn begin<'a, W, A>(&'a mut self, list: &'a mut List<W>) -> Result<Posting<'a, K, W, A>> {
        if !list.is_for(self.poster.ring.qp().as_ptr()) {
            return Err(request::misdirected());
        }
        Ok(Posting {
            queue: self,
            list,
            _ah: PhantomData,
        })
    }
}

impl WorkQueue<Sends> {
    /// Begins to take `requests`. Fails with `EINVAL` if they were posted to another QP.
    #[inline]
    pub fn post<'a, A>(
        &'a mut self,
        requests: &'a mut SendRequests<'_, A>,
    ) -> Result<SendPosting<'a, A>> {
        self.begin(&mut requests.list)
    }
}

impl WorkQueue<Receives> {
    /// Begins to take `requests`. Fails with `EINVAL` if they were posted to another queue.
    #[inline]
    pub fn post<'a>(
        &'a mut self,
        requests: &'a mut ReceiveRequests<'_>,
    ) -> Result<ReceivePosting<'a>> {
        self.begin(&mut requests.list)
    }
}

/// A list of requests on its way into its queue. `W` is C's type for a request, and `A` is the
/// provider's data for an address handle.
///
/// In C: [`ib_post_send()` and `ib_post_recv()`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// `list` was posted to `queue`. If that is a send queue, the list is that of a `SendRequests<A>`.
#[doc(alias("ib_post_send", "ib_post_recv"))]
pub struct Posting<'a, K: Kind, W, A> {
    queue: &'a mut WorkQueue<K>,
    list: &'a mut List<W>,
    _ah: PhantomData<&'a A>,
}

/// A list of sends on its way into its queue.
pub type SendPosting<'a, A> = Posting<'a, Sends, bindings::ib_send_wr, A>;

/// A list of receives on its way into its queue.
pub type ReceivePosting<'a> = Posting<'a, Receives, bindings::ib_recv_wr, ()>;

impl<K: Kind, W, A> Posting<'_, K, W, A> {
    /// See [`WorkQueue::head`].
    #[inline]
    pub fn head(&self) -> u32 {
        self.queue.head()
    }

    /// Whether every request has been taken.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.list.is_empty()
    }

    /// The first request that is left, with a free slot. Fails with `ENOMEM` if the queue is full.
    #[inline]
    pub fn next_request(&mut self) -> Result<Option<Next<'_, W, A>>> {
        if self.is_done() {
            return Ok(None);
        }
        // INVARIANT: The list is not empty, and the rest is inherited.
        Ok(Some(Next {
            vacancy: self.queue.poster.vacancy().ok_or(ENOMEM)?,
            list: self.list,
            _ah: PhantomData,
        }))
    }
}

/// A request that has a slot. If it is dropped, the request stays with its consumer.
///
/// # Invariants
///
/// As for [`Posting`], and the request is the first of `list`.
#[must_use]
pub struct Next<'a, W, A> {
    vacancy: ring::Vacancy<'a>,
    list: &'a mut List<W>,
    _ah: PhantomData<&'a A>,
}

impl<W, A> Next<'_, W, A> {
    /// The slot.
    #[inline]
    pub fn index(&self) -> u32 {
        self.vacancy.index
    }
}

impl<A> Next<'_, bindings::ib_send_wr, A> {
    /// The request, which can be read only until it is committed.
    #[inline]
    pub fn request(&self) -> SendRequest<'_, A> {
        // SAFETY: By the type invariants the list is that of a `SendRequests<A>`, and not empty.
        // The borrow keeps the request from being taken.
        unsafe { SendRequest::first(self.list) }
    }

    /// Takes the request, which may complete from now on. Do this before the device can see it.
    #[inline(always)]
    pub fn commit(self) {
        let (request, record) = (self.request(), self.vacancy.record);
        let (id, opcode) = (request.id(), request.opcode());
        record.set_kind(opcode << OPCODE_SHIFT | u32::from(request.flags()) & SIGNALED);
        if opcode == bindings::IB_WR_RDMA_READ {
            record.set_length(request::capacity(request.sges(u16::MAX)));
        }
        // SAFETY: By the type invariants the list is not empty.
        unsafe { self.list.pop() };
        self.vacancy.fill(id);
    }
}

impl Next<'_, bindings::ib_recv_wr, ()> {
    /// The request, which can be read only until it is committed.
    #[inline]
    pub fn request(&self) -> ReceiveRequest<'_> {
        // SAFETY: By the type invariants the list is not empty. The borrow keeps the request from
        // being taken.
        unsafe { ReceiveRequest::first(self.list) }
    }

    /// Takes the request, which may complete from now on. Do this before the device can see it.
    #[inline(always)]
    pub fn commit(self) {
        let (id, length) = self.request().id_and_capacity();
        self.vacancy.record.set_length(length);
        // SAFETY: By the type invariants the list is not empty.
        unsafe { self.list.pop() };
        self.vacancy.fill(id);
    }
}

/// What came of an attempt to complete a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Report {
    /// The request is retired, with the unsignaled ones before it.
    Done,
    /// It cannot have ended in that way, and has been reported as a general failure.
    Impossible,
    /// An earlier request has had no completion. That one has been reported in this one's place,
    /// and the call must be repeated. It has failed, unless it is a send and this one succeeded.
    Skipped,
    /// No such request is outstanding, or it belongs to another CQ. Nothing has been reported.
    Unknown,
}

/// The end of a work queue that reports completions. It holds up the destruction of its QP.
pub struct Completer<K: Kind> {
    poller: ring::Poller<RingOf<K>>,
    /// The address of the queue's CQ.
    cq: usize,
}

impl<K: Kind> Completer<K> {
    #[inline]
    fn qp(&self) -> &QpHandle {
        self.poller.ring.qp()
    }

    /// Whether no request is outstanding.
    pub fn is_empty(&self) -> bool {
        self.poller.oldest().is_none()
    }

    /// The slot of the oldest request that is outstanding.
    pub fn oldest(&self) -> Option<u32> {
        self.poller.oldest()?;
        self.poller.index_of(self.poller.tail())
    }

    /// Reports that the request in the slot `index` has failed.
    #[inline]
    pub fn fail(
        &mut self,
        index: u32,
        slot: Slot<'_, '_>,
        failure: Failure,
        vendor_error: u32,
    ) -> Report {
        self.retire(
            index,
            slot,
            failed(Failure::Flushed),
            |qp, request, slot| {
                slot.write_failure(qp, request.id, failure, vendor_error);
                Report::Done
            },
        )
    }

    /// Retires the request in `index` and has `report` write it to `slot`, unless an earlier one is
    /// owed a completion. That one is then given to `skipped` instead.
    #[inline]
    fn retire(
        &mut self,
        index: u32,
        slot: Slot<'_, '_>,
        skipped: impl FnOnce(&QpHandle, Request, Slot<'_, '_>) -> Report,
        report: impl FnOnce(&QpHandle, Request, Slot<'_, '_>) -> Report,
    ) -> Report {
        let Some((sequence, request)) = self.poller.get(index).filter(|_| slot.is_of(self.cq))
        else {
            return Report::Unknown;
        };
        if sequence != self.poller.tail() {
            if let Some(earlier) = self.retire_until(sequence) {
                let _ = skipped(self.qp(), earlier, slot);
                return Report::Skipped;
            }
        }
        self.poller.retire(sequence);
        report(self.qp(), request, slot)
    }

    /// Retires the requests before the number `end`, but stops after a signaled one and gives
    /// that. A consumer that counts its completions would otherwise lose its place.
    #[inline(never)]
    fn retire_until(&mut self, end: u64) -> Option<Request> {
        let mut index = self.poller.index_of(self.poller.tail())?;
        for sequence in self.poller.tail()..end {
            let (_, request) = self.poller.get(index).or_else(|| {
                index = 0;
                self.poller.get(index)
            })?;
            if K::is_signaled(request.kind, self.qp()) {
                self.poller.retire(sequence);
                return Some(request);
            }
            index = index.wrapping_add(1);
        }
        None
    }
}

impl Completer<Sends> {
    /// Reports that the request in the slot `index` has succeeded, unless it is unsignaled.
    ///
    /// Sends end in order, so one that this skips has succeeded too. It may have been answered by
    /// now, and the core's SA client would call its consumer again if it were told of a failure.
    #[inline]
    pub fn succeed(&mut self, index: u32, slot: Slot<'_, '_>) -> Report {
        self.retire(index, slot, report_sent, report_sent)
    }

    /// Does that in the commonest case alone, and tells whether it has: the request is the oldest,
    /// and a signaled send without immediate data. This calls no function.
    #[inline]
    #[must_use]
    pub fn try_succeed(&mut self, index: u32, slot: Slot<'_, '_>) -> bool {
        const PLAIN: u32 = bindings::IB_WR_SEND << OPCODE_SHIFT | SIGNALED;

        match self.poller.get_oldest(index) {
            Some((sequence, record)) if record.kind() == PLAIN && slot.is_of(self.cq) => {
                let id = record.id();
                self.poller.retire(sequence);
                slot.write_sent(self.qp(), id, Sent::PLAIN);
                true
            }
            _ => false,
        }
    }
}

/// Reports a request with `failure`.
#[inline]
fn failed(failure: Failure) -> impl FnOnce(&QpHandle, Request, Slot<'_, '_>) -> Report {
    move |qp, request, slot| {
        slot.write_failure(qp, request.id, failure, 0);
        Report::Done
    }
}

/// Reports a send that has succeeded, if it is signaled.
#[inline]
fn report_sent(qp: &QpHandle, request: Request, slot: Slot<'_, '_>) -> Report {
    if Sends::is_signaled(request.kind, qp) {
        let Some(sent) = sent(request) else {
            slot.write_failure(qp, request.id, Failure::General, 0);
            return Report::Impossible;
        };
        slot.write_sent(qp, request.id, sent);
    }
    Report::Done
}

/// What a send that has succeeded must have done.
#[inline]
fn sent(request: Request) -> Option<Sent> {
    const ATOMIC_BYTES: u32 = size_of::<u64>() as u32;

    let (opcode, with_immediate, length) = match request.kind >> OPCODE_SHIFT {
        bindings::IB_WR_SEND => (SendOpcode::Send, false, 0),
        bindings::IB_WR_SEND_WITH_IMM => (SendOpcode::Send, true, 0),
        bindings::IB_WR_RDMA_WRITE => (SendOpcode::Write, false, 0),
        bindings::IB_WR_RDMA_WRITE_WITH_IMM => (SendOpcode::Write, true, 0),
        bindings::IB_WR_RDMA_READ => (SendOpcode::Read, false, request.length),
        bindings::IB_WR_ATOMIC_CMP_AND_SWP => (SendOpcode::CompareSwap, false, ATOMIC_BYTES),
        bindings::IB_WR_ATOMIC_FETCH_AND_ADD => (SendOpcode::FetchAdd, false, ATOMIC_BYTES),
        _ => return None,
    };
    Some(Sent {
        opcode,
        with_immediate,
        length,
    })
}

impl Completer<Receives> {
    /// Reports that the request in the slot `index` has `received` a message.
    #[inline]
    pub fn succeed(&mut self, index: u32, slot: Slot<'_, '_>, received: Received) -> Report {
        self.retire(
            index,
            slot,
            failed(Failure::General),
            |qp, request, slot| report_received(qp, request.id, request.length, slot, received),
        )
    }

    /// Does that in the commonest case alone, and tells whether it has: the request is the oldest,
    /// and can have received the message. This calls no function.
    #[inline(always)]
    #[must_use]
    pub fn try_succeed(&mut self, index: u32, mut slot: Slot<'_, '_>, received: Received) -> bool {
        // There are too few registers to keep these fields during the checks.
        slot.write_source(received);
        let Some((sequence, record)) = self.poller.get_oldest(index) else {
            return false;
        };
        if !slot.is_of(self.cq) || !received.is_possible(record.length(), self.qp()) {
            return false;
        }
        slot.finish_received(self.qp(), record.id(), received);
        self.poller.retire(sequence);
        true
    }
}

/// Reports a receive request whose buffers hold `capacity` bytes.
#[inline]
fn report_received(
    qp: &QpHandle,
    id: u64,
    capacity: u32,
    slot: Slot<'_, '_>,
    received: Received,
) -> Report {
    if received.is_possible(capacity, qp) {
        slot.write_received(qp, id, received);
        Report::Done
    } else {
        slot.write_failure(qp, id, Failure::General, 0);
        Report::Impossible
    }
}

#[cfg(mthca_kunit)]
mod tests;
