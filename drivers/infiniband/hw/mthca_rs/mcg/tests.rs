// SPDX-License-Identifier: GPL-2.0

//! Multicast chains in a pretended table.

use core::cell::Cell;

use super::*;

const ENTRIES: u32 = 8;
const BUCKETS: u32 = ENTRIES / 2;

/// A table whose hash is the last byte of the address, modulo the buckets.
struct FakeTable {
    entries: KVec<Cell<MgmEntry>>,
    hash_offset: Cell<u32>,
    /// Commands until one fails. Those after it work again.
    fails_in: Cell<Option<u32>>,
}

fn gid(group: u32) -> Gid {
    ((0xff12 << 112) | u128::from(group)).to_be_bytes()
}

impl FakeTable {
    fn new() -> Result<(Self, Chains)> {
        let empty = Cell::new(MgmEntry::default());
        let entries = KVec::from_elem(empty, ENTRIES as usize, GFP_KERNEL)?;
        let table = Self {
            entries,
            hash_offset: Cell::new(0),
            fails_in: Cell::new(None),
        };
        Ok((table, Chains::new(ENTRIES)?))
    }

    fn command(&self) -> Result {
        let left = self.fails_in.get();
        self.fails_in.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) {
            return Err(EBADF);
        }
        Ok(())
    }

    /// Returns one bit for each QP that the card would give a packet for `group`.
    fn receivers(&self, group: u32) -> u64 {
        let mut entry = self.entries[(group % BUCKETS) as usize].get();
        for _ in 0..ENTRIES {
            if entry.gid == gid(group) {
                let members = entry.members.iter().take_while(|&member| member >> 31 == 1);
                return members.map(|member| 1 << (member & 63)).sum();
            }
            if entry.next != 0 {
                entry = self.entries[entry.next as usize].get();
            }
        }
        0
    }
}

impl Table for FakeTable {
    fn hash(&self, gid: Gid) -> Result<u32> {
        self.command()?;
        Ok(u32::from(gid[15]) % BUCKETS + self.hash_offset.get())
    }

    fn read(&self, index: u32) -> Result<MgmEntry> {
        self.command()?;
        Ok(self.entries.get(index as usize).ok_or(EFAULT)?.get())
    }

    fn write(&self, index: u32, entry: &MgmEntry) -> Result {
        self.command()?;
        self.entries.get(index as usize).ok_or(EFAULT)?.set(*entry);
        Ok(())
    }
}

#[kunit_tests(mthca_multicast)]
mod suite {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    #[test]
    fn group_holds_56_members_once_each() -> Result {
        let (table, mut chains) = FakeTable::new()?;
        for qpn in 0..56 {
            assert_eq!(chains.attach(&table, gid(1), qpn), Ok(()));
        }
        assert_eq!(chains.attach(&table, gid(1), 7), Ok(()));
        assert_eq!(chains.attach(&table, gid(1), 56), Err(Refusal::GroupFull));

        assert_eq!(chains.detach(&table, gid(1), 7), Ok(()));
        assert_eq!(chains.detach(&table, gid(1), 7), Err(Refusal::NotAMember));
        assert_eq!(chains.detach(&table, gid(5), 8), Err(Refusal::NotAMember));
        assert_eq!(chains.attach(&table, [0; 16], 8), Err(Refusal::NotAGroup));
        assert_eq!(table.receivers(1), (1 << 56) - 1 - (1 << 7));
        Ok(())
    }

    #[test]
    fn chain_fills_and_empties_from_any_place() -> Result {
        let (table, mut chains) = FakeTable::new()?;
        // The bucket, the middle, the end, and the bucket until it is alone.
        let order = [0, 8, 16, 4, 12];
        for _ in 0..2 {
            for group in [0, 4, 8, 12, 16] {
                assert_eq!(chains.attach(&table, gid(group), group), Ok(()));
            }
            assert_eq!(chains.attach(&table, gid(20), 20), Err(Refusal::TableFull));
            assert_eq!(chains.groups, 5);

            for (gone, group) in order.into_iter().enumerate() {
                assert_eq!(chains.detach(&table, gid(group), group), Ok(()));
                assert_eq!(table.receivers(group), 0);
                assert!(order[gone + 1..]
                    .iter()
                    .all(|&left| table.receivers(left) == 1 << left));
            }
            assert_eq!((chains.groups, chains.overflow.used()), (0, 0));
        }
        Ok(())
    }

    #[test]
    fn empty_bucket_needs_only_a_zero_address() -> Result {
        let (mut table, mut chains) = FakeTable::new()?;
        let junk = table.entries[1].get_mut();
        junk.next = 0x12_3456;
        junk.members.fill(u32::MAX);

        assert_eq!(chains.detach(&table, gid(1), 2), Err(Refusal::NotAMember));
        assert_eq!(chains.attach(&table, gid(1), 2), Ok(()));
        assert_eq!(chains.attach(&table, gid(5), 3), Ok(()));
        assert_eq!((table.receivers(1), table.receivers(5)), (1 << 2, 1 << 3));
        Ok(())
    }

    #[test]
    fn corrupt_table_is_refused() -> Result {
        let (mut table, mut chains) = FakeTable::new()?;
        assert_eq!(chains.attach(&table, gid(0), 1), Ok(()));
        assert_eq!(chains.attach(&table, gid(4), 1), Ok(()));

        // A circle, a link to a bucket, to a free entry, and out of the table.
        for next in [4, 1, 5, 1 << 25] {
            table.entries[4].get_mut().next = next;
            assert_eq!(chains.attach(&table, gid(8), 1), Err(Refusal::Corrupt));
            assert_eq!(chains.detach(&table, gid(4), 1), Err(Refusal::Corrupt));
        }
        table.entries[4].set(MgmEntry::default());
        assert_eq!(chains.attach(&table, gid(8), 1), Err(Refusal::Corrupt));
        table.hash_offset.set(BUCKETS);
        assert_eq!(chains.attach(&table, gid(1), 1), Err(Refusal::Corrupt));
        Ok(())
    }

    #[test]
    fn membership_follows_the_results_even_when_commands_fail() -> Result {
        const GROUPS: u32 = 10;
        let (table, mut chains) = FakeTable::new()?;
        let mut random = Random::new(2);
        let mut members = [0u64; GROUPS as usize];

        for _ in 0..rounds(600) {
            let (group, qpn) = (random.below(GROUPS), random.below(2));
            let faulty = random.below(4) == 0;
            table.fails_in.set(faulty.then(|| random.below(7)));
            let expected = &mut members[group as usize];

            let join = random.below(2) == 0;
            let outcome = match join {
                true => chains.attach(&table, gid(group), qpn),
                false => chains.detach(&table, gid(group), qpn),
            };
            match outcome {
                Ok(()) if join => *expected |= 1 << qpn,
                Ok(()) => *expected ^= 1 << qpn,
                Err(Refusal::NotAMember) => assert_eq!(*expected & (1 << qpn), 0),
                Err(Refusal::TableFull) => assert_eq!(chains.overflow.used(), BUCKETS),
                Err(refusal) => assert!(faulty && refusal == Refusal::Command(EBADF)),
            }
            assert!((0..GROUPS).map(|group| table.receivers(group)).eq(members));
        }
        Ok(())
    }

    #[test]
    fn any_table_is_walked_in_a_few_commands() -> Result {
        const MOST_COMMANDS: u32 = 2 * ENTRIES;
        let (table, mut chains) = FakeTable::new()?;
        let mut random = Random::new(3);

        for _ in 0..rounds(1000) {
            if random.below(8) == 0 {
                let cell = &table.entries[random.below(ENTRIES) as usize];
                let mut entry = cell.get();
                match random.below(4) {
                    0 => entry.next = random.below(2 * ENTRIES),
                    1 => entry.gid = random.maybe(|it| gid(it.below(16))).unwrap_or_default(),
                    2 => entry.members[random.below(3) as usize] = random.u32(),
                    _ => entry.members.fill(random.u32()),
                }
                cell.set(entry);
            }
            table.fails_in.set(Some(MOST_COMMANDS));
            let (group, qpn) = (gid(random.below(16)), random.below(2));
            let outcome = match random.bool() {
                true => chains.attach(&table, group, qpn),
                false => chains.detach(&table, group, qpn),
            };
            assert!(!matches!(outcome, Err(Refusal::Command(_))));
            assert!(chains.overflow.used() <= BUCKETS);
        }
        Ok(())
    }
}
