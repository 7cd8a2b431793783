// SPDX-License-Identifier: GPL-2.0

//! Read-only files in a device's sysfs directory.

use core::{
    mem::offset_of,
    ptr,
    slice, //
};

use kernel::{
    fmt,
    page::PAGE_SIZE,
    prelude::*,
    str::Formatter, //
};

use crate::{
    bindings,
    registration::provider, //
};

const READ_ONLY: bindings::umode_t = 0o444;

/// A file of a provider `P`.
///
/// In C: [`struct device_attribute`](srctree/include/linux/device.h).
#[doc(alias = "device_attribute")]
pub struct Attribute<P> {
    /// The file's name.
    pub name: &'static CStr,
    /// Writes its contents, with the final newline.
    pub show: fn(&P, &mut dyn fmt::Write) -> fmt::Result,
}

#[repr(C)]
struct File<P> {
    raw: bindings::device_attribute,
    show: fn(&P, &mut dyn fmt::Write) -> fmt::Result,
}

/// An attribute group, with the heap storage that it points to.
pub(crate) struct Group<P> {
    raw: KBox<bindings::attribute_group>,
    _list: KVec<*mut bindings::attribute>,
    _files: KVec<File<P>>,
}

impl<P> Group<P> {
    pub(crate) fn new(attributes: &[Attribute<P>]) -> Result<Self> {
        let mut files = KVec::new();
        for attribute in attributes {
            let mut raw = bindings::device_attribute::default();
            raw.attr.name = attribute.name.as_char_ptr();
            raw.attr.mode = READ_ONLY;
            // Lockdep takes an attribute's own address as its class unless it is given a key.
            #[cfg(CONFIG_DEBUG_LOCK_ALLOC)]
            {
                raw.attr.key = kernel::static_lock_class!().as_ptr();
            }
            raw.__bindgen_anon_1.show = Some(show::<P>);
            let show = attribute.show;
            files.push(File { raw, show }, GFP_KERNEL)?;
        }

        let mut list = KVec::from_elem(ptr::null_mut(), files.len() + 1, GFP_KERNEL)?;
        for (entry, file) in list.iter_mut().zip(files.iter_mut()) {
            *entry = ptr::from_mut(file).cast();
        }
        let mut raw = KBox::new(bindings::attribute_group::default(), GFP_KERNEL)?;
        raw.__bindgen_anon_2.attrs = list.as_mut_ptr();
        Ok(Self {
            raw,
            _list: list,
            _files: files,
        })
    }

    /// The group, for a device of a `P` only. The pointer stays valid if `self` moves.
    pub(crate) fn as_ptr(&self) -> *const bindings::attribute_group {
        &raw const *self.raw
    }
}

static_assert!(offset_of!(bindings::device_attribute, attr) == 0);
static_assert!(offset_of!(bindings::ib_core_device, dev) == 0);

/// # Safety
///
/// Only sysfs may call this, for a file of a [`Group<P>`] on a device of a `P`.
unsafe extern "C" fn show<P>(
    device: *mut bindings::device,
    file: *mut bindings::device_attribute,
    page: *mut c_char,
) -> isize {
    // SAFETY: Each network namespace's view of a device is an `ib_core_device` that points to it.
    let owner = unsafe { (*device.cast::<bindings::ib_core_device>()).owner };
    // SAFETY: The device is that of a `P`. Unregistering removes the file, and waits for this call.
    let provider = unsafe { provider::<P>(owner) };
    // SAFETY: The attribute is the start of a `File<P>`, which the registration keeps for as long.
    let show = unsafe { (*file.cast::<File<P>>()).show };
    // SAFETY: `sysfs_kf_seq_show()` clears a page, and leaves it to us during the call.
    let page = unsafe { slice::from_raw_parts_mut(page, PAGE_SIZE - 1) };
    let mut text = Formatter::new(page);
    match show(provider, &mut text) {
        Ok(()) if text.bytes_written() < PAGE_SIZE => text.bytes_written() as isize,
        _ => EINVAL.to_errno() as isize,
    }
}
