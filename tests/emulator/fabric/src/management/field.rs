// SPDX-License-Identifier: GPL-2.0

//! Fields of attributes that do not keep to whole bytes.

/// A field, by its offset and its width in bits.
#[derive(Clone, Copy)]
pub(super) struct Field(pub usize, pub usize);

impl Field {
    pub fn read(self, data: &[u8]) -> u64 {
        (self.0..self.0 + self.1).fold(0, |value, bit| {
            (value << 1) | u64::from((data[bit / 8] >> (7 - bit % 8)) & 1)
        })
    }

    /// The field must be 0 beforehand.
    pub fn write(self, data: &mut [u8], value: u64) {
        for (shift, bit) in (self.0..self.0 + self.1).rev().enumerate() {
            data[bit / 8] |= ((value >> shift) as u8 & 1) << (7 - bit % 8);
        }
    }
}
