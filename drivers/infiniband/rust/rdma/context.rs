// SPDX-License-Identifier: GPL-2.0

//! User contexts: one for each time that a process opens the device.

use core::marker::PhantomData;

use kernel::{
    error::to_result,
    page::{
        PAGE_SHIFT,
        PAGE_SIZE, //
    },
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
    user::UserData, //
};

/// Operations on user contexts.
///
/// Unregistering does not wait for processes: the core destroys their objects and contexts, and
/// replaces their mappings with a harmless page.
pub trait ContextOps: Send + Sync + Sized + 'static {
    /// The provider's data for a context. It is dropped after all the context's objects.
    type Context: Send + Sync + 'static;

    /// Creates a context.
    fn create_context(&self, data: UserData<'_>) -> Result<Self::Context>;

    /// Answers `mmap` on the context's file.
    fn mmap(&self, context: &Self::Context, mapping: Mapping<'_>) -> Result;
}

/// An area of a process's address space that waits to be filled.
///
/// # Invariants
///
/// The pointers are the arguments of an `mmap` callback that runs during `'a`.
pub struct Mapping<'a> {
    context: *mut bindings::ib_ucontext,
    vma: *mut bindings::vm_area_struct,
    _call: PhantomData<&'a ()>,
}

impl Mapping<'_> {
    /// Maps page number `page` of a BAR, uncached.
    ///
    /// Fails with `EINVAL` unless the area is shared and one page long, and the BAR has that page.
    pub fn map_bar_page(self, device: &pci::Device, bar: u32, page: usize) -> Result {
        if page as u64 >= device.resource_len(bar)? >> PAGE_SHIFT {
            return Err(EINVAL);
        }
        let first = usize::try_from(device.resource_start(bar)? >> PAGE_SHIFT)?;
        // SAFETY: The pointers are valid by the type invariant, and the frame is device memory.
        to_result(unsafe {
            bindings::rdma_rs_mmap_noncached(self.context, self.vma, first + page, PAGE_SIZE)
        })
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
        // SAFETY: The core has set the device, and passes the request's buffers.
        let (provider, data) = unsafe { (provider::<P>((*raw).device), UserData::new(udata)) };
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
    // SAFETY: The core passes a live context.
    let (provider, context) = unsafe { (provider::<P>((*raw).device), Context::<P>::data(raw)) };
    // INVARIANT: These are our arguments, and the trait method cannot keep the value.
    let mapping = Mapping {
        context: raw,
        vma,
        _call: PhantomData,
    };
    errno(|| provider.mmap(context, mapping))
}
