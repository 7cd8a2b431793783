// SPDX-License-Identifier: GPL-2.0

//! The PD numbers and keys that belong to one user context.
//!
//! A process names the memory of its rings by PD number and key. Unchecked, those could make the
//! card write completions into the memory of another process, or of the kernel.

use kernel::{
    new_mutex,
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNode, //
    },
    sync::{
        Arc,
        Mutex, //
    },
};

/// Values by number, each for as long as its [`Entry`] lives.
struct Table<V: Unpin>(Arc<Mutex<RBTree<u32, V>>>);

/// Keeps a number in its table. Drop it before the number is freed.
pub(super) struct Entry<V: Unpin> {
    table: Table<V>,
    number: u32,
}

impl<V: Clone + Unpin> Table<V> {
    fn new() -> Result<Self> {
        Arc::pin_init(new_mutex!(RBTree::new()), GFP_KERNEL).map(Self)
    }

    fn insert(&self, number: u32, value: V) -> Result<Entry<V>> {
        let node = RBTreeNode::new(number, value, GFP_KERNEL)?;
        self.0.lock().insert(node);
        Ok(Entry {
            table: Self(self.0.clone()),
            number,
        })
    }

    fn get(&self, number: u32) -> Option<V> {
        self.0.lock().get(&number).cloned()
    }
}

impl<V: Unpin> Drop for Entry<V> {
    fn drop(&mut self) {
        self.table.0.lock().remove(&self.number);
    }
}

/// What one context owns. `P` is a PD.
pub(super) struct Resources<P: Unpin> {
    pds: Table<P>,
    /// The PD number of each region, by key.
    keys: Table<u32>,
}

impl<P: Clone + Unpin> Resources<P> {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            pds: Table::new()?,
            keys: Table::new()?,
        })
    }

    pub(super) fn add_pd(&self, number: u32, pd: P) -> Result<Entry<P>> {
        self.pds.insert(number, pd)
    }

    pub(super) fn add_key(&self, pd_number: u32, key: u32) -> Result<Entry<u32>> {
        self.keys.insert(key, pd_number)
    }

    /// Finds a PD of this context, or fails with `EINVAL`.
    ///
    /// An object whose context names the PD must keep the result. The card compares PD numbers on
    /// each access, which protects other processes for as long as none of them gets this number.
    pub(super) fn pd(&self, number: u32) -> Result<P> {
        self.pds.get(number).ok_or(EINVAL)
    }

    /// Fails with `EINVAL` unless `key` names a region of this context in that PD.
    pub(super) fn check_key(&self, pd_number: u32, key: u32) -> Result {
        if self.keys.get(key) != Some(pd_number) {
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
        let (ours, theirs) = (Resources::new()?, Resources::<char>::new()?);
        let entry = ours.add_pd(7, 'a')?;
        assert_eq!(ours.pd(7), Ok('a'));
        assert_eq!(ours.pd(8), Err(EINVAL));
        assert_eq!(theirs.pd(7), Err(EINVAL));
        drop(entry);
        assert_eq!(ours.pd(7), Err(EINVAL));
        Ok(())
    }

    #[test]
    fn a_key_passes_only_with_its_own_pd_and_while_it_lives() -> Result {
        const KEYS: u32 = 16;
        const PDS: u32 = 3;

        let mut random = Random::new(1);
        let holdings = Resources::<()>::new()?;
        let mut regions: [Option<(u32, Entry<u32>)>; KEYS as usize] = Default::default();
        for _ in 0..rounds(500) {
            let (key, pd) = (random.below(KEYS), random.below(PDS));
            let region = &mut regions[key as usize];
            let owned = region.as_ref().is_some_and(|(owner, _)| *owner == pd);
            assert_eq!(holdings.check_key(pd, key).is_ok(), owned);
            if region.take().is_none() {
                *region = Some((pd, holdings.add_key(pd, key)?));
            }
        }
        Ok(())
    }
}
