// SPDX-License-Identifier: GPL-2.0

//! Stands in for `CONFIG_RUST_INLINE_HELPERS`, on an x86-64 kernel that lacks it.
//!
//! The `kernel` crate reaches each barrier, register and atomic through a call to a C helper, even
//! where that is one instruction or none. Defined here under their own names, the helpers are
//! inlined instead. `Kbuild` alone decides whether this file is compiled, and nothing refers to it.
//!
//! x86-64 keeps loads in order and stores in order, so only the compiler needs to be held back.

use core::{
    arch::asm,
    sync::atomic::{
        compiler_fence,
        Ordering::SeqCst, //
    },
};

use kernel::prelude::*;

#[no_mangle]
extern "C" fn rust_helper_dma_rmb() {
    compiler_fence(SeqCst);
}

#[no_mangle]
extern "C" fn rust_helper_dma_wmb() {
    compiler_fence(SeqCst);
}

#[cfg(not(CONFIG_LOCKDEP))]
#[no_mangle]
extern "C" fn rust_helper_spin_assert_is_held(_: *mut kernel::bindings::spinlock_t) {}

/// # Safety
///
/// `address` must be an aligned word of an I/O mapping.
#[no_mangle]
unsafe extern "C" fn rust_helper_writel(value: u32, address: *mut c_void) {
    // SAFETY: The caller vouches for `address`. Without `nomem`, no access moves past the store.
    unsafe {
        asm!("mov [{}], {:e}", in(reg) address, in(reg) value, options(nostack, preserves_flags))
    }
}

/// # Safety
///
/// `address` must be an aligned word of an I/O mapping.
#[no_mangle]
unsafe extern "C" fn rust_helper_writel_relaxed(value: u32, address: *mut c_void) {
    // SAFETY: The requirements are the same.
    unsafe { rust_helper_writel(value, address) }
}

/// # Safety
///
/// `address` must be eight aligned bytes of an I/O mapping.
#[no_mangle]
unsafe extern "C" fn rust_helper_writeq(value: u64, address: *mut c_void) {
    // SAFETY: The caller vouches for `address`. Without `nomem`, no access moves past the store.
    unsafe {
        asm!("mov [{}], {}", in(reg) address, in(reg) value, options(nostack, preserves_flags))
    }
}

/// Defines the loads and stores of one kind of atomic. Each needs a valid and aligned `place`.
macro_rules! atomic {
    ($kind:literal, $type:ty) => {
        #[expect(clippy::missing_safety_doc, reason = "the macro has it")]
        const _: () = {
            #[export_name = concat!("rust_helper_", $kind, "_read")]
            unsafe extern "C" fn read(place: *const $type) -> $type {
                // SAFETY: The caller vouches for `place`. This is C's `READ_ONCE()`.
                unsafe { place.read_volatile() }
            }

            #[export_name = concat!("rust_helper_", $kind, "_read_acquire")]
            unsafe extern "C" fn read_acquire(place: *const $type) -> $type {
                // SAFETY: The caller vouches for `place`.
                let value = unsafe { read(place) };
                compiler_fence(SeqCst);
                value
            }

            #[export_name = concat!("rust_helper_", $kind, "_set")]
            unsafe extern "C" fn set(place: *mut $type, value: $type) {
                // SAFETY: The caller vouches for `place`. This is C's `WRITE_ONCE()`.
                unsafe { place.write_volatile(value) }
            }

            #[export_name = concat!("rust_helper_", $kind, "_set_release")]
            unsafe extern "C" fn set_release(place: *mut $type, value: $type) {
                compiler_fence(SeqCst);
                // SAFETY: The caller vouches for `place`.
                unsafe { set(place, value) }
            }
        };
    };
}

atomic!("atomic", i32);
atomic!("atomic64", i64);
atomic!("atomic_i8", i8);
atomic!("atomic_ptr", *const c_void);
