// SPDX-License-Identifier: GPL-2.0

//! Which WQEs of an SRQ are free, and in what order the card will use them.

use kernel::prelude::*;

use super::ledger::Posted;

#[derive(Clone, Copy)]
enum Slot {
    /// Free, with this WQE behind it.
    Free(u32),
    /// Free, with nothing behind it.
    Last,
    /// Holding a request.
    Posted(Posted),
}

/// A first-in, first-out list of free WQEs.
///
/// Requests complete in any order, so the order of the list changes. It is kept here and only
/// mirrored into the WQEs, where the card could damage it. The last WQE is never handed out: each
/// posted one must already name its successor.
pub(super) struct FreeList {
    slots: KVVec<Slot>,
    first: u32,
    last: u32,
}

/// The first free WQE, for a request that may yet be refused.
pub(super) struct Vacancy<'a> {
    pub(super) index: u32,
    next: u32,
    slot: &'a mut Slot,
    first: &'a mut u32,
}

impl Vacancy<'_> {
    /// Gives the WQE to `request`.
    #[inline(always)]
    pub(super) fn fill(self, request: Posted) {
        *self.slot = Slot::Posted(request);
        *self.first = self.next;
    }
}

impl FreeList {
    /// All of `depth` WQEs, at least one, in order.
    pub(super) fn new(depth: u32) -> Result<Self> {
        let mut slots = KVVec::with_capacity(depth as usize, GFP_KERNEL)?;
        for next in 1..depth {
            slots.push(Slot::Free(next), GFP_KERNEL)?;
        }
        slots.push(Slot::Last, GFP_KERNEL)?;
        Ok(Self {
            slots,
            first: 0,
            last: depth.saturating_sub(1),
        })
    }

    /// The WQE that the next request gets, unless the list is down to its last.
    #[inline(always)]
    pub(super) fn vacancy(&mut self) -> Option<Vacancy<'_>> {
        let slot = self.slots.get_mut(self.first as usize)?;
        let Slot::Free(next) = *slot else {
            return None;
        };
        Some(Vacancy {
            index: self.first,
            next,
            slot,
            first: &mut self.first,
        })
    }

    /// Frees WQE `index`, if it holds a request. Gives that request, and the WQE that
    /// `index` now follows.
    #[inline(always)]
    pub(super) fn give_back(&mut self, index: u32) -> Option<(Posted, u32)> {
        let slot = self.slots.get_mut(index as usize)?;
        let Slot::Posted(request) = *slot else {
            return None;
        };
        *slot = Slot::Last;
        let before = core::mem::replace(&mut self.last, index);
        *self.slots.get_mut(before as usize)? = Slot::Free(index);
        Some((request, before))
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_free_list)]
mod tests {
    use super::*;
    use crate::sys::random::Random;

    #[test]
    fn any_order_loses_no_wqe_and_doubles_none() -> Result {
        const DEPTH: u32 = 9;
        let mut list = FreeList::new(DEPTH)?;
        let mut held = [None; DEPTH as usize + 1];
        // The card's view: where each WQE's link points, and which WQE it uses next.
        let mut links: [u32; DEPTH as usize] = core::array::from_fn(|index| index as u32 + 1);
        let mut next = 0;

        let mut random = Random::new(4);
        for id in 0..4000 {
            if random.below(3) == 0 {
                let full = held.iter().flatten().count() == DEPTH as usize - 1;
                let vacancy = list.vacancy();
                assert_eq!(vacancy.as_ref().map(|it| it.index), (!full).then_some(next));
                if let Some(vacancy) = vacancy {
                    vacancy.fill(Posted { id, room: 0 });
                    assert_eq!(held[next as usize].replace(id), None);
                    next = links[next as usize];
                }
            } else {
                let index = random.below(DEPTH + 1);
                let freed = list.give_back(index);
                assert_eq!(
                    freed.map(|(request, _)| request.id),
                    held[index as usize].take()
                );
                if let Some((_, before)) = freed {
                    links[before as usize] = index;
                }
            }
        }
        Ok(())
    }
}
