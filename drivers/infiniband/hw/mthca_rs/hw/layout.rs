// SPDX-License-Identifier: GPL-2.0

//! Structures of named bit fields, declared once and encoded, decoded and printed from that.

use kernel::{
    fmt,
    prelude::*, //
};

use crate::sys::dma::Be32;

const WORD_BYTES: usize = size_of::<u32>();

/// Where a field lies: bits `high` down to `low` of the big-endian number at byte `offset`.
///
/// Ranges are constants, so what uses one is inlined and leaves only a mask and a shift.
#[derive(Clone, Copy)]
pub(crate) struct BitRange {
    offset: usize,
    /// Width of that number in bits.
    span: usize,
    high: usize,
    low: usize,
}

impl BitRange {
    /// Places an `F` at `offset`. `bits` is empty for all of it, or holds one bit number, or the
    /// highest and the lowest. Meant for constants, where a mistake stops the build.
    pub(crate) const fn new<F: Field>(offset: usize, bits: &[usize]) -> Self {
        let (high, low) = match *bits {
            [] => (F::SPAN - 1, 0),
            [bit] => (bit, bit),
            [high, low] => (high, low),
            _ => panic!("a field has one range of bits"),
        };
        assert!(offset % WORD_BYTES == 0 && low <= high && high < F::SPAN);
        assert!(high - low < F::BITS, "the field is wider than its type");
        Self {
            offset,
            span: F::SPAN,
            high,
            low,
        }
    }

    /// Tells whether `ranges` are in ascending order, apart, and within `bytes`.
    pub(crate) const fn fit(mut ranges: &[Self], bytes: usize) -> bool {
        let mut free = 0;
        while let [range, rest @ ..] = ranges {
            let end = range.offset * 8 + range.span;
            if end - 1 - range.high < free {
                return false;
            }
            free = end - range.low;
            ranges = rest;
        }
        free <= bytes * 8
    }

    #[inline]
    fn mask(self) -> u64 {
        u64::MAX >> (63 - (self.high - self.low))
    }

    #[inline]
    fn words(self) -> core::ops::Range<usize> {
        let first = self.offset / WORD_BYTES;
        first..first + self.span / 32
    }

    #[inline]
    fn extract(self, words: &[u32]) -> u64 {
        let number = words[self.words()]
            .iter()
            .fold(0, |number, &word| (number << 32) | u64::from(word));
        (number >> self.low) & self.mask()
    }

    /// Drops the bits of `value` that do not fit, so that they cannot spill into a neighbour.
    #[inline]
    fn insert(self, words: &mut [u32], value: u64) {
        let mut number = (value & self.mask()) << self.low;
        for word in words[self.words()].iter_mut().rev() {
            *word |= number as u32;
            number >>= 32;
        }
    }
}

/// A type that can be a field of a [`layout!`], which proves at build time that the range lies
/// within the words.
pub(crate) trait Field: PartialEq + Sized {
    /// The value whose bits are all clear.
    const ZERO: Self;
    /// The most bits that the type holds.
    const BITS: usize;
    /// Width in bits of the whole words that the field is cut from.
    const SPAN: usize;
    /// The same without the reserved words at their end.
    const USED: usize = Self::SPAN;

    /// Reads the field.
    fn get(words: &[u32], range: BitRange) -> Self;
    /// Writes the field, whose bits must be clear.
    fn put(&self, words: &mut [u32], range: BitRange);
    /// Prints the value.
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

macro_rules! integer_fields {
    ($($type:ty: $span:literal),*) => {$(
        impl Field for $type {
            const ZERO: Self = 0;
            const BITS: usize = <$type>::BITS as usize;
            const SPAN: usize = $span;

            #[inline]
            fn get(words: &[u32], range: BitRange) -> Self {
                // CAST: A range is no wider than its type.
                range.extract(words) as Self
            }

            #[inline]
            fn put(&self, words: &mut [u32], range: BitRange) {
                range.insert(words, u64::from(*self));
            }

            #[inline]
            fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_fmt(fmt!("{:#x}", *self))
            }
        }
    )*};
}
integer_fields!(u8: 32, u16: 32, u32: 32, u64: 64);

impl Field for bool {
    const ZERO: Self = false;
    const BITS: usize = 1;
    const SPAN: usize = 32;

    #[inline]
    fn get(words: &[u32], range: BitRange) -> Self {
        range.extract(words) != 0
    }

    #[inline]
    fn put(&self, words: &mut [u32], range: BitRange) {
        range.insert(words, u64::from(*self));
    }

    #[inline]
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self { "1" } else { "0" })
    }
}

impl<const N: usize> Field for [u8; N] {
    const ZERO: Self = [0; N];
    const BITS: usize = N * 8;
    const SPAN: usize = N.next_multiple_of(WORD_BYTES) * 8;

    #[inline]
    fn get(words: &[u32], range: BitRange) -> Self {
        let words = &words[range.words()];
        core::array::from_fn(|i| words[i / WORD_BYTES].to_be_bytes()[i % WORD_BYTES])
    }

    #[inline]
    fn put(&self, words: &mut [u32], range: BitRange) {
        for (i, word) in words[range.words()].iter_mut().enumerate() {
            let byte = |at: usize| self.get(i * WORD_BYTES + at).copied().unwrap_or(0);
            *word = u32::from_be_bytes([byte(0), byte(1), byte(2), byte(3)]);
        }
    }

    #[inline]
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|b| f.write_fmt(fmt!("{:02x}", b)))
    }
}

impl<const N: usize> Field for [u32; N] {
    const ZERO: Self = [0; N];
    const BITS: usize = N * 32;
    const SPAN: usize = N * 32;

    #[inline]
    fn get(words: &[u32], range: BitRange) -> Self {
        let words = &words[range.words()];
        core::array::from_fn(|i| words[i])
    }

    #[inline]
    fn put(&self, words: &mut [u32], range: BitRange) {
        words[range.words()].copy_from_slice(self);
    }

    #[inline]
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!("{:x?}", self))
    }
}

/// A structure declared with [`layout!`].
///
/// Printed with `{}` it lists the fields that are not zero, and with `{:#}` all of them.
pub(crate) trait Layout: Field + fmt::Display {
    /// An array of as many words as the structure has.
    type Words: Field + AsRef<[u32]> + AsMut<[u32]>;

    /// Decodes host-order words, ignoring reserved bits.
    fn from_words(words: &Self::Words) -> Self;

    /// Encodes into host-order words, with reserved bits clear.
    fn to_words(&self) -> Self::Words;

    /// Decodes the start of `memory`, reading each word once.
    fn load(memory: &[Be32]) -> Self {
        let mut words = Self::Words::ZERO;
        for (word, cell) in words.as_mut().iter_mut().zip(memory) {
            *word = cell.get();
        }
        Self::from_words(&words)
    }

    /// Encodes into the start of `memory`, but for the reserved words at the end. Returns the number
    /// of the others.
    ///
    /// `memory` must be zeroed, because those reserved words keep what it holds.
    #[inline]
    fn store(&self, memory: &[Be32]) -> usize {
        let (words, used) = (self.to_words(), Self::USED / u32::BITS as usize);
        for (word, cell) in words.as_ref()[..used].iter().zip(memory) {
            cell.set(*word);
        }
        used
    }
}

/// Prints one field as `name=value`, after a space unless it is the `first`.
pub(crate) fn show_field<F: Field>(
    f: &mut fmt::Formatter<'_>,
    first: &mut bool,
    name: &str,
    value: &F,
) -> fmt::Result {
    if *value == F::ZERO && !f.alternate() {
        return Ok(());
    }
    if !core::mem::take(first) {
        f.write_str(" ")?;
    }
    f.write_str(name)?;
    f.write_str("=")?;
    value.show(f)
}

/// Declares a [`Layout`]: its size in bytes, then each field's word offset and bits.
///
/// Fields are listed in the order in which they lie in memory. One that overlaps another, or does
/// not fit its type or the structure, stops the build. A layout can be a field of another, and its
/// default is all zero.
///
/// ```ignore
/// layout! {
///     /// An example.
///     struct Example[0x10] {
///         /// Four bits.
///         state: u8 = 0x00[31:28],
///         /// One bit.
///         armed: bool = 0x00[8],
///         /// Two whole words.
///         start: u64 = 0x08,
///     }
/// }
/// ```
macro_rules! layout {
    ($(
        $(#[$about:meta])+
        struct $name:ident[$bytes:literal] {$(
            $(#[$field_about:meta])+
            $field:ident: $type:ty = $offset:literal $([$high:literal $(: $low:literal)?])?,
        )+}
    )+) => {$(
        $(#[$about])+
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) struct $name {$(
            $(#[$field_about])+
            pub(crate) $field: $type,
        )+}

        const _: () = {
            use ::kernel::fmt;
            use $crate::hw::layout::{show_field, Field, Layout, BitRange};

            struct BitRanges {
                $($field: BitRange,)+
            }
            const RANGES: BitRanges = {
                let ranges = BitRanges {
                    $($field: BitRange::new::<$type>($offset, &[$($high $(, $low)?)?]),)+
                };
                assert!(BitRange::fit(&[$(ranges.$field),+], $bytes), "fields overlap or overflow");
                ranges
            };

            impl Layout for $name {
                type Words = [u32; $bytes / size_of::<u32>()];

                #[inline]
                fn from_words(words: &Self::Words) -> Self {
                    Self {
                        $($field: Field::get(words, RANGES.$field),)+
                    }
                }

                #[inline]
                fn to_words(&self) -> Self::Words {
                    let mut words = Self::Words::ZERO;
                    $(self.$field.put(&mut words, RANGES.$field);)+
                    words
                }
            }

            impl Field for $name {
                const ZERO: Self = Self {
                    $($field: Field::ZERO,)+
                };
                const BITS: usize = $bytes * 8;
                const SPAN: usize = $bytes * 8;
                const USED: usize = *[$($offset * 8 + <$type>::USED),+].last().unwrap();

                #[inline]
                fn get(words: &[u32], range: BitRange) -> Self {
                    Self::from_words(&Field::get(words, range))
                }

                #[inline]
                fn put(&self, words: &mut [u32], range: BitRange) {
                    self.to_words().put(words, range);
                }

                #[inline]
                fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.write_str("{")?;
                    fmt::Display::fmt(self, f)?;
                    f.write_str("}")
                }
            }

            impl Default for $name {
                fn default() -> Self {
                    Self::ZERO
                }
            }

            impl fmt::Display for $name {
                #[inline]
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    let mut first = true;
                    $(show_field(f, &mut first, stringify!($field), &self.$field)?;)+
                    Ok(())
                }
            }
        };
    )+};
}
pub(crate) use layout;
