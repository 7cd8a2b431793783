// SPDX-License-Identifier: GPL-2.0

//! PCI device IDs.

pub(crate) const MT23108: u32 = 0x5a44;
pub(crate) const MT25208_COMPAT: u32 = 0x6278;
pub(crate) const MT25208: u32 = 0x6282;
pub(crate) const MT25204: u32 = 0x6274;
pub(crate) const MT25204_OLD: u32 = 0x5e8c;
/// The PCI-X bridge inside an MT23108.
pub(crate) const MT23108_BRIDGE: u32 = 0x5a46;
