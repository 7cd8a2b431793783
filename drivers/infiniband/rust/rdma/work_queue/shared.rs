// SPDX-License-Identifier: GPL-2.0

//! The record of the requests that an SRQ has outstanding.

use kernel::prelude::*;

use super::{
    report_received,
    Report, //
};
use crate::{
    bindings,
    completion::{
        Failure,
        Received,
        Slot, //
    },
    handle::Handle,
    qp::QpHandle,
    request::{
        self,
        List,
        ReceiveRequest,
        ReceiveRequests, //
    },
    srq::SrqNotifier, //
};

#[derive(Clone, Copy)]
enum Record {
    /// Free, with this slot behind it.
    Free(u32),
    /// Free, with nothing behind it.
    Last,
    Posted {
        id: u64,
        capacity: u32,
    },
}

/// The requests of an SRQ. It holds up the destruction of the SRQ, and belongs under one lock.
///
/// Requests complete in any order. The free slots form a first-in, first-out list, which a provider
/// can mirror in the links of its device's ring. The last is never handed out, so that each request
/// has a successor.
///
/// In C: [`struct ib_srq`](srctree/include/rdma/ib_verbs.h).
///
/// # Examples
///
/// ```
/// use kernel::prelude::*;
/// use rdma::{request::ReceiveRequests, work_queue::SharedQueue};
/// # fn write_wqe(_: u32, _: &[rdma::request::Sge]) {}
/// # fn link_wqe(_: u32, _: u32) {}
///
/// fn post(queue: &mut SharedQueue, requests: &mut ReceiveRequests<'_>) -> Result {
///     let mut posting = queue.post(requests)?;
///     while let Some(next) = posting.next_request()? {
///         write_wqe(next.index(), next.request().sges(4).ok_or(EINVAL)?);
///         next.commit();
///     }
///     Ok(())
/// }
///
/// /// Takes back the request of a QP that has been reset.
/// fn recycle(queue: &mut SharedQueue, index: u32) {
///     let before = queue.last_free();
///     queue.discard(index);
///     if queue.last_free() != before {
///         link_wqe(before, index);
///     }
/// }
/// ```
#[doc(alias = "ib_srq")]
pub struct SharedQueue {
    records: KVVec<Record>,
    first: u32,
    last: u32,
    srq: Handle<bindings::ib_srq>,
}

impl SharedQueue {
    /// Makes a queue whose `depth` slots, at least one, are all free and in order.
    pub fn new(srq: &SrqNotifier, depth: u32) -> Result<Self> {
        let last = depth.checked_sub(1).ok_or(EINVAL)?;
        let mut records = KVVec::with_capacity(depth as usize, GFP_KERNEL)?;
        for next in 1..depth {
            records.push_within_capacity(Record::Free(next))?;
        }
        records.push_within_capacity(Record::Last)?;
        Ok(Self {
            records,
            first: 0,
            last,
            srq: srq.0.clone(),
        })
    }

    /// The last free slot. The next one to be freed goes behind it.
    #[inline]
    pub fn last_free(&self) -> u32 {
        self.last
    }

    /// Begins to take `requests`. Fails with `EINVAL` if they were posted to another queue.
    #[inline]
    pub fn post<'a>(
        &'a mut self,
        requests: &'a mut ReceiveRequests<'_>,
    ) -> Result<SharedPosting<'a>> {
        if !requests.list.is_for(self.srq.as_ptr()) {
            return Err(request::misdirected());
        }
        Ok(SharedPosting {
            queue: self,
            list: &mut requests.list,
        })
    }

    /// Frees the slot `index`, and gives the ID and the capacity of its request.
    #[inline]
    fn take(&mut self, index: u32) -> Option<(u64, u32)> {
        let record = self.records.get_mut(index as usize)?;
        let Record::Posted { id, capacity } = *record else {
            return None;
        };
        *record = Record::Last;
        let before = core::mem::replace(&mut self.last, index);
        *self.records.get_mut(before as usize)? = Record::Free(index);
        Some((id, capacity))
    }

    #[inline]
    fn take_for(&mut self, qp: &QpHandle, index: u32, slot: &Slot<'_, '_>) -> Option<(u64, u32)> {
        let (srq, cq) = qp.extra().shared.queues();
        if srq != self.srq.as_ptr().addr() || !slot.is_of(cq) {
            return None;
        }
        self.take(index)
    }

    /// Reports that the request in the slot `index` has `received` a message on `qp`.
    ///
    /// The QP must use this SRQ and the CQ that is being polled, and must not be in reset. On a
    /// software device it must have reached RTR or the error state, and not yet its last WQE.
    #[inline]
    pub fn succeed(
        &mut self,
        qp: &QpHandle,
        index: u32,
        slot: Slot<'_, '_>,
        received: Received,
    ) -> Report {
        match self.take_for(qp, index, &slot) {
            Some((id, capacity)) => report_received(qp, id, capacity, slot, received),
            None => Report::Unknown,
        }
    }

    /// Reports that it has failed, under the same conditions.
    #[inline]
    pub fn fail(
        &mut self,
        qp: &QpHandle,
        index: u32,
        slot: Slot<'_, '_>,
        failure: Failure,
        vendor_error: u32,
    ) -> Report {
        let Some((id, _)) = self.take_for(qp, index, &slot) else {
            return Report::Unknown;
        };
        slot.write_failure(qp, id, failure, vendor_error);
        Report::Done
    }

    /// Frees the slot `index` with no completion, as when the QP that took it has been reset.
    pub fn discard(&mut self, index: u32) {
        self.take(index);
    }
}

/// A list of requests on its way into its SRQ.
pub struct SharedPosting<'a> {
    queue: &'a mut SharedQueue,
    list: &'a mut List<bindings::ib_recv_wr>,
}

impl SharedPosting<'_> {
    /// Whether every request has been taken.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.list.is_empty()
    }

    /// The first request that is left, with a free slot. Fails with `ENOMEM` if the SRQ is full.
    #[inline]
    pub fn next_request(&mut self) -> Result<Option<NextShared<'_>>> {
        if self.is_done() {
            return Ok(None);
        }
        let SharedQueue { records, first, .. } = &mut *self.queue;
        let Some(record @ &mut Record::Free(next)) = records.get_mut(*first as usize) else {
            return Err(ENOMEM);
        };
        // INVARIANT: The list is not empty.
        Ok(Some(NextShared {
            index: *first,
            next,
            record,
            first,
            list: self.list,
        }))
    }
}

/// A request that has a slot of an SRQ. If it is dropped, the request stays with its consumer.
///
/// # Invariants
///
/// The request is the first of `list`.
#[must_use]
pub struct NextShared<'a> {
    index: u32,
    next: u32,
    record: &'a mut Record,
    first: &'a mut u32,
    list: &'a mut List<bindings::ib_recv_wr>,
}

impl NextShared<'_> {
    /// The slot.
    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The request, which can be read only until it is committed.
    #[inline]
    pub fn request(&self) -> ReceiveRequest<'_> {
        // SAFETY: By the type invariant the list is not empty. The borrow keeps the request from
        // being taken.
        unsafe { ReceiveRequest::first(self.list) }
    }

    /// Takes the request.
    #[inline]
    pub fn commit(self) {
        let (id, capacity) = self.request().id_and_capacity();
        // SAFETY: By the type invariant the list is not empty.
        unsafe { self.list.pop() };
        *self.record = Record::Posted { id, capacity };
        *self.first = self.next;
    }
}

#[cfg(mthca_kunit)]
mod tests;
