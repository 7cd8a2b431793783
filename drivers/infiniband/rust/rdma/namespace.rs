// SPDX-License-Identifier: GPL-2.0

//! Network namespaces, to which the core confines devices in its exclusive mode.
//!
//! C header: [`include/net/net_namespace.h`](srctree/include/net/net_namespace.h)

use kernel::{
    container_of,
    types::ScopeGuard, //
};

use crate::bindings;

/// Names a network namespace without keeping it alive. The default is the host's.
///
/// In C: [`struct net`](srctree/include/net/net_namespace.h).
#[doc(alias = "net")]
#[derive(Clone, Copy, Default)]
pub struct Namespace {
    /// No two namespaces ever have the same, and none has zero.
    pub(crate) cookie: u64,
}

impl Namespace {
    /// # Safety
    ///
    /// `device` must be valid, and its namespace must neither change nor be freed during the call.
    pub(crate) unsafe fn of(device: *mut bindings::ib_device) -> Self {
        // SAFETY: The device is valid, and its namespace does not change meanwhile.
        let net = unsafe { bindings::rdma_rs_device_net(device) };
        // SAFETY: The namespace is not freed meanwhile, and has its cookie before it can be seen.
        let cookie = unsafe { (*net).net_cookie };
        Self { cookie }
    }

    /// Holds the namespace, or the host's if it has gone.
    pub(crate) fn hold(self) -> HeldNamespace {
        let (lock, head) = (
            &raw mut bindings::net_rwsem,
            &raw mut bindings::net_namespace_list,
        );
        // SAFETY: The lock is a static one.
        unsafe { bindings::down_read(lock) };
        // SAFETY: It has just been taken.
        let _unlock = ScopeGuard::new(|| unsafe { bindings::up_read(lock) });

        // SAFETY: The lock guards the list, and a namespace leaves that before it is freed.
        let next = |link: &*mut bindings::list_head| Some(unsafe { (**link).next });
        let found = core::iter::successors(next(&head), next)
            .take_while(|&link| link != head)
            // SAFETY: Each link but the head is that of a namespace.
            .map(|link| unsafe { container_of!(link, bindings::net, list) })
            // SAFETY: The namespace is on the list.
            .find(|&net| unsafe { (*net).net_cookie } == self.cookie)
            // SAFETY: The namespace is on the list. The call gives null if it is dying.
            .map(|net| unsafe { bindings::rdma_rs_maybe_get_net(net) });

        // INVARIANT: By the call above.
        HeldNamespace(found.unwrap_or(core::ptr::null_mut()))
    }
}

/// Keeps a namespace alive.
///
/// # Invariants
///
/// The pointer is null for the host's namespace, which never goes, or else owns a reference.
pub(crate) struct HeldNamespace(*mut bindings::net);

impl HeldNamespace {
    pub(crate) fn as_ptr(&self) -> *mut bindings::net {
        if self.0.is_null() {
            &raw mut bindings::init_net
        } else {
            self.0
        }
    }
}

impl Drop for HeldNamespace {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: By the type invariant the reference is ours.
            unsafe { bindings::rdma_rs_put_net(self.0) };
        }
    }
}
