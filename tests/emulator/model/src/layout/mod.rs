// SPDX-License-Identifier: GPL-2.0

//! The card's data structures, as tables of named fields.
//!
//! Offsets and names follow Mellanox's register descriptions. Everything is made of big-endian
//! 32-bit words. The same tables serve the model, the junk in query results and the transcript.

use serde_json::{Map, Value};

/// Declares a module with a constant for each field, its `SIZE` and its `LAYOUT`.
macro_rules! layout {
    (
        $(#[$doc:meta])*
        $name:ident[$size:expr] { $($field:ident: $kind:ident($($arg:expr),*),)* }
        $(with { $($part:ident: $inner:ident($offset:expr),)* })?
    ) => {
        $(#[$doc])*
        pub mod $name {
            use $crate::layout::{Field, Layout};

            $(pub const $field: Field = Field::$kind($($arg),*);)*
            $($(pub const $part: usize = $offset;)*)?
            pub const SIZE: usize = $size;
            pub const LAYOUT: Layout = Layout {
                size: SIZE,
                fields: &[$((stringify!($field), $field)),*],
                parts: &[$($((stringify!($part), $part, &super::$inner::LAYOUT)),*)?],
            };
        }
    };
}

mod context;
mod firmware;
mod queue;

pub use context::*;
pub use firmware::*;
pub use queue::*;

/// What reserved bits of a query result hold. Real firmware leaves them dirty too.
const JUNK: [u8; 4] = [0xe8, 0x5b, 0xa7, 0xd3];

/// Some bits of a word, or of two adjacent words.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    offset: usize,
    bytes: usize,
    mask: u64,
    shift: u32,
}

impl Field {
    /// A number of `width` bits that starts at bit `shift` of the word at `offset`.
    pub const fn bits(offset: usize, shift: u32, width: u32) -> Self {
        let mask = ((1 << width) - 1) << shift;
        Self {
            offset,
            bytes: 4,
            mask,
            shift,
        }
    }

    /// A single bit.
    pub const fn flag(offset: usize, bit: u32) -> Self {
        Self::bits(offset, bit, 1)
    }

    /// A whole word.
    pub const fn word(offset: usize) -> Self {
        Self::bits(offset, 0, 32)
    }

    /// Two whole words.
    pub const fn quad(offset: usize) -> Self {
        Self::address64(offset, 0)
    }

    /// An address in one word, whose `low` bits are implied zeros.
    pub const fn address32(offset: usize, low: u32) -> Self {
        Self {
            shift: 0,
            ..Self::bits(offset, low, 32 - low)
        }
    }

    /// An address in two words, whose `low` bits are implied zeros.
    pub const fn address64(offset: usize, low: u32) -> Self {
        Self {
            offset,
            bytes: 8,
            mask: u64::MAX << low,
            shift: 0,
        }
    }

    /// The same field of a structure that starts `base` bytes into the buffer.
    pub const fn at(self, base: usize) -> Self {
        Self {
            offset: base + self.offset,
            ..self
        }
    }

    /// Where its first word is.
    pub const fn offset(self) -> usize {
        self.offset
    }

    fn load(self, buffer: &[u8]) -> u64 {
        let bytes = &buffer[self.offset..self.offset + self.bytes];
        bytes
            .iter()
            .fold(0, |value, &byte| (value << 8) | u64::from(byte))
    }

    /// Reads a field of any width.
    pub fn get64(self, buffer: &[u8]) -> u64 {
        (self.load(buffer) & self.mask) >> self.shift
    }

    /// Reads a field that lies within one word.
    pub fn get(self, buffer: &[u8]) -> u32 {
        self.get64(buffer) as u32
    }

    /// Tells whether any bit of the field is set.
    pub fn is_set(self, buffer: &[u8]) -> bool {
        self.get64(buffer) != 0
    }

    /// Writes as much of `value` as the field holds.
    pub fn set(self, buffer: &mut [u8], value: impl Into<u64>) {
        let whole = self.load(buffer) & !self.mask | (value.into() << self.shift) & self.mask;
        buffer[self.offset..self.offset + self.bytes]
            .copy_from_slice(&whole.to_be_bytes()[8 - self.bytes..]);
    }

    /// Copies the field from one buffer to another.
    pub fn copy(self, from: &[u8], to: &mut [u8]) {
        self.set(to, self.get64(from));
    }
}

/// Writes several fields, each from a value of any unsigned type.
macro_rules! put {
    ($buffer:expr, $module:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let buffer: &mut [u8] = $buffer;
        $($crate::layout::$module::$field.set(buffer, $value);)*
    }};
}
pub(crate) use put;

/// A structure: its fields, and the structures nested in it.
#[derive(Debug)]
pub struct Layout {
    pub size: usize,
    fields: &'static [(&'static str, Field)],
    parts: &'static [(&'static str, usize, &'static Layout)],
}

impl Layout {
    fn clear_fields(&self, buffer: &mut [u8]) {
        for (_, field) in self.fields {
            field.set(buffer, 0u8);
        }
        for (_, offset, part) in self.parts {
            part.clear_fields(&mut buffer[*offset..]);
        }
    }

    /// Dirties the reserved bits of `buffer`.
    pub fn add_junk(&self, buffer: &mut [u8]) {
        let mut junk = JUNK.into_iter().cycle();
        self.soil(buffer, || junk.next().unwrap_or_default());
    }

    /// Dirties them with the bytes that `source` gives.
    pub fn soil(&self, buffer: &mut [u8], source: impl FnMut() -> u8) {
        let mut junk: Vec<u8> = std::iter::repeat_with(source).take(self.size).collect();
        self.clear_fields(&mut junk);
        for (byte, junk) in buffer.iter_mut().zip(junk) {
            *byte |= junk;
        }
    }

    fn name_fields(&self, prefix: &str, buffer: &[u8], named: &mut Map<String, Value>) {
        for (name, field) in self.fields {
            named.insert(
                format!("{prefix}{}", name.to_lowercase()),
                field.get64(buffer).into(),
            );
        }
        for (name, offset, part) in self.parts {
            let prefix = format!("{prefix}{}.", name.to_lowercase());
            part.name_fields(&prefix, &buffer[*offset..], named);
        }
    }

    /// Every field by name, and each word with reserved bits set as `reserved_OFFSET`.
    pub fn decode(&self, buffer: &[u8]) -> Value {
        let mut named = Map::new();
        self.name_fields("", buffer, &mut named);
        let mut rest = buffer[..self.size].to_vec();
        self.clear_fields(&mut rest);
        for offset in (0..self.size).step_by(4) {
            let word = Field::word(offset).get(&rest);
            if word != 0 {
                named.insert(format!("reserved_{offset:#05x}"), word.into());
            }
        }
        named.into()
    }
}

/// Bytes that have no fields, as the transcript shows them.
pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<Vec<_>>()
        .concat()
}
