// SPDX-License-Identifier: GPL-2.0

//! Work completions, written straight into the consumer's array.
//!
//! As the verbs specification allows, each kind of completion sets only the fields that have a
//! meaning for it. Only a [`work_queue`](crate::work_queue) can write one.

use core::{
    marker::PhantomData,
    mem::ManuallyDrop, //
};

use kernel::{
    fmt,
    prelude::*,
    sync::atomic::Relaxed, //
};

use crate::{
    bindings,
    c_enum::c_enum,
    mr::Access,
    qp::QpHandle, //
};

c_enum! {
    /// Why a work request failed.
    ///
    /// In C: [`enum ib_wc_status`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_wc_status")]
    pub enum Failure {
        /// The message did not fit the local buffers.
        LocalLength = IB_WC_LOC_LEN_ERR,
        /// The request made no sense for its QP.
        LocalQpOperation = IB_WC_LOC_QP_OP_ERR,
        /// The request made no sense for its end-to-end context.
        LocalEecOperation = IB_WC_LOC_EEC_OP_ERR,
        /// A local key did not allow the access.
        LocalProtection = IB_WC_LOC_PROT_ERR,
        /// The QP was in the error state.
        Flushed = IB_WC_WR_FLUSH_ERR,
        /// A memory window could not be bound.
        WindowBind = IB_WC_MW_BIND_ERR,
        /// The responder sent an unexpected opcode.
        BadResponse = IB_WC_BAD_RESP_ERR,
        /// An incoming RDMA write with immediate data was not allowed.
        LocalAccess = IB_WC_LOC_ACCESS_ERR,
        /// The responder found the request invalid.
        RemoteInvalidRequest = IB_WC_REM_INV_REQ_ERR,
        /// The remote key did not allow the access.
        RemoteAccess = IB_WC_REM_ACCESS_ERR,
        /// The responder could not finish the operation.
        RemoteOperation = IB_WC_REM_OP_ERR,
        /// The responder never acknowledged.
        RetriesExceeded = IB_WC_RETRY_EXC_ERR,
        /// The responder never had a receive request.
        RnrRetriesExceeded = IB_WC_RNR_RETRY_EXC_ERR,
        /// The reliable datagram domains differed.
        LocalRddViolation = IB_WC_LOC_RDD_VIOL_ERR,
        /// The responder found a reliable datagram invalid.
        RemoteInvalidRdRequest = IB_WC_REM_INV_RD_REQ_ERR,
        /// The other end aborted the operation.
        RemoteAborted = IB_WC_REM_ABORT_ERR,
        /// There is no such end-to-end context.
        InvalidEecNumber = IB_WC_INV_EECN_ERR,
        /// The end-to-end context was in the wrong state.
        InvalidEecState = IB_WC_INV_EEC_STATE_ERR,
        /// Anything else.
        General = IB_WC_GENERAL_ERR,
    }
}

impl fmt::Display for Failure {
    /// Writes the core's words for the failure.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: The callee takes any status.
        let start = unsafe { bindings::ib_wc_status_msg(*self as u32) };
        // `CStr` would bring a check for overflow into polling.
        // SAFETY: `start` is a static C string, so its bytes up to the NUL may be read for ever.
        let words = unsafe { core::slice::from_raw_parts(start, kernel::bindings::strlen(start)) };
        fmt::Display::fmt(kernel::str::BStr::from_bytes(words), f)
    }
}

c_enum! {
    /// What a completed send request did.
    ///
    /// In C: [`enum ib_wc_opcode`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_wc_opcode")]
    pub enum SendOpcode {
        /// It sent a message.
        Send = IB_WC_SEND,
        /// It wrote remote memory.
        Write = IB_WC_RDMA_WRITE,
        /// It read remote memory.
        Read = IB_WC_RDMA_READ,
        /// It compared and swapped.
        CompareSwap = IB_WC_COMP_SWAP,
        /// It fetched and added.
        FetchAdd = IB_WC_FETCH_ADD,
    }
}

/// A send request that succeeded.
///
/// In C: [`struct ib_wc`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_wc")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    /// What it did.
    pub opcode: SendOpcode,
    /// Whether it carried immediate data.
    pub with_immediate: bool,
    /// The bytes that a read or an atomic brought back.
    pub length: u32,
}

impl Sent {
    pub(crate) const PLAIN: Self = Self {
        opcode: SendOpcode::Send,
        with_immediate: false,
        length: 0,
    };
}

/// What consumed a receive request. Immediate data is in host byte order.
///
/// In C: [`enum ib_wc_opcode`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_wc_opcode")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// A message.
    Send,
    /// A message with immediate data.
    SendWithImmediate(u32),
    /// An RDMA write with immediate data.
    WriteWithImmediate(u32),
}

/// A receive request that succeeded.
///
/// In C: [`struct ib_wc`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_wc")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// What arrived.
    pub arrival: Arrival,
    /// Its length in bytes.
    pub length: u32,
    /// The sender's QP.
    pub source_qpn: u32,
    /// The sender's LID.
    pub slid: u16,
    /// The P_Key index, on QP1.
    pub pkey_index: u16,
    /// The service level.
    pub sl: u8,
    /// The low bits of the destination LID.
    pub path_bits: u8,
    /// Whether the buffer starts with a global route header.
    pub grh: bool,
    /// Whether the IP checksums were verified.
    pub checksum_ok: bool,
}

impl Received {
    /// Whether a request of `qp` with room for `capacity` bytes can have received this. Consumers
    /// size their buffers by the length, whatever the opcode.
    #[inline]
    pub(crate) fn is_possible(&self, capacity: u32, qp: &QpHandle) -> bool {
        match self.arrival {
            Arrival::Send | Arrival::SendWithImmediate(_) => self.length <= capacity,
            // A write goes to the memory that it names, and not to the request's buffers.
            Arrival::WriteWithImmediate(_) => {
                let qp = qp.extra();
                let allowed = if qp.software {
                    self.length <= qp.longest_write.load(Relaxed)
                } else {
                    self.length == 0 || qp.exposure.has_allowed(Access::RemoteWrite)
                };
                qp.connected && allowed
            }
        }
    }
}

/// The consumer's array, filled from the front.
///
/// In C: [`struct ib_wc`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// `next` is valid for writes of `room` completions during `'a`.
#[doc(alias = "ib_wc")]
pub struct Completions<'a> {
    pub(crate) next: *mut bindings::ib_wc,
    pub(crate) room: c_int,
    /// The address of the CQ that is being polled.
    pub(crate) cq: usize,
    pub(crate) _array: PhantomData<&'a mut ()>,
}

impl<'a> Completions<'a> {
    /// Runs `poll` on an array, and gives its result as C wants it.
    ///
    /// # Safety
    ///
    /// The arguments must be those of a running `poll_cq`.
    #[inline]
    pub(crate) unsafe fn fill(
        cq: *mut bindings::ib_cq,
        len: c_int,
        array: *mut bindings::ib_wc,
        poll: impl FnOnce(&mut Completions<'_>) -> Result,
    ) -> c_int {
        // INVARIANT: The consumer lends us `len` elements.
        let mut completions = Completions {
            next: array,
            room: len,
            cq: cq.addr(),
            _array: PhantomData,
        };
        match poll(&mut completions) {
            // An error must not lose what has already left the queue.
            Err(error) if completions.room == len => failure(error),
            _ => len.wrapping_sub(completions.room),
        }
    }

    /// The next free element, or `None` if the array is full. It stays free unless it is written.
    #[inline]
    pub fn slot(&mut self) -> Option<Slot<'_, 'a>> {
        // INVARIANT: Checked here.
        (self.room > 0).then_some(Slot(self))
    }
}

/// Room for one completion.
///
/// In C: [`struct ib_wc`](srctree/include/rdma/ib_verbs.h).
///
/// # Invariants
///
/// The array has room.
#[doc(alias = "ib_wc")]
pub struct Slot<'s, 'a>(&'s mut Completions<'a>);

/// The caller of a method that takes an `id` must retire that request of `qp`, on this CQ.
impl Slot<'_, '_> {
    #[inline]
    pub(crate) fn is_of(&self, cq: usize) -> bool {
        self.0.cq == cq
    }

    /// Takes the element and writes the fields that every completion has.
    #[inline]
    fn claim(self, qp: &QpHandle, id: u64, status: u32) -> *mut bindings::ib_wc {
        let raw = self.0.next;
        // SAFETY: By the type invariants `raw` is a writable element. No field has a destructor.
        unsafe {
            (*raw).__bindgen_anon_1.wr_id = ManuallyDrop::new(id);
            (*raw).status = status;
            (*raw).qp = qp.as_ptr();
        }
        // INVARIANT: One element fewer is left, after this one.
        self.0.next = raw.wrapping_add(1);
        self.0.room = self.0.room.wrapping_sub(1);
        raw
    }

    #[inline]
    pub(crate) fn write_sent(self, qp: &QpHandle, id: u64, sent: Sent) {
        let raw = self.claim(qp, id, bindings::IB_WC_SUCCESS);
        // SAFETY: `claim` returns a writable element.
        unsafe {
            (*raw).opcode = sent.opcode as u32;
            (*raw).byte_len = sent.length;
            (*raw).wc_flags = flag(sent.with_immediate, bindings::IB_WC_WITH_IMM);
        }
    }

    #[inline(always)]
    pub(crate) fn write_received(mut self, qp: &QpHandle, id: u64, received: Received) {
        self.write_source(received);
        self.finish_received(qp, id, received);
    }

    /// Completes what [`Self::write_source`] has begun.
    #[inline(always)]
    pub(crate) fn finish_received(self, qp: &QpHandle, id: u64, received: Received) {
        let raw = self.claim(qp, id, bindings::IB_WC_SUCCESS);
        let opcode = match received.arrival {
            Arrival::Send | Arrival::SendWithImmediate(_) => bindings::IB_WC_RECV,
            Arrival::WriteWithImmediate(_) => bindings::IB_WC_RECV_RDMA_WITH_IMM,
        };
        // SAFETY: `claim` returns a writable element.
        unsafe {
            (*raw).opcode = opcode;
            (*raw).byte_len = received.length;
        }
    }

    /// Writes the fields that a peer may choose anyway, and leaves the element free.
    #[inline(always)]
    pub(crate) fn write_source(&mut self, received: Received) {
        let raw = self.0.next;
        let immediate = match received.arrival {
            Arrival::Send => None,
            Arrival::SendWithImmediate(data) | Arrival::WriteWithImmediate(data) => Some(data),
        };
        // SAFETY: By the type invariants `raw` is a writable element. No field has a destructor.
        unsafe {
            if let Some(data) = immediate {
                (*raw).ex.imm_data = ManuallyDrop::new(data.to_be());
            }
            (*raw).src_qp = received.source_qpn;
            (*raw).slid = received.slid.into();
            (*raw).wc_flags = flag(immediate.is_some(), bindings::IB_WC_WITH_IMM)
                | flag(received.grh, bindings::IB_WC_GRH)
                | flag(received.checksum_ok, bindings::IB_WC_IP_CSUM_OK);
            (*raw).pkey_index = received.pkey_index;
            (*raw).sl = received.sl;
            (*raw).dlid_path_bits = received.path_bits;
        }
    }

    #[inline]
    pub(crate) fn write_failure(self, qp: &QpHandle, id: u64, failure: Failure, vendor_error: u32) {
        let raw = self.claim(qp, id, failure as u32);
        // SAFETY: `claim` returns a writable element.
        unsafe { (*raw).vendor_err = vendor_error };
    }
}

/// Out of line, so that a poll that succeeds does not pay for the choice.
#[cold]
#[inline(never)]
fn failure(error: Error) -> c_int {
    error.to_errno()
}

#[inline]
fn flag(set: bool, bit: bindings::ib_wc_flags) -> c_int {
    c_int::from(set) * bit as c_int
}
