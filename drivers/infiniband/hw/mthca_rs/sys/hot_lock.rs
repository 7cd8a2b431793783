// SPDX-License-Identifier: GPL-2.0

//! The spinlock of the data path.

use kernel::{
    bindings,
    prelude::*,
    sync::lock::{
        spinlock::SpinLockIrqBackend,
        Backend,
        Lock, //
    },
};

/// A [`SpinLockIrq`](kernel::sync::SpinLockIrq) that does not call into C, each time that it is
/// taken, for an assertion that is empty without lockdep.
pub(crate) type HotLock<T> = Lock<T, HotBackend>;

pub(crate) struct HotBackend;

// SAFETY: All that takes or releases the lock is `SpinLockIrqBackend`'s.
unsafe impl Backend for HotBackend {
    type State = bindings::spinlock_t;
    type GuardState = ();

    #[inline]
    unsafe fn init(ptr: *mut Self::State, name: *const c_char, key: *mut bindings::lock_class_key) {
        // SAFETY: The requirements are the same.
        unsafe { SpinLockIrqBackend::init(ptr, name, key) }
    }

    #[inline(always)]
    unsafe fn lock(ptr: *mut Self::State) {
        // SAFETY: The requirements are the same.
        unsafe { SpinLockIrqBackend::lock(ptr) }
    }

    #[inline]
    unsafe fn try_lock(ptr: *mut Self::State) -> Option<()> {
        // SAFETY: The requirements are the same.
        unsafe { SpinLockIrqBackend::try_lock(ptr) }
    }

    #[inline(always)]
    unsafe fn unlock(ptr: *mut Self::State, state: &()) {
        // SAFETY: The requirements are the same.
        unsafe { SpinLockIrqBackend::unlock(ptr, state) }
    }

    #[inline(always)]
    unsafe fn assert_is_held(ptr: *mut Self::State) {
        if cfg!(CONFIG_LOCKDEP) {
            // SAFETY: The requirements are the same.
            unsafe { SpinLockIrqBackend::assert_is_held(ptr) }
        }
    }
}

/// Initialises a [`HotLock`] that has a lock class of its own.
macro_rules! new_hot_lock {
    ($inner:expr, $name:literal) => {
        $crate::sys::hot_lock::HotLock::new($inner, $name, ::kernel::static_lock_class!())
    };
}
pub(crate) use new_hot_lock;

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_hot_lock)]
mod tests {
    use super::*;

    #[test]
    fn only_a_free_lock_can_be_tried() -> Result {
        let lock = KBox::pin_init(new_hot_lock!(7, c"test"), GFP_KERNEL)?;
        let guard = lock.lock();
        let while_held = lock.try_lock().is_some();
        drop(guard);
        let afterwards = lock.try_lock().map(|value| *value);
        // Without SMP, a spinlock has no state.
        assert!(!while_held || !cfg!(CONFIG_SMP));
        assert_eq!(afterwards, Some(7));
        Ok(())
    }
}
