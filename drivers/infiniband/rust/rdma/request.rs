// SPDX-License-Identifier: GPL-2.0

//! Work requests, as views of the consumer's own list.
//!
//! A provider iterates over the list. If it then returns an error, the consumer is told that the
//! request yielded last is the first that was not posted.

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
        lengths.fold(0, u64::saturating_add)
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
#[inline(always)]
unsafe fn sges<'a>(list: *const bindings::ib_sge, count: c_int, max: u16) -> Option<&'a [Sge]> {
    // CAST: A negative count becomes larger than any `max`.
    match count as u32 {
        count if count > u32::from(max) => None,
        0 => Some(no_sges()),
        // SAFETY: By the safety requirements, and since `Sge` has the layout of `ib_sge`.
        count => Some(unsafe {
            hint::assert_unchecked(!list.is_null());
            slice::from_raw_parts(list.cast(), count as usize)
        }),
    }
}

/// Marks an empty list as rare, so that it costs the others only a branch.
#[cold]
#[inline]
fn no_sges<'a>() -> &'a [Sge] {
    &[]
}

impl_flags!(
    /// The flags of a send request.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SendFlags(u32);

    /// One flag of a send request.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The address within the region.
    pub address: u64,
    /// The region's remote key.
    pub rkey: u32,
}

/// What a send request asks for. Immediate data is in host byte order.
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
/// # Invariants
///
/// `raw` is a request that its consumer keeps unchanged during `'a`. If `datagram` is set, it was
/// posted to a datagram QP of a provider whose address handles hold an `A`.
pub struct SendRequest<'a, A> {
    raw: *const bindings::ib_send_wr,
    datagram: bool,
    _list: PhantomData<&'a A>,
}

impl<'a, A> SendRequest<'a, A> {
    #[inline(always)]
    fn common(&self) -> &'a bindings::ib_send_wr {
        // SAFETY: By the type invariant.
        unsafe { &*self.raw }
    }

    /// The identifier to put in the completion.
    #[inline(always)]
    pub fn id(&self) -> u64 {
        // SAFETY: On a 64-bit kernel both variants fill the union.
        unsafe { *self.common().__bindgen_anon_1.wr_id }
    }

    /// The flags.
    #[inline(always)]
    pub fn flags(&self) -> SendFlags {
        SendFlags(self.common().send_flags as u32 & SendFlags::all_bits())
    }

    /// The gather list, or `None` if it has more than `max` entries.
    #[inline(always)]
    pub fn sges(&self, max: u16) -> Option<&'a [Sge]> {
        // SAFETY: The list is part of the request.
        unsafe { sges(self.common().sg_list, self.common().num_sge, max) }
    }

    /// The operation, or `None` if it is not one that [`Operation`] names.
    #[inline(always)]
    pub fn operation(&self) -> Option<Operation> {
        let rdma = self.raw.cast::<bindings::ib_rdma_wr>();
        let atomic = self.raw.cast::<bindings::ib_atomic_wr>();
        // SAFETY: The opcode says which structure the request is the start of, and whether it has
        // immediate data. Each arm reads only what its opcode promises.
        unsafe {
            let immediate = || u32::from_be(*self.common().ex.imm_data);
            let memory = || Remote {
                address: (*rdma).remote_addr,
                rkey: (*rdma).rkey,
            };
            let word = || Remote {
                address: (*atomic).remote_addr,
                rkey: (*atomic).rkey,
            };
            Some(match self.common().opcode {
                bindings::IB_WR_SEND => Operation::Send,
                bindings::IB_WR_SEND_WITH_IMM => Operation::SendWithImmediate(immediate()),
                bindings::IB_WR_RDMA_WRITE => Operation::Write(memory()),
                bindings::IB_WR_RDMA_WRITE_WITH_IMM => {
                    Operation::WriteWithImmediate(memory(), immediate())
                }
                bindings::IB_WR_RDMA_READ => Operation::Read(memory()),
                bindings::IB_WR_ATOMIC_CMP_AND_SWP => Operation::CompareSwap {
                    remote: word(),
                    compare: (*atomic).compare_add,
                    swap: (*atomic).swap,
                },
                bindings::IB_WR_ATOMIC_FETCH_AND_ADD => Operation::FetchAdd {
                    remote: word(),
                    add: (*atomic).compare_add,
                },
                _ => return None,
            })
        }
    }

    /// The destination, or `None` unless this is a send on a UD, SMI or GSI QP.
    #[inline(always)]
    pub fn datagram(&self) -> Option<Datagram<'a, A>> {
        let send = matches!(
            self.common().opcode,
            bindings::IB_WR_SEND | bindings::IB_WR_SEND_WITH_IMM
        );
        if !(self.datagram && send) {
            return None;
        }
        // SAFETY: A send on a datagram QP is an `ib_ud_wr`, and names a live address handle of the
        // same device, which holds an `A` by the type invariant.
        unsafe {
            let raw = self.raw.cast::<bindings::ib_ud_wr>();
            Some(Datagram {
                ah: Object::<bindings::ib_ah, A>::data((*raw).ah),
                qpn: (*raw).remote_qpn,
                qkey: (*raw).remote_qkey,
                pkey_index: (*raw).pkey_index,
            })
        }
    }
}

/// One receive request.
pub struct ReceiveRequest<'a>(&'a bindings::ib_recv_wr);

impl<'a> ReceiveRequest<'a> {
    /// The identifier to put in the completion.
    #[inline(always)]
    pub fn id(&self) -> u64 {
        // SAFETY: On a 64-bit kernel both variants fill the union.
        unsafe { *self.0.__bindgen_anon_1.wr_id }
    }

    /// The scatter list, or `None` if it has more than `max` entries.
    #[inline(always)]
    pub fn sges(&self, max: u16) -> Option<&'a [Sge]> {
        // SAFETY: The list is part of the request.
        unsafe { sges(self.0.sg_list, self.0.num_sge, max) }
    }
}

/// A position in a list of requests.
struct Cursor<W> {
    /// The request yielded last; before that, the first.
    current: *const W,
    /// Read ahead, since a request may complete and be freed as soon as it has been posted.
    next: *const W,
}

impl<W> Cursor<W> {
    #[inline(always)]
    fn new(first: *const W) -> Self {
        Self {
            current: first,
            next: first,
        }
    }

    /// # Safety
    ///
    /// The requests not yet yielded must be valid, and a `W` must start with the pointer to its
    /// successor.
    #[inline(always)]
    unsafe fn advance(&mut self) -> Option<*const W> {
        if self.next.is_null() {
            return None;
        }
        self.current = self.next;
        // SAFETY: `current` is not null and has not been yielded, so it points to a valid `W`,
        // which starts with a pointer.
        self.next = unsafe { ptr::read(self.current.cast()) };
        Some(self.current)
    }

    /// # Safety
    ///
    /// `refused` must be valid for writes.
    #[inline(always)]
    unsafe fn report(&self, result: Result, refused: *mut *const W) -> c_int {
        let Err(error) = result else { return 0 };
        // SAFETY: By the safety requirements.
        unsafe { refused.write(self.current) };
        error.to_errno()
    }
}

static_assert!(offset_of!(bindings::ib_send_wr, next) == 0);
static_assert!(offset_of!(bindings::ib_recv_wr, next) == 0);

/// A list of send requests. `A` is the provider's data for an address handle.
///
/// # Invariants
///
/// Each request in the list meets the invariants of [`SendRequest`].
pub struct SendRequests<'a, A> {
    cursor: Cursor<bindings::ib_send_wr>,
    datagram: bool,
    _list: PhantomData<&'a A>,
}

impl<A> SendRequests<'_, A> {
    /// Runs `post` over a list, and gives its result as C wants it.
    ///
    /// # Safety
    ///
    /// `first` and `refused` must be the arguments of a running `post_send`, for a provider whose
    /// address handles hold an `A`. `datagram` must say whether the QP is UD, SMI or GSI.
    #[inline(always)]
    pub(crate) unsafe fn post(
        first: *const bindings::ib_send_wr,
        refused: *mut *const bindings::ib_send_wr,
        datagram: bool,
        post: impl FnOnce(&mut SendRequests<'_, A>) -> Result,
    ) -> c_int {
        // INVARIANT: By the safety requirements.
        let mut requests = SendRequests {
            cursor: Cursor::new(first),
            datagram,
            _list: PhantomData,
        };
        let result = post(&mut requests);
        // SAFETY: The core always passes somewhere to name the refused request.
        unsafe { requests.cursor.report(result, refused) }
    }
}

impl<'a, A> Iterator for SendRequests<'a, A> {
    type Item = SendRequest<'a, A>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // INVARIANT: Inherited from the list.
        Some(SendRequest {
            // SAFETY: The list is valid by the type invariant, and `next` is the first field.
            raw: unsafe { self.cursor.advance() }?,
            datagram: self.datagram,
            _list: PhantomData,
        })
    }
}

/// A list of receive requests.
///
/// # Invariants
///
/// The consumer keeps the list and its scatter entries unchanged during `'a`.
pub struct ReceiveRequests<'a> {
    cursor: Cursor<bindings::ib_recv_wr>,
    _list: PhantomData<&'a ()>,
}

impl ReceiveRequests<'_> {
    /// Runs `post` over a list, and gives its result as C wants it.
    ///
    /// # Safety
    ///
    /// `first` and `refused` must be the arguments of a running `post_recv` or `post_srq_recv`.
    #[inline(always)]
    pub(crate) unsafe fn post(
        first: *const bindings::ib_recv_wr,
        refused: *mut *const bindings::ib_recv_wr,
        post: impl FnOnce(&mut ReceiveRequests<'_>) -> Result,
    ) -> c_int {
        // INVARIANT: By the safety requirements.
        let mut requests = ReceiveRequests {
            cursor: Cursor::new(first),
            _list: PhantomData,
        };
        let result = post(&mut requests);
        // SAFETY: The core always passes somewhere to name the refused request.
        unsafe { requests.cursor.report(result, refused) }
    }
}

impl<'a> Iterator for ReceiveRequests<'a> {
    type Item = ReceiveRequest<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: The list is valid for `'a` by the type invariant, and `next` is the first field.
        Some(ReceiveRequest(unsafe { &*self.cursor.advance()? }))
    }
}

#[cfg(mthca_kunit)]
mod tests;
