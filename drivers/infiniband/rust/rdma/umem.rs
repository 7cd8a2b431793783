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
        let mut cursor: bindings::ib_block_iter = unsafe { core::mem::zeroed() };
        // SAFETY: `raw` is valid, and `size` is one that the core allows for it.
        unsafe { bindings::rdma_rs_umem_blocks_start(&mut cursor, self.raw, size) };
        let entry = cursor.__sg;
        let later_entries = cursor.__sg_nents.checked_sub(1).ok_or(EINVAL)?;
        // SAFETY: The list is mapped while `self` lives, and has this first entry.
        let (start, length) = unsafe { dma_range(entry) };
        let size = size as u64;
        // The first block begins before the memory does, unless that is aligned.
        let first = (start + u64::from(cursor.__sg_advance)) & !(size - 1);
        // INVARIANT: The cursor was started on `self`, at the first of its mapped entries.
        Ok(Blocks {
            entry,
            later_entries,
            run: Run::new(first, start, length),
            left: cursor.__sg_numblocks,
            size,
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
/// `entry` is a mapped entry of the list of a [`Umem`] that lives for `'a`, and `later_entries` more
/// follow it.
#[doc(alias = "ib_block_iter")]
pub struct Blocks<'a> {
    entry: *mut bindings::scatterlist,
    later_entries: u32,
    run: Run,
    left: usize,
    size: u64,
    _memory: PhantomData<&'a Umem>,
}

/// The DMA address and the length of an entry.
///
/// # Safety
///
/// `entry` must be a mapped entry of a live list.
#[inline]
unsafe fn dma_range(entry: *mut bindings::scatterlist) -> (u64, u32) {
    // SAFETY: The caller vouches for the entry.
    unsafe { (bindings::sg_dma_address(entry), bindings::sg_dma_len(entry)) }
}

/// The blocks that have yet to begin in one entry.
struct Run {
    next: u64,
    /// From there to the entry's end. Not above zero once the run is over.
    bytes: i64,
}

impl Run {
    /// The blocks from the address `first` on, for the entry of `length` bytes at `start`.
    #[inline]
    fn new(first: u64, start: u64, length: u32) -> Self {
        // CAST: The distance has a sign, and is less than a block or a page.
        let bytes = (start.wrapping_sub(first) as i64).wrapping_add(length.into());
        Self { next: first, bytes }
    }

    /// An entry begins within a block only if it goes on where the last one ended.
    #[inline]
    fn of_later_entry(start: u64, length: u32, size: u64) -> Self {
        let first = start.wrapping_add(size.wrapping_sub(1)) & size.wrapping_neg();
        Self::new(first, start, length)
    }

    #[inline]
    fn take(&mut self, size: u64) -> Option<u64> {
        let block = (self.bytes > 0).then_some(self.next)?;
        self.next = block.wrapping_add(size);
        self.bytes = self.bytes.wrapping_sub_unsigned(size);
        Some(block)
    }
}

impl Blocks<'_> {
    /// The base 2 logarithm of the block size.
    pub fn shift(&self) -> u32 {
        self.size.trailing_zeros()
    }
}

impl Iterator for Blocks<'_> {
    type Item = u64;

    /// The core's own iterator costs more, as it works each block's place in its entry out anew.
    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        loop {
            if let Some(block) = self.run.take(self.size) {
                return Some(block);
            }
            self.later_entries = self.later_entries.checked_sub(1)?;
            // SAFETY: By the type invariant the entry is alive.
            // INVARIANT: One more mapped entry followed it, which has just been counted off.
            self.entry = unsafe { bindings::sg_next(self.entry) };
            // SAFETY: By the type invariant the entry is mapped and alive.
            let (start, length) = unsafe { dma_range(self.entry) };
            self.run = Run::of_later_entry(start, length, self.size);
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Blocks<'_> {}

#[cfg(mthca_kunit)]
#[kunit_tests(rdma_umem)]
mod tests {
    use super::*;

    #[test]
    fn block_that_spans_entries_belongs_to_the_first() {
        const SIZE: u64 = 0x1_0000;
        let blocks = |mut run: Run| [(); 3].map(|()| run.take(SIZE));
        let later = |start, length| blocks(Run::of_later_entry(start, length, SIZE));

        assert_eq!(
            blocks(Run::new(0, 0xf000, 0x2000)),
            [Some(0), Some(SIZE), None]
        );
        assert_eq!(later(0x1_1000, 0x1000), [None; 3]);
        assert_eq!(later(0x1_2000, 0x1_e000), [Some(2 * SIZE), None, None]);
        assert_eq!(later(!0xffff, 0x1_0000), [Some(!0xffff), None, None]);
        assert_eq!(later(!0xfff, 0x1000), [None; 3]);
    }
}
