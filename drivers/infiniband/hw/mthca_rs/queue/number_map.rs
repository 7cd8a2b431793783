// SPDX-License-Identifier: GPL-2.0

//! A map from the numbers of QPs, CQs or SRQs to whatever must be found by them.
//!
//! Look-ups come from the poll loop and the interrupt handler, so they take constant time and
//! never allocate. The whole number is the key, so one that the card made up finds nothing.

use core::{
    iter,
    ops::DerefMut, //
};

use kernel::{
    prelude::*,
    task::might_sleep, //
};

use crate::sys::entropy;

/// An open-addressing hash table that is never more than half full.
pub(crate) struct NumberMap<T> {
    /// None, or a power of two.
    slots: KVVec<Option<(u32, T)>>,
    len: usize,
    multiplier: u64,
}

impl<T> NumberMap<T> {
    const MIN_SLOTS: usize = 4;
    /// 2^64 over the golden ratio, which spreads consecutive numbers evenly.
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    /// A process can pick numbers that collide, by keeping only such objects. If a new entry would
    /// be further than this from its home, the map takes a multiplier that nobody knows.
    const MAX_DISTANCE: usize = 128;
    /// The most slots that a scan looks at without letting go of the lock.
    const SLOTS_PER_HOLD: usize = 64;

    /// An empty map, which holds no memory.
    pub(crate) const fn new() -> Self {
        Self {
            slots: KVVec::new(),
            len: 0,
            multiplier: Self::GOLDEN,
        }
    }

    #[inline(always)]
    fn home(&self, number: u32) -> usize {
        (u64::from(number).wrapping_mul(self.multiplier) >> u32::BITS) as usize
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.slots.len().wrapping_sub(1)
    }

    /// The slot that holds `number`, or else the empty one where it belongs.
    #[inline(always)]
    fn probe(&self, number: u32) -> (usize, Option<&T>) {
        let mut index = self.home(number) & self.mask();
        while let Some(Some((key, value))) = self.slots.get(index) {
            if *key == number {
                return (index, Some(value));
            }
            index = index.wrapping_add(1) & self.mask();
        }
        (index, None)
    }

    /// Finds the value of `number`.
    #[inline(always)]
    pub(crate) fn get(&self, number: u32) -> Option<&T> {
        self.probe(number).1
    }

    /// Finds the value of `number`, to change it.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, number: u32) -> Option<&mut T> {
        let (index, _) = self.probe(number);
        self.slots.get_mut(index)?.as_mut().map(|(_, value)| value)
    }

    /// Every value, in no particular order.
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten().map(|(_, value)| value)
    }

    /// Yields what `pick` makes of the entries of the map that `lock` locks.
    ///
    /// May sleep: the lock is released after a few slots, and before each item. If the map changes
    /// meanwhile, any entry may be missed or come twice.
    pub(crate) fn scan<G, R>(
        lock: impl Fn() -> G,
        mut pick: impl FnMut(u32, &mut T) -> Option<R>,
    ) -> impl Iterator<Item = R>
    where
        G: DerefMut<Target = Self>,
    {
        let mut next = 0;
        iter::from_fn(move || loop {
            might_sleep();
            let mut map = lock();
            for _ in 0..Self::SLOTS_PER_HOLD {
                let entry = map.slots.get_mut(next)?.as_mut();
                next += 1;
                if let Some(item) = entry.and_then(|(number, value)| pick(*number, value)) {
                    return Some(item);
                }
            }
        })
    }

    /// Takes `number` out of the map.
    pub(crate) fn remove(&mut self, number: u32) -> Option<T> {
        let (mut hole, _) = self.probe(number);
        let (_, value) = self.slots.get_mut(hole)?.take()?;
        self.len -= 1;

        // Pull back each later entry whose search would now stop at the hole.
        let mask = self.mask();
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
        index.wrapping_sub(self.home(number)) & self.mask()
    }

    /// Moves the entries into the empty slots `spare`, and leaves the old ones there.
    fn move_to(&mut self, spare: &mut KVVec<Option<(u32, T)>>) {
        core::mem::swap(spare, &mut self.slots);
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
                let crowded = map.distance(number, index) > Self::MAX_DISTANCE;
                let wanted = match (map.has_room(), crowded) {
                    (true, false) => {
                        map.slots[index] = Some((number, value));
                        map.len += 1;
                        return Ok(());
                    }
                    (true, true) => map.slots.len(),
                    (false, _) => Self::MIN_SLOTS.max(map.slots.len() * 2),
                };
                if let Some(spare) = spare.as_mut().filter(|it| it.len() == wanted) {
                    if crowded {
                        map.multiplier = entropy::secret() | 1;
                    }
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
    use core::cell::Cell;

    use kernel::new_spinlock_irq;

    use super::*;
    use crate::sys::random::Random;

    #[test]
    fn empty_map_finds_nothing() {
        let mut map = NumberMap::<u32>::new();
        assert_eq!(map.get(0), None);
        assert_eq!(map.remove(0), None);
    }

    #[test]
    fn scan_sees_each_entry_once_and_few_in_one_hold() -> Result {
        const COUNT: u32 = 1000;
        let map = KBox::pin_init(new_spinlock_irq!(NumberMap::new()), GFP_KERNEL)?;
        for number in 0..COUNT {
            NumberMap::insert(|| map.lock(), number, 0)?;
        }

        let (in_this_hold, mut most) = (Cell::new(0), 0);
        let lock = || {
            in_this_hold.set(0);
            map.lock()
        };
        let picked = NumberMap::scan(lock, |number, visits| {
            *visits += 1;
            in_this_hold.set(in_this_hold.get() + 1);
            most = most.max(in_this_hold.get());
            (number % 400 == 1).then_some(number)
        });
        let mut sum = 0;
        for number in picked {
            let is_free = map.try_lock().is_some();
            assert!(is_free);
            sum += number;
        }

        assert_eq!(sum, 1 + 401 + 801);
        assert!(most <= 64);
        let seen_once = map.lock().values().filter(|&&visits| visits == 1).count();
        assert_eq!(seen_once, COUNT as usize);
        Ok(())
    }

    #[test]
    fn numbers_chosen_to_collide_stay_near_their_homes() -> Result {
        const COUNT: usize = 1000;
        let public = NumberMap::<()>::new();
        let map = KBox::pin_init(new_spinlock_irq!(NumberMap::new()), GFP_KERNEL)?;
        let chosen = (0..).filter(|&it| public.home(it) % 2048 < 16).take(COUNT);
        for number in chosen.clone() {
            NumberMap::insert(|| map.lock(), number, ())?;
        }

        let distances = chosen.filter_map(|number| {
            let map = map.lock();
            let (index, found) = map.probe(number);
            found.map(|()| map.distance(number, index))
        });
        let (found, total) = distances.fold((0, 0), |(n, sum), it| (n + 1, sum + it));
        assert_eq!(found, COUNT);
        assert!(total <= COUNT * NumberMap::<()>::MAX_DISTANCE);
        Ok(())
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
            let found = map.lock().get(key(other)).copied();
            assert_eq!(found, expected[other]);
        }
        let count = map.lock().values().count();
        assert_eq!(count, expected.iter().flatten().count());
        Ok(())
    }
}
