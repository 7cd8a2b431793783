// SPDX-License-Identifier: GPL-2.0

//! Management datagrams (MADs) that the device's own agents answer.

use kernel::prelude::*;

use crate::{
    bindings,
    port::port_number,
    registration::{
        provider,
        trap_sender, //
    },
    Data, //
};

mod client;
mod trap;

pub(crate) use client::ClientUse;
pub use trap::TrapSender;

/// The size of a MAD in bytes.
pub const MAD_SIZE: usize = bindings::IB_MGMT_MAD_SIZE as usize;

/// A MAD as it is on the wire.
///
/// In C: [`struct ib_mad`](srctree/include/rdma/ib_mad.h).
#[doc(alias = "ib_mad")]
pub type Mad = [u8; MAD_SIZE];

/// A global route header as it is on the wire.
///
/// In C: [`struct ib_grh`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_grh")]
pub type Grh = [u8; size_of::<bindings::ib_grh>()];

/// The processing of MADs, which [`Options::mad`](crate::device::Options::mad) offers.
pub trait MadOps: Data + Sized {
    /// Has first refusal of each MAD for a port. May sleep.
    fn process_mad(&self, request: &MadRequest<'_>, response: &mut Mad) -> Result<Outcome>;
}

/// A MAD for one of the device's ports.
pub struct MadRequest<'a> {
    /// The port.
    pub port: u8,
    /// The datagram, which anyone on the subnet may have written.
    pub mad: &'a Mad,
    /// How it arrived, unless the kernel made it.
    pub origin: Option<Origin<'a>>,
    /// Whether to skip the check of the management key.
    pub ignore_mkey: bool,
    /// Whether to skip the check of the baseboard key.
    pub ignore_bkey: bool,
    /// The way to the subnet manager.
    pub traps: &'a TrapSender,
}

/// How a MAD arrived.
///
/// In C: [`struct ib_wc`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_wc")]
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The QP that received it: 0 or 1.
    pub local_qpn: u32,
    /// The QP that sent it.
    pub source_qpn: u32,
    /// The sender's LID.
    pub slid: u16,
    /// The service level.
    pub sl: u8,
    /// The low bits of the destination LID.
    pub path_bits: u8,
    /// The P_Key index.
    pub pkey_index: u16,
    /// Whether the packet had a global route header.
    pub global: bool,
    /// The receive buffer's room for that header.
    pub grh: Option<&'a Grh>,
}

/// What became of a MAD.
///
/// In C: [`enum ib_mad_result`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_mad_result")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is left for other agents.
    Ignored,
    /// It has been dealt with, and gets no response.
    Consumed,
    /// The response is to be sent.
    Reply,
}

pub(crate) fn install<P: MadOps>(ops: &mut bindings::ib_device_ops) {
    ops.process_mad = Some(process::<P>);
}

/// # Safety
///
/// Only the core may call this, as `process_mad` of a `P`.
unsafe extern "C" fn process<P: MadOps>(
    device: *mut bindings::ib_device,
    flags: c_int,
    port: u32,
    wc: *const bindings::ib_wc,
    grh: *const bindings::ib_grh,
    mad: *const bindings::ib_mad,
    response: *mut bindings::ib_mad,
    _response_size: *mut usize,
    _response_pkey_index: *mut u16,
) -> c_int {
    let origin = (!wc.is_null()).then(|| {
        // SAFETY: Either `build_smp_wc()` has made the completion, or it is the success of one of
        // the MAD layer's receives, which only a work queue can report. Both set each field read
        // here.
        let wc = unsafe { &*wc };
        Origin {
            // SAFETY: In both cases it is a QP of the MAD layer, which that keeps while it has
            // MADs.
            local_qpn: unsafe { (*wc.qp).qp_num },
            source_qpn: wc.src_qp,
            // CAST: Only Omni-Path has longer LIDs.
            slid: wc.slid as u16,
            sl: wc.sl,
            path_bits: wc.dlid_path_bits,
            pkey_index: wc.pkey_index,
            global: wc.wc_flags as u32 & bindings::IB_WC_GRH != 0,
            // SAFETY: It is null, or the start of a buffer that was zeroed, and has completed.
            grh: unsafe { grh.cast::<Grh>().as_ref() },
        }
    });
    let request = MadRequest {
        port: port_number(port),
        // SAFETY: Each caller passes a whole MAD that neither it nor the device is changing.
        mad: unsafe { &*mad.cast() },
        origin,
        ignore_mkey: flags as u32 & bindings::IB_MAD_IGNORE_MKEY != 0,
        ignore_bkey: flags as u32 & bindings::IB_MAD_IGNORE_BKEY != 0,
        // SAFETY: The device belongs to a registration, which outlasts its operations.
        traps: unsafe { trap_sender(device) },
    };
    // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
    let provider = unsafe { provider::<P>(device) };
    // SAFETY: Each caller has allocated and zeroed a buffer for the response alone, of at least the
    // `max_mad_size` of the port.
    let response = unsafe { &mut *response.cast() };
    let result = match provider.process_mad(&request, response) {
        Ok(Outcome::Ignored) => bindings::IB_MAD_RESULT_SUCCESS,
        Ok(Outcome::Consumed) => bindings::IB_MAD_RESULT_SUCCESS | bindings::IB_MAD_RESULT_CONSUMED,
        Ok(Outcome::Reply) => bindings::IB_MAD_RESULT_SUCCESS | bindings::IB_MAD_RESULT_REPLY,
        Err(_) => bindings::IB_MAD_RESULT_FAILURE,
    };
    result as c_int
}

#[cfg(mthca_kunit)]
mod tests;
