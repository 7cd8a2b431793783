// SPDX-License-Identifier: GPL-2.0

//! Context tables of mem-free cards, backed with host memory on demand.

use core::ops::Range;

use kernel::{
    new_mutex,
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Full,
            Relaxed, //
        },
        Mutex, //
    },
};

use crate::profile::Region;

/// Tables are mapped and unmapped in pieces of this many bytes.
const CHUNK_SIZE: u64 = 256 << 10;

/// Backs a range of ICM with memory.
pub(crate) trait Mapper {
    /// Withdraws the memory from the card when dropped.
    type Mapping;

    fn map(&self, address: u64, bytes: usize) -> Result<Self::Mapping>;
}

/// A table whose chunks are mapped while any of their entries is in use.
#[pin_data]
pub(crate) struct IcmTable<M: Mapper> {
    mapper: M,
    region: Region,
    /// For each chunk. A count leaves or reaches zero only under the lock, with its mapping.
    users: KVVec<Atomic<i32>>,
    #[pin]
    chunks: Mutex<KVVec<Option<M::Mapping>>>,
}

impl<M: Mapper> IcmTable<M> {
    /// Makes a table whose first `reserved` entries stay mapped for as long as it exists.
    pub(crate) fn new(mapper: M, region: Region, reserved: u32) -> Result<Pin<KBox<Self>>> {
        let count = region.size().div_ceil(CHUNK_SIZE) as usize;
        let mut chunks = KVVec::with_capacity(count, GFP_KERNEL)?;
        let mut users = KVVec::with_capacity(count, GFP_KERNEL)?;
        for _ in 0..count {
            chunks.push_within_capacity(None)?;
            users.push_within_capacity(Atomic::new(0))?;
        }

        let table = KBox::pin_init(
            pin_init!(Self {
                mapper,
                region,
                users,
                chunks <- new_mutex!(chunks),
            }),
            GFP_KERNEL,
        )?;
        table.acquire(0..reserved)?;
        Ok(table)
    }

    fn chunks_of(&self, entries: Range<u32>) -> Range<usize> {
        let offset = |entry| u64::from(entry) * u64::from(self.region.entry_size);
        (offset(entries.start) / CHUNK_SIZE) as usize
            ..offset(entries.end).div_ceil(CHUNK_SIZE) as usize
    }

    /// A small table's only chunk is cut short, because the next table follows at once.
    fn chunk_size(&self) -> usize {
        (self.region.size().min(CHUNK_SIZE) as usize).next_multiple_of(PAGE_SIZE)
    }

    /// Changes the count of a lone chunk without the lock, if the chunk is mapped and stays so.
    #[inline]
    fn try_count(&self, range: Range<usize>, change: i32) -> bool {
        let Some([users]) = self.users.get(range) else {
            return false;
        };
        let old = users.load(Relaxed);
        let new = old.wrapping_add(change);
        old > 0 && new > 0 && users.cmpxchg(old, new, Full).is_ok()
    }

    /// Keeps `entries` mapped until the matching [`Self::release`].
    #[inline]
    pub(crate) fn acquire(&self, entries: Range<u32>) -> Result {
        let range = self.chunks_of(entries);
        if self.try_count(range.clone(), 1) {
            return Ok(());
        }
        self.enter(range)
    }

    #[inline]
    pub(crate) fn release(&self, entries: Range<u32>) {
        let range = self.chunks_of(entries);
        if !self.try_count(range.clone(), -1) {
            self.leave(range);
        }
    }

    #[inline(never)]
    fn enter(&self, range: Range<usize>) -> Result {
        let users = self.users.get(range.clone()).ok_or(EINVAL)?;
        for (index, users) in range.clone().zip(users) {
            let mut chunks = self.chunks.lock();
            if chunks[index].is_none() {
                let address = self.region.base + index as u64 * CHUNK_SIZE;
                match self.mapper.map(address, self.chunk_size()) {
                    Ok(mapping) => chunks[index] = Some(mapping),
                    Err(error) => {
                        drop(chunks);
                        self.leave(range.start..index);
                        return Err(error);
                    }
                }
            }
            users.fetch_add(1, Full);
        }
        Ok(())
    }

    #[inline(never)]
    fn leave(&self, range: Range<usize>) {
        let mut chunks = self.chunks.lock();
        let all = chunks.iter_mut().zip(&self.users);
        for (chunk, users) in all.take(range.end).skip(range.start) {
            chunk.take_if(|_| users.fetch_sub(1, Full) == 1);
        }
    }

    /// Has `count` values of type `T` stored from byte `offset` of the table on.
    ///
    /// `write` is given a chunk, an offset in it and the number of values that remain. It returns
    /// how many of them it stored, which must not take it past the chunk's end.
    #[inline]
    pub(crate) fn write<T>(
        &self,
        mut offset: u64,
        mut count: usize,
        mut write: impl FnMut(&M::Mapping, usize, usize) -> Result<usize>,
    ) -> Result {
        while count > 0 {
            let chunks = self.chunks.lock();
            let slot = chunks.get((offset / CHUNK_SIZE) as usize);
            let chunk = slot.and_then(Option::as_ref).ok_or(EINVAL)?;
            let written = write(chunk, (offset % CHUNK_SIZE) as usize, count)?;

            let left = count.checked_sub(written).filter(|_| written > 0);
            count = left.ok_or(EINVAL)?;
            offset += (written * size_of::<T>()) as u64;
        }
        Ok(())
    }

    /// The host memory that backs the table now.
    pub(crate) fn mapped_bytes(&self) -> usize {
        self.chunks.lock().iter().flatten().count() * self.chunk_size()
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_icm)]
mod tests {
    use core::cell::Cell;

    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    const CHUNK: usize = CHUNK_SIZE as usize;
    const ENTRY_SIZE: u32 = 256;
    const PER_CHUNK: u32 = CHUNK_SIZE as u32 / ENTRY_SIZE;

    /// Keeps one bit for each mapped chunk.
    #[derive(Default)]
    struct Card {
        mapped: Cell<u32>,
        refuses: Cell<u32>,
        maps: Cell<u32>,
    }

    struct Mapping<'a>(&'a Card, u32);

    impl<'a> Mapper for &'a Card {
        type Mapping = Mapping<'a>;

        fn map(&self, address: u64, _bytes: usize) -> Result<Mapping<'a>> {
            let bit = 1 << (address / CHUNK_SIZE);
            if (self.refuses.get() | self.mapped.get()) & bit != 0 {
                return Err(EIO);
            }
            self.mapped.set(self.mapped.get() | bit);
            self.maps.set(self.maps.get() + 1);
            Ok(Mapping(self, bit))
        }
    }

    impl Drop for Mapping<'_> {
        fn drop(&mut self) {
            self.0.mapped.set(self.0.mapped.get() & !self.1);
        }
    }

    fn table(card: &Card, reserved: u32) -> Result<Pin<KBox<IcmTable<&Card>>>> {
        IcmTable::new(card, Region::new(8 * PER_CHUNK, ENTRY_SIZE), reserved)
    }

    #[test]
    fn reserved_entries_stay_mapped_until_the_end() -> Result {
        let card = Card::default();
        let table = table(&card, PER_CHUNK + 1)?;

        table.acquire(PER_CHUNK + 1..PER_CHUNK + 2)?;
        table.release(PER_CHUNK + 1..PER_CHUNK + 2);
        assert_eq!(card.mapped.get(), 0b11);
        assert_eq!(table.mapped_bytes(), 2 * CHUNK);
        drop(table);
        assert_eq!(card.mapped.get(), 0);
        Ok(())
    }

    #[test]
    fn chunk_is_mapped_once_and_leaves_with_its_last_user() -> Result {
        let card = Card::default();
        let table = table(&card, 0)?;
        assert_eq!(card.mapped.get(), 0);

        table.acquire(0..1)?;
        table.acquire(PER_CHUNK - 1..PER_CHUNK)?;
        table.release(0..1);
        assert_eq!((card.mapped.get(), card.maps.get()), (1, 1));
        table.release(PER_CHUNK - 1..PER_CHUNK);
        assert_eq!(card.mapped.get(), 0);
        Ok(())
    }

    #[test]
    fn failed_range_is_undone() -> Result {
        let card = Card::default();
        let table = table(&card, 0)?;

        table.acquire(PER_CHUNK..PER_CHUNK + 1)?;
        card.refuses.set(0b1000);
        assert!(table.acquire(0..4 * PER_CHUNK) == Err(EIO));
        assert_eq!(card.mapped.get(), 0b10);
        table.release(PER_CHUNK..PER_CHUNK + 1);
        assert_eq!(card.mapped.get(), 0);
        assert!(table.acquire(0..8 * PER_CHUNK + 1) == Err(EINVAL));
        Ok(())
    }

    #[test]
    fn small_table_maps_only_its_own_pages() -> Result {
        let card = Card::default();
        let table = IcmTable::new(&card, Region::new(1024, 32), 64)?;

        assert_eq!(table.mapped_bytes(), PAGE_SIZE.max(1024 * 32));
        Ok(())
    }

    #[test]
    fn write_is_split_between_chunks() -> Result {
        let card = Card::default();
        let table = table(&card, 2 * PER_CHUNK)?;
        let calls = [const { Cell::new((0, 0, 0)) }; 2];

        table.write::<u64>(CHUNK_SIZE - 8, 3, |mapping, offset, left| {
            let count = left.min((CHUNK - offset) / 8);
            calls[mapping.1.ilog2() as usize].set((offset, left, count));
            Ok(count)
        })?;
        assert_eq!(calls[0].get(), (CHUNK - 8, 3, 1));
        assert_eq!(calls[1].get(), (0, 2, 2));
        assert!(table.write::<u64>(2 * CHUNK_SIZE, 1, |_, _, _| Ok(1)) == Err(EINVAL));
        Ok(())
    }

    #[test]
    fn exactly_the_chunks_in_use_are_mapped() -> Result {
        let mut random = Random::new(1);
        let card = Card::default();
        let table = table(&card, 0)?;
        let mut held: KVec<Range<u32>> = KVec::new();

        for _ in 0..rounds(2000) {
            if held.len() <= random.below(5) as usize {
                let start = random.below(6 * PER_CHUNK);
                let entries = start..start + 1 + random.below(2 * PER_CHUNK);
                table.acquire(entries.clone())?;
                held.push(entries, GFP_KERNEL)?;
            } else {
                table.release(random.take(&mut held)?);
            }

            let in_use = held
                .iter()
                .flat_map(|entries| entries.start / PER_CHUNK..=(entries.end - 1) / PER_CHUNK)
                .fold(0, |bits, chunk| bits | (1 << chunk));
            assert_eq!(card.mapped.get(), in_use);
        }
        Ok(())
    }
}
