// SPDX-License-Identifier: GPL-2.0

//! Sending traps, for which a provider is a consumer of its own device.

use core::{
    mem::offset_of,
    ptr, //
};

use kernel::{
    error::{
        from_err_ptr,
        to_result, //
    },
    new_mutex,
    prelude::*,
    sync::Mutex,
    types::ScopeGuard, //
};

use super::Mad;
use crate::{
    ah::Path,
    bindings,
    qp::QpType, //
};

/// A send-only MAD agent.
///
/// # Invariants
///
/// `raw` is a registered agent that this value owns, and whose send handler is [`sent`].
struct Agent {
    raw: *mut bindings::ib_mad_agent,
    port: u8,
    kind: QpType,
}

// SAFETY: An agent may be used and unregistered from any thread.
unsafe impl Send for Agent {}

impl Agent {
    /// # Safety
    ///
    /// `device` must be valid, and keep its MAD layer for as long as the result lives.
    unsafe fn register(device: *mut bindings::ib_device, port: u8, kind: QpType) -> Result<Self> {
        // SAFETY: The device is valid, and the callee checks the port. An agent that asks for no
        // class needs no receiver.
        let raw = from_err_ptr(unsafe {
            bindings::ib_register_mad_agent(
                device,
                port.into(),
                kind as u32,
                ptr::null_mut(),
                0,
                Some(sent),
                None,
                ptr::null_mut(),
                0,
            )
        })?;
        // INVARIANT: By the call above.
        Ok(Self { raw, port, kind })
    }

    /// The core may queue the send, so each has its own address handle, which [`sent`] destroys.
    fn send(&self, path: Path, mad: &Mad) -> Result {
        // SAFETY: By the type invariant the agent is registered, so the MAD layer keeps its QP.
        let pd = unsafe { (*(*self.raw).qp).pd };
        let flags = bindings::RDMA_CREATE_AH_SLEEPABLE;
        // SAFETY: The MAD layer keeps that QP's PD too. The callee checks the port and the GID
        // index.
        let ah = from_err_ptr(unsafe { bindings::rdma_create_ah(pd, &mut path.to_raw(), flags) })?;
        // SAFETY: The guard runs only if the send was not posted, so the handle is still ours.
        let ah = ScopeGuard::new_with_data(ah, |ah| unsafe { destroy_ah(ah) });

        // SAFETY: By the type invariant the agent is registered. The two lengths make up one MAD.
        let buffer = from_err_ptr(unsafe {
            bindings::ib_create_send_mad(
                self.raw,
                (self.kind == QpType::Gsi).into(),
                0,
                0,
                bindings::IB_MGMT_MAD_HDR as c_int,
                bindings::IB_MGMT_MAD_DATA as c_int,
                bindings::GFP_KERNEL,
                bindings::IB_MGMT_BASE_VERSION as u8,
            )
        })?;
        // SAFETY: The buffer is ours until it is posted, and has room for a header and its data.
        unsafe { (*buffer).mad.cast::<Mad>().write(*mad) };
        // SAFETY: The buffer is still ours.
        unsafe { (*buffer).ah = *ah };
        // SAFETY: The buffer is complete. After a success, it and the handle belong to `sent`.
        let result = to_result(unsafe { bindings::ib_post_send_mad(buffer, ptr::null_mut()) });
        // SAFETY: The core does not call `sent` for a buffer that it has refused.
        result.inspect_err(|_| unsafe { bindings::ib_free_send_mad(buffer) })?;
        ah.dismiss();
        Ok(())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // SAFETY: The agent is registered, and ours. The call waits until every send has reached
        // `sent`.
        unsafe { bindings::ib_unregister_mad_agent(self.raw) };
    }
}

/// # Safety
///
/// `ah` must be an address handle that the caller owns and no send uses.
unsafe fn destroy_ah(ah: *mut bindings::ib_ah) {
    // SAFETY: The caller gives the handle up. It is one of ours, so destruction cannot fail.
    unsafe { bindings::rdma_destroy_ah_user(ah, 0, ptr::null_mut()) };
}

/// # Safety
///
/// Only the core may call this, as the send handler of an [`Agent`].
unsafe extern "C" fn sent(_agent: *mut bindings::ib_mad_agent, wc: *mut bindings::ib_mad_send_wc) {
    // SAFETY: The core lends us the completion.
    let buffer = unsafe { (*wc).send_buf };
    // SAFETY: `Agent::send` has posted the buffer with a handle of its own, and the send is over.
    unsafe { destroy_ah((*buffer).ah) };
    // SAFETY: The core reports each buffer once, and does not touch it afterwards.
    unsafe { bindings::ib_free_send_mad(buffer) };
}

/// Sends the traps that a device raises to their managers.
///
/// In C: [`struct ib_mad_agent`](srctree/include/rdma/ib_mad.h).
#[doc(alias = "ib_mad_agent")]
#[pin_data]
pub struct TrapSender {
    /// One agent for each of QP0 and QP1 of each port while the device has clients, or why there
    /// are none.
    #[pin]
    agents: Mutex<Result<KVec<Agent>>>,
}

impl TrapSender {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            agents <- new_mutex!(Ok(KVec::new())),
        })
    }

    /// # Safety
    ///
    /// `device` must be valid, and keep its MAD layer until [`Self::stop`] has returned.
    pub(super) unsafe fn start(&self, device: *mut bindings::ib_device) {
        // SAFETY: The device is valid, and the field never changes.
        // CAST: It was set from a `u8`.
        let ports = unsafe { (*device).phys_port_cnt } as u8;
        let register_all = || {
            let mut agents = KVec::new();
            for port in 1..=ports {
                for kind in [QpType::Smi, QpType::Gsi] {
                    // SAFETY: The device keeps its MAD layer until `stop` has dropped the agent.
                    agents.push(unsafe { Agent::register(device, port, kind) }?, GFP_KERNEL)?;
                }
            }
            Ok(agents)
        };
        self.replace(register_all());
    }

    pub(super) fn stop(&self) {
        self.replace(Ok(KVec::new()));
    }

    fn replace(&self, agents: Result<KVec<Agent>>) {
        // Unregistering waits for the thread that processes MADs, which may want the lock.
        let old = core::mem::replace(&mut *self.agents.lock(), agents);
        drop(old);
    }

    /// Fails if the last [`Self::start`] did.
    pub(crate) fn status(&self) -> Result {
        self.agents
            .lock()
            .as_ref()
            .map(drop)
            .map_err(|&error| error)
    }

    /// Sends `mad` along `path`: by QP0 if it is for subnet management, otherwise by QP1.
    ///
    /// Fails with `ENODEV` while the device is coming, moving or going, and with `EINVAL` for a
    /// directed route MAD, which the core would hand straight back to the provider.
    pub fn send(&self, path: Path, mad: &Mad) -> Result {
        let kind = match mad[offset_of!(bindings::ib_mad_hdr, mgmt_class)].into() {
            bindings::IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE => return Err(EINVAL),
            bindings::IB_MGMT_CLASS_SUBN_LID_ROUTED => QpType::Smi,
            _ => QpType::Gsi,
        };
        self.agents
            .lock()
            .iter()
            .flatten()
            .find(|agent| agent.port == path.port && agent.kind == kind)
            .ok_or(ENODEV)?
            .send(path, mad)
    }
}
