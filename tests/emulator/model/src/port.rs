// SPDX-License-Identifier: GPL-2.0

//! The commands for the ports and their management agents.

use fabric::{MadOrigin, Node, NodeConfig, Port, PortLimits, Unanswered};

use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request, Status},
    eq::{self, event},
    layout::{init_ib, put, query_dev_lim, set_ib},
    report::Rule,
    variant::{Chip, Variant},
};

/// Mellanox's prefix. Each card takes four GUIDs: its own, its ports' and its system's.
const FIRST_GUID: u64 = 0x0002_c902_0000_1000;
pub const GUID_STRIDE: u64 = 0x10;
pub const SDR: u8 = 1;
pub const DDR: u8 = 2;

const PORT_DOWN: u8 = 1;
const PORT_ACTIVE: u8 = 4;

// The opcode modifier and the input modifier of `MAD_IFC`.
const IGNORE_M_KEY: u32 = 1 << 0;
const HAS_INFO: u32 = 1 << 2;
const PORT_MASK: u32 = 0xff;
const SOURCE_LID_SHIFT: u32 = 16;

pub fn has_mad_info(request: &Request) -> bool {
    request.op_modifier & HAS_INFO != 0
}

/// The most that a port can be opened with, in the order of [`limits`].
fn most(variant: &Variant) -> [u32; 5] {
    [
        variant.limit(query_dev_lim::MAX_MTU),
        variant.limit(query_dev_lim::MAX_PORT_WIDTH),
        variant.limit(query_dev_lim::MAX_VL),
        1 << variant.limit(query_dev_lim::LOG_MAX_GID),
        1 << variant.limit(query_dev_lim::LOG_MAX_PKEY),
    ]
}

fn limits([mtu, widths, vl_cap, gids, pkeys]: [u32; 5]) -> PortLimits {
    PortLimits {
        mtu: mtu as u8,
        widths: widths as u8,
        virtual_lanes: 1 << (vl_cap - 1),
        gids: gids as u16,
        pkeys: pkeys as u16,
    }
}

pub fn new_node(index: usize, variant: &Variant) -> Node {
    Node::new(NodeConfig {
        node_guid: FIRST_GUID + index as u64 * GUID_STRIDE,
        ports: variant.ports,
        device_id: variant.device,
        revision: variant.revision.into(),
        description: variant.description.into(),
        speeds: if variant.chip == Chip::Tavor {
            SDR
        } else {
            SDR | DDR
        },
        limits: limits(most(variant)),
    })
}

fn no_port(number: u32) -> Refusal {
    Refusal::bad_parameter(Rule::Command, format!("there is no port {number}"))
}

impl Card {
    fn port(&mut self, number: u32) -> Result<&mut Port, Refusal> {
        let port = u8::try_from(number)
            .ok()
            .and_then(|number| self.node().port_mut(number));
        port.ok_or_else(|| no_port(number))
    }

    pub fn init_ib(&mut self, request: &Request) -> Outcome {
        let input = &request.input;
        let asked = [
            init_ib::MTU_CAP,
            init_ib::PORT_WIDTH_CAP,
            init_ib::VL_CAP,
            init_ib::MAX_GID,
            init_ib::MAX_PKEY,
        ]
        .map(|field| field.get(input));
        let mut pairs = asked.iter().zip(most(&self.variant));
        if !pairs.all(|(asked, most)| (1..=most).contains(asked)) {
            return Err(Refusal::bad_parameter(
                Rule::Command,
                "a limit is zero or too high",
            ));
        }
        self.port(request.modifier)?.open(limits(asked));
        if init_ib::SIG.is_set(input) {
            self.node()
                .set_system_image_guid(init_ib::SYSTEM_IMAGE_GUID.get64(input));
        }
        Ok(Reply::None)
    }

    /// The C driver closes each port twice.
    pub fn close_ib(&mut self, request: &Request) -> Outcome {
        self.port(request.modifier)?.close();
        Ok(Reply::None)
    }

    pub fn close_ports(&mut self) {
        for number in 1..=self.variant.ports {
            if let Some(port) = self.node().port_mut(number) {
                port.close();
            }
        }
    }

    pub fn set_ib(&mut self, request: &Request) -> Outcome {
        let input = &request.input;
        let port = self.port(request.modifier)?;
        port.set_capability_mask(set_ib::CAPABILITY_MASK.get(input));
        if set_ib::RQK.is_set(input) {
            port.reset_qkey_violations();
        }
        if set_ib::SIG.is_set(input) {
            self.node()
                .set_system_image_guid(set_ib::SYSTEM_IMAGE_GUID.get64(input));
        }
        Ok(Reply::None)
    }

    pub fn mad_ifc(&mut self, request: &Request) -> Outcome {
        let port = request.modifier & PORT_MASK;
        let origin = MadOrigin {
            check_m_key: request.op_modifier & IGNORE_M_KEY == 0,
            source_lid: (request.modifier >> SOURCE_LID_SHIFT) as u16,
        };
        let now = self.now;
        match self
            .node()
            .process_mad(port as u8, &request.context(), origin, now)
        {
            Ok(response) => Ok(Reply::Mailbox(response.to_vec())),
            Err(Unanswered::NoSuchPort) => Err(no_port(port)),
            Err(_) => Err(Status::BadPacket.into()),
        }
    }

    /// Raises an event for each port that has become active or gone down.
    pub fn report_ports(&mut self) {
        while let Some(change) = self.node().next_event() {
            let mut entry = eq::entry(event::PORT_CHANGE, 0);
            put!(
                &mut entry,
                eqe {
                    EVENT_SUB_TYPE: if change.active {
                        PORT_ACTIVE
                    } else {
                        PORT_DOWN
                    },
                    PORT: change.port,
                }
            );
            self.raise(entry);
        }
    }
}
