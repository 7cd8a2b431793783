// SPDX-License-Identifier: GPL-2.0

//! Moving data for a device that has no hardware.
//!
//! The consumers of a device from [`Registration::software`] name their buffers by the kernel's own
//! addresses. The functions here copy between those of requests that have not completed, so the
//! provider never holds an address. For the requests of any other device they fail.
//!
//! A provider carries a send out before it commits it, since only until then can it be read.
//!
//! # Examples
//!
//! ```
//! use rdma::{completion::Failure, request::SendRequest, soft::ReceiveQueue};
//!
//! /// Gives the slot and the length for the receiver's completion.
//! fn deliver(send: &SendRequest<'_, ()>, to: &mut ReceiveQueue) -> Result<(u32, u32), Failure> {
//!     let buffers = to.take().ok_or(Failure::RnrRetriesExceeded)?;
//!     Ok((buffers.index(), buffers.fill(&[], send)?))
//! }
//! ```
//!
//! [`Registration::software`]: crate::device::Registration::software

mod notifier;

use core::ptr;

use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Full,
        Relaxed, //
    },
};

use crate::{
    completion::{
        Failure,
        Received,
        Slot, //
    },
    mr::Access,
    qp::QpHandle,
    request::{
        Operation,
        ReceiveRequests,
        SendRequest,
        Sge, //
    },
    work_queue::{
        Completer,
        Receives,
        Report,
        WorkQueue, //
    },
};

pub use self::notifier::DeferredNotifier;

/// Copies the bytes of the list `from` into the list `to`, from `skip` bytes into that. Stops at
/// the end of either.
///
/// # Safety
///
/// The entries must hold the kernel's addresses of memory that may be read, and written, in this
/// way.
unsafe fn copy(from: &[Sge], to: &[Sge], mut skip: u32) {
    let (mut from, mut source) = (from.iter(), Sge::default());
    for target in to {
        let mut done = skip.min(target.length);
        skip -= done;
        while done < target.length {
            if source.length == 0 {
                let Some(next) = from.next() else { return };
                source = *next;
            }
            let count = source.length.min(target.length - done);
            let place = target.address.wrapping_add(done.into()) as *mut u8;
            // SAFETY: Both ranges lie within their entries. They may overlap.
            unsafe { ptr::copy(source.address as *const u8, place, count as usize) };
            source.address = source.address.wrapping_add(count.into());
            source.length -= count;
            done += count;
        }
    }
}

fn entry(address: u64, length: u32) -> [Sge; 1] {
    [Sge {
        address,
        length,
        lkey: 0,
    }]
}

/// Makes `maximum` at least `value`.
fn raise(maximum: &Atomic<u32>, value: u32) {
    let mut seen = 0;
    while seen < value {
        seen = maximum.cmpxchg(seen, value, Relaxed).err().unwrap_or(value);
    }
}

/// The list of a request to a software device, and its length.
fn local_buffers<'a, A>(request: &SendRequest<'a, A>) -> Result<(&'a [Sge], u32), Failure> {
    let list = request.sges(u16::MAX).filter(|_| request.qp().software);
    let list = list.ok_or(Failure::LocalQpOperation)?;
    let length = u32::try_from(Sge::total_length(list)).map_err(|_| Failure::LocalLength)?;
    Ok((list, length))
}

/// Carries out an RDMA write, a read or an atomic on the memory of `responder`. Returns its length.
///
/// The provider checks the remote key. This checks that the responder's PD has a region which opens
/// all memory to such an access, as that of a kernel consumer does if it opens any. Both QPs must
/// be of one module: the provider could otherwise tell another to use an address of its choosing.
///
/// A write with immediate data can be reported no longer than the longest that this has made.
pub fn access<A>(request: &SendRequest<'_, A>, responder: &QpHandle) -> Result<u32, Failure> {
    let (local, length) = local_buffers(request)?;
    let check = |right| {
        let responder = responder.extra();
        let allowed = responder.software
            && responder.connected
            && responder.exposure.allows(right)
            && responder.exposure.consumer == request.qp().exposure.consumer;
        allowed.then_some(()).ok_or(Failure::RemoteAccess)
    };
    let update = |address: u64, change: &dyn Fn(&Atomic<u64>) -> u64| {
        check(Access::RemoteAtomic)?;
        if address % size_of::<u64>() as u64 != 0 {
            return Err(Failure::RemoteInvalidRequest);
        }
        // SAFETY: The word is aligned, and the module that chose it has opened it to atomics.
        let before = change(unsafe { Atomic::from_ptr(address as *mut u64) });
        let result = entry(
            ptr::from_ref(&before).expose_provenance() as u64,
            u64::BITS / 8,
        );
        // SAFETY: The source is on our stack, and an atomic's list is there to take its result.
        unsafe { copy(&result, local, 0) };
        Ok(())
    };

    match request.operation().ok_or(Failure::LocalQpOperation)? {
        Operation::Write(remote) | Operation::WriteWithImmediate(remote, _) => {
            if length > 0 {
                check(Access::RemoteWrite)?;
            }
            // SAFETY: The request has not completed, so its buffers may be read. Its module has
            // chosen the address, and has opened it to writes.
            unsafe { copy(local, &entry(remote.address, length), 0) };
            raise(&responder.extra().longest_write, length);
        }
        Operation::Read(remote) => {
            if length > 0 {
                check(Access::RemoteRead)?;
            }
            // SAFETY: One module has chosen the address and opened it to reads. The request has not
            // completed, and a read's buffers are there to be written.
            unsafe { copy(&entry(remote.address, length), local, 0) };
        }
        Operation::CompareSwap {
            remote,
            compare,
            swap,
        } => update(remote.address, &|word| {
            word.cmpxchg(compare, swap, Full)
                .unwrap_or_else(|found| found)
        })?,
        Operation::FetchAdd { remote, add } => {
            update(remote.address, &|word| word.fetch_add(add, Full))?
        }
        Operation::Send | Operation::SendWithImmediate(_) => return Err(Failure::LocalQpOperation),
    }
    Ok(length)
}

/// Both ends of a receive queue, which also remembers where its requests' buffers are.
///
/// # Invariants
///
/// The queue is of a software device. For each outstanding request, `lists` has its scatter list at
/// its slot, padded with empty entries to `max_sges`. `waiting` counts the newest of them, which
/// [`Self::take`] has not handed out.
pub struct ReceiveQueue {
    queue: WorkQueue<Receives>,
    completer: Completer<Receives>,
    lists: KVVec<Sge>,
    max_sges: u16,
    depth: u32,
    waiting: u32,
}

impl ReceiveQueue {
    /// As [`WorkQueue::new`], for requests of up to `max_sges` entries.
    #[inline]
    pub fn new(qp: &QpHandle, depth: u32, max_sges: u16) -> Result<Self> {
        if !qp.extra().software {
            return Err(EINVAL);
        }
        let entries = depth as usize * usize::from(max_sges);
        let lists = KVVec::from_elem(Sge::default(), entries, GFP_KERNEL)?;
        let (queue, completer) = WorkQueue::new(qp, depth)?;
        // INVARIANT: Checked above, and nothing is outstanding.
        Ok(Self {
            queue,
            completer,
            lists,
            max_sges,
            depth,
            waiting: 0,
        })
    }

    /// Takes `requests`, up to the first that is refused.
    #[inline]
    pub fn post(&mut self, requests: &mut ReceiveRequests<'_>) -> Result {
        let (mut posting, max_sges) = (self.queue.post(requests)?, usize::from(self.max_sges));
        while let Some(next) = posting.next_request()? {
            let list = next.request().sges(self.max_sges).ok_or(EINVAL)?;
            let copy = &mut self.lists[next.index() as usize * max_sges..][..max_sges];
            copy.fill(Sge::default());
            copy[..list.len()].copy_from_slice(list);
            // INVARIANT: The request's list is in place.
            next.commit();
            self.waiting += 1;
        }
        Ok(())
    }

    /// Hands out the oldest request that has not been handed out or retired, for a message.
    #[inline]
    pub fn take(&mut self) -> Option<Buffers<'_>> {
        let outstanding = self.queue.outstanding();
        self.waiting = self.waiting.min(outstanding).checked_sub(1)?;
        let age = u64::from(outstanding - 1 - self.waiting);
        let index = (u64::from(self.completer.oldest()?) + age) % u64::from(self.depth);
        let max_sges = usize::from(self.max_sges);
        // INVARIANT: The request is outstanding, and the borrow keeps it so.
        Some(Buffers {
            // CAST: It is below the depth.
            index: index as u32,
            list: &self.lists[index as usize * max_sges..][..max_sges],
        })
    }

    /// See [`Completer::succeed`].
    #[inline]
    pub fn succeed(&mut self, index: u32, slot: Slot<'_, '_>, received: Received) -> Report {
        self.completer.succeed(index, slot, received)
    }

    /// See [`Completer::fail`].
    #[inline]
    pub fn fail(&mut self, index: u32, slot: Slot<'_, '_>, failure: Failure) -> Report {
        self.completer.fail(index, slot, failure, 0)
    }

    /// See [`WorkQueue::reset`].
    #[inline]
    pub fn reset(&mut self) -> Result {
        self.queue.reset(&mut self.completer)?;
        self.waiting = 0;
        Ok(())
    }
}

/// The buffers of a receive request.
///
/// # Invariants
///
/// `list` is the scatter list of a request to a software device that is outstanding during `'a`.
pub struct Buffers<'a> {
    index: u32,
    list: &'a [Sge],
}

impl Buffers<'_> {
    /// The request's slot, by which it is completed.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// Writes `header`, and behind it the message of a send. Returns their length.
    pub fn fill<A>(&self, header: &[u8], request: &SendRequest<'_, A>) -> Result<u32, Failure> {
        let (message, length) = local_buffers(request)?;
        if !matches!(
            request.operation(),
            Some(Operation::Send | Operation::SendWithImmediate(_))
        ) {
            return Err(Failure::LocalQpOperation);
        }
        let skip = u32::try_from(header.len()).map_err(|_| Failure::LocalLength)?;
        let total = skip.checked_add(length);
        let total = total.filter(|&total| u64::from(total) <= Sge::total_length(self.list));
        let total = total.ok_or(Failure::LocalLength)?;

        let header = entry(header.as_ptr().expose_provenance() as u64, skip);
        // SAFETY: The source is a slice, and by the type invariant the list may be written.
        unsafe { copy(&header, self.list, 0) };
        // SAFETY: The send has not completed, so its buffers may be read.
        unsafe { copy(message, self.list, skip) };
        Ok(total)
    }
}

#[cfg(mthca_kunit)]
mod tests;
