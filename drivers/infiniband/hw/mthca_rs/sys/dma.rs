// SPDX-License-Identifier: GPL-2.0

//! Gap: `kernel::dma` lends no reference to memory that a device may write at any time, and has no
//! big-endian types.

use core::{
    cell::UnsafeCell,
    iter,
    marker::PhantomData,
    ptr,
    slice, //
};

use kernel::{
    alloc::Flags,
    dma::Coherent,
    page::PAGE_SIZE,
    prelude::*,
    sync::Arc, //
};
use rdma::{
    mr::Access,
    umem::OwnedUmem,
    user::UserData, //
};

use super::pci::Function;

/// A type as which memory can be shared with a device.
///
/// # Safety
///
/// It must consist of `UnsafeCell`s for which any bytes are valid, and be aligned to at most a `u64`.
pub(crate) unsafe trait Cells: Sync {}

// SAFETY: An array has the alignment of its elements, and nothing between them.
unsafe impl<T: Cells, const N: usize> Cells for [T; N] {}

macro_rules! big_endian {
    ($name:ident, $type:ty) => {
        /// A big-endian number that the device may read or write at any time.
        #[derive(Default)]
        #[repr(transparent)]
        pub(crate) struct $name(UnsafeCell<$type>);

        // SAFETY: Every access is one aligned volatile load or store, which the kernel's memory
        // model treats as `READ_ONCE` or `WRITE_ONCE`.
        unsafe impl Sync for $name {}
        // SAFETY: It is the cell of an integer.
        unsafe impl Cells for $name {}

        impl $name {
            #[allow(dead_code, reason = "not at every width")]
            pub(crate) const fn zero() -> Self {
                Self(UnsafeCell::new(0))
            }

            /// Reads the number in host order.
            #[inline]
            #[allow(dead_code, reason = "not at every width")]
            pub(crate) fn get(&self) -> $type {
                // SAFETY: The pointer comes from a reference, and any bytes are an integer.
                <$type>::from_be(unsafe { self.0.get().read_volatile() })
            }

            /// Writes `value`, given in host order.
            #[inline]
            pub(crate) fn set(&self, value: $type) {
                // SAFETY: The pointer comes from a reference to an `UnsafeCell`.
                unsafe { self.0.get().write_volatile(value.to_be()) }
            }
        }
    };
}
big_endian!(Be32, u32);
big_endian!(Be64, u64);

impl Be64 {
    /// The more and the less significant half.
    #[inline]
    pub(crate) fn halves(&self) -> &[Be32; 2] {
        // SAFETY: Both types are eight bytes of `Cells`, and `self` is the more aligned.
        unsafe { &*ptr::from_ref(self).cast() }
    }
}

/// A contiguous range of bus addresses. Only memory that is mapped for the device yields one.
#[derive(Clone, Copy)]
pub(crate) struct DmaRange {
    address: u64,
    size: usize,
}

impl DmaRange {
    pub(super) fn new(address: u64, size: usize) -> Self {
        Self { address, size }
    }

    /// Invents a range, for tests that have no device.
    #[cfg(mthca_kunit)]
    pub(crate) fn fake(address: u64, size: usize) -> Self {
        Self { address, size }
    }

    /// Returns the first bus address.
    pub(crate) fn address(self) -> u64 {
        self.address
    }

    /// Returns the size in bytes.
    pub(crate) fn size(self) -> usize {
        self.size
    }
}

/// Memory that can be given to the device.
pub(crate) trait DmaMemory {
    /// Returns the memory's bus addresses, in order.
    fn ranges(&self) -> impl Iterator<Item = DmaRange>;
}

impl<T: DmaMemory> DmaMemory for Arc<T> {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        T::ranges(self)
    }
}

/// Zeroed coherent memory, aligned to at least a page. Making and dropping it may sleep.
pub(crate) struct DmaBuffer<'a>(Coherent<[u64]>, PhantomData<Function<'a>>);

impl<'a> DmaBuffer<'a> {
    /// Allocates `bytes`, rounded up to a multiple of eight. Fails with `EINVAL` for none.
    pub(crate) fn new(function: Function<'a>, bytes: usize, flags: Flags) -> Result<Self> {
        let memory =
            Coherent::zeroed_slice(function.dev(), bytes.div_ceil(size_of::<u64>()), flags)?;
        Ok(Self(memory, PhantomData))
    }

    /// The size of an allocation cannot overflow, which `Coherent::size` would check.
    #[inline]
    fn size(&self) -> usize {
        self.0.as_ptr().len().wrapping_mul(size_of::<u64>())
    }

    /// Returns the contents, as whole `T`s.
    #[inline]
    pub(crate) fn cells<T: Cells>(&self) -> &[T] {
        // SAFETY: The memory is initialised, aligned and lives as long as `self`. While that is
        // shared, it is only seen as `Cells`, which allow for writes by others.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.size() / size_of::<T>()) }
    }

    /// Zeroes up to `bytes` at the start. The device must have finished with the contents.
    pub(crate) fn clear(&mut self, bytes: usize) {
        let bytes = bytes.min(self.size());
        // SAFETY: That much of the memory is ours to write, and no reference to its cells is left.
        unsafe { self.0.as_mut_ptr().cast::<u8>().write_bytes(0, bytes) };
    }

    /// Returns where the device finds the buffer.
    pub(crate) fn range(&self) -> DmaRange {
        DmaRange::new(self.0.dma_address(), self.size())
    }
}

impl DmaMemory for DmaBuffer<'_> {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        iter::once(self.range())
    }
}

/// Part of one page of a process, as an `ib_umem`.
pub(crate) struct UserPage<'a> {
    range: DmaRange,
    _memory: OwnedUmem<'a>,
}

impl<'a> UserPage<'a> {
    /// Pins `size` bytes at `address`. Fails with `EINVAL` unless they lie within one page.
    pub(crate) fn pin(
        function: Function<'a>,
        user: &UserData<'_>,
        address: u64,
        size: usize,
    ) -> Result<Self> {
        let offset = address % PAGE_SIZE as u64;
        if size > PAGE_SIZE - offset as usize {
            return Err(EINVAL);
        }
        // Write access breaks copy-on-write now, so that the process's later stores go to the page
        // that the device reads.
        let mut memory = user.pin(
            function.dev(),
            address,
            size as u64,
            Access::LocalWrite.into(),
        )?;
        let page = memory.blocks(PAGE_SIZE)?.next().ok_or(EINVAL)?;
        Ok(Self {
            range: DmaRange::new(page + offset, size),
            _memory: memory,
        })
    }
}

impl DmaMemory for UserPage<'_> {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        iter::once(self.range)
    }
}
