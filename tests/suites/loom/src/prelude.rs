// SPDX-License-Identifier: GPL-2.0

//! Stands for `kernel::prelude`.

use std::ops::Deref;

pub(crate) type Result<T = ()> = core::result::Result<T, &'static str>;

pub(crate) const EINVAL: &str = "EINVAL";
pub(crate) const EOVERFLOW: &str = "EOVERFLOW";

pub(crate) struct Flags;
pub(crate) const GFP_KERNEL: Flags = Flags;

pub(crate) struct KVVec<T>(Vec<T>);

impl<T> KVVec<T> {
    pub(crate) fn with_capacity(capacity: usize, _: Flags) -> Result<Self> {
        Ok(Self(Vec::with_capacity(capacity)))
    }

    pub(crate) fn push_within_capacity(&mut self, value: T) -> Result {
        self.0.push(value);
        Ok(())
    }
}

impl<T> Deref for KVVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}
