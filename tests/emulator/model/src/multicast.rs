// SPDX-License-Identifier: GPL-2.0

//! The multicast group table: a hash table with chains, which software maintains.

use fabric::Gid;

use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request, Status},
    layout::{mgm, mgm_qp, query_dev_lim::NUM_RSVD_MCGS},
    liberty::Liberty,
    report::Rule,
};

const JUNK: u8 = 0x5b;

fn gid_of(entry: &[u8]) -> u128 {
    (u128::from(mgm::MGID_H.get64(entry)) << 64) | u128::from(mgm::MGID_L.get64(entry))
}

/// The members of a group. The list ends at the first word that is not in use.
fn members(entry: &[u8]) -> impl Iterator<Item = u32> + '_ {
    let words = entry[mgm::SIZE..].chunks(mgm_qp::SIZE);
    words
        .take_while(|word| mgm_qp::QI.is_set(word))
        .map(|word| mgm_qp::QPN.get(word))
}

impl Card {
    /// The exclusive or of a GID's 16-bit words. The real function is not public, and this one
    /// lets a test make groups collide. It avoids the firmware's own entries.
    fn hash(&self, gid: u128) -> u32 {
        let folded = (0..8).fold(0, |hash, word| hash ^ (gid >> (16 * word)) as u16);
        let size = self.hca.profile.hash_size;
        (u32::from(folded) % size).max(self.variant.limit(NUM_RSVD_MCGS) % size)
    }

    fn group(&self, index: u32) -> Result<Vec<u8>, Refusal> {
        let table = self.hca.profile.groups;
        if table.index(index) != index {
            let text = format!("there is no entry {index:#x}");
            return Err(Refusal::breach(Status::BadIndex, Rule::Multicast, text));
        }
        let mut entry = vec![0; table.entry as usize];
        self.context_read(table.address(index), &mut entry)?;
        Ok(entry)
    }

    /// The entries of the chain from `head`. A chain that loops is cut short.
    fn chain(&self, head: u32) -> impl Iterator<Item = Vec<u8>> + '_ {
        std::iter::successors(self.group(head).ok(), |entry| {
            let next = mgm::NEXT_GID_INDEX.get(entry);
            (next != 0).then(|| self.group(next).ok())?
        })
        .take(1 << self.hca.profile.groups.log_size)
    }

    pub fn group_members(&self, gid: Gid) -> Vec<u32> {
        let gid = u128::from_be_bytes(gid);
        let found = self
            .chain(self.hash(gid))
            .find(|entry| gid_of(entry) == gid);
        found.map_or_else(Vec::new, |entry| members(&entry).collect())
    }

    /// How many groups have members.
    pub fn count_groups(&self) -> usize {
        let entries = (0..self.hca.profile.hash_size).flat_map(|head| self.chain(head));
        entries
            .filter(|entry| members(entry).next().is_some())
            .count()
    }

    pub fn mgid_hash(&mut self, request: &Request) -> Outcome {
        let hash = self.hash(u128::from_be_bytes(request.context()));
        let junk = self.junk(Liberty::JunkAnswers).unwrap_or(0);
        Ok(Reply::Immediate((junk << u16::BITS) | u64::from(hash)))
    }

    pub fn read_mgm(&mut self, request: &Request) -> Outcome {
        let index = request.modifier;
        let mut entry = self.group(index)?;
        let fresh = index < self.hca.profile.hash_size && !self.hca.written_groups.contains(&index);
        if fresh && self.takes(Liberty::DirtyBuckets) {
            self.soil_bucket(&mut entry);
        }
        if self.takes(Liberty::JunkAnswers) {
            mgm::LAYOUT.soil(&mut entry, || self.liberties.dice.u8(..));
        }
        Ok(Reply::Mailbox(entry))
    }

    /// The C driver keeps all of an empty bucket but its GID. It believes a member's valid bit, and
    /// follows the link when the group ends, so that has to name an unused entry outside the hash.
    /// Even then it cannot add a second group, so only a test that asks gets a link.
    fn soil_bucket(&self, entry: &mut [u8]) {
        let last = self.hca.profile.groups.index(u32::MAX);
        let unused = last >= self.hca.profile.hash_size && !self.hca.written_groups.contains(&last);
        entry.fill(JUNK);
        mgm::MGID_H.set(entry, 0u64);
        mgm::MGID_L.set(entry, 0u64);
        let linked = unused && self.is_asked_for(Liberty::DirtyBuckets);
        mgm::NEXT_GID_INDEX.set(entry, if linked { last } else { 0 });
        for word in entry[mgm::SIZE..].chunks_mut(mgm_qp::SIZE) {
            mgm_qp::QI.set(word, false);
        }
    }

    pub fn write_mgm(&mut self, request: &Request) -> Outcome {
        let (index, entry) = (request.modifier, &request.input);
        self.group(index)?;
        let (table, heads) = (self.hca.profile.groups, self.hca.profile.hash_size);
        let (gid, next) = (gid_of(entry), mgm::NEXT_GID_INDEX.get(entry));
        if index < heads && gid != 0 && self.hash(gid) != index {
            let text = format!("group {gid:032x} does not hash to {index:#x}");
            return Err(Refusal::bad_parameter(Rule::Multicast, text));
        }
        if next != 0 && (next < heads || table.index(next) != next || next == index) {
            let text = format!("entry {index:#x} cannot be followed by {next:#x}");
            return Err(Refusal::bad_parameter(Rule::Multicast, text));
        }
        self.context_write(table.address(index), entry)?;
        self.hca.written_groups.insert(index);
        Ok(Reply::None)
    }
}
