// SPDX-License-Identifier: GPL-2.0

//! Multicast groups.

use kernel::prelude::*;

use crate::{
    bindings,
    object::errno,
    port::Gid,
    registration::provider,
    Data, //
};

/// Operations on multicast groups. The core passes only UD QPs and multicast addresses.
///
/// They are offered by [`Options::multicast`](crate::device::Options::multicast).
pub trait MulticastOps: Data + Sized {
    /// Adds the QP with number `qpn` to a group.
    #[doc(alias = "attach_mcast")]
    fn attach_multicast(&self, qpn: u32, gid: &Gid, lid: u16) -> Result;

    /// Takes the QP with number `qpn` out of a group.
    #[doc(alias = "detach_mcast")]
    fn detach_multicast(&self, qpn: u32, gid: &Gid, lid: u16) -> Result;
}

pub(crate) fn install<P: MulticastOps>(ops: &mut bindings::ib_device_ops) {
    ops.attach_mcast = Some(change::<P, true>);
    ops.detach_mcast = Some(change::<P, false>);
}

/// # Safety
///
/// Only the core may call this, as `attach_mcast` or `detach_mcast` of a `P`.
unsafe extern "C" fn change<P: MulticastOps, const ATTACH: bool>(
    qp: *mut bindings::ib_qp,
    gid: *mut bindings::ib_gid,
    lid: u16,
) -> c_int {
    // SAFETY: The consumer passes a live QP, and these fields are set at its creation.
    let (device, qpn) = unsafe { ((*qp).device, (*qp).qp_num) };
    // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
    let provider = unsafe { provider::<P>(device) };
    // SAFETY: The core has just read this GID. It may lie unaligned in a user's command, which an
    // array of bytes allows.
    let gid = unsafe { gid.cast::<Gid>().read() };
    errno(|| {
        if ATTACH {
            provider.attach_multicast(qpn, &gid, lid)
        } else {
            provider.detach_multicast(qpn, &gid, lid)
        }
    })
}
