// SPDX-License-Identifier: GPL-2.0

//! The device's identity, limits and sysfs files.

use kernel::{
    fmt,
    new_mutex,
    prelude::*,
    str::BStr,
    sync::Mutex, //
};
use rdma::{
    device::{
        Attributes,
        Capabilities,
        Capability,
        DeviceOps,
        Identity,
        NodeDescription, //
    },
    port::TableLengths,
    sysfs::Attribute, //
};

use super::Verbs;
use crate::{
    counters,
    hca::Hca,
    hw::{
        limits::Features,
        mgm::QPS_PER_GROUP, //
    },
    smp::{
        self,
        attribute,
        NodeInfo, //
    },
};

/// The port to ask about the whole node.
const FIRST_PORT: u8 = 1;

/// The card as a node of the subnet.
pub(super) struct Node {
    guid: u64,
    revision: u32,
    /// The firmware's own description cannot be changed, so the driver answers with this one.
    description: Pin<KBox<Mutex<NodeDescription>>>,
}

impl Node {
    /// Asks the firmware, also for the `description` if there is none.
    pub(super) fn query(hca: &Hca<'_>, description: Option<NodeDescription>) -> Result<Self> {
        let firmwares = || smp::get(hca, FIRST_PORT, attribute::NODE_DESCRIPTION, 0);
        let description = description.map_or_else(firmwares, Ok)?;
        let info = node_info(hca)?;
        Ok(Self {
            guid: info.node_guid,
            revision: hca.identity.revision.unwrap_or(info.revision),
            description: KBox::pin_init(new_mutex!(description), GFP_KERNEL)?,
        })
    }

    pub(super) fn description(&self) -> NodeDescription {
        *self.description.lock()
    }
}

fn node_info(hca: &Hca<'_>) -> Result<NodeInfo> {
    smp::get(hca, FIRST_PORT, attribute::NODE_INFO, 0).map(|payload| smp::parse(&payload))
}

fn table_lengths(hca: &Hca<'_>) -> TableLengths {
    let limits = &hca.limits;
    TableLengths {
        gids: limits.gid_table_len.try_into().unwrap_or(u16::MAX),
        pkeys: limits.pkey_table_len.try_into().unwrap_or(u16::MAX),
    }
}

fn capabilities(features: &Features) -> Capabilities {
    let always = Capability::ChangePort
        | Capability::PortActiveEvent
        | Capability::SystemImageGuid
        | Capability::RnrNak;
    [
        (features.bad_pkey_counter, Capability::BadPkeyCounter),
        (features.bad_qkey_counter, Capability::BadQkeyCounter),
        (features.raw_multicast, Capability::RawMulticast),
        (features.path_migration, Capability::PathMigration),
        (features.av_port_check, Capability::AhPortCheck),
        (features.ip_checksum, Capability::DatagramChecksum),
    ]
    .into_iter()
    .filter(|&(present, _)| present)
    .fold(always, |all, (_, capability)| all | capability)
}

impl<'a> Verbs<'a> {
    pub(super) const SYSFS_FILES: &'a [Attribute<Self>] = &[
        Attribute {
            name: c"hw_rev",
            show: |verbs, text| writeln!(text, "{:x}", verbs.node.revision),
        },
        Attribute {
            name: c"hca_type",
            show: |verbs, text| writeln!(text, "{}", verbs.hca.identity.chip.hca_type()),
        },
        Attribute {
            name: c"board_id",
            show: |verbs, text| {
                let id = BStr::from_bytes(verbs.hca.identity.board_id.as_bytes());
                text.write_fmt(fmt!("{}\n", id))
            },
        },
    ];
}

impl DeviceOps for Verbs<'_> {
    const COUNTERS: &'static [&'static CStr] = counters::NAMES;

    #[inline]
    fn identity(&self) -> Identity {
        let limits = &self.hca.limits;
        Identity {
            node_guid: self.node.guid,
            node_description: self.node.description(),
            ports: limits.num_ports,
            tables: table_lengths(&self.hca),
            completion_vectors: self.completion_vectors,
            srq: limits.features.srq,
        }
    }

    fn query_device(&self) -> Result<Attributes> {
        let info = node_info(&self.hca)?;
        let (limits, profile) = (&self.hca.limits, &self.hca.profile);
        let max_qps = profile.qps.count.saturating_sub(limits.qps.reserved);
        Ok(Attributes {
            firmware_version: self.hca.identity.firmware.packed(),
            system_image_guid: info.system_image_guid,
            vendor_id: info.vendor_id,
            part_id: info.device_id.into(),
            hardware_version: info.revision,
            capabilities: capabilities(&limits.features),
            atomics: limits.features.atomics,
            max_mr_size: u64::MAX,
            page_sizes: limits.page_size_cap.into(),
            max_qps,
            max_qp_requests: limits.max_wqes,
            max_sges: limits.max_sg,
            max_cqs: profile.cqs.count.saturating_sub(limits.cqs.reserved),
            max_cq_entries: limits.max_cqes,
            max_mrs: profile.mpts.count.saturating_sub(limits.mpts.reserved),
            max_pds: profile.num_pds.saturating_sub(limits.pds.reserved),
            max_responder_depth: profile.rdb_per_qp,
            max_responder_total: profile.rdb_per_qp.saturating_mul(max_qps),
            max_initiator_depth: limits.max_qp_init_rdma,
            max_srqs: profile.srqs.count.saturating_sub(limits.srqs.reserved),
            max_srq_requests: limits.max_srq_wqes,
            max_srq_sges: limits.max_srq_sge,
            max_groups: profile.multicast.count,
            max_group_members: QPS_PER_GROUP as u32,
            max_pkeys: table_lengths(&self.hca).pkeys,
            ack_delay: limits.local_ca_ack_delay,
        })
    }

    #[inline]
    fn firmware_version(&self, text: &mut dyn fmt::Write) -> fmt::Result {
        text.write_fmt(fmt!("{}", self.hca.identity.firmware))
    }

    #[inline]
    fn set_node_description(&self, description: &NodeDescription) -> Result {
        *self.node.description.lock() = *description;
        Ok(())
    }

    /// `rdma statistic` shows only the counters of ports, so each port has those of the card.
    #[inline]
    fn read_counters(&self, _port: u8, values: &mut [u64]) {
        for (value, count) in values.iter_mut().zip(self.hca.counters().values()) {
            *value = count;
        }
    }
}
