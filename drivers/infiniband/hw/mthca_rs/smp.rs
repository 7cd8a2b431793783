// SPDX-License-Identifier: GPL-2.0

//! The formats of management datagrams, and questions to the firmware's subnet management agent.
//!
//! The layouts are those of the InfiniBand specification, volume 1, chapters 13 and 14.

use kernel::prelude::*;
use rdma::mad::{
    Mad,
    MAD_SIZE, //
};

use crate::{
    cmd::MadIfc,
    hca::Hca,
    hw::layout::{
        layout,
        Field,
        Layout, //
    }, //
};

/// Management classes.
pub(crate) mod class {
    pub(crate) const LID_ROUTED: u8 = 0x01;
    pub(crate) const PERFORMANCE: u8 = 0x04;
    pub(crate) const MELLANOX_1: u8 = 0x09;
    pub(crate) const MELLANOX_2: u8 = 0x0a;
    pub(crate) const DIRECTED_ROUTE: u8 = 0x81;
}

/// Methods.
pub(crate) mod method {
    pub(crate) const GET: u8 = 0x01;
    pub(crate) const SET: u8 = 0x02;
    pub(crate) const TRAP: u8 = 0x05;
    pub(crate) const TRAP_REPRESS: u8 = 0x07;
    pub(crate) const RESPONSE: u8 = 0x81;
}

/// Attributes of the subnet management classes.
pub(crate) mod attribute {
    pub(crate) const NODE_DESCRIPTION: u16 = 0x0010;
    pub(crate) const NODE_INFO: u16 = 0x0011;
    pub(crate) const GUID_INFO: u16 = 0x0014;
    pub(crate) const PORT_INFO: u16 = 0x0015;
    pub(crate) const PKEY_TABLE: u16 = 0x0016;
    pub(crate) const SM_INFO: u16 = 0x0020;
    pub(crate) const FIRST_VENDOR: u16 = 0xff00;
}

/// The version of both the common header and the subnet management classes.
const VERSION: u8 = 1;

const PAYLOAD_OFFSET: usize = 64;
const PAYLOAD_SIZE: usize = 64;

/// The attribute that a subnet management packet carries.
pub(crate) type Payload = [u8; PAYLOAD_SIZE];

layout! {
    /// The header that every MAD has.
    struct Header[0x18] {
        /// The version of this header.
        base_version: u8 = 0x00[31:24],
        /// Whom the MAD is for.
        class: u8 = 0x00[23:16],
        /// The version of the class.
        class_version: u8 = 0x00[15:8],
        /// What is to be done.
        method: u8 = 0x00[7:0],
        /// In a directed route packet, set on the way back. Otherwise part of the status.
        returning: bool = 0x04[31],
        /// Zero in a response that reports success.
        status: u16 = 0x04[30:16],
        /// The hop pointer and count of a directed route packet.
        class_specific: u16 = 0x04[15:0],
        /// Pairs a response with its request.
        transaction: u64 = 0x08,
        /// What the MAD is about.
        attribute: u16 = 0x10[31:16],
        /// Kept so that a header can be written back unchanged.
        reserved: u16 = 0x10[15:0],
        /// Which instance of the attribute: a port, or a block of a table.
        modifier: u32 = 0x14,
    }

    /// The NodeInfo attribute.
    struct NodeInfo[0x28] {
        /// Shared by the nodes of one system.
        system_image_guid: u64 = 0x04,
        /// Names this node.
        node_guid: u64 = 0x0c,
        /// The vendor's number for the part.
        device_id: u16 = 0x1c[15:0],
        /// The hardware revision.
        revision: u32 = 0x20,
        /// The vendor's IEEE number.
        vendor_id: u32 = 0x24[23:0],
    }

    /// The PortInfo attribute.
    struct PortInfo[0x40] {
        /// The first half of each of the port's GIDs.
        gid_prefix: u64 = 0x08,
        /// The base LID.
        lid: u16 = 0x10[31:16],
        /// The subnet manager's LID.
        sm_lid: u16 = 0x10[15:0],
        /// The capability mask.
        capabilities: u32 = 0x14,
        /// The link width in use, as one bit.
        active_width: u8 = 0x1c[3:0],
        /// The logical state.
        state: u8 = 0x20[27:24],
        /// The physical state.
        physical_state: u8 = 0x20[23:20],
        /// The number of path bits in the LID.
        lmc: u8 = 0x20[10:8],
        /// The speed of a lane, in units of 2.5 Gb/s.
        active_speed: u8 = 0x20[7:4],
        /// The MTU in use.
        active_mtu: u8 = 0x24[31:28],
        /// The service level towards the subnet manager.
        sm_sl: u8 = 0x24[27:24],
        /// The virtual lanes that the port has.
        vl_capability: u8 = 0x24[23:20],
        /// The subnet manager's answer to the initialisation type.
        init_type_reply: u8 = 0x28[23:20],
        /// The largest MTU.
        max_mtu: u8 = 0x28[19:16],
        /// Packets with a bad P_Key.
        pkey_violations: u16 = 0x2c[15:0],
        /// Packets with a bad Q_Key.
        qkey_violations: u16 = 0x30[31:16],
        /// The subnet manager has lost its clients' registrations.
        client_reregister: bool = 0x30[7],
        /// The exponent of the subnet's propagation delay.
        subnet_timeout: u8 = 0x30[4:0],
    }
}

/// Reads a layout from the start of `bytes`.
pub(crate) fn parse<L: Layout>(bytes: &[u8]) -> L {
    let mut words = L::Words::ZERO;
    for (word, bytes) in words
        .as_mut()
        .iter_mut()
        .zip(bytes.chunks(size_of::<u32>()))
    {
        *word = bytes.try_into().map_or(0, u32::from_be_bytes);
    }
    L::from_words(&words)
}

impl Header {
    pub(crate) fn is_subnet_management(&self) -> bool {
        matches!(self.class, class::LID_ROUTED | class::DIRECTED_ROUTE)
    }

    pub(crate) fn succeeded(&self) -> bool {
        !self.returning && self.status == 0
    }

    pub(crate) fn write(&self, mad: &mut Mad) {
        for (bytes, word) in mad.chunks_exact_mut(size_of::<u32>()).zip(self.to_words()) {
            bytes.copy_from_slice(&word.to_be_bytes());
        }
    }
}

impl PortInfo {
    const DOWN: u8 = 1;
    const ACTIVE: u8 = 4;
    const PHYSICALLY_DISABLED: u8 = 3;

    /// A port that is switched off. Its width and speed are the least that there are.
    pub(crate) fn disabled(mtu: u8) -> Self {
        Self {
            state: Self::DOWN,
            physical_state: Self::PHYSICALLY_DISABLED,
            active_width: 1,
            active_speed: 1,
            active_mtu: mtu,
            max_mtu: mtu,
            ..Self::default()
        }
    }

    pub(crate) fn is_active(&self) -> bool {
        self.state == Self::ACTIVE
    }

    pub(crate) fn query(hca: &Hca<'_>, port: u8) -> Result<Self> {
        Ok(parse(&get(hca, port, attribute::PORT_INFO, port.into())?))
    }

    /// The rate of the link in units of 2.5 Gb/s, or 0 if its width is not one that exists.
    pub(crate) fn rate(&self) -> u8 {
        /// The lanes that each bit of a width stands for.
        const LANES: [u8; 4] = [1, 4, 8, 12];

        let bit = (0..LANES.len()).find(|bit| self.active_width == 1 << bit);
        bit.map_or(0, |bit| LANES[bit].saturating_mul(self.active_speed))
    }
}

pub(crate) fn payload(mad: &Mad) -> Payload {
    core::array::from_fn(|i| mad[PAYLOAD_OFFSET + i])
}

pub(crate) fn set_payload(mad: &mut Mad, payload: &Payload) {
    mad[PAYLOAD_OFFSET..][..PAYLOAD_SIZE].copy_from_slice(payload);
}

fn get_request(attribute: u16, modifier: u32) -> Mad {
    let header = Header {
        base_version: VERSION,
        class: class::LID_ROUTED,
        class_version: VERSION,
        method: method::GET,
        attribute,
        modifier,
        ..Default::default()
    };
    let mut mad = [0; MAD_SIZE];
    header.write(&mut mad);
    mad
}

/// Asks the firmware's agent for an attribute.
pub(crate) fn get(hca: &Hca<'_>, port: u8, attribute: u16, modifier: u32) -> Result<Payload> {
    let request = MadIfc::local(port, &get_request(attribute, modifier));
    Ok(payload(&hca.cmd.run(request)?.mad))
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_smp)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    /// Each byte holds its own offset, with the top bit set.
    fn counting() -> Payload {
        core::array::from_fn(|i| 0x80 | i as u8)
    }

    #[test]
    fn a_query_has_the_bytes_of_the_specification() {
        let mad = get_request(attribute::PKEY_TABLE, 0x0102_0304);
        assert_eq!(mad[..4], [1, 1, 1, 1]);
        assert_eq!(mad[16..24], [0, 0x16, 0, 0, 1, 2, 3, 4]);
        assert_eq!(mad[4..16], [0; 12]);
        assert_eq!(mad[24..], [0; 232]);
    }

    #[test]
    fn node_info_fields_are_in_place() {
        let info: NodeInfo = parse(&counting());
        assert_eq!(info.system_image_guid, 0x8485_8687_8889_8a8b);
        assert_eq!(info.node_guid, 0x8c8d_8e8f_9091_9293);
        assert_eq!(info.device_id, 0x9e9f);
        assert_eq!(info.revision, 0xa0a1_a2a3);
        assert_eq!(info.vendor_id, 0xa5_a6a7);
    }

    #[test]
    fn any_port_info_has_its_fields_in_place() {
        let mut random = Random::new(1);
        for _ in 0..rounds(50) {
            let raw: Payload = random.bytes();
            let half = |at: usize| u16::from_be_bytes([raw[at], raw[at + 1]]);
            let info: PortInfo = parse(&raw);
            assert_eq!(info.gid_prefix.to_be_bytes(), raw[8..16]);
            assert_eq!((info.lid, info.sm_lid), (half(16), half(18)));
            assert_eq!(info.capabilities.to_be_bytes(), raw[20..24]);
            assert_eq!(info.active_width, raw[31] % 16);
            assert_eq!(info.state, raw[32] % 16);
            assert_eq!(info.physical_state, raw[33] / 16);
            assert_eq!((info.lmc, info.active_speed), (raw[34] % 8, raw[35] / 16));
            assert_eq!(info.active_mtu * 16 + info.sm_sl, raw[36]);
            assert_eq!(info.vl_capability, raw[37] / 16);
            assert_eq!(info.init_type_reply * 16 + info.max_mtu, raw[41]);
            assert_eq!(info.pkey_violations, half(46));
            assert_eq!(info.qkey_violations, half(48));
            assert_eq!(u8::from(info.client_reregister), raw[51] / 128);
            assert_eq!(info.subnet_timeout, raw[51] % 32);
            assert!(info.rate() <= 12 * info.active_speed);
        }
    }

    #[test]
    fn the_rate_is_lanes_times_speed() {
        for (active_width, active_speed, rate) in [
            (1, 1, 1),
            (2, 1, 4),
            (2, 2, 8),
            (8, 4, 48),
            (3, 1, 0),
            (0, 2, 0),
        ] {
            let info = PortInfo {
                active_width,
                active_speed,
                ..Default::default()
            };
            assert_eq!(info.rate(), rate);
        }
    }
}
