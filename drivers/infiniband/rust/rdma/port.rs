// SPDX-License-Identifier: GPL-2.0

//! Ports, which are numbered from 1.

use core::mem::ManuallyDrop;

use kernel::prelude::*;

use crate::{
    bindings,
    c_enum::c_enum,
    object::errno,
    registration::{
        provider,
        table_lengths, //
    },
    Data, //
};

/// A global identifier, in network byte order.
///
/// In C: [`union ib_gid`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_gid")]
pub type Gid = [u8; 16];

/// Narrows a port number; one that is too large becomes 0, which no port has.
#[inline]
pub(crate) fn port_number(raw: u32) -> u8 {
    u8::try_from(raw).unwrap_or(0)
}

c_enum! {
    /// The largest payload of a packet. The values are the specification's.
    ///
    /// In C: [`enum ib_mtu`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_mtu")]
    #[derive(PartialOrd, Ord)]
    pub enum Mtu {
        /// 256 bytes.
        Bytes256 = IB_MTU_256,
        /// 512 bytes.
        Bytes512 = IB_MTU_512,
        /// 1024 bytes.
        Bytes1024 = IB_MTU_1024,
        /// 2048 bytes.
        Bytes2048 = IB_MTU_2048,
        /// 4096 bytes.
        Bytes4096 = IB_MTU_4096,
    }
}

/// A static rate, in the specification's encoding. The default sets no limit.
///
/// In C: [`enum ib_rate`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_rate")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate(pub u8);

impl Rate {
    /// No limit but the port's own.
    pub const PORT_CURRENT: Self = Self(bindings::IB_RATE_PORT_CURRENT as u8);

    /// The rate of `multiple` times 2.5 Gb/s, or the default if there is no such rate.
    pub fn from_multiple(multiple: u32) -> Self {
        // SAFETY: The callee takes any value.
        Self(unsafe { bindings::mult_to_ib_rate(multiple as c_int) } as u8)
    }

    /// The rate in units of 2.5 Gb/s, or `None` if it sets no limit or is unknown.
    pub fn multiple(self) -> Option<u32> {
        // SAFETY: The callee takes any value.
        u32::try_from(unsafe { bindings::ib_rate_to_mult(self.0.into()) }).ok()
    }
}

/// The state of a port. Codes are those of the PortInfo attribute.
///
/// In C: [`struct ib_port_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_port_attr")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortStatus {
    /// The logical state.
    pub state: u8,
    /// The physical state.
    pub physical_state: u8,
    /// The largest MTU.
    pub max_mtu: u8,
    /// The MTU in use.
    pub active_mtu: u8,
    /// The link width in use.
    pub active_width: u8,
    /// The link speed in use.
    pub active_speed: u8,
    /// The capability mask.
    pub capabilities: u32,
    /// The longest message, in bytes.
    pub max_message: u32,
    /// The number of packets with a bad P_Key.
    pub pkey_violations: u16,
    /// The number of packets with a bad Q_Key.
    pub qkey_violations: u16,
    /// The base LID.
    pub lid: u16,
    /// The number of path bits in the LID.
    pub lmc: u8,
    /// The subnet manager's LID.
    pub sm_lid: u16,
    /// The service level towards the subnet manager.
    pub sm_sl: u8,
    /// The code for the number of virtual lanes.
    pub vl_capability: u8,
    /// The exponent of the subnet's propagation delay.
    pub subnet_timeout: u8,
    /// The subnet manager's answer to the initialisation type.
    pub init_type_reply: u8,
}

/// The lengths of a port's tables, which never change.
///
/// In C: [`struct ib_port_immutable`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_port_immutable")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableLengths {
    /// The number of GIDs.
    pub gids: u16,
    /// The number of P_Keys.
    pub pkeys: u16,
}

/// A request to modify a port.
///
/// In C: [`struct ib_port_modify`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_port_modify")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortChange {
    /// Capability bits to set.
    pub set_capabilities: u32,
    /// Capability bits to clear.
    pub clear_capabilities: u32,
    /// Whether to zero the count of Q_Key violations.
    pub reset_qkey_violations: bool,
}

/// Operations on ports. The core passes only ports that the device has.
pub trait PortOps: Data + Sized {
    /// Describes a port.
    fn query_port(&self, port: u8) -> Result<PortStatus>;

    /// Modifies a port.
    fn modify_port(&self, _port: u8, _change: PortChange) -> Result {
        Err(EOPNOTSUPP)
    }

    /// Reads an entry of the GID table. `index` is within its length.
    fn query_gid(&self, port: u8, index: u16) -> Result<Gid>;

    /// Reads an entry of the P_Key table. `index` is within its length.
    fn query_pkey(&self, port: u8, index: u16) -> Result<u16>;
}

pub(crate) fn install<P: PortOps>(ops: &mut bindings::ib_device_ops) {
    ops.get_port_immutable = Some(immutable);
    ops.query_port = Some(query::<P>);
    ops.modify_port = Some(modify::<P>);
    ops.query_gid = Some(query_gid::<P>);
    ops.query_pkey = Some(query_pkey::<P>);
}

/// # Safety
///
/// Only the core may call this, as `get_port_immutable` of a provider.
unsafe extern "C" fn immutable(
    device: *mut bindings::ib_device,
    _port: u32,
    answer: *mut bindings::ib_port_immutable,
) -> c_int {
    // SAFETY: The device belongs to a registration.
    let lengths = unsafe { table_lengths(device) };
    // SAFETY: The device is alive, and its operations are not changed once it is being registered.
    let mad = unsafe { (*device).ops.process_mad.is_some() };
    let (core_cap_flags, max_mad_size) = match mad {
        true => (bindings::RDMA_CORE_PORT_IBA_IB, bindings::IB_MGMT_MAD_SIZE),
        false => (bindings::RDMA_CORE_CAP_PROT_IB, 0),
    };
    let immutable = bindings::ib_port_immutable {
        pkey_tbl_len: lengths.pkeys.into(),
        gid_tbl_len: lengths.gids.into(),
        core_cap_flags,
        max_mad_size,
    };
    // SAFETY: The core passes room for the answer.
    unsafe { answer.write(immutable) };
    0
}

/// # Safety
///
/// Only the core may call this, as `query_port` of a `P`.
unsafe extern "C" fn query<P: PortOps>(
    device: *mut bindings::ib_device,
    port: u32,
    attr: *mut bindings::ib_port_attr,
) -> c_int {
    errno(|| {
        // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
        let provider = unsafe { provider::<P>(device) };
        // SAFETY: The device belongs to a registration.
        let lengths = unsafe { table_lengths(device) };
        // SAFETY: `ib_query_port()` clears the structure, and leaves it to us during the call.
        let attr = unsafe { &mut *attr };
        let status = provider.query_port(port_number(port))?;
        attr.state = status.state.into();
        attr.phys_state = status.physical_state;
        // Consumers size their buffers by these, and would take an unknown code for -1 bytes.
        let mtu = |code: u8| u32::from(code).clamp(Mtu::Bytes256 as u32, Mtu::Bytes4096 as u32);
        attr.max_mtu = mtu(status.max_mtu);
        attr.active_mtu = mtu(status.active_mtu);
        attr.active_width = status.active_width;
        attr.active_speed = status.active_speed.into();
        attr.port_cap_flags = status.capabilities;
        attr.max_msg_sz = status.max_message;
        attr.bad_pkey_cntr = status.pkey_violations.into();
        attr.qkey_viol_cntr = status.qkey_violations.into();
        attr.lid = status.lid.into();
        // Consumers shift by this.
        attr.lmc = status.lmc & 7;
        attr.sm_lid = status.sm_lid.into();
        attr.sm_sl = status.sm_sl;
        attr.max_vl_num = status.vl_capability;
        attr.subnet_timeout = status.subnet_timeout;
        attr.init_type_reply = status.init_type_reply;
        attr.gid_tbl_len = lengths.gids.into();
        attr.pkey_tbl_len = lengths.pkeys;
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `modify_port` of a `P`.
unsafe extern "C" fn modify<P: PortOps>(
    device: *mut bindings::ib_device,
    port: u32,
    mask: c_int,
    attr: *mut bindings::ib_port_modify,
) -> c_int {
    // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
    let provider = unsafe { provider::<P>(device) };
    // SAFETY: The caller lends us the request, which holds only integers.
    let attr = unsafe { &*attr };
    let change = PortChange {
        set_capabilities: attr.set_port_cap_mask,
        clear_capabilities: attr.clr_port_cap_mask,
        reset_qkey_violations: mask as u32 & bindings::IB_PORT_RESET_QKEY_CNTR != 0,
    };
    errno(|| provider.modify_port(port_number(port), change))
}

/// # Safety
///
/// Only the core may call this, as `query_gid` of a `P`.
unsafe extern "C" fn query_gid<P: PortOps>(
    device: *mut bindings::ib_device,
    port: u32,
    index: c_int,
    answer: *mut bindings::ib_gid,
) -> c_int {
    errno(|| {
        // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
        let provider = unsafe { provider::<P>(device) };
        // SAFETY: The device belongs to a registration.
        let lengths = unsafe { table_lengths(device) };
        let (port, index) = (port_number(port), u16::try_from(index)?);
        if index >= lengths.gids {
            return Err(EINVAL);
        }
        let raw = ManuallyDrop::new(provider.query_gid(port, index)?);
        // SAFETY: The core passes room for the answer.
        unsafe { answer.write(bindings::ib_gid { raw }) };
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `query_pkey` of a `P`.
unsafe extern "C" fn query_pkey<P: PortOps>(
    device: *mut bindings::ib_device,
    port: u32,
    index: u16,
    answer: *mut u16,
) -> c_int {
    errno(|| {
        // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
        let provider = unsafe { provider::<P>(device) };
        // SAFETY: The device belongs to a registration.
        let lengths = unsafe { table_lengths(device) };
        let port = port_number(port);
        if index >= lengths.pkeys {
            return Err(EINVAL);
        }
        let pkey = provider.query_pkey(port, index)?;
        // SAFETY: The core passes room for the answer.
        unsafe { answer.write(pkey) };
        Ok(())
    })
}
