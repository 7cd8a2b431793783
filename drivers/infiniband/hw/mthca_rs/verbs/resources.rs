// SPDX-License-Identifier: GPL-2.0

//! The PD numbers and keys that belong to user contexts.
//!
//! A process names the memory of its rings by PD number and key. Unchecked, those could make the
//! card write completions into the memory of another process, or of the kernel.

use kernel::{
    new_spinlock,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        SpinLock, //
    },
};

use crate::{
    allocator::index_map::IndexMap,
    hw::key::KeyFormat, //
};

/// Values by number, each for as long as its [`Entry`] lives. The lock is a leaf.
struct Table<V: Unpin>(Arc<SpinLock<IndexMap<V>>>);

/// Keeps a number in its table. Drop it before the number is freed.
pub(super) struct Entry<V: Unpin> {
    table: Table<V>,
    number: u32,
}

impl<V: Clone + Unpin> Table<V> {
    fn new(count: u32) -> Result<Self> {
        Arc::pin_init(new_spinlock!(IndexMap::new(count)?), GFP_KERNEL).map(Self)
    }

    fn insert(&self, number: u32, value: V) -> Result<Entry<V>> {
        IndexMap::insert(|| self.0.lock(), number, value)?;
        Ok(Entry {
            table: Self(self.0.clone()),
            number,
        })
    }

    fn get(&self, number: u32) -> Option<V> {
        self.0.lock().get_mut(number).cloned()
    }
}

impl<V: Unpin> Drop for Entry<V> {
    fn drop(&mut self) {
        // Dropping a PD may sleep, so that comes after the unlocking.
        let _value = self.table.0.lock().remove(self.number);
    }
}

/// Stands for one context, and never for another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Owner(u64);

/// What the contexts of one card own. `P` is a PD.
pub(super) struct Resources<P: Unpin> {
    owners: Atomic<u64>,
    pds: Table<(Owner, P)>,
    /// The PD number of each region, by the key in its MPT entry.
    keys: Table<u32>,
    format: KeyFormat,
}

impl<P: Clone + Unpin> Resources<P> {
    /// Starts empty, for tables of so many `pds` and `mpts`.
    pub(super) fn new(pds: u32, mpts: u32, format: KeyFormat) -> Result<Self> {
        Ok(Self {
            owners: Atomic::new(0),
            pds: Table::new(pds)?,
            keys: Table::new(mpts)?,
            format,
        })
    }

    pub(super) fn new_owner(&self) -> Owner {
        Owner(self.owners.fetch_add(1, Relaxed))
    }

    pub(super) fn add_pd(&self, owner: Owner, number: u32, pd: P) -> Result<Entry<(Owner, P)>> {
        self.pds.insert(number, (owner, pd))
    }

    pub(super) fn add_key(&self, pd_number: u32, key: u32) -> Result<Entry<u32>> {
        self.keys.insert(self.format.entry_key_of(key), pd_number)
    }

    /// Finds a PD of `owner`, or fails with `EINVAL`.
    ///
    /// An object whose context names the PD must keep the result. The card compares PD numbers on
    /// each access, which protects other processes for as long as none of them gets this number.
    pub(super) fn pd(&self, owner: Owner, number: u32) -> Result<P> {
        let found = self.pds.get(number).filter(|(its, _)| *its == owner);
        found.map(|(_, pd)| pd).ok_or(EINVAL)
    }

    /// Fails with `EINVAL` unless `key` names a process's region in that PD, which must be one that
    /// the caller's context holds.
    pub(super) fn check_key(&self, pd_number: u32, key: u32) -> Result {
        if self.keys.get(self.format.entry_key_of(key)) != Some(pd_number) {
            return Err(EINVAL);
        }
        Ok(())
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_resources)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    #[test]
    fn a_pd_is_known_only_to_its_context_and_while_it_lives() -> Result {
        let all = Resources::new(16, 16, KeyFormat::Plain)?;
        let (ours, theirs) = (all.new_owner(), all.new_owner());
        let entry = all.add_pd(ours, 7, 'a')?;
        assert_eq!(all.pd(ours, 7), Ok('a'));
        assert_eq!(all.pd(ours, 8), Err(EINVAL));
        assert_eq!(all.pd(theirs, 7), Err(EINVAL));
        drop(entry);
        assert_eq!(all.pd(ours, 7), Err(EINVAL));
        Ok(())
    }

    #[test]
    fn a_key_passes_only_with_its_own_pd_and_while_it_lives() -> Result {
        const KEYS: u32 = 16;
        const PDS: u32 = 3;

        let mut random = Random::new(1);
        for format in [KeyFormat::Plain, KeyFormat::Rotated, KeyFormat::Sinai] {
            let all = Resources::<()>::new(4, KEYS, format)?;
            let mut regions: [Option<(u32, Entry<u32>)>; KEYS as usize] = Default::default();
            for _ in 0..rounds(500) {
                let (index, pd) = (random.below(KEYS), random.below(PDS));
                let (key, region) = (format.key(index), &mut regions[index as usize]);
                let owned = region.as_ref().is_some_and(|(owner, _)| *owner == pd);
                assert_eq!(all.check_key(pd, key).is_ok(), owned);
                assert_eq!(all.check_key(pd, format.key(index + KEYS)), Err(EINVAL));
                if region.take().is_none() {
                    *region = Some((pd, all.add_key(pd, key)?));
                }
            }
        }
        Ok(())
    }
}
