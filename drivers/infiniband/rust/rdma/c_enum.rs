// SPDX-License-Identifier: GPL-2.0

//! Rust enums that mirror C's.

/// Declares an enum whose discriminants are the named C enumerators, with a `TryFrom<u32>` that
/// answers any other value with `EINVAL`.
macro_rules! c_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $value:ident,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $crate::bindings::$value,)+
        }

        impl TryFrom<u32> for $name {
            type Error = ::kernel::error::Error;

            #[inline]
            fn try_from(value: u32) -> ::kernel::error::Result<Self> {
                match value {
                    $($crate::bindings::$value => Ok(Self::$variant),)+
                    _ => Err(::kernel::error::code::EINVAL),
                }
            }
        }
    };
}

pub(crate) use c_enum;
