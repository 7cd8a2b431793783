// SPDX-License-Identifier: GPL-2.0

//! The device as a whole.

use core::slice;

use kernel::{
    error::to_result,
    fmt,
    impl_flags,
    prelude::*,
    str::NullTerminatedFormatter, //
};

use crate::{
    bindings,
    object::errno,
    port::TableLengths,
    registration::{
        provider,
        store_node_description, //
    },
    Data, //
};

#[cfg(not(rdma_no_deprecated))]
#[allow(deprecated)]
pub use crate::deprecated::{
    DriverId,
    UserAbi, //
};
pub use crate::{
    options::{
        Options,
        UserLibrary, //
    },
    registration::Registration,
};

/// The text that names a node to the subnet. It need not end in a NUL.
pub type NodeDescription = [u8; bindings::IB_DEVICE_NODE_DESC_MAX as usize];

/// Operations on an InfiniBand channel adapter.
pub trait DeviceOps: Data + Sized {
    /// The names of each port's counters.
    const COUNTERS: &'static [&'static CStr] = &[];

    /// Returns what the core must know before registration.
    fn identity(&self) -> Identity;

    /// Returns the device's limits and capabilities.
    fn query_device(&self) -> Result<Attributes>;

    /// Writes the firmware version as text.
    #[doc(alias = "get_dev_fw_str")]
    fn firmware_version(&self, _text: &mut dyn fmt::Write) -> fmt::Result {
        Ok(())
    }

    /// Changes the node description.
    #[doc(alias = "modify_device")]
    fn set_node_description(&self, _description: &NodeDescription) -> Result {
        Err(EOPNOTSUPP)
    }

    /// Reads the counters of a port, in the order of [`Self::COUNTERS`].
    #[doc(alias = "get_hw_stats")]
    fn read_counters(&self, _port: u8, _values: &mut [u64]) {}

    #[cfg(not(rdma_no_deprecated))]
    crate::deprecated::device_ops!();
}

/// What the core must know of a device before registration.
pub struct Identity {
    /// The node GUID.
    pub node_guid: u64,
    /// The first node description.
    pub node_description: NodeDescription,
    /// The number of ports.
    pub ports: u8,
    /// The lengths of each port's tables.
    pub tables: TableLengths,
    /// The number of completion vectors.
    pub completion_vectors: u16,
    /// Whether the device has shared receive queues.
    pub srq: bool,
}

impl_flags!(
    /// The optional features of a device.
    ///
    /// In C: [`enum ib_device_cap_flags`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_device_cap_flags")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Capabilities(u64);

    /// One optional feature.
    ///
    /// In C: [`enum ib_device_cap_flags`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_device_cap_flags")]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Capability {
        /// It counts packets with a bad P_Key.
        BadPkeyCounter = bindings::IB_DEVICE_BAD_PKEY_CNTR as u64,
        /// It counts packets with a bad Q_Key.
        BadQkeyCounter = bindings::IB_DEVICE_BAD_QKEY_CNTR as u64,
        /// Raw packets can be multicast.
        RawMulticast = bindings::IB_DEVICE_RAW_MULTI as u64,
        /// Connections migrate to their alternate paths.
        PathMigration = bindings::IB_DEVICE_AUTO_PATH_MIG as u64,
        /// A QP can move to another port.
        ChangePort = bindings::IB_DEVICE_CHANGE_PHY_PORT as u64,
        /// An address handle's port must be its QP's.
        AhPortCheck = bindings::IB_DEVICE_UD_AV_PORT_ENFORCE as u64,
        /// It reports that a port has become active.
        PortActiveEvent = bindings::IB_DEVICE_PORT_ACTIVE_EVENT as u64,
        /// It has a system image GUID.
        SystemImageGuid = bindings::IB_DEVICE_SYS_IMAGE_GUID as u64,
        /// It tells a sender when the receiver is not ready.
        RnrNak = bindings::IB_DEVICE_RC_RNR_NAK_GEN as u64,
        /// It computes IP checksums of datagrams.
        DatagramChecksum = bindings::IB_DEVICE_UD_IP_CSUM as u64,
    }
);

/// The limits and capabilities of a device.
///
/// In C: [`struct ib_device_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_device_attr")]
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    /// The firmware version, in the vendor's encoding.
    pub firmware_version: u64,
    /// The system image GUID.
    pub system_image_guid: u64,
    /// The vendor's IEEE number.
    pub vendor_id: u32,
    /// The vendor's number for the part.
    pub part_id: u32,
    /// The hardware revision.
    pub hardware_version: u32,
    /// The optional features.
    pub capabilities: Capabilities,
    /// Whether it has operations that are atomic among its own QPs.
    pub atomics: bool,
    /// The longest memory region, in bytes.
    pub max_mr_size: u64,
    /// The sum of the page sizes that it can use.
    pub page_sizes: u64,
    /// The number of QPs.
    pub max_qps: u32,
    /// The number of requests in a work queue.
    pub max_qp_requests: u32,
    /// The number of scatter/gather entries in a request of a QP, at least one.
    pub max_sges: u32,
    /// The number of CQs.
    pub max_cqs: u32,
    /// The number of entries in a CQ.
    pub max_cq_entries: u32,
    /// The number of memory regions.
    pub max_mrs: u32,
    /// The number of PDs.
    pub max_pds: u32,
    /// The number of reads and atomics that one QP can answer at once.
    pub max_responder_depth: u32,
    /// The number of reads and atomics that all QPs can answer at once.
    pub max_responder_total: u32,
    /// The number of reads and atomics that one QP can have outstanding.
    pub max_initiator_depth: u32,
    /// The number of SRQs.
    pub max_srqs: u32,
    /// The number of requests in an SRQ.
    pub max_srq_requests: u32,
    /// The number of scatter entries in a request of an SRQ.
    pub max_srq_sges: u32,
    /// The number of multicast groups.
    pub max_groups: u32,
    /// The number of QPs in a multicast group.
    pub max_group_members: u32,
    /// The number of P_Keys of a port.
    pub max_pkeys: u16,
    /// The exponent of the longest time that it takes to acknowledge.
    pub ack_delay: u8,
}

impl Attributes {
    fn store(&self, raw: &mut bindings::ib_device_attr) {
        raw.fw_ver = self.firmware_version;
        raw.sys_image_guid = self.system_image_guid.to_be();
        raw.vendor_id = self.vendor_id;
        raw.vendor_part_id = self.part_id;
        raw.hw_ver = self.hardware_version;
        raw.device_cap_flags = self.capabilities.into();
        raw.atomic_cap = if self.atomics {
            bindings::IB_ATOMIC_HCA
        } else {
            bindings::IB_ATOMIC_NONE
        };
        raw.max_mr_size = self.max_mr_size;
        raw.page_size_cap = self.page_sizes;
        raw.max_qp = self.max_qps;
        raw.max_qp_wr = self.max_qp_requests;
        raw.max_send_sge = self.max_sges;
        raw.max_recv_sge = self.max_sges;
        raw.max_sge_rd = self.max_sges;
        raw.max_cq = self.max_cqs;
        raw.max_cqe = self.max_cq_entries;
        raw.max_mr = self.max_mrs;
        raw.max_pd = self.max_pds;
        raw.max_qp_rd_atom = self.max_responder_depth;
        raw.max_res_rd_atom = self.max_responder_total;
        raw.max_qp_init_rd_atom = self.max_initiator_depth;
        raw.max_srq = self.max_srqs;
        raw.max_srq_wr = self.max_srq_requests;
        raw.max_srq_sge = self.max_srq_sges;
        raw.max_mcast_grp = self.max_groups;
        raw.max_mcast_qp_attach = self.max_group_members;
        raw.max_total_mcast_qp_attach = self.max_groups.saturating_mul(self.max_group_members);
        raw.max_pkeys = self.max_pkeys;
        raw.local_ca_ack_delay = self.ack_delay;
    }
}

pub(crate) fn install<P: DeviceOps>(ops: &mut bindings::ib_device_ops) {
    ops.query_device = Some(query::<P>);
    ops.modify_device = Some(modify::<P>);
    ops.get_dev_fw_str = Some(firmware_version::<P>);
}

/// # Safety
///
/// Only the core may call this, as `query_device` of a `P`.
unsafe extern "C" fn query<P: DeviceOps>(
    device: *mut bindings::ib_device,
    attr: *mut bindings::ib_device_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    errno(|| {
        // SAFETY: The core passes null or the request's buffers.
        to_result(unsafe { bindings::rdma_rs_udata_none(udata) })?;
        // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
        let provider = unsafe { provider::<P>(device) };
        // SAFETY: Both callers in the core clear the structure, and leave it to us during the call.
        let attr = unsafe { &mut *attr };
        let attributes = provider.query_device()?;
        // SRP subtracts one from this to bound an array.
        if attributes.max_sges == 0 {
            return Err(EINVAL);
        }
        attributes.store(attr);
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `modify_device` of a `P`.
unsafe extern "C" fn modify<P: DeviceOps>(
    device: *mut bindings::ib_device,
    mask: c_int,
    attr: *mut bindings::ib_device_modify,
) -> c_int {
    errno(|| match mask as u32 {
        0 => Ok(()),
        bindings::IB_DEVICE_MODIFY_NODE_DESC => {
            // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
            let provider = unsafe { provider::<P>(device) };
            // SAFETY: The caller lends us the request, and the mask says that this field is set.
            let description = unsafe { &(*attr).node_desc };
            let accept = || provider.set_node_description(description);
            // SAFETY: The device belongs to a registration.
            unsafe { store_node_description(device, description, accept) }
        }
        _ => Err(EOPNOTSUPP),
    })
}

/// # Safety
///
/// Only the core may call this, as `get_dev_fw_str` of a `P`.
unsafe extern "C" fn firmware_version<P: DeviceOps>(
    device: *mut bindings::ib_device,
    text: *mut c_char,
) {
    const SIZE: usize = bindings::IB_FW_VERSION_NAME_MAX as usize;

    // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
    let provider = unsafe { provider::<P>(device) };
    // SAFETY: Every caller of `ib_get_device_fw_str()` has room for that many bytes.
    unsafe { text.write_bytes(0, SIZE) };
    // SAFETY: They have just been initialised, and are ours until we return.
    let text = unsafe { slice::from_raw_parts_mut(text, SIZE) };
    if let Some(mut text) = NullTerminatedFormatter::new(text) {
        // The operation cannot fail, so a version that is too long is cut short.
        let _ = provider.firmware_version(&mut text);
    }
}
