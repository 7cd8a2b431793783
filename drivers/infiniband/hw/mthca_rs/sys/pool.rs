// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate has no `dma_pool`, whose blocks can be had and returned without sleeping.

use core::{
    marker::PhantomData,
    ptr::NonNull,
    slice, //
};

use kernel::{
    bindings,
    prelude::*,
    sync::Arc, //
};

use super::{
    dma::{
        Be32,
        DmaRange, //
    },
    pci::{
        raw_device,
        Function, //
    },
};

/// A source of blocks of one size, each aligned to that size.
///
/// Dropping the pool may sleep, so its owner must outlive the blocks that are dropped in atomic
/// context.
///
/// # Invariants
///
/// `raw` is a pool of a device that is bound during `'a`, of blocks of `size` bytes aligned to at least a
/// word.
pub(crate) struct DmaPool<'a> {
    raw: NonNull<bindings::dma_pool>,
    size: usize,
    _function: PhantomData<Function<'a>>,
}

// SAFETY: A `dma_pool` may be used and destroyed by any thread.
unsafe impl Send for DmaPool<'_> {}
// SAFETY: A `dma_pool` has its own lock.
unsafe impl Sync for DmaPool<'_> {}

impl<'a> DmaPool<'a> {
    /// Makes a pool of blocks of `size` bytes, which must be a power of two.
    pub(crate) fn new(function: Function<'a>, name: &CStr, size: usize) -> Result<Arc<Self>> {
        if !size.is_power_of_two() || size < size_of::<Be32>() {
            return Err(EINVAL);
        }
        let (name, dev) = (name.as_char_ptr(), raw_device(function.dev()));
        // SAFETY: The device is valid and bound, and the name is copied.
        let raw = unsafe {
            bindings::dma_pool_create_node(name, dev, size, size, 0, bindings::NUMA_NO_NODE)
        };
        // INVARIANT: The pool was made with this size and alignment.
        let pool = Self {
            raw: NonNull::new(raw).ok_or(ENOMEM)?,
            size,
            _function: PhantomData,
        };
        Ok(Arc::new(pool, GFP_KERNEL)?)
    }

    /// Takes a zeroed block. May sleep.
    pub(crate) fn alloc(self: &Arc<Self>) -> Result<PoolBlock<'a>> {
        self.take(bindings::GFP_KERNEL)
    }

    /// Takes a zeroed block without sleeping.
    pub(crate) fn alloc_atomic(self: &Arc<Self>) -> Result<PoolBlock<'a>> {
        self.take(bindings::GFP_ATOMIC)
    }

    fn take(self: &Arc<Self>, flags: bindings::gfp_t) -> Result<PoolBlock<'a>> {
        let flags = flags | bindings::__GFP_ZERO;
        let mut address = 0;
        // SAFETY: The pool and `address` are valid.
        let start = unsafe { bindings::dma_pool_alloc(self.raw.as_ptr(), flags, &mut address) };
        // INVARIANT: The block has just come from this pool, zeroed.
        Ok(PoolBlock {
            start: NonNull::new(start.cast()).ok_or(ENOMEM)?,
            address,
            pool: self.clone(),
        })
    }
}

impl Drop for DmaPool<'_> {
    fn drop(&mut self) {
        // SAFETY: The pool is valid, and has no blocks out because each would hold a reference.
        unsafe { bindings::dma_pool_destroy(self.raw.as_ptr()) };
    }
}

/// A block from a [`DmaPool`].
///
/// # Invariants
///
/// `start` and `address` are the two addresses of an initialised block of `pool` that we own.
pub(crate) struct PoolBlock<'a> {
    start: NonNull<Be32>,
    address: bindings::dma_addr_t,
    pool: Arc<DmaPool<'a>>,
}

// SAFETY: A block may be returned by any thread.
unsafe impl Send for PoolBlock<'_> {}
// SAFETY: The block is only seen as `Be32`, which is `Sync`.
unsafe impl Sync for PoolBlock<'_> {}

impl PoolBlock<'_> {
    /// Returns the contents.
    pub(crate) fn words(&self) -> &[Be32] {
        // SAFETY: By the type invariants the block is initialised, aligned and of this size.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.pool.size / size_of::<Be32>()) }
    }

    /// Returns where the device finds the block.
    pub(crate) fn range(&self) -> DmaRange {
        DmaRange::new(self.address, self.pool.size)
    }
}

impl Drop for PoolBlock<'_> {
    fn drop(&mut self) {
        let (pool, start) = (self.pool.raw.as_ptr(), self.start.as_ptr().cast());
        // SAFETY: By the type invariant we own this block of this pool.
        unsafe { bindings::dma_pool_free(pool, start, self.address) };
    }
}
