// SPDX-License-Identifier: GPL-2.0

//! Gap: the files of `kernel::debugfs` have their operations in the module, but do not pin it, so
//! closing one after `rmmod` crashes. These have debugfs's own. Once removed, they fail with `EIO`.

use core::ptr::NonNull;

use super::pci::Function;

#[cfg(CONFIG_DEBUG_FS)]
use kernel::bindings::{
    debugfs_create_devm_seqfile,
    debugfs_create_dir,
    debugfs_lookup,
    debugfs_remove, //
};
use kernel::{
    bindings,
    fmt::{
        self,
        Formatter, //
    },
    prelude::*,
    seq_file::SeqFile,
    sync::Arc, //
};

#[cfg(not(CONFIG_DEBUG_FS))]
use self::stubs::*;
use super::pci::raw_device;

/// Writes the contents of a file.
pub(crate) trait Show<T>: Fn(&T, &mut Formatter<'_>) -> fmt::Result + Sync {}

impl<T, F: Fn(&T, &mut Formatter<'_>) -> fmt::Result + Sync> Show<T> for F {}

/// A function's folder, whose files show a `T`. Its drop waits for reads in progress.
///
/// # Invariants
///
/// `dentry`, unless debugfs has refused it, is a folder that we own, and the `i_private` of its inode
/// points to the `T` of `data`.
pub(crate) struct Folder<'a, T> {
    dentry: Option<NonNull<bindings::dentry>>,
    _data: Arc<T>,
    /// What debugfs allocates for a file lasts as long as the binding.
    function: Function<'a>,
}

// SAFETY: Any thread may remove a folder, and the `Arc` is `Send`.
unsafe impl<T: Send + Sync> Send for Folder<'_, T> {}

impl<'a, T: Send + Sync> Folder<'a, T> {
    /// Makes a folder that is named after `function`, inside the top-level folder `parent`.
    ///
    /// Like all of debugfs, this does not report a failure.
    pub(crate) fn new(parent: &CStr, function: Function<'a>, data: Arc<T>) -> Self {
        // SAFETY: The names are C strings. The parent is null or a dentry whose reference we hold.
        let dentry = unsafe {
            let parent = debugfs_lookup(parent.as_char_ptr(), core::ptr::null_mut());
            let name = function.dev().name().as_char_ptr();
            let dentry = (!parent.is_null()).then(|| debugfs_create_dir(name, parent));
            bindings::dput(parent);
            dentry
        };
        let dentry = dentry.and_then(|it| NonNull::new(kernel::error::from_err_ptr(it).ok()?));
        if let Some(dentry) = dentry {
            // SAFETY: The folder is new and has an inode, whose `i_private` debugfs does not use.
            unsafe { (*(*dentry.as_ptr()).d_inode).i_private = Arc::as_ptr(&data) as *mut c_void };
        }
        // INVARIANT: By the above.
        Self {
            dentry,
            _data: data,
            function,
        }
    }

    /// Adds a read-only file. The function that writes its contents must capture nothing.
    pub(crate) fn add<F: Show<T> + Copy>(&self, name: &CStr, _show: F) {
        const { assert!(size_of::<F>() == 0) };
        let Some(dentry) = self.dentry else { return };
        // SAFETY: The device stays bound until the folder is removed, the name is a C string, and
        // the folder is what `read` requires by the type invariant.
        unsafe {
            debugfs_create_devm_seqfile(
                raw_device(self.function.dev()),
                name.as_char_ptr(),
                dentry.as_ptr(),
                Some(Self::read::<F>),
            );
        }
    }

    /// # Safety
    ///
    /// Only debugfs may call this, for a file that [`Self::add`] has made with an `F`.
    unsafe extern "C" fn read<F: Show<T>>(seq: *mut bindings::seq_file, _: *mut c_void) -> c_int {
        struct Contents<'a, T, F>(&'a T, &'a F);

        impl<T, F: Show<T>> fmt::Display for Contents<'_, T, F> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                (self.1)(self.0, f)
            }
        }

        // SAFETY: An open file holds its dentry, and that its parent, which is our folder. Removing
        // the folder waits for this call, so the data is alive.
        let data = unsafe {
            let folder = (*(*(*seq).file).__bindgen_anon_1.f_path.dentry).d_parent;
            &*(*(*folder).d_inode).i_private.cast::<T>()
        };
        // SAFETY: `F` has no size, and is `Copy`, and `add` was given a value of it.
        let show = unsafe { NonNull::<F>::dangling().as_ref() };
        // SAFETY: The caller has locked the file, and lends it to us.
        unsafe { SeqFile::from_raw(seq) }.call_printf(fmt!("{}", Contents(data, show)));
        0
    }
}

impl<T> Drop for Folder<'_, T> {
    fn drop(&mut self) {
        if let Some(dentry) = self.dentry {
            // SAFETY: By the type invariant the folder is ours.
            unsafe { debugfs_remove(dentry.as_ptr()) };
        }
    }
}

/// What C has as inline functions in a kernel without debugfs.
#[cfg(not(CONFIG_DEBUG_FS))]
#[allow(clippy::missing_safety_doc)]
mod stubs {
    use kernel::{
        bindings::{
            dentry,
            device,
            seq_file, //
        },
        prelude::*,
    };

    pub(super) unsafe fn debugfs_lookup(_: *const c_char, _: *mut dentry) -> *mut dentry {
        core::ptr::null_mut()
    }

    pub(super) use debugfs_lookup as debugfs_create_dir;

    pub(super) unsafe fn debugfs_create_devm_seqfile(
        _: *mut device,
        _: *const c_char,
        _: *mut dentry,
        _: Option<unsafe extern "C" fn(*mut seq_file, *mut c_void) -> c_int>,
    ) {
    }

    pub(super) unsafe fn debugfs_remove(_: *mut dentry) {}
}
