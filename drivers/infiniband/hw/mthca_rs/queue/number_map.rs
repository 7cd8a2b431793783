// SPDX-License-Identifier: GPL-2.0

//! The map by which a CQ finds its QPs.
//!
//! A look-up in C's xarray would double the cost of a CQE. These take constant time, and the whole
//! number is the key, so one that the card made up finds nothing.

use core::ops::DerefMut;

use kernel::prelude::*;

/// An open-addressing hash table that is never more than half full.
pub(crate) struct NumberMap<T> {
    /// None, or a power of two.
    slots: KVVec<Option<(u32, T)>>,
    /// One less than their number, if there are any.
    mask: usize,
    len: usize,
}

impl<T> NumberMap<T> {
    const MIN_SLOTS: usize = 4;
    /// 2^32 over the golden ratio, which spreads consecutive numbers evenly.
    const GOLDEN: u32 = 0x9e37_79b9;

    /// An empty map, which holds no memory.
    pub(crate) const fn new() -> Self {
        Self {
            slots: KVVec::new(),
            mask: 0,
            len: 0,
        }
    }

    #[inline]
    fn home(&self, number: u32) -> usize {
        number.wrapping_mul(Self::GOLDEN).rotate_left(u16::BITS) as usize
    }

    /// The slot that holds `number`, or else the empty one where it belongs.
    #[inline]
    fn probe(&self, number: u32) -> (usize, Option<&T>) {
        let mut index = self.home(number) & self.mask;
        while let Some(Some((key, value))) = self.slots.get(index) {
            if *key == number {
                return (index, Some(value));
            }
            index = index.wrapping_add(1) & self.mask;
        }
        (index, None)
    }

    /// The value of `number`, unless it is missing or has collided with another.
    #[inline]
    pub(crate) fn get_at_home(&mut self, number: u32) -> Option<&mut T> {
        let home = self.home(number) & self.mask;
        let (key, value) = self.slots.get_mut(home)?.as_mut()?;
        (*key == number).then_some(value)
    }

    /// Finds the value of `number`, to change it.
    #[inline]
    pub(crate) fn get_mut(&mut self, number: u32) -> Option<&mut T> {
        let (index, _) = self.probe(number);
        self.slots.get_mut(index)?.as_mut().map(|(_, value)| value)
    }

    /// Every value, in no particular order.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().flatten().map(|(_, value)| value)
    }

    /// Takes `number` out of the map.
    pub(crate) fn remove(&mut self, number: u32) -> Option<T> {
        let (mut hole, _) = self.probe(number);
        let (_, value) = self.slots.get_mut(hole)?.take()?;
        self.len -= 1;

        // Pull back each later entry whose search would now stop at the hole.
        let mask = self.mask;
        let mut index = (hole + 1) & mask;
        while let Some((key, _)) = &self.slots[index] {
            if self.distance(*key, index) >= index.wrapping_sub(hole) & mask {
                self.slots.swap(hole, index);
                hole = index;
            }
            index = (index + 1) & mask;
        }
        Some(value)
    }

    fn has_room(&self) -> bool {
        self.len < self.slots.len() / 2
    }

    /// How far the slot `index` is from the home of `number`.
    fn distance(&self, number: u32, index: usize) -> usize {
        index.wrapping_sub(self.home(number)) & self.mask
    }

    /// Moves the entries into the empty slots `spare`, and leaves the old ones there.
    fn move_to(&mut self, spare: &mut KVVec<Option<(u32, T)>>) {
        core::mem::swap(spare, &mut self.slots);
        self.mask = self.slots.len() - 1;
        for entry in spare.iter_mut().filter_map(Option::take) {
            let (index, _) = self.probe(entry.0);
            self.slots[index] = Some(entry);
        }
    }

    /// Adds `number` to the map that `lock` locks.
    ///
    /// May sleep: memory is allocated and freed, and a refused `value` dropped, with the lock
    /// released. Fails with `EEXIST` if the number is present.
    pub(crate) fn insert<G>(lock: impl Fn() -> G, number: u32, value: T) -> Result
    where
        G: DerefMut<Target = Self>,
    {
        let mut spare: Option<KVVec<_>> = None;
        loop {
            let wanted = {
                let mut map = lock();
                let (index, None) = map.probe(number) else {
                    return Err(EEXIST);
                };
                if map.has_room() {
                    map.slots[index] = Some((number, value));
                    map.len += 1;
                    return Ok(());
                }
                let wanted = Self::MIN_SLOTS.max(map.slots.len() * 2);
                if let Some(spare) = spare.as_mut().filter(|it| it.len() == wanted) {
                    map.move_to(spare);
                    continue;
                }
                wanted
            };

            let spare = spare.insert(KVVec::with_capacity(wanted, GFP_KERNEL)?);
            for _ in 0..wanted {
                spare.push(None, GFP_KERNEL)?;
            }
        }
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_number_map)]
mod tests {
    use kernel::new_spinlock_irq;

    use super::*;
    use crate::sys::random::Random;

    #[test]
    fn empty_map_finds_nothing() {
        let mut map = NumberMap::<u32>::new();
        assert_eq!(map.get_mut(0), None);
        assert_eq!(map.remove(0), None);
    }

    #[test]
    fn agrees_with_an_array_under_random_use() -> Result {
        const KEYS: usize = 200;
        // Keys differ in their high bits too, as the card's numbers do.
        let key = |slot: usize| (slot as u32 % 50) | (slot as u32 / 50) << 16;

        let map = KBox::pin_init(new_spinlock_irq!(NumberMap::new()), GFP_KERNEL)?;
        let mut expected = KVec::from_elem(None, KEYS, GFP_KERNEL)?;
        let mut random = Random::new(1);
        for step in 0..5000u32 {
            let slot = random.below(KEYS as u32) as usize;
            if random.below(2) == 0 {
                let result = NumberMap::insert(|| map.lock(), key(slot), step);
                assert_eq!(result.is_ok(), expected[slot].is_none());
                expected[slot].get_or_insert(step);
            } else {
                let removed = map.lock().remove(key(slot));
                assert_eq!(removed, expected[slot].take());
            }
            let other = random.below(KEYS as u32) as usize;
            let found = map.lock().get_mut(key(other)).copied();
            assert_eq!(found, expected[other]);
        }
        let count = map.lock().values_mut().count();
        assert_eq!(count, expected.iter().flatten().count());
        Ok(())
    }
}
