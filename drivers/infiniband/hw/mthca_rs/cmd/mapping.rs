// SPDX-License-Identifier: GPL-2.0

//! Commands that lend host memory to mem-free firmware.

use kernel::{
    fmt,
    prelude::*,
    sync::Arc, //
};

use super::{
    call::{
        commands,
        store_u64s,
        Call,
        Command,
        Payload,
        Release,
        MAILBOX_SIZE, //
    },
    opcode::Opcode,
    owned::Owned,
    transport::Transport,
    Commands, //
};
use crate::{
    hw::firmware::{
        ICM_PAGE_SHIFT,
        ICM_PAGE_SIZE, //
    },
    sys::dma::{
        Be32,
        DmaMemory,
        DmaRange, //
    }, //
};

/// Blocks in one mailbox, each with an ICM address and a bus address.
const BLOCKS_PER_COMMAND: usize = MAILBOX_SIZE / size_of::<[u64; 2]>();

commands! {
    /// Stops the firmware and takes its memory back.
    UnmapFa -> () = Call::new(Opcode::UnmapFa);

    /// Takes the auxiliary memory back.
    UnmapIcmAux -> () = Call::new(Opcode::UnmapIcmAux);

    /// Takes back the memory behind some ICM pages.
    UnmapIcm { address: u64, pages: u32 } -> ()
        = Call::new(Opcode::UnmapIcm).on(*pages).immediate(*address);
}

impl Release for UnmapFa {}
impl Release for UnmapIcmAux {}
impl Release for UnmapIcm {}

/// Host memory of a size that is a power of two, aligned to that size, as the firmware wants it.
#[derive(Clone, Copy)]
struct Block {
    /// Bytes from the start of the whole memory.
    offset: u64,
    bus_address: u64,
    log_size: u32,
}

/// Cuts `range` into blocks, all of the largest size that divides its address and its size.
fn split(range: DmaRange, offset: u64) -> impl Iterator<Item = Block> {
    let size = range.size() as u64;
    let log_size = (range.address() | size).trailing_zeros();
    (0..size.checked_shr(log_size).unwrap_or(0)).map(move |i| Block {
        offset: offset + (i << log_size),
        bus_address: range.address() + (i << log_size),
        log_size,
    })
}

fn blocks(memory: &impl DmaMemory) -> impl Iterator<Item = Block> + '_ {
    let mut offset = 0;
    memory.ranges().flat_map(move |range| {
        let start = offset;
        offset += range.size() as u64;
        split(range, start)
    })
}

/// One mailbox's worth of the blocks of `memory`.
struct Map<'a, M> {
    opcode: Opcode,
    /// Where the memory starts in ICM. The firmware places its own areas itself.
    base: Option<u64>,
    memory: &'a M,
    first: usize,
    count: usize,
}

impl<M: DmaMemory> Map<'_, M> {
    fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        blocks(self.memory).skip(self.first).take(self.count)
    }

    fn icm_address(&self, block: Block) -> u64 {
        self.base.map_or(0, |base| base.wrapping_add(block.offset))
    }
}

impl<M: DmaMemory> Command for Map<'_, M> {
    type Output = ();

    fn call(&self) -> Call<'_> {
        // CAST: `count` is at most `BLOCKS_PER_COMMAND`.
        Call::new(self.opcode).on(self.count as u32).mailbox(self)
    }
}

impl<M: DmaMemory> Payload for Map<'_, M> {
    fn store(&self, mailbox: &[Be32]) {
        let entries = self.blocks().flat_map(|block| {
            let log_pages = u64::from(block.log_size - ICM_PAGE_SHIFT);
            [self.icm_address(block), block.bus_address | log_pages]
        });
        store_u64s(mailbox, entries);
    }
}

impl<M: DmaMemory> fmt::Display for Map<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.blocks().try_for_each(|block| {
            f.write_fmt(fmt!(
                "[icm={:#x} bus={:#x} log_size={}]",
                self.icm_address(block),
                block.bus_address,
                block.log_size
            ))
        })
    }
}

impl<T: Transport> Commands<T> {
    /// Gives the firmware the memory that it runs in, with MAP_FA.
    pub(crate) fn map_firmware_area<M: DmaMemory>(
        self: &Arc<Self>,
        memory: M,
    ) -> Result<Owned<UnmapFa, M, T>> {
        self.map(Opcode::MapFa, None, memory, |_| UnmapFa)
    }

    /// Gives the firmware the memory that SET_ICM_SIZE asked for, with MAP_ICM_AUX.
    pub(crate) fn map_auxiliary<M: DmaMemory>(
        self: &Arc<Self>,
        memory: M,
    ) -> Result<Owned<UnmapIcmAux, M, T>> {
        self.map(Opcode::MapIcmAux, None, memory, |_| UnmapIcmAux)
    }

    /// Puts `memory` behind ICM from `address` on, with MAP_ICM.
    pub(crate) fn map_icm<M: DmaMemory>(
        self: &Arc<Self>,
        address: u64,
        memory: M,
    ) -> Result<Owned<UnmapIcm, M, T>> {
        let release = |pages| UnmapIcm { address, pages };
        self.map(Opcode::MapIcm, Some(address), memory, release)
    }

    /// `release` returns the command that takes back a number of ICM pages.
    fn map<R: Release, M: DmaMemory>(
        self: &Arc<Self>,
        opcode: Opcode,
        base: Option<u64>,
        memory: M,
        release: impl FnOnce(u32) -> R,
    ) -> Result<Owned<R, M, T>> {
        let total = blocks(&memory).count();
        let bytes: usize = memory.ranges().map(DmaRange::size).sum();
        let pages = u32::try_from(bytes / ICM_PAGE_SIZE)?;
        if total == 0 || blocks(&memory).any(|block| block.log_size < ICM_PAGE_SHIFT) {
            return Err(EINVAL);
        }

        for first in (0..total).step_by(BLOCKS_PER_COMMAND) {
            let batch = Map {
                opcode,
                base,
                memory: &memory,
                first,
                count: BLOCKS_PER_COMMAND.min(total - first),
            };
            if let Err(error) = self.run(&batch) {
                let mapped = batch.blocks().next().map_or(0, |block| block.offset);
                if mapped > 0 {
                    // CAST: These are fewer than `pages`.
                    self.take_back(&release((mapped >> ICM_PAGE_SHIFT) as u32));
                }
                return Err(error.into());
            }
        }
        Ok(Owned::armed(self, release(pages), memory))
    }
}
