// SPDX-License-Identifier: GPL-2.0

//! User contexts: one for each time that a process opens the device.

use core::{
    marker::PhantomData,
    ops::Range,
    ptr, //
};

use kernel::{
    device::Bound,
    error::to_result,
    mm::virt::VmaRef,
    page::PAGE_SHIFT,
    pci,
    prelude::*, //
};

use crate::{
    bindings,
    object::{
        errno,
        Object, //
    },
    registration::provider,
    user::UserData,
    Data, //
};

#[cfg(not(rdma_no_deprecated))]
#[allow(deprecated)]
pub use crate::deprecated::BarPage;

/// Operations on user contexts. They are offered by [`Options::user_verbs`].
///
/// Unregistering does not wait for processes: the core destroys their objects and contexts, and
/// replaces their mappings with a harmless page.
///
/// [`Options::user_verbs`]: crate::device::Options::user_verbs
///
/// In C: [`struct ib_ucontext`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_ucontext")]
pub trait ContextOps: Data + Sized {
    /// The provider's data for a context. It is dropped after all the context's objects.
    type Context: Data;

    /// Creates a context.
    #[doc(alias = "alloc_ucontext")]
    fn create_context(&self, _data: UserData<'_>) -> Result<Self::Context> {
        Err(EOPNOTSUPP)
    }

    /// Chooses what a call of `mmap` on the context's file maps. It asks for `pages` pages at the
    /// offset of `offset` pages, and fails with `EINVAL` unless it gets as many and shares them.
    #[doc(alias = "mmap")]
    fn map(&self, context: &Self::Context, offset: usize, pages: usize) -> Result<BarRange<'_>> {
        let _ = (context, offset, pages);
        #[cfg(not(rdma_no_deprecated))]
        #[allow(deprecated)]
        return self.mmap(context).map(Into::into);
        #[cfg(rdma_no_deprecated)]
        Err(EOPNOTSUPP)
    }

    #[cfg(not(rdma_no_deprecated))]
    crate::deprecated::context_ops!();
}

/// Pages of a BAR, for a process to map.
///
/// # Invariants
///
/// `frames` are the numbers of pages in a memory BAR of a device that is bound during `'a`.
pub struct BarRange<'a> {
    frames: Range<usize>,
    write_combining: bool,
    _device: PhantomData<&'a pci::Device<Bound>>,
}

impl<'a> BarRange<'a> {
    /// Picks `pages`, to be mapped uncached. Fails with `EINVAL` unless the BAR has such memory.
    pub fn new(device: &'a pci::Device<Bound>, bar: u32, pages: Range<usize>) -> Result<Self> {
        let first = usize::try_from(device.resource_start(bar)?)? >> PAGE_SHIFT;
        let len = usize::try_from(device.resource_len(bar)?)?;
        // CAST: `pci::Device` is a transparent wrapper of the C structure.
        let raw = ptr::from_ref(device).cast::<bindings::pci_dev>();
        // SAFETY: The device is valid, and its resources do not move while a driver is bound.
        let flags = unsafe { (*raw).resource[bar as usize].flags } as u32;
        let kind = flags & (bindings::IORESOURCE_MEM | bindings::IORESOURCE_UNSET);
        if kind != bindings::IORESOURCE_MEM || pages.is_empty() || pages.end > len >> PAGE_SHIFT {
            return Err(EINVAL);
        }
        // INVARIANT: Checked above.
        Ok(Self {
            frames: first + pages.start..first + pages.end,
            write_combining: false,
            _device: PhantomData,
        })
    }

    /// Lets the processor combine the process's writes.
    pub fn write_combining(self) -> Self {
        Self {
            write_combining: true,
            ..self
        }
    }
}

type Context<P> = Object<bindings::ib_ucontext, <P as ContextOps>::Context>;

pub(crate) fn install<P: ContextOps>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_ucontext = size_of::<Context<P>>();
    ops.alloc_ucontext = Some(create::<P>);
    ops.dealloc_ucontext = Some(destroy::<P>);
    ops.disassociate_ucontext = Some(disassociate);
    ops.mmap = Some(mmap::<P>);
}

/// # Safety
///
/// Only the core may call this, as `alloc_ucontext` of a `P`.
unsafe extern "C" fn create<P: ContextOps>(
    raw: *mut bindings::ib_ucontext,
    udata: *mut bindings::ib_udata,
) -> c_int {
    errno(|| {
        // SAFETY: `ib_alloc_ucontext()` has set the device, which is that of a `P`.
        let provider = unsafe { provider::<P>((*raw).device) };
        // SAFETY: `ib_init_ucontext()` passes the buffers of the request that it is serving, and
        // the provider cannot keep the value.
        let data = unsafe { UserData::new(udata) };
        let context = provider.create_context(data)?;
        // SAFETY: The core allocated the size that `install` asked for.
        unsafe { Context::<P>::init(raw, context) };
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `dealloc_ucontext` of a `P`.
unsafe extern "C" fn destroy<P: ContextOps>(raw: *mut bindings::ib_ucontext) {
    // SAFETY: This is the last call on a context that `create` initialised.
    drop(unsafe { Context::<P>::take(raw) });
}

/// The core does all the work, but only for a device that has this operation.
extern "C" fn disassociate(_context: *mut bindings::ib_ucontext) {}

/// # Safety
///
/// Only the core may call this, as `mmap` of a `P`.
unsafe extern "C" fn mmap<P: ContextOps>(
    raw: *mut bindings::ib_ucontext,
    vma: *mut bindings::vm_area_struct,
) -> c_int {
    // SAFETY: `ib_uverbs_mmap()` keeps the context from being destroyed, and so its device.
    let provider = unsafe { provider::<P>((*raw).device) };
    // SAFETY: For the same reason the data that `create` has stored stays in place.
    let context = unsafe { Context::<P>::data(raw) };
    errno(|| {
        // SAFETY: The area is being set up by this task, so nobody else changes it.
        let offset = unsafe { (*vma).vm_pgoff };
        // SAFETY: A file's `mmap` runs with the lock of the process's map held.
        let area = unsafe { VmaRef::from_raw(vma) };
        let range = provider.map(context, offset, (area.end() - area.start()) >> PAGE_SHIFT)?;
        let (first, size) = (range.frames.start, range.frames.len() << PAGE_SHIFT);
        // Nothing may fail after this, or the core would keep a pointer to an area that is freed
        // without being closed.
        // SAFETY: The pointers are our arguments. The frames are memory of a device that is bound
        // while the provider lives, and the core takes the mapping away before that ends.
        to_result(unsafe {
            bindings::rdma_rs_mmap_io(raw, vma, first, size, range.write_combining)
        })
    })
}
