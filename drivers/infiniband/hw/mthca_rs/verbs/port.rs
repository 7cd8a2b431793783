// SPDX-License-Identifier: GPL-2.0

//! Ports.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        Mutex,
        MutexGuard, //
    },
};
use rdma::{
    ah::Path,
    port::{
        Gid,
        PortChange,
        PortOps,
        PortStatus, //
    },
};

use super::{
    tables::Tables,
    Verbs, //
};
use crate::{
    cmd::SetIb,
    hw,
    smp::{
        self,
        PortInfo, //
    },
};

/// The longest message that the specification allows, and the card can send.
const MAX_MESSAGE: u32 = 1 << 31;

/// What the driver remembers of a port.
#[derive(Default)]
pub(super) struct Port {
    pub(super) tables: Tables,
    /// The way to the subnet manager, once one has configured the port.
    pub(super) manager: Option<Path>,
}

/// The card's ports.
///
/// A port's lock is held while a table is read from the firmware, so that forgetting the table
/// after a change cannot be undone by an older answer.
pub(super) struct Ports(KVec<Pin<KBox<Mutex<Port>>>>);

impl Ports {
    pub(super) fn new(count: u8) -> Result<Self> {
        let mut ports = KVec::new();
        for _ in 0..count {
            let port = KBox::pin_init(new_mutex!(Port::default()), GFP_KERNEL)?;
            ports.push(port, GFP_KERNEL)?;
        }
        Ok(Self(ports))
    }

    pub(super) fn lock(&self, port: u8) -> Result<MutexGuard<'_, Port>> {
        let index = usize::from(port).wrapping_sub(1);
        Ok(self.0.get(index).ok_or(EINVAL)?.lock())
    }

    /// Forgets the tables of all ports, since a MAD can name another port than it came in by.
    pub(super) fn forget_tables(&self) {
        for port in &self.0 {
            port.lock().tables = Tables::default();
        }
    }
}

impl PortOps for Verbs<'_> {
    /// A dead card's ports are down. The core asks each device whenever anybody on the host makes a
    /// network namespace, and an error would fail that.
    #[inline]
    fn query_port(&self, port: u8) -> Result<PortStatus> {
        let info = match PortInfo::query(&self.hca, port) {
            Err(EIO) if self.hca.is_dead() => PortInfo::disabled(self.hca.limits.mtu_cap),
            info => info?,
        };
        Ok(PortStatus {
            state: info.state,
            physical_state: info.physical_state,
            max_mtu: info.max_mtu,
            active_mtu: info.active_mtu,
            active_width: info.active_width,
            active_speed: info.active_speed,
            capabilities: info.capabilities,
            max_message: MAX_MESSAGE,
            pkey_violations: info.pkey_violations,
            qkey_violations: info.qkey_violations,
            lid: info.lid,
            lmc: info.lmc,
            sm_lid: info.sm_lid,
            sm_sl: info.sm_sl,
            vl_capability: info.vl_capability,
            subnet_timeout: info.subnet_timeout,
            init_type_reply: info.init_type_reply,
        })
    }

    fn modify_port(&self, port: u8, change: PortChange) -> Result {
        // The firmware takes a whole mask, so two changes must not interleave.
        let _port = self.ports.lock(port)?;
        let present = PortInfo::query(&self.hca, port)?.capabilities;
        let change = hw::setup::PortChange {
            reset_qkey_violations: change.reset_qkey_violations,
            capabilities: (present | change.set_capabilities) & !change.clear_capabilities,
        };
        Ok(self.hca.cmd.run(SetIb { port, change })?)
    }

    fn query_gid(&self, port: u8, index: u16) -> Result<Gid> {
        let get = |attribute, modifier| smp::get(&self.hca, port, attribute, modifier);
        self.ports.lock(port)?.tables.gid(port, index, get)
    }

    fn query_pkey(&self, port: u8, index: u16) -> Result<u16> {
        let get = |attribute, modifier| smp::get(&self.hca, port, attribute, modifier);
        self.ports.lock(port)?.tables.pkey(index, get)
    }
}
