// SPDX-License-Identifier: GPL-2.0

//! Big-endian access to parts of a BAR.
//!
//! The kernel's accessors are little-endian on every host, so values are always swapped.

use core::ptr::NonNull;

use kernel::{
    bindings,
    page::PAGE_SIZE,
    prelude::*,
    sync::Arc, //
};

use super::pci::{
    Bar,
    Function, //
};

/// An uncached mapping of part of a BAR.
///
/// As on the bus, an access that misses the window reads all ones and writes nothing. It is a bug
/// in the driver, so it also warns.
///
/// # Invariants
///
/// `base` is a mapping, made by `pci_iomap_range`, of `len` bytes of a BAR of `function`.
pub(crate) struct Window {
    base: NonNull<c_void>,
    len: usize,
    function: Arc<Function>,
}

// SAFETY: An I/O mapping may be used and unmapped by any thread.
unsafe impl Send for Window {}
// SAFETY: The I/O accessors may be called concurrently.
unsafe impl Sync for Window {}

impl Window {
    /// Maps `len` bytes at `offset` in `bar`. Fails with `EINVAL` unless they lie within it.
    pub(crate) fn map(function: &Arc<Function>, bar: Bar, offset: u64, len: usize) -> Result<Self> {
        let (_, size) = function.bar(bar).ok_or(ENODEV)?;
        if len == 0 || offset.checked_add(len as u64).is_none_or(|end| end > size) {
            return Err(EINVAL);
        }
        let offset = offset.try_into()?;
        // SAFETY: The device is valid and the range lies within a memory BAR that we have claimed.
        let base =
            unsafe { bindings::pci_iomap_range(function.as_raw(), bar as c_int, offset, len) };
        // INVARIANT: The range fits the BAR, so all of it was mapped.
        Ok(Self {
            base: NonNull::new(base).ok_or(ENOMEM)?,
            len,
            function: function.clone(),
        })
    }

    /// Returns the address of an aligned `T` that lies within the window.
    #[inline]
    fn locate<T>(&self, offset: usize) -> Option<*mut c_void> {
        let address = self.base.as_ptr().wrapping_byte_add(offset);
        let inside = offset < self.len && self.len - offset >= size_of::<T>();
        (inside && address.cast::<T>().is_aligned()).then_some(address)
    }

    /// As [`Window::locate`], for an offset that only a bug can make wrong.
    #[inline]
    fn address<T>(&self, offset: usize) -> Option<*mut c_void> {
        let address = self.locate::<T>(offset);
        kernel::warn_on!(address.is_none());
        address
    }

    /// Reads the word at `offset`, with the ordering of `readl`.
    #[inline]
    pub(crate) fn read(&self, offset: usize) -> u32 {
        let Some(address) = self.address::<u32>(offset) else {
            return u32::MAX;
        };
        // SAFETY: `address` is aligned and mapped.
        unsafe { bindings::readl(address) }.swap_bytes()
    }

    /// Writes the word at `offset`, with the ordering of `writel`.
    #[inline]
    pub(crate) fn write(&self, offset: usize, value: u32) {
        if let Some(address) = self.address::<u32>(offset) {
            // SAFETY: `address` is aligned and mapped.
            unsafe { bindings::writel(value.swap_bytes(), address) };
        }
    }

    /// Writes the word at `offset` without ordering it against memory.
    #[inline]
    pub(crate) fn write_relaxed(&self, offset: usize, value: u32) {
        if let Some(address) = self.address::<u32>(offset) {
            // SAFETY: `address` is aligned and mapped.
            unsafe { bindings::writel_relaxed(value.swap_bytes(), address) };
        }
    }

    /// Writes 64 bits at `offset` in one store, with the ordering of `writeq`.
    #[inline]
    pub(crate) fn write64(&self, offset: usize, value: u64) {
        self.write_all(offset, [value]);
    }

    /// Writes `values` from `offset` on, each as by [`Self::write64`].
    #[inline]
    pub(crate) fn write_all<const N: usize>(&self, offset: usize, values: [u64; N]) {
        if let Some(address) = self.address::<[u64; N]>(offset) {
            for (index, value) in values.into_iter().enumerate() {
                // SAFETY: The whole array is aligned and mapped.
                unsafe { store64::<0>(address.cast::<u64>().add(index).cast(), value) };
            }
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: By the type invariant this is a mapping of the device, and its last use is over.
        unsafe { bindings::pci_iounmap(self.function.as_raw(), self.base.as_ptr()) };
    }
}

/// A big-endian `writeq`. On x86 that is one instruction, which is not worth a call to a helper.
///
/// # Safety
///
/// Eight aligned bytes of an I/O mapping must be at `OFFSET` from `address`.
#[inline(always)]
unsafe fn store64<const OFFSET: usize>(address: *mut c_void, value: u64) {
    // SAFETY: The caller vouches for `address`. Without `nomem` the compiler moves no access to
    // memory across the store, and the processor keeps an uncached store behind earlier ones.
    #[cfg(CONFIG_X86_64)]
    unsafe {
        core::arch::asm!(
            "mov qword ptr [{address} + {offset}], {value}",
            address = in(reg) address,
            offset = const OFFSET,
            value = in(reg) value.swap_bytes(),
            options(nostack, preserves_flags),
        );
    }
    // SAFETY: The caller vouches for `address`.
    #[cfg(not(CONFIG_X86_64))]
    unsafe {
        bindings::writeq(value.swap_bytes(), address.byte_add(OFFSET));
    }
}

/// One word of a [`Window`], checked once so that the interrupt path need not. Clones share the
/// mapping.
///
/// # Invariants
///
/// `address` is an aligned word within `_window`.
#[derive(Clone)]
pub(crate) struct Register {
    address: *mut c_void,
    _window: Arc<Window>,
}

// SAFETY: `address` only points into a `Window`, which is `Send` and `Sync`.
unsafe impl Send for Register {}
// SAFETY: As above.
unsafe impl Sync for Register {}

impl Register {
    /// Picks the word at `offset`. Fails with `EINVAL` unless it is aligned and in the window.
    pub(crate) fn new(window: &Arc<Window>, offset: usize) -> Result<Self> {
        // INVARIANT: `locate` has checked the address.
        Ok(Self {
            address: window.locate::<u32>(offset).ok_or(EINVAL)?,
            _window: window.clone(),
        })
    }

    /// Reads the word, with the ordering of `readl`.
    #[inline]
    pub(crate) fn read(&self) -> u32 {
        // SAFETY: By the type invariant the address is aligned and mapped.
        unsafe { bindings::readl(self.address) }.swap_bytes()
    }

    /// Writes the word, with the ordering of `writel`.
    #[inline(always)]
    pub(crate) fn write(&self, value: u32) {
        // SAFETY: By the type invariant the address is aligned and mapped. The store is ordered as
        // the one in `store64` is.
        #[cfg(CONFIG_X86_64)]
        unsafe {
            core::arch::asm!(
                "mov dword ptr [{address}], {value:e}",
                address = in(reg) self.address,
                value = in(reg) value.swap_bytes(),
                options(nostack, preserves_flags),
            );
        }
        // SAFETY: By the type invariant the address is aligned and mapped.
        #[cfg(not(CONFIG_X86_64))]
        unsafe {
            bindings::writel(value.swap_bytes(), self.address);
        }
    }
}

/// One page of the UAR BAR. Clones share the mapping.
///
/// # Invariants
///
/// `base` is the page-aligned start of `_window`, which is one page long.
#[derive(Clone)]
pub(crate) struct DoorbellPage {
    base: NonNull<c_void>,
    _window: Arc<Window>,
}

// SAFETY: `base` only repeats what is in a `Window`, which is `Send` and `Sync`.
unsafe impl Send for DoorbellPage {}
// SAFETY: As above.
unsafe impl Sync for DoorbellPage {}

impl DoorbellPage {
    /// Maps the page numbered `index`.
    pub(crate) fn map(function: &Arc<Function>, index: u32) -> Result<Self> {
        let offset = u64::from(index) * PAGE_SIZE as u64;
        let window = Window::map(function, Bar::Uar, offset, PAGE_SIZE)?;
        // INVARIANT: A BAR is aligned to its size, which is at least this page.
        Ok(Self {
            base: window.base,
            _window: Arc::new(window, GFP_KERNEL)?,
        })
    }

    /// Rings the doorbell at `OFFSET`, with the ordering of `writeq`.
    #[inline(always)]
    pub(crate) fn ring<const OFFSET: usize>(&self, value: u64) {
        const { assert!(OFFSET < PAGE_SIZE && OFFSET % size_of::<u64>() == 0) };
        // SAFETY: The offset is aligned and within the page, which `_window` keeps mapped.
        unsafe { store64::<OFFSET>(self.base.as_ptr(), value) };
    }
}
