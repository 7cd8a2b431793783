// SPDX-License-Identifier: GPL-2.0

//! The module's folder in debugfs, where a probe can reach it.

use kernel::{
    debugfs::Dir,
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            AtomicFlag,
            Relaxed,
            Release, //
        },
        global_lock, //
    },
};

global_lock! {
    // SAFETY: It is locked only once `READY` is set, which follows its initialisation.
    unsafe(uninit) static FOLDER: Mutex<Option<Dir>> = None;
}
static CLAIMED: AtomicFlag = AtomicFlag::new(false);
static READY: AtomicFlag = AtomicFlag::new(false);

/// Keeps the module's folder.
///
/// # Invariants
///
/// `READY` is set.
pub(crate) struct Root(());

impl Root {
    /// Makes the folder. Fails with `EBUSY` unless this is the first call.
    pub(crate) fn new(name: &CStr) -> Result<Self> {
        if CLAIMED.xchg(true, Relaxed) {
            return Err(EBUSY);
        }
        // SAFETY: Only one call gets here.
        unsafe { FOLDER.init() };
        READY.store(true, Release);
        *FOLDER.lock() = Some(Dir::new(name));
        // INVARIANT: Set above.
        Ok(Self(()))
    }

    /// The folder, while there is a [`Root`].
    pub(crate) fn folder() -> Option<Dir> {
        READY.load(Acquire).then(|| FOLDER.lock().clone())?
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        FOLDER.lock().take();
    }
}
