// SPDX-License-Identifier: GPL-2.0

//! Gap: the parameters that `module!` declares do not appear in sysfs. These integers do.

use kernel::{
    bindings,
    module_param::KernelParam,
    prelude::*, //
    str::as_char_ptr_in_const_context,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
};

/// Who may touch a parameter in sysfs.
#[repr(u16)]
pub(crate) enum Access {
    /// It is given when the module is loaded.
    ReadOnly = 0o444,
    /// Root may also change it at any time.
    Writable = 0o644,
}

/// The value of a parameter. Declare one with [`int_param!`].
pub(crate) struct Param(Atomic<i32>);

impl Param {
    #[doc(hidden)]
    pub(crate) const fn new(default: i32) -> Self {
        Self(Atomic::new(default))
    }

    /// Returns the current value.
    pub(crate) fn get(&self) -> i32 {
        self.0.load(Relaxed)
    }

    /// Replaces the value, so that sysfs shows the one in use.
    pub(crate) fn set(&self, value: i32) {
        self.0.store(value, Relaxed);
    }

    /// Returns the entry by which the module loader finds the parameter.
    #[doc(hidden)]
    pub(crate) const fn describe(&'static self, name: &'static str, access: Access) -> KernelParam {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("the name does not end at its first NUL");
        };
        KernelParam::new(bindings::kernel_param {
            name: as_char_ptr_in_const_context(name),
            #[cfg(MODULE)]
            mod_: (&raw const bindings::__this_module).cast_mut(),
            #[cfg(not(MODULE))]
            mod_: core::ptr::null_mut(),
            ops: &raw const bindings::param_ops_int,
            perm: access as u16,
            level: -1,
            flags: 0,
            __bindgen_anon_1: bindings::kernel_param__bindgen_ty_1 {
                arg: self.0.as_ptr().cast(),
            },
        })
    }
}

/// Copies `text`, which must be `N` bytes long, into an array.
#[doc(hidden)]
pub(crate) const fn bytes<const N: usize>(text: &str) -> [u8; N] {
    match text.as_bytes().first_chunk() {
        Some(bytes) => *bytes,
        None => panic!("the text is shorter than the array"),
    }
}

/// Joins texts and a NUL. In a built-in driver, the kernel wants the module's name in front.
#[doc(hidden)]
macro_rules! qualified {
    ($($text:literal),+) => {
        if cfg!(MODULE) {
            concat!($($text),+, "\0")
        } else {
            concat!("ib_mthca_rs.", $($text),+, "\0")
        }
    };
}
pub(crate) use qualified;

/// Declares a [`Param`] with its name, default, [`Access`] and description.
///
/// ```ignore
/// int_param!(pub(crate) MSI_X, "msi_x", 1, ReadOnly, "attempt to use MSI-X if nonzero");
/// ```
macro_rules! int_param {
    ($vis:vis $item:ident, $name:literal, $default:expr, $access:ident, $about:literal $(,)?) => {
        #[doc = $about]
        $vis static $item: $crate::sys::param::Param = $crate::sys::param::Param::new($default);

        // The two sections are arrays of exactly these types.
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::sys::param::{bytes, qualified, Access};

            #[link_section = "__param"]
            #[used(compiler)]
            static ENTRY: ::kernel::module_param::KernelParam =
                $item.describe(qualified!($name), Access::$access);

            const TYPE: &str = qualified!("parmtype=", $name, ":int");
            #[link_section = ".modinfo"]
            #[used(compiler)]
            static TYPE_INFO: [u8; TYPE.len()] = bytes(TYPE);

            const ABOUT: &str = qualified!("parm=", $name, ":", $about);
            #[link_section = ".modinfo"]
            #[used(compiler)]
            static ABOUT_INFO: [u8; ABOUT.len()] = bytes(ABOUT);
        };
    };
}
pub(crate) use int_param;

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_param)]
mod tests {
    use super::*;

    #[test]
    fn the_loader_is_told_the_name_the_access_and_the_place() {
        static PARAM: Param = Param::new(0);
        let entry = PARAM.describe("depth\0", Access::Writable);
        // SAFETY: `KernelParam` is a transparent wrapper of this type.
        let entry = unsafe { core::mem::transmute::<KernelParam, bindings::kernel_param>(entry) };
        // SAFETY: `describe` has set the name to a C string, and this member of the union.
        let (name, place) =
            unsafe { (CStr::from_char_ptr(entry.name), entry.__bindgen_anon_1.arg) };

        assert_eq!((name, entry.perm), (c"depth", 0o644));
        assert_eq!(place, PARAM.0.as_ptr().cast());
        assert_eq!(Param::new(-3).get(), -3);
        assert_eq!(bytes::<5>("parm\0"), *b"parm\0");
    }
}
