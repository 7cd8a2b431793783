// SPDX-License-Identifier: GPL-2.0

//! The memory on a card.

/// It is stored as its difference from what it held at power-on, so unused parts cost nothing.
#[derive(Debug, Default)]
pub struct Ddr {
    changes: Vec<u8>,
    /// What the junk is made from, if it does not start out zero.
    junk: Option<u64>,
}

impl Ddr {
    pub fn new(size: u64, junk: Option<u64>) -> Self {
        Self {
            changes: vec![0; size as usize],
            junk,
        }
    }

    fn mix(junk: Option<u64>, offset: usize, bytes: &mut [u8]) {
        let Some(seed) = junk else { return };
        for (byte, offset) in bytes.iter_mut().zip(offset as u64..) {
            *byte ^= ((seed ^ offset).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        }
    }

    /// Reads, if all of the range exists.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Option<()> {
        let offset = offset as usize;
        buffer.copy_from_slice(
            self.changes
                .get(offset..offset.checked_add(buffer.len())?)?,
        );
        Self::mix(self.junk, offset, buffer);
        Some(())
    }

    /// Writes, if all of the range exists.
    pub fn write(&mut self, offset: u64, data: &[u8]) -> Option<()> {
        let offset = offset as usize;
        let stored = self
            .changes
            .get_mut(offset..offset.checked_add(data.len())?)?;
        stored.copy_from_slice(data);
        Self::mix(self.junk, offset, stored);
        Some(())
    }
}
