// SPDX-License-Identifier: GPL-2.0

//! Memory keys, and how they name an entry of the MPT.

/// How a card derives a region's key from its number.
#[derive(Clone, Copy)]
pub(crate) enum KeyFormat {
    /// Tavor: the key is the number.
    Plain,
    /// Mem-free: the number's top byte moves to the bottom of the key.
    Rotated,
    /// Sinai with its throughput optimisation on: rotated, and bit 23 of the number must equal
    /// bit 3, or the card corrupts data.
    Sinai,
}

const ROTATION: u32 = 8;
const SINAI_SOURCE_BIT: u32 = 3;
const SINAI_COPY_BIT: u32 = 23;

impl KeyFormat {
    /// The value for the key field of the MPT entry of the region that was given `number`.
    pub(crate) fn entry_key(self, number: u32) -> u32 {
        match self {
            Self::Plain | Self::Rotated => number,
            Self::Sinai => {
                let copy = ((number >> SINAI_SOURCE_BIT) & 1) << SINAI_COPY_BIT;
                copy | (number % (1 << SINAI_COPY_BIT))
            }
        }
    }

    /// The key by which work requests name that region.
    pub(crate) fn key(self, number: u32) -> u32 {
        match self {
            Self::Plain => number,
            Self::Rotated | Self::Sinai => self.entry_key(number).rotate_left(ROTATION),
        }
    }

    /// The key field of the MPT entry that `key` names. Its low bits are the entry's index.
    pub(crate) fn entry_key_of(self, key: u32) -> u32 {
        match self {
            Self::Plain => key,
            Self::Rotated | Self::Sinai => key.rotate_right(ROTATION),
        }
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_key)]
mod tests {

    use super::*;

    #[test]
    fn keys_of_each_format() {
        assert_eq!(KeyFormat::Plain.key(0x1280_0018), 0x1280_0018);
        assert_eq!(KeyFormat::Rotated.key(0x1280_0018), 0x8000_1812);
        assert_eq!(KeyFormat::Sinai.key(0x1280_0010), 0x0000_1000);
        assert_eq!(KeyFormat::Sinai.key(0x1202_0018), 0x8200_1800);
    }
}
