// SPDX-License-Identifier: GPL-2.0

//! Multicast groups.
//!
//! The card finds a group by its GID alone, but the core counts a membership for each LID too. It
//! never repeats a detach, and cannot destroy a QP whose count is not zero. So each membership that
//! was granted is remembered here, and its end cannot fail.

use kernel::{
    new_mutex,
    prelude::*,
    rbtree::RBTree,
    sync::Mutex, //
};
use rdma::{
    multicast::MulticastOps,
    port::Gid, //
};

use super::Verbs;

/// A QP's number, and the GID and the LID of its group.
type Membership = (u32, Gid, u16);

/// The memberships that the core has counted.
pub(super) struct Memberships(Pin<KBox<Mutex<RBTree<Membership, ()>>>>);

impl Memberships {
    pub(super) fn new() -> Result<Self> {
        KBox::pin_init(new_mutex!(RBTree::new(), "Memberships"), GFP_KERNEL).map(Self)
    }
}

/// A QP's first membership in the group `gid` or in a later one.
fn first_from(all: &RBTree<Membership, ()>, qpn: u32, gid: &Gid) -> Option<Membership> {
    let found = *all.cursor_lower_bound(&(qpn, *gid, 0))?.current().0;
    (found.0 == qpn).then_some(found)
}

/// One of a QP's memberships in a group.
fn any(all: &RBTree<Membership, ()>, qpn: u32, gid: &Gid) -> Option<Membership> {
    first_from(all, qpn, gid).filter(|found| found.1 == *gid)
}

impl Verbs<'_> {
    /// Ends the memberships of a QP that is being destroyed. Only one that was leaked has any.
    pub(super) fn leave_groups(&self, qpn: u32) {
        let mut all = self.memberships.0.lock();
        while let Some(membership @ (_, gid, _)) = first_from(&all, qpn, &Gid::default()) {
            all.remove(&membership);
            self.expel_unless_member(&all, qpn, &gid);
        }
    }

    fn expel_unless_member(&self, all: &RBTree<Membership, ()>, qpn: u32, gid: &Gid) {
        if any(all, qpn, gid).is_none() {
            self.multicast.expel(gid, qpn);
        }
    }
}

impl MulticastOps for Verbs<'_> {
    fn attach_multicast(&self, qpn: u32, gid: &Gid, lid: u16) -> Result {
        let (mut all, membership) = (self.memberships.0.lock(), (qpn, *gid, lid));
        let old = all.try_create_and_insert(membership, (), GFP_KERNEL)?;
        self.multicast.attach(gid, qpn).inspect_err(|_| {
            if old.is_none() {
                all.remove(&membership);
            }
        })
    }

    fn detach_multicast(&self, qpn: u32, gid: &Gid, lid: u16) -> Result {
        let mut all = self.memberships.0.lock();
        if all.remove(&(qpn, *gid, lid)).is_none() {
            // A consumer in the kernel may leave under another LID than it joined with.
            let Some(other) = any(&all, qpn, gid) else {
                return self.multicast.detach(gid, qpn);
            };
            all.remove(&other);
        }
        self.expel_unless_member(&all, qpn, gid);
        Ok(())
    }
}
