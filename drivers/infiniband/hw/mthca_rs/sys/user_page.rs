// SPDX-License-Identifier: GPL-2.0

//! A piece of a process's memory, pinned for the card to read.

use core::{
    iter,
    ptr, //
};

use kernel::{
    bindings,
    dma::DataDirection,
    error::to_result,
    mm::Mm,
    page::{
        PAGE_MASK,
        PAGE_SIZE, //
    },
    prelude::*,
    sync::{
        aref::ARef,
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};

use super::{
    dma::{
        DmaMemory,
        DmaRange, //
    },
    pci::{
        raw_device,
        Function, //
    }, //
};

/// The process writes the page while it is mapped, so the card must see neither a bounced copy nor
/// memory behind a cache. The RDMA core asks the same for registered memory.
const ATTRIBUTES: c_ulong = bindings::DMA_ATTR_REQUIRE_COHERENT as c_ulong;

/// One page counted against a process's limit on locked memory, where the RDMA core counts
/// registered memory.
struct Charge(ARef<Mm>);

impl Charge {
    fn new() -> Result<Self> {
        let task = current!();
        let mm: &Mm = task.mm().ok_or(EFAULT)?;
        let charge = Self(mm.into());
        let pinned = charge.counter().fetch_add(1, Relaxed) + 1;

        // SAFETY: The running task keeps its `signal_struct`. Limits are read without a lock, by a
        // single load, as `rlimit()` does.
        let limit = unsafe {
            let signal = (*task.as_ptr()).signal;
            (&raw const (*signal).rlim[bindings::RLIMIT_MEMLOCK as usize].rlim_cur).read_volatile()
        };
        let within = usize::try_from(pinned).is_ok_and(|pages| pages <= limit / PAGE_SIZE);
        // SAFETY: `capable` has no requirement but a valid capability and process context.
        if within || unsafe { bindings::capable(bindings::CAP_IPC_LOCK as c_int) } {
            Ok(charge)
        } else {
            Err(ENOMEM)
        }
    }

    fn counter(&self) -> &Atomic<i64> {
        // SAFETY: Our reference keeps the `mm_struct`, and the field is an `atomic64_t`, which
        // everyone accesses atomically.
        unsafe { Atomic::from_ptr(&raw mut (*self.0.as_raw()).__bindgen_anon_1.pinned_vm.counter) }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.counter().fetch_sub(1, Relaxed);
    }
}

/// A pinned page.
///
/// # Invariants
///
/// We hold one pin on `page`.
struct Pinned {
    page: *mut bindings::page,
    _charge: Charge,
}

impl Pinned {
    fn new(address: usize) -> Result<Self> {
        let charge = Charge::new()?;
        // Asking for write access breaks copy-on-write now, so that the process's later stores go
        // to the page that the card reads.
        let flags = bindings::FOLL_WRITE | bindings::FOLL_LONGTERM;
        let mut page = ptr::null_mut();
        // SAFETY: There is room for the one page asked for. The callee checks the address.
        let count = unsafe { bindings::pin_user_pages_fast(address, 1, flags, &mut page) };
        to_result(count)?;
        if count == 0 {
            return Err(EFAULT);
        }
        // INVARIANT: One page was pinned.
        Ok(Self {
            page,
            _charge: charge,
        })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: By the type invariant we hold a pin.
        unsafe { bindings::unpin_user_page(self.page) };
    }
}

/// Part of one page of the current process, pinned, accounted and mapped for the card to read.
///
/// # Invariants
///
/// `table` has one entry, which lies in `_pinned` and is mapped towards the device of `function`.
pub(crate) struct UserPage {
    table: bindings::sg_table,
    range: DmaRange,
    _pinned: Pinned,
    function: Arc<Function>,
}

// SAFETY: Any thread may unmap and unpin the page.
unsafe impl Send for UserPage {}
// SAFETY: A shared reference only gives a copy of `range`.
unsafe impl Sync for UserPage {}

impl UserPage {
    /// Pins `size` bytes at `address`. Fails with `EINVAL` unless they lie within one page.
    pub(crate) fn pin(function: &Arc<Function>, address: u64, size: usize) -> Result<Self> {
        let address = usize::try_from(address)?;
        let offset = address & !PAGE_MASK;
        if size == 0 || size > PAGE_SIZE - offset {
            return Err(EINVAL);
        }
        let mut pinned = Pinned::new(address & PAGE_MASK)?;

        let mut table = bindings::sg_table::default();
        // SAFETY: `table` is empty, and the range lies within the one page given.
        to_result(unsafe {
            bindings::sg_alloc_table_from_pages_segment(
                &mut table,
                &mut pinned.page,
                1,
                offset as c_uint,
                size,
                c_uint::MAX,
                bindings::GFP_KERNEL,
            )
        })?;
        let (dev, direction) = (raw_device(function.dev()), DataDirection::ToDevice.into());
        // SAFETY: The device is bound, and the table describes pinned memory.
        let mapped = unsafe { bindings::dma_map_sgtable(dev, &mut table, direction, ATTRIBUTES) };
        if let Err(error) = to_result(mapped) {
            // SAFETY: The table was allocated above and is not mapped.
            unsafe { bindings::sg_free_table(&mut table) };
            return Err(error);
        }

        // INVARIANT: The table was made from this page and has been mapped.
        Ok(Self {
            // SAFETY: The table has one entry, which is mapped.
            range: DmaRange::new(unsafe { bindings::sg_dma_address(table.sgl) }, size),
            table,
            _pinned: pinned,
            function: function.clone(),
        })
    }
}

impl DmaMemory for UserPage {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        iter::once(self.range)
    }
}

impl Drop for UserPage {
    fn drop(&mut self) {
        let dev = raw_device(self.function.dev());
        let direction = DataDirection::ToDevice.into();
        // SAFETY: By the type invariant the table is allocated, and mapped in this way.
        unsafe {
            bindings::dma_unmap_sgtable(dev, &mut self.table, direction, ATTRIBUTES);
            bindings::sg_free_table(&mut self.table);
        }
    }
}
