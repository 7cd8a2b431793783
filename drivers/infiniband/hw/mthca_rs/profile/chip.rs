// SPDX-License-Identifier: GPL-2.0

//! The chips that the driver knows, and what tells them apart.

use crate::hw::firmware::Version;

/// A chip in the mode that its firmware selects, as its PCI device ID shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Chip {
    /// MT23108.
    Tavor,
    /// MT25208, programmed like an MT23108.
    ArbelCompat,
    /// MT25208 in its native, mem-free mode.
    Arbel,
    /// MT25204.
    Sinai,
}

impl Chip {
    /// The name that sysfs shows.
    pub(crate) fn hca_type(self) -> &'static str {
        match self {
            Self::Tavor => "MT23108",
            Self::ArbelCompat => "MT25208 (MT23108 compat mode)",
            Self::Arbel => "MT25208",
            Self::Sinai => "MT25204",
        }
    }

    pub(crate) fn is_pci_express(self) -> bool {
        self != Self::Tavor
    }

    /// The oldest firmware that draws no warning.
    pub(crate) fn current_firmware(self) -> Version {
        match self {
            Self::Tavor => Version(3, 5, 0),
            Self::ArbelCompat => Version(4, 8, 200),
            Self::Arbel => Version(5, 3, 0),
            Self::Sinai => Version(1, 2, 0),
        }
    }
}
