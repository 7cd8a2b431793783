// SPDX-License-Identifier: GPL-2.0

//! The client of the core through which each device has its agents for traps.
//!
//! An agent uses the QPs and the PD of the MAD layer, which is a client itself. When a device moves
//! to another network namespace, the core removes every client and adds it again. Only the
//! callbacks of a later client are sure to lie within the MAD layer's life.
//!
//! One client serves all devices, since a callback is not told which client it belongs to.

use kernel::{
    error::to_result,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Mutex, //
    },
    types::Opaque, //
};

use crate::{
    bindings,
    registration::{
        sends_traps,
        trap_sender, //
    }, //
};

/// # Invariants
///
/// `raw` is registered exactly while `users` is not zero. Both change only under [`lock`].
struct Client {
    raw: Opaque<bindings::ib_client>,
    users: Atomic<usize>,
}

// SAFETY: The core has its own locks for a registered client, and ours guards the rest.
unsafe impl Sync for Client {}

// INVARIANT: There are no users, and it is not registered.
static CLIENT: Client = Client {
    raw: Opaque::zeroed(),
    users: Atomic::new(0),
};

fn lock() -> &'static Mutex<()> {
    // SAFETY: C defines the mutex statically, and so it is initialised for ever.
    unsafe { Mutex::from_raw(&raw mut bindings::rdma_rs_client_mutex) }
}

/// Keeps the client registered.
///
/// # Invariants
///
/// It is counted in `CLIENT.users`.
pub(crate) struct ClientUse(());

impl ClientUse {
    pub(crate) fn new() -> Result<Self> {
        let _guard = lock().lock();
        if CLIENT.users.load(Relaxed) == 0 {
            let raw = CLIENT.raw.get();
            // SAFETY: The client is not registered, so under the lock it is ours.
            unsafe {
                (*raw).name = c"rdma_rs_traps".as_char_ptr();
                (*raw).add = Some(add);
                (*raw).remove = Some(remove);
            }
            // SAFETY: The client is complete and static.
            to_result(unsafe { bindings::ib_register_client(raw) })?;
        }
        // INVARIANT: The client is registered, and the result is counted.
        CLIENT.users.add(1, Relaxed);
        Ok(Self(()))
    }
}

impl Drop for ClientUse {
    fn drop(&mut self) {
        let _guard = lock().lock();
        let users = CLIENT.users.load(Relaxed) - 1;
        CLIENT.users.store(users, Relaxed);
        if users == 0 {
            // SAFETY: The client is registered, since this use was counted.
            unsafe { bindings::ib_unregister_client(CLIENT.raw.get()) };
        }
    }
}

/// # Safety
///
/// Only the core may call this, as `add` of [`CLIENT`].
unsafe extern "C" fn add(device: *mut bindings::ib_device) -> c_int {
    // SAFETY: The core passes a device that is being enabled.
    if !unsafe { sends_traps(device) } {
        return EOPNOTSUPP.to_errno();
    }
    // SAFETY: The device is ours. The core calls `remove` before it removes the MAD layer, which
    // was registered earlier. It does so in the same task, since each device that sends traps
    // keeps the client registered.
    unsafe { trap_sender(device).start(device) };
    0
}

/// # Safety
///
/// Only the core may call this, as `remove` of [`CLIENT`].
unsafe extern "C" fn remove(device: *mut bindings::ib_device, _data: *mut c_void) {
    // SAFETY: `add` has accepted the device, so it is ours.
    unsafe { trap_sender(device) }.stop();
}
