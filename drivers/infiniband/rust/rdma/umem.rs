// SPDX-License-Identifier: GPL-2.0

//! A process's memory, pinned and mapped for DMA.

use core::marker::PhantomData;

use kernel::{
    device::{
        Bound,
        Device, //
    },
    error::from_err_ptr,
    page::PAGE_SIZE,
    prelude::*,
    sync::aref::ARef, //
};

use crate::{
    bindings,
    mr::AccessFlags, //
};

/// Pinned memory, charged to the process's limit.
///
/// In C: [`struct ib_umem`](srctree/include/rdma/ib_umem.h).
///
/// # Invariants
///
/// `raw` came from `ib_umem_get_va` and is owned by this value, which its device outlives.
#[doc(alias = "ib_umem")]
pub struct Umem {
    raw: *mut bindings::ib_umem,
    iova: u64,
    length: u64,
}

impl Umem {
    /// # Safety
    ///
    /// `device` must stay allocated, and its parent bound, for as long as the result lives.
    pub(crate) unsafe fn pin(
        device: *mut bindings::ib_device,
        start: u64,
        length: u64,
        iova: u64,
        access: c_int,
    ) -> Result<Self> {
        let (start, size) = (start.try_into()?, length.try_into()?);
        // SAFETY: The device is valid, and the callee checks the rest.
        let raw = from_err_ptr(unsafe { bindings::rdma_rs_umem_get(device, start, size, access) })?;
        // INVARIANT: By the call above and the safety requirements.
        Ok(Self { raw, iova, length })
    }

    /// The address by which work requests name the first byte.
    pub fn iova(&self) -> u64 {
        self.iova
    }

    /// The length in bytes.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Splits the memory into blocks of the largest size that fits it.
    ///
    /// `sizes` is the sum of the powers of two that the device can use. Fails with `EINVAL` if
    /// none of them fits.
    pub fn blocks(&self, sizes: usize) -> Result<Blocks<'_>> {
        // Whole pages always fit, which saves a pass over the list.
        let size = if sizes == PAGE_SIZE {
            PAGE_SIZE
        } else {
            // SAFETY: `raw` is valid, and as `Umem` is not `Sync` no other thread is using it.
            unsafe { bindings::rdma_rs_umem_find_best_pgsz(self.raw, sizes, self.iova) }
        };
        if size == 0 {
            return Err(EINVAL);
        }
        // SAFETY: The iterator holds only integers and a raw pointer.
        let mut cursor = unsafe { core::mem::zeroed() };
        // SAFETY: `raw` is valid, and `size` is one that the core allows for it.
        unsafe { bindings::rdma_rs_umem_blocks_start(&mut cursor, self.raw, size) };
        // INVARIANT: The cursor was started on `self`.
        Ok(Blocks {
            cursor,
            _memory: PhantomData,
        })
    }
}

impl Drop for Umem {
    fn drop(&mut self) {
        // SAFETY: By the type invariant the memory is ours, and its device can still unmap it.
        unsafe { bindings::rdma_rs_umem_release(self.raw) };
    }
}

/// Pinned memory that is not a region's, such as that of a ring. See [`UserData::pin`].
///
/// [`UserData::pin`]: crate::user::UserData::pin
///
/// In C: [`struct ib_umem`](srctree/include/rdma/ib_umem.h).
#[doc(alias = "ib_umem")]
pub struct OwnedUmem<'bound> {
    memory: Umem,
    /// Releasing the memory needs the InfiniBand device, which may be unregistered by then.
    _device: ARef<Device>,
    _parent: PhantomData<&'bound Device<Bound>>,
}

// SAFETY: Any thread may release pinned memory.
unsafe impl Send for OwnedUmem<'_> {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl Sync for OwnedUmem<'_> {}

impl<'bound> OwnedUmem<'bound> {
    /// # Safety
    ///
    /// `device` must be valid and registered.
    pub(crate) unsafe fn pin(
        device: *mut bindings::ib_device,
        parent: &'bound Device<Bound>,
        address: u64,
        length: u64,
        access: AccessFlags,
    ) -> Result<Self> {
        // SAFETY: The device is valid, and the field is fixed at registration.
        if unsafe { (*device).dma_device }.addr() != core::ptr::from_ref(parent).addr() {
            return Err(EINVAL);
        }
        // SAFETY: The device is valid, and both variants of the union start with a `struct device`.
        let held = unsafe { Device::get_device((&raw mut (*device).__bindgen_anon_1).cast()) };
        let access = u32::from(access) as c_int;
        Ok(Self {
            // SAFETY: The other two fields keep the device allocated and its parent bound.
            memory: unsafe { Umem::pin(device, address, length, address, access) }?,
            _device: held,
            _parent: PhantomData,
        })
    }

    /// See [`Umem::blocks`].
    pub fn blocks(&mut self, sizes: usize) -> Result<Blocks<'_>> {
        self.memory.blocks(sizes)
    }
}

impl Drop for OwnedUmem<'_> {
    /// Without this, the compiler would let the memory be unmapped after `'bound` has ended.
    fn drop(&mut self) {}
}

/// The DMA addresses of the blocks of a [`Umem`], each aligned to the block size.
///
/// In C: [`struct ib_block_iter`](srctree/include/rdma/iter.h).
///
/// # Invariants
///
/// `cursor` was started on a [`Umem`] that lives for `'a`.
#[doc(alias = "ib_block_iter")]
pub struct Blocks<'a> {
    cursor: bindings::ib_block_iter,
    _memory: PhantomData<&'a Umem>,
}

impl Blocks<'_> {
    /// The base 2 logarithm of the block size.
    pub fn shift(&self) -> u32 {
        self.cursor.__pg_bit
    }
}

impl Iterator for Blocks<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.cursor.__sg_numblocks = self.cursor.__sg_numblocks.checked_sub(1)?;
        // SAFETY: By the type invariant the list that the cursor walks is alive.
        unsafe { bindings::__rdma_block_iter_next(&mut self.cursor) }
            .then(|| self.cursor.__dma_addr & (u64::MAX << self.shift()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.cursor.__sg_numblocks, Some(self.cursor.__sg_numblocks))
    }
}

impl ExactSizeIterator for Blocks<'_> {}
