// SPDX-License-Identifier: GPL-2.0

//! Values by the numbers that an [`Allocator`](super::Allocator) hands out.

use core::{
    convert::Infallible,
    ops::DerefMut, //
};

use kernel::prelude::*;
use pin_init::init_array_from_fn;

const PAGE_SLOTS: usize = 128;

type Page<T> = [Option<(u32, T)>; PAGE_SLOTS];

/// An array with a slot for each index of a table, so that no live numbers collide. The whole
/// number is the key, so one that is stale or made up finds nothing.
///
/// Its pages are allocated on demand, and stay. Low indices go first, so few pages are needed.
pub(crate) struct IndexMap<T> {
    pages: KVVec<Option<KBox<Page<T>>>>,
    mask: u32,
}

impl<T> IndexMap<T> {
    /// Makes an empty map for a table of `count` entries, a power of two.
    pub(crate) fn new(count: u32) -> Result<Self> {
        let length = (count as usize).div_ceil(PAGE_SLOTS);
        let mut pages = KVVec::with_capacity(length, GFP_KERNEL)?;
        for _ in 0..length {
            pages.push_within_capacity(None)?;
        }
        let mask = count.wrapping_sub(1);
        Ok(Self { pages, mask })
    }

    #[inline]
    fn page(&mut self, number: u32) -> Option<&mut Option<KBox<Page<T>>>> {
        let index = (number & self.mask) as usize;
        self.pages.get_mut(index / PAGE_SLOTS)
    }

    #[inline]
    fn slot(&mut self, number: u32) -> Option<&mut Option<(u32, T)>> {
        let index = (number & self.mask) as usize;
        self.page(number)?.as_mut()?.get_mut(index % PAGE_SLOTS)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, number: u32) -> Option<&mut T> {
        let (key, value) = self.slot(number)?.as_mut()?;
        (*key == number).then_some(value)
    }

    /// The value at `index`, whatever the upper bits of its number.
    pub(crate) fn at_index(&mut self, index: u32) -> Option<&mut T> {
        self.slot(index)?.as_mut().map(|(_, value)| value)
    }

    /// A range that holds every index in use.
    pub(crate) fn indices(&self) -> core::ops::RangeInclusive<u32> {
        let last_page = self.pages.iter().rposition(Option::is_some).unwrap_or(0);
        // CAST: The pages cover no more than 2^32 indices.
        0..=self.mask.min(((last_page + 1) * PAGE_SLOTS - 1) as u32)
    }

    #[inline]
    pub(crate) fn remove(&mut self, number: u32) -> Option<T> {
        let entry = self.slot(number)?.take_if(|(key, _)| *key == number);
        entry.map(|(_, value)| value)
    }

    /// Adds `number` to the map that `lock` locks. Fails with `EEXIST` if its index is taken.
    ///
    /// May sleep: a page is allocated with the lock released.
    pub(crate) fn insert<G>(lock: impl Fn() -> G, number: u32, value: T) -> Result
    where
        G: DerefMut<Target = Self>,
    {
        let mut map = lock();
        if map.slot(number).is_none() {
            drop(map);
            let page = KBox::init::<Infallible>(init_array_from_fn(|_| None), GFP_KERNEL)?;
            map = lock();
            map.page(number).ok_or(EINVAL)?.get_or_insert(page);
        }
        let free = map.slot(number).filter(|slot| slot.is_none());
        *free.ok_or(EEXIST)? = Some((number, value));
        Ok(())
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_index_map)]
mod tests {
    use core::cell::RefCell;

    use super::*;

    #[test]
    fn only_the_whole_number_finds_a_value() -> Result {
        for (count, index, last) in [(8, 5, 7), (1024, 300, 383)] {
            let (map, number) = (RefCell::new(IndexMap::new(count)?), index + 3 * count);
            let insert = |number, value| IndexMap::insert(|| map.borrow_mut(), number, value);
            insert(number, 'a')?;
            assert_eq!(insert(index, 'b'), Err(EEXIST));

            let mut map = map.borrow_mut();
            assert_eq!(map.indices(), 0..=last);
            assert!(map.get_mut(index).is_none() && map.remove(index).is_none());
            assert_eq!(map.at_index(index), Some(&mut 'a'));
            assert_eq!(map.remove(number), Some('a'));
            assert_eq!(map.get_mut(number), None);
        }
        Ok(())
    }
}
