// SPDX-License-Identifier: GPL-2.0

//! Work requests, as views of the consumer's own list.
//!
//! A provider moves the list into a [`work_queue`](crate::work_queue), one request at a time. The
//! consumer is told of the first that was not taken, and of no error if all were.

use core::{
    hint,
    marker::PhantomData,
    mem::offset_of,
    ptr,
    slice, //
};

use kernel::{
    impl_flags,
    prelude::*, //
};

use crate::{
    bindings,
    object::Object, //
};

/// A scatter/gather entry.
///
/// In C: [`struct ib_sge`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_sge")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Sge {
    /// Where the bytes are, in the memory region's address space.
    pub address: u64,
    /// How many bytes there are.
    pub length: u32,
    /// The memory region's local key.
    pub lkey: u32,
}

impl Sge {
    /// The bytes that a whole list covers.
    pub fn total_length(list: &[Self]) -> u64 {
        let lengths = list.iter().map(|sge| u64::from(sge.length));
        // No list is long enough to wrap.
        lengths.fold(0, u64::wrapping_add)
    }
}

static_assert!(size_of::<Sge>() == size_of::<bindings::ib_sge>());
static_assert!(offset_of!(Sge, length) == offset_of!(bindings::ib_sge, length));
static_assert!(offset_of!(Sge, lkey) == offset_of!(bindings::ib_sge, lkey));

/// Returns `None` if there are more than `max` entries.
///
/// # Safety
///
/// `list` must point to `count` entries that do not change during `'a`, unless `count` is zero,
/// negative or above `max`.
#[inline]
unsafe fn sges<'a>(list: *const bindings::ib_sge, count: c_int, max: u16) -> Option<&'a [Sge]> {
    if count == 1 && max > 0 {
        // SAFETY: By the safety requirements, and since `Sge` has the layout of `ib_sge`.
        return Some(unsafe {
            hint::assert_unchecked(!list.is_null());
            slice::from_raw_parts(list.cast(), 1)
        });
    }
    rarely();
    // CAST: A negative count becomes larger than any `max`.
    match count as u32 {
        count if count > u32::from(max) => None,
        0 => Some(&[]),
        // SAFETY: As above.
        count => Some(unsafe { slice::from_raw_parts(list.cast(), count as usize) }),
    }
}

/// # Safety
///
/// As for [`sges`], with a `max` of one.
#[inline]
unsafe fn only_sge(list: *const bindings::ib_sge, count: c_int) -> Option<Sge> {
    // SAFETY: The list has this entry, and `Sge` has the layout of `ib_sge`.
    (count == 1).then(|| unsafe { list.cast::<Sge>().read() })
}

/// The bytes that a list can take in, as far as a completion can say.
#[inline]
pub(crate) fn capacity(list: Option<&[Sge]>) -> u32 {
    match list {
        Some([only]) => only.length,
        list => sum(list.unwrap_or_default()),
    }
}

#[inline(never)]
fn sum(list: &[Sge]) -> u32 {
    Sge::total_length(list).try_into().unwrap_or(u32::MAX)
}

/// The error for a list that a provider gives to another queue than its own.
#[cold]
pub(crate) fn misdirected() -> Error {
    EINVAL
}

/// Keeps the branch that calls it off the straight path.
#[cold]
#[inline]
fn rarely() {}

impl_flags!(
    /// The flags of a send request.
    ///
    /// In C: [`enum ib_send_flags`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_send_flags")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SendFlags(u32);

    /// One flag of a send request.
    ///
    /// In C: [`enum ib_send_flags`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_send_flags")]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum SendFlag {
        /// Wait for earlier RDMA reads and atomics.
        Fence = bindings::IB_SEND_FENCE as u32,
        /// Make a completion.
        Signaled = bindings::IB_SEND_SIGNALED as u32,
        /// Ask for a solicited event at the receiver.
        Solicited = bindings::IB_SEND_SOLICITED as u32,
        /// Copy the data into the queue.
        Inline = bindings::IB_SEND_INLINE as u32,
        /// Insert IP and TCP or UDP checksums.
        IpChecksum = bindings::IB_SEND_IP_CSUM as u32,
    }
);

/// Memory at the other end of a connection.
///
/// In C: [`struct ib_rdma_wr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_rdma_wr")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The address within the region.
    pub address: u64,
    /// The region's remote key.
    pub rkey: u32,
}

impl Remote {
    #[inline]
    fn new(address: u64, rkey: u32) -> Self {
        Self { address, rkey }
    }
}

/// What a send request asks for. Immediate data is in host byte order.
///
/// In C: [`enum ib_wr_opcode`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_wr_opcode")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Send a message.
    Send,
    /// Send a message with immediate data.
    SendWithImmediate(u32),
    /// Write remote memory.
    Write(Remote),
    /// Write remote memory, with immediate data.
    WriteWithImmediate(Remote, u32),
    /// Read remote memory.
    Read(Remote),
    /// Replace a remote word if it has a given value.
    CompareSwap {
        /// The word.
        remote: Remote,
        /// The value that it must have.
        compare: u64,
        /// Its new value.
        swap: u64,
    },
    /// Add to a remote word.
    FetchAdd {
        /// The word.
        remote: Remote,
        /// What to add.
        add: u64,
    },
}

/// Where a datagram goes. `A` is the provider's data for an address handle.
///
/// In C: [`struct ib_ud_wr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_ud_wr")]
pub struct Datagram<'a, A> {
    /// The address handle.
    pub ah: &'a A,
    /// The destination QP.
    pub qpn: u32,
    /// The Q_Key; its top bit asks for the QP's own.
    pub qkey: u32,
    /// The P_Key index, which counts on QP1 only.
    pub pkey_index: u16,
}

/// One send request. `A` is the provider's data for an address handle.
///
/// In C: [`struct ib_send_wr`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// `raw` is a request that its consumer keeps unchanged during `'a`. It was posted to `qp`, a live
/// QP of a provider whose address handles hold an `A`.
#[doc(alias = "ib_send_wr")]
pub struct SendRequest<'a, A> {
    raw: *const bindings::ib_send_wr,
    qp: *mut bindings::ib_qp,
    _list: PhantomData<&'a A>,
}

impl<'a, A> SendRequest<'a, A> {
    /// # Safety
    ///
    /// `list` must be that of a `SendRequests<A>`, and not empty. Its first request must not
    /// complete during `'a`.
    #[inline]
    pub(crate) unsafe fn first(list: &List<bindings::ib_send_wr>) -> Self {
        // INVARIANT: By the safety requirements and the invariants of `SendRequests`.
        Self {
            raw: list.next,
            qp: list.queue.cast(),
            _list: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn opcode(&self) -> bindings::ib_wr_opcode {
        self.common().opcode
    }

    pub(crate) fn qp(&self) -> &'a crate::qp::Extra {
        // SAFETY: By the type invariant the QP is alive, and one of ours.
        unsafe { crate::handle::extra(self.qp) }
    }

    #[inline]
    fn common(&self) -> &'a bindings::ib_send_wr {
        // SAFETY: By the type invariant the request is valid and unchanged during `'a`.
        unsafe { &*self.raw }
    }

    /// The consumer's identifier for it, `wr_id`.
    #[inline]
    pub fn id(&self) -> u64 {
        // SAFETY: On a 64-bit kernel both variants fill the union.
        unsafe { *self.common().__bindgen_anon_1.wr_id }
    }

    /// The flags.
    #[inline]
    pub fn flags(&self) -> SendFlags {
        SendFlags(self.common().send_flags as u32 & SendFlags::all_bits())
    }

    /// The gather list, or `None` if it has more than `max` entries.
    #[inline]
    pub fn sges(&self, max: u16) -> Option<&'a [Sge]> {
        // SAFETY: The list is part of the request.
        unsafe { sges(self.common().sg_list, self.common().num_sge, max) }
    }

    /// A copy of the gather list, if that has just one entry.
    #[inline]
    pub fn only_sge(&self) -> Option<Sge> {
        // SAFETY: The list is part of the request.
        unsafe { only_sge(self.common().sg_list, self.common().num_sge) }
    }

    /// The operation, or `None` if it is not one that [`Operation`] names.
    #[inline(always)]
    pub fn operation(&self) -> Option<Operation> {
        let rdma = self.raw.cast::<bindings::ib_rdma_wr>();
        let atomic = self.raw.cast::<bindings::ib_atomic_wr>();
        // SAFETY: It is called only for an opcode that has immediate data.
        let immediate = || u32::from_be(unsafe { *self.common().ex.imm_data });
        // SAFETY: It is called only for a write or a read, which starts an `ib_rdma_wr`.
        let memory = || unsafe { Remote::new((*rdma).remote_addr, (*rdma).rkey) };
        // SAFETY: These are called only for an atomic, which starts an `ib_atomic_wr`.
        let word = || unsafe { Remote::new((*atomic).remote_addr, (*atomic).rkey) };
        // SAFETY: As above.
        let operand = || unsafe { (*atomic).compare_add };

        Some(match self.opcode() {
            bindings::IB_WR_SEND => Operation::Send,
            bindings::IB_WR_SEND_WITH_IMM => Operation::SendWithImmediate(immediate()),
            bindings::IB_WR_RDMA_WRITE => Operation::Write(memory()),
            bindings::IB_WR_RDMA_WRITE_WITH_IMM => {
                Operation::WriteWithImmediate(memory(), immediate())
            }
            bindings::IB_WR_RDMA_READ => Operation::Read(memory()),
            bindings::IB_WR_ATOMIC_CMP_AND_SWP => Operation::CompareSwap {
                remote: word(),
                compare: operand(),
                // SAFETY: The request starts an `ib_atomic_wr`.
                swap: unsafe { (*atomic).swap },
            },
            bindings::IB_WR_ATOMIC_FETCH_AND_ADD => Operation::FetchAdd {
                remote: word(),
                add: operand(),
            },
            _ => return None,
        })
    }

    /// The destination, or `None` unless this is a send on a UD, SMI or GSI QP.
    #[inline(always)]
    pub fn datagram(&self) -> Option<Datagram<'a, A>> {
        let send = matches!(
            self.opcode(),
            bindings::IB_WR_SEND | bindings::IB_WR_SEND_WITH_IMM
        );
        // SAFETY: By the type invariant the QP is alive, and its type never changes.
        let kind = unsafe { (*self.qp).qp_type };
        if !send || matches!(kind, bindings::IB_QPT_RC | bindings::IB_QPT_UC) {
            return None;
        }
        // SAFETY: Of the types that can be created, all others send datagrams, and such a send
        // starts an `ib_ud_wr`.
        let raw = unsafe { &*self.raw.cast::<bindings::ib_ud_wr>() };
        Some(Datagram {
            // SAFETY: The consumer keeps the address handle until the request completes. It is of
            // the QP's device, and so holds an `A` by the type invariant.
            ah: unsafe { Object::<bindings::ib_ah, A>::data(raw.ah) },
            qpn: raw.remote_qpn,
            qkey: raw.remote_qkey,
            pkey_index: raw.pkey_index,
        })
    }
}

/// One receive request.
///
/// In C: [`struct ib_recv_wr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_recv_wr")]
pub struct ReceiveRequest<'a>(&'a bindings::ib_recv_wr);

impl<'a> ReceiveRequest<'a> {
    /// # Safety
    ///
    /// `list` must not be empty, and its first request must not complete during `'a`.
    #[inline]
    pub(crate) unsafe fn first(list: &List<bindings::ib_recv_wr>) -> Self {
        // SAFETY: By the invariants of the list, a request that has not been taken is valid.
        Self(unsafe { &*list.next })
    }

    /// The consumer's identifier for it, `wr_id`.
    #[inline]
    pub fn id(&self) -> u64 {
        // SAFETY: On a 64-bit kernel both variants fill the union.
        unsafe { *self.0.__bindgen_anon_1.wr_id }
    }

    /// The scatter list, or `None` if it has more than `max` entries.
    #[inline]
    pub fn sges(&self, max: u16) -> Option<&'a [Sge]> {
        // SAFETY: The list is part of the request.
        unsafe { sges(self.0.sg_list, self.0.num_sge, max) }
    }

    /// A copy of the scatter list, if that has just one entry.
    #[inline]
    pub fn only_sge(&self) -> Option<Sge> {
        // SAFETY: The list is part of the request.
        unsafe { only_sge(self.0.sg_list, self.0.num_sge) }
    }

    #[inline]
    pub(crate) fn id_and_capacity(&self) -> (u64, u32) {
        (self.id(), capacity(self.sges(u16::MAX)))
    }
}

/// What is left of a consumer's list of requests of the C type `W`.
///
/// # Invariants
///
/// `next` is null, or starts a list of valid requests that were posted to `queue`, a live QP or
/// SRQ, and that have not been taken. A `W` starts with the pointer to its successor.
pub(crate) struct List<W> {
    queue: *mut c_void,
    pub(crate) next: *const W,
    /// The request to blame for an error.
    pub(crate) refused: *const W,
}

static_assert!(offset_of!(bindings::ib_send_wr, next) == 0);
static_assert!(offset_of!(bindings::ib_recv_wr, next) == 0);

impl<W> List<W> {
    #[inline]
    fn new<C>(queue: *mut C, first: *const W) -> Self {
        Self {
            queue: queue.cast(),
            next: first,
            refused: first,
        }
    }

    #[inline]
    pub(crate) fn is_for<C>(&self, queue: *mut C) -> bool {
        self.queue == queue.cast()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.next.is_null()
    }

    /// Takes the first request off, which must happen before that can complete and be freed.
    ///
    /// # Safety
    ///
    /// The list must not be empty.
    #[inline]
    pub(crate) unsafe fn pop(&mut self) {
        // SAFETY: By the type invariants `next` points to a valid `W`, which starts with a pointer.
        // INVARIANT: The rest of the list has not been taken either.
        self.next = unsafe { ptr::read(self.next.cast()) };
        self.refused = self.next;
    }

    /// Gives the provider's `result` as C wants it. What was taken decides, since the consumer
    /// frees the requests that it is told were not.
    ///
    /// # Safety
    ///
    /// `refused` must be valid for writes.
    #[inline]
    unsafe fn report(&self, result: Result, refused: *mut *const W) -> c_int {
        let (error, request) = match result {
            Ok(()) => (EIO, self.next),
            Err(error) => (error, self.refused),
        };
        if request.is_null() {
            return 0;
        }
        // SAFETY: The caller vouches that `refused` may be written.
        unsafe { refused.write(request) };
        error.to_errno()
    }
}

/// A list of send requests. `A` is the provider's data for an address handle.
///
/// In C: [`struct ib_send_wr`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// The list was posted to a QP of a provider whose address handles hold an `A`, by a call that
/// lasts for `'a`.
#[doc(alias = "ib_send_wr")]
pub struct SendRequests<'a, A> {
    pub(crate) list: List<bindings::ib_send_wr>,
    _call: PhantomData<&'a A>,
}

impl<A> SendRequests<'_, A> {
    /// Runs `post` over a list, and gives its result as C wants it.
    ///
    /// # Safety
    ///
    /// The pointers must be the arguments of a running `post_send`, for a provider whose address
    /// handles hold an `A`.
    #[inline(always)]
    pub(crate) unsafe fn post(
        qp: *mut bindings::ib_qp,
        first: *const bindings::ib_send_wr,
        refused: *mut *const bindings::ib_send_wr,
        post: impl FnOnce(&mut SendRequests<'_, A>) -> Result,
    ) -> c_int {
        // INVARIANT: By the safety requirements.
        let mut requests = SendRequests {
            list: List::new(qp, first),
            _call: PhantomData,
        };
        let result = post(&mut requests);
        // SAFETY: `ib_post_send()` always passes somewhere to name the refused request.
        unsafe { requests.list.report(result, refused) }
    }
}

/// A list of receive requests.
///
/// In C: [`struct ib_recv_wr`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// The list was posted by a call that lasts for `'a`.
#[doc(alias = "ib_recv_wr")]
pub struct ReceiveRequests<'a> {
    pub(crate) list: List<bindings::ib_recv_wr>,
    _call: PhantomData<&'a ()>,
}

impl ReceiveRequests<'_> {
    /// Runs `post` over a list, and gives its result as C wants it.
    ///
    /// # Safety
    ///
    /// The pointers must be the arguments of a running `post_recv` or `post_srq_recv`.
    #[inline(always)]
    pub(crate) unsafe fn post<C>(
        queue: *mut C,
        first: *const bindings::ib_recv_wr,
        refused: *mut *const bindings::ib_recv_wr,
        post: impl FnOnce(&mut ReceiveRequests<'_>) -> Result,
    ) -> c_int {
        // INVARIANT: By the safety requirements.
        let mut requests = ReceiveRequests {
            list: List::new(queue, first),
            _call: PhantomData,
        };
        let result = post(&mut requests);
        // SAFETY: The core's two wrappers always pass somewhere to name the refused request.
        unsafe { requests.list.report(result, refused) }
    }
}

#[cfg(mthca_kunit)]
mod tests;
