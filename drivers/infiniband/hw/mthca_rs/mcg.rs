// SPDX-License-Identifier: GPL-2.0

//! Multicast groups (MCG): which QPs receive each group's packets.
//!
//! The firmware hashes a group's address to a bucket in the first half of the table. Groups that
//! collide are chained from it through entries of the second half.

#[cfg(mthca_kunit)]
mod tests;

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        Arc,
        Mutex, //
    },
};

use crate::{
    allocator::Allocator,
    cmd::{
        Cause,
        Commands,
        MgidHash,
        ReadMgm,
        WriteMgm, //
    },
    hca::Hca,
    hw::mgm::{
        GroupAddress,
        MgmEntry,
        MEMBER_VALID, //
    },
    log::warn_limited, //
};

type Gid = [u8; 16];

/// The address in an empty bucket.
const NO_GROUP: Gid = [0; 16];
/// The link at the end of a chain.
const END: u32 = 0;

/// The table on the card.
trait Table {
    fn hash(&self, gid: Gid) -> Result<u32>;
    fn read(&self, index: u32) -> Result<MgmEntry>;
    fn write(&self, index: u32, entry: &MgmEntry) -> Result;
}

impl Table for Commands<'_> {
    #[inline]
    fn hash(&self, gid: Gid) -> Result<u32> {
        let group = GroupAddress { gid };
        // CAST: The rest of the answer is reserved.
        Ok((self.run(MgidHash { group })? as u16).into())
    }

    fn read(&self, index: u32) -> Result<MgmEntry> {
        Ok(self.run(ReadMgm { index })?)
    }

    #[inline]
    fn write(&self, index: u32, entry: &MgmEntry) -> Result {
        let entry = *entry;
        Ok(self.run(WriteMgm { index, entry })?)
    }
}

/// Why a QP could not join or leave a group.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Refusal {
    /// A command failed, which has been logged.
    Command(Error),
    NotAGroup,
    NotAMember,
    GroupFull,
    TableFull,
    Corrupt,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Command(error)
    }
}

/// Where the search for a group ended.
struct Position {
    index: u32,
    /// The entry that links to this one, unless this is the bucket.
    previous: Option<u32>,
    /// The group's entry, or else an empty bucket or the last entry of the chain.
    entry: MgmEntry,
}

fn member_count(entry: &MgmEntry) -> usize {
    let members = entry.members.iter();
    members.take_while(|&word| word & MEMBER_VALID != 0).count()
}

/// What the host remembers of the table.
struct Chains {
    /// The link of every entry. The card's copy is only ever compared with this one, so it cannot
    /// lead out of the table or round in a circle.
    links: KVVec<u32>,
    buckets: u32,
    overflow: Allocator,
    groups: u32,
}

impl Chains {
    fn new(entries: u32) -> Result<Self> {
        let buckets = entries / 2;
        Ok(Self {
            links: KVVec::from_elem(END, entries as usize, GFP_KERNEL)?,
            buckets,
            overflow: Allocator::new(entries, entries.saturating_sub(1), buckets)?,
            groups: 0,
        })
    }

    fn read(&self, table: &impl Table, index: u32) -> Result<MgmEntry, Refusal> {
        let entry = table.read(index)?;
        let link = *self.links.get(index as usize).ok_or(Refusal::Corrupt)?;
        match entry.gid {
            // A card's memory is not zeroed, so the rest of an empty bucket may be anything.
            NO_GROUP if index < self.buckets && link == END => Ok(MgmEntry::default()),
            NO_GROUP => Err(Refusal::Corrupt),
            _ if entry.next != link => Err(Refusal::Corrupt),
            _ => Ok(entry),
        }
    }

    fn write(&mut self, table: &impl Table, index: u32, entry: &MgmEntry) -> Result<(), Refusal> {
        let link = self.links.get_mut(index as usize).ok_or(Refusal::Corrupt)?;
        table.write(index, entry)?;
        *link = entry.next;
        Ok(())
    }

    fn relink(&mut self, table: &impl Table, index: u32, next: u32) -> Result<(), Refusal> {
        let mut entry = self.read(table, index)?;
        entry.next = next;
        self.write(table, index, &entry)
    }

    fn find(&self, table: &impl Table, gid: Gid) -> Result<Position, Refusal> {
        if gid == NO_GROUP {
            return Err(Refusal::NotAGroup);
        }
        let mut index = table.hash(gid)?;
        if index >= self.buckets {
            return Err(Refusal::Corrupt);
        }
        let mut previous = None;
        loop {
            let entry = self.read(table, index)?;
            if entry.gid == gid || entry.next == END {
                return Ok(Position {
                    index,
                    previous,
                    entry,
                });
            }
            previous = Some(index);
            index = entry.next;
        }
    }

    fn attach(&mut self, table: &impl Table, gid: Gid, qpn: u32) -> Result<(), Refusal> {
        let member = qpn | MEMBER_VALID;
        let Position {
            index, mut entry, ..
        } = self.find(table, gid)?;

        if entry.gid == gid {
            let count = member_count(&entry);
            if entry.members[..count].contains(&member) {
                return Ok(());
            }
            *entry.members.get_mut(count).ok_or(Refusal::GroupFull)? = member;
            return self.write(table, index, &entry);
        }

        let in_bucket = entry.gid == NO_GROUP;
        entry = MgmEntry::default();
        entry.gid = gid;
        entry.members[0] = member;
        if in_bucket {
            self.write(table, index, &entry)?;
        } else {
            let new = self.overflow.alloc().ok_or(Refusal::TableFull)?;
            self.append(table, index, new, &entry)
                .inspect_err(|_| self.overflow.free(new))?;
        }
        self.groups += 1;
        Ok(())
    }

    /// The card follows the chains all the time, so an entry is filled before it is linked.
    fn append(
        &mut self,
        table: &impl Table,
        last: u32,
        new: u32,
        entry: &MgmEntry,
    ) -> Result<(), Refusal> {
        // Firmware has only ever been asked to write an entry that has just been read.
        table.read(new)?;
        self.write(table, new, entry)?;
        self.relink(table, last, new)
    }

    fn detach(&mut self, table: &impl Table, gid: Gid, qpn: u32) -> Result<(), Refusal> {
        let mut found = self.find(table, gid)?;
        let count = member_count(&found.entry);
        let members = &mut found.entry.members[..count];
        let place = members.iter().position(|&word| word == qpn | MEMBER_VALID);
        let place = place.filter(|_| found.entry.gid == gid);

        // The list must have no gap, so its last member fills this one.
        members.swap(place.ok_or(Refusal::NotAMember)?, count - 1);
        members[count - 1] = 0;
        self.write(table, found.index, &found.entry)?;

        // The QP has left whatever happens now. An empty group that cannot be removed does no harm,
        // and goes after its next use.
        if count == 1 && self.remove(table, found).is_ok() {
            self.groups = self.groups.saturating_sub(1);
        }
        Ok(())
    }

    fn remove(&mut self, table: &impl Table, found: Position) -> Result<(), Refusal> {
        let freed = match (found.previous, found.entry.next) {
            (None, END) => return self.write(table, found.index, &MgmEntry::default()),
            // A bucket cannot be unlinked, so its successor moves into it.
            (None, next) => {
                let successor = self.read(table, next)?;
                self.write(table, found.index, &successor)?;
                next
            }
            (Some(previous), next) => {
                self.relink(table, previous, next)?;
                found.index
            }
        };
        self.overflow.free(freed);
        Ok(())
    }
}

/// A card's multicast groups.
#[pin_data]
pub(crate) struct Multicast<'a> {
    #[pin]
    chains: Mutex<Chains>,
    hca: Arc<Hca<'a>>,
}

impl<'a> Multicast<'a> {
    /// Starts with the empty table that INIT_HCA leaves.
    pub(crate) fn new(hca: &Arc<Hca<'a>>) -> Result<Arc<Self>> {
        let table = try_pin_init!(Self {
            chains <- new_mutex!(Chains::new(hca.profile.multicast.count)?),
            hca: hca.clone(),
        });
        Arc::pin_init(table, GFP_KERNEL)
    }

    /// Returns how many groups there are.
    pub(crate) fn used(&self) -> u32 {
        self.chains.lock().groups
    }

    /// Adds a QP to the group `gid`, unless it is a member already.
    pub(crate) fn attach(&self, gid: &Gid, qpn: u32) -> Result {
        let outcome = self.chains.lock().attach(&*self.hca.cmd, *gid, qpn);
        outcome.map_err(|refusal| self.explain(refusal, "join", gid, qpn))
    }

    /// Takes a QP out of the group `gid`.
    pub(crate) fn detach(&self, gid: &Gid, qpn: u32) -> Result {
        let outcome = self.chains.lock().detach(&*self.hca.cmd, *gid, qpn);
        outcome.map_err(|refusal| self.explain(refusal, "leave", gid, qpn))
    }

    /// Takes a known member out of the group `gid`, or else gives the card up.
    ///
    /// For want of host memory the QP stays listed, under a number that its successor will not have.
    pub(crate) fn expel(&self, gid: &Gid, qpn: u32) {
        if self.detach(gid, qpn).is_err_and(|error| error != ENOMEM) {
            self.hca
                .cmd
                .mark_dead(Cause::NotReleased("to end a multicast membership"));
        }
    }

    fn explain(&self, refusal: Refusal, action: &str, gid: &Gid, qpn: u32) -> Error {
        let (error, reason) = match refusal {
            Refusal::Command(error) => return error,
            Refusal::NotAGroup => (EINVAL, "that is not a multicast address"),
            Refusal::NotAMember => (EINVAL, "it is not a member"),
            Refusal::GroupFull => (ENOMEM, "the group is full"),
            Refusal::TableFull => (ENOMEM, "the table is full (see num_mcg)"),
            Refusal::Corrupt => (EIO, "the card's table is corrupt"),
        };
        warn_limited!(
            self.hca.dev(),
            "QP {:#x} cannot {} group {:032x}: {}\n",
            qpn,
            action,
            u128::from_be_bytes(*gid),
            reason
        );
        error
    }
}
