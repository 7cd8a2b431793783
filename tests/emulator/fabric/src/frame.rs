// SPDX-License-Identifier: GPL-2.0

//! What crosses a cable.

use std::sync::{Arc, Mutex, PoisonError};

/// A packet on a cable.
#[derive(Debug)]
pub struct Frame {
    /// The packet as it is on the wire.
    pub bytes: Vec<u8>,
    pub(crate) trail: Trail,
}

impl From<Vec<u8>> for Frame {
    fn from(bytes: Vec<u8>) -> Self {
        let trail = Trail::default();
        Self { bytes, trail }
    }
}

/// The switches that a packet, or any copy of it, has passed.
///
/// A packet has no hop count within a subnet, so on real links it circles in a forwarding loop
/// until congestion ends it. Links here are never congested. A mere limit on hops would still let
/// the copies of a multicast grow exponentially.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trail(Option<Arc<Mutex<Vec<u64>>>>);

impl Trail {
    /// Adds the switch with this GUID, and says whether it is new.
    pub fn visit(&mut self, guid: u64) -> bool {
        let shared = self.0.get_or_insert_with(Arc::default);
        let mut passed = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !passed.contains(&guid);
        if is_new {
            passed.push(guid);
        }
        is_new
    }
}
