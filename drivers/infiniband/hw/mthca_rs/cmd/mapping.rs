// SPDX-License-Identifier: GPL-2.0

//! Commands that give host memory to mem-free firmware.

use kernel::{
    fmt,
    prelude::*,
    sync::Arc, //
};

use super::{
    call::{
        store_u64s,
        Call,
        Command,
        Hw2Sw,
        Payload,
        MAILBOX_SIZE, //
    },
    device::{
        UnmapFa,
        UnmapIcm,
        UnmapIcmAux, //
    },
    interface::Commands,
    opcode::Opcode,
    owned::Owned,
    transport::{
        PciTransport,
        Transport, //
    },
};
use crate::{
    hw::firmware::ICM_PAGE_SHIFT,
    sys::dma::{
        Be32,
        DmaMemory, //
    },
};

/// A block is described by an ICM address and a bus address.
const WORDS_PER_BLOCK: usize = 4;
const BLOCKS_PER_COMMAND: usize = MAILBOX_SIZE / size_of::<[u32; WORDS_PER_BLOCK]>();

/// Host memory of a size that is a power of two, aligned to that size, as the firmware wants it.
struct Block {
    /// Zero in the firmware's own areas, which it places itself.
    icm_address: u64,
    bus_address: u64,
    /// Log2 of the size in ICM pages.
    log_pages: u32,
}

/// Cuts each range of `memory` into blocks of the largest size that divides its address and its
/// size. `icm_address` is where the first is to appear.
fn cut(memory: &impl DmaMemory, mut icm_address: Option<u64>) -> Result<KVVec<Block>> {
    let mut blocks = KVVec::new();
    for range in memory.ranges() {
        let size = range.size() as u64;
        let log_size = (range.address() | size).trailing_zeros();
        let log_pages = log_size.checked_sub(ICM_PAGE_SHIFT).ok_or(EINVAL)?;
        for i in 0..size.checked_shr(log_size).ok_or(EINVAL)? {
            let block = Block {
                icm_address: icm_address.unwrap_or(0),
                bus_address: range.address() + (i << log_size),
                log_pages,
            };
            blocks.push(block, GFP_KERNEL)?;
            icm_address = icm_address.map(|address| address.wrapping_add(1 << log_size));
        }
    }
    Ok(blocks)
}

fn pages(blocks: &[Block]) -> u64 {
    blocks.iter().map(|block| 1 << block.log_pages).sum()
}

/// Maps one mailbox's worth of blocks.
struct Map<'a> {
    opcode: Opcode,
    blocks: &'a [Block],
}

impl Command for Map<'_> {
    type Output = ();

    fn call(&self) -> Call<'_> {
        // CAST: There are at most `BLOCKS_PER_COMMAND`.
        let count = self.blocks.len() as u32;
        Call::new(self.opcode).on(count).mailbox(self)
    }
}

impl Payload for Map<'_> {
    fn store(&self, mailbox: &[Be32]) -> usize {
        for (entry, block) in mailbox.chunks(WORDS_PER_BLOCK).zip(self.blocks) {
            let place_and_size = block.bus_address | u64::from(block.log_pages);
            store_u64s(entry, [block.icm_address, place_and_size]);
        }
        self.blocks.len() * WORDS_PER_BLOCK
    }
}

impl fmt::Display for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.blocks.iter().try_for_each(|block| {
            f.write_fmt(fmt!(
                "{{icm_address={:#x} bus_address={:#x} log_pages={}}}",
                block.icm_address,
                block.bus_address,
                block.log_pages
            ))
        })
    }
}

/// Host memory `M` behind a range of ICM. The drop takes it back, or else sets it aside.
#[must_use = "dropping the guard takes the memory back from the card"]
pub(crate) struct IcmMapping<'a, M: Send + 'a, T: Transport = PciTransport<'a>> {
    release: UnmapIcm,
    /// Only the drop takes it.
    memory: Option<M>,
    commands: Arc<Commands<'a, T>>,
}

impl<'a, M: Send + 'a, T: Transport> IcmMapping<'a, M, T> {
    pub(crate) fn memory(&self) -> Result<&M> {
        self.memory.as_ref().ok_or(EINVAL)
    }
}

impl<'a, M: Send + 'a, T: Transport> Drop for IcmMapping<'a, M, T> {
    fn drop(&mut self) {
        self.commands.unmap_icm(&self.release, &mut self.memory);
    }
}

impl<'a, T: Transport> Commands<'a, T> {
    /// Gives the firmware the memory that it runs in, with MAP_FA.
    pub(crate) fn map_firmware_area<M: DmaMemory + 'a>(
        self: &Arc<Self>,
        memory: M,
    ) -> Result<Owned<'a, UnmapFa, M, T>> {
        let release = self.map(Opcode::MapFa, None, &memory, |_| UnmapFa)?;
        Ok(Owned::armed(self, release, memory))
    }

    /// Gives the firmware the memory that SET_ICM_SIZE asked for, with MAP_ICM_AUX.
    pub(crate) fn map_auxiliary<M: DmaMemory + 'a>(
        self: &Arc<Self>,
        memory: M,
    ) -> Result<Owned<'a, UnmapIcmAux, M, T>> {
        let release = self.map(Opcode::MapIcmAux, None, &memory, |_| UnmapIcmAux)?;
        Ok(Owned::armed(self, release, memory))
    }

    /// Puts `memory` behind ICM from `address` on, with MAP_ICM.
    pub(crate) fn map_icm<M: DmaMemory + Send + 'a>(
        self: &Arc<Self>,
        address: u64,
        memory: M,
    ) -> Result<IcmMapping<'a, M, T>> {
        let release = |pages| UnmapIcm { address, pages };
        let release = self.map(Opcode::MapIcm, Some(address), &memory, release)?;
        self.set_aside.replaced(address);
        Ok(IcmMapping {
            release,
            memory: Some(memory),
            commands: self.clone(),
        })
    }

    /// `release` returns the command that takes back a number of ICM pages. The result is the one
    /// for all of `memory`, which the caller must guard.
    fn map<R: Hw2Sw>(
        &self,
        opcode: Opcode,
        base: Option<u64>,
        memory: &impl DmaMemory,
        release: impl FnOnce(u32) -> R,
    ) -> Result<R> {
        let blocks = cut(memory, base)?;
        let total = u32::try_from(pages(&blocks))?;
        if total == 0 {
            return Err(EINVAL);
        }

        let mut mapped = 0;
        for blocks in blocks.chunks(BLOCKS_PER_COMMAND) {
            if let Err(error) = self.run(Map { opcode, blocks }) {
                if mapped > 0 {
                    self.take_back(&release(mapped));
                }
                return Err(error.into());
            }
            // CAST: These are no more than `total`.
            mapped += pages(blocks) as u32;
        }
        Ok(release(total))
    }
}
