// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate's `Io` has no big-endian access, and cannot narrow a BAR to the register
//! at an offset that is known only at run time.

use kernel::{
    io::{
        Io,
        IoBackend,
        Mmio,
        MmioBackend,
        Region, //
    },
    prelude::*, //
};

/// A big-endian register, whose place has been checked once. The accessors of `Io` are
/// little-endian on every host, so values are always swapped.
#[derive(Clone, Copy)]
pub(crate) struct Register<'a, T = u32>(Mmio<'a, T>);

impl<'a, T: FromBytes> Register<'a, T> {
    /// Picks the `T` at `offset`. Fails with `EINVAL` unless it is aligned and within `bar`.
    #[inline]
    pub(crate) fn new<const SIZE: usize>(
        bar: Mmio<'a, Region<SIZE>>,
        offset: usize,
    ) -> Result<Self> {
        let address = MmioBackend::as_ptr(bar)
            .cast::<T>()
            .wrapping_byte_add(offset);
        let room = bar.size().checked_sub(offset).ok_or(EINVAL)?;
        if room < size_of::<T>() || !address.is_aligned() {
            return Err(EINVAL);
        }
        // SAFETY: `address` is an aligned part of `bar`, and any bytes are a `T`.
        Ok(Self(unsafe { MmioBackend::project_view(bar, address) }))
    }
}

impl Register<'_> {
    /// Reads, with the ordering of `readl`.
    #[inline]
    pub(crate) fn read(self) -> u32 {
        self.0.read_val().swap_bytes()
    }

    /// Writes, with the ordering of `writel`.
    #[inline]
    pub(crate) fn write(self, value: u32) {
        self.0.write_val(value.swap_bytes());
    }

    /// Writes without ordering that against memory.
    #[inline]
    pub(crate) fn write_relaxed(self, value: u32) {
        self.0.relaxed().write_val(value.swap_bytes());
    }
}

impl Register<'_, u64> {
    /// Writes in one store, with the ordering of `writeq`.
    #[inline]
    pub(crate) fn write64(self, value: u64) {
        self.0.write_val(value.swap_bytes());
    }
}

impl<const N: usize> Register<'_, [u64; N]> {
    /// Writes one value after another, each with the ordering of `writeq`.
    #[inline]
    pub(crate) fn write_all(self, values: [u64; N]) -> Result {
        for (index, value) in values.into_iter().enumerate() {
            Register(kernel::io_project!(self.0, [try: index])).write64(value);
        }
        Ok(())
    }
}
