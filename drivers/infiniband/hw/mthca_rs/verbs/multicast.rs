// SPDX-License-Identifier: GPL-2.0

//! Multicast groups. The card finds a group by its GID alone.

use kernel::prelude::*;
use rdma::{
    multicast::MulticastOps,
    port::Gid, //
};

use super::Verbs;
use crate::family::Family;

impl<F: Family> MulticastOps for Verbs<F> {
    fn attach_multicast(&self, qpn: u32, gid: &Gid, _lid: u16) -> Result {
        self.hca.attach(gid, qpn)
    }

    fn detach_multicast(&self, qpn: u32, gid: &Gid, _lid: u16) -> Result {
        self.hca.detach(gid, qpn)
    }
}
