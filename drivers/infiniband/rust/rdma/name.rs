// SPDX-License-Identifier: GPL-2.0

//! The names of devices.

use kernel::prelude::*;

use crate::bindings;

const NAME_SIZE: usize = bindings::IB_DEVICE_NAME_MAX as usize;

/// The name of a device, or a pattern for one.
///
/// # Invariants
///
/// The last byte is NUL. The core uses the text as a format, so its only `%` is in one `%d`.
#[derive(Clone, Copy)]
pub struct Name([u8; NAME_SIZE]);

impl Name {
    /// `prefix` and the lowest number that is free. `EINVAL` if it is too long or has a `%`.
    pub fn numbered(prefix: &CStr) -> Result<Self> {
        Self::join(prefix, b"%d")
    }

    /// Exactly `name`. `EINVAL` if it is too long or has a `%`.
    pub fn exact(name: &CStr) -> Result<Self> {
        Self::join(name, b"")
    }

    fn join(text: &CStr, suffix: &[u8]) -> Result<Self> {
        let text = text.to_bytes();
        if text.contains(&b'%') || text.len() + suffix.len() >= NAME_SIZE {
            return Err(EINVAL);
        }
        let mut name = [0; NAME_SIZE];
        name[..text.len()].copy_from_slice(text);
        name[text.len()..][..suffix.len()].copy_from_slice(suffix);
        // INVARIANT: Checked above.
        Ok(Self(name))
    }

    /// The name that the core has for a device.
    ///
    /// An administrator can put a `%` in a name, which registration cannot, so it becomes `_`.
    pub(crate) fn from_raw(mut name: [u8; NAME_SIZE]) -> Self {
        name[NAME_SIZE - 1] = 0;
        // INVARIANT: The name is terminated, and no `%` is left in it.
        Self(name.map(|byte| if byte == b'%' { b'_' } else { byte }))
    }

    /// A C string that is harmless as a format.
    pub(crate) fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr()
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(rdma_names)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_format_and_always_ends() -> Result {
        assert_eq!(Name::numbered(c"hca")?.0[..6], *b"hca%d\0");
        assert!(Name::numbered(c"hca%s").is_err());
        assert!(Name::exact(c"%n").is_err());

        let mut longest = [b'a'; NAME_SIZE];
        longest[NAME_SIZE - 1] = 0;
        let text = CStr::from_bytes_with_nul(&longest).map_err(|_| EINVAL)?;
        assert_eq!(Name::exact(text)?.0, longest);
        assert!(Name::numbered(text).is_err());
        Ok(())
    }
}
