// SPDX-License-Identifier: GPL-2.0

//! The model's switches: what they are, and what they tell the control socket.

use fabric::{NodeConfig, Port, PortLimits, Switch};
use serde_json::{json, Value};

use crate::port::{DDR, GUID_STRIDE, SDR};

/// Far above the cards' GUIDs.
const FIRST_GUID: u64 = 0x0002_c902_1000_0000;

/// It imitates no product, and so has no device ID that would make a tool try a vendor's MADs.
pub fn new(index: usize, ports: u8) -> Switch {
    Switch::new(NodeConfig {
        node_guid: FIRST_GUID + index as u64 * GUID_STRIDE,
        ports,
        device_id: 0,
        revision: 0,
        description: format!("switch{index}"),
        speeds: SDR | DDR,
        limits: PortLimits {
            mtu: 5,
            widths: 3,
            virtual_lanes: 8,
            gids: 1,
            pkeys: 64,
        },
    })
}

fn describe(port: &Port) -> Value {
    let counters = port.counters();
    json!({
        "state": format!("{:?}", port.state()),
        "link_downed": counters.link_downed,
        "receive_packets": counters.receive_packets,
        "receive_words": counters.receive_words,
        "receive_errors": counters.receive_errors,
        "receive_constraint_errors": counters.receive_constraint_errors,
        "relay_errors": counters.relay_errors,
        "transmit_packets": counters.transmit_packets,
        "transmit_words": counters.transmit_words,
        "transmit_discards": counters.transmit_discards,
        "transmit_constraint_errors": counters.transmit_constraint_errors,
    })
}

pub fn status(switch: &mut Switch) -> Value {
    let node = &*switch.node();
    let lid = node.port(0).map(Port::lid);
    let ports: Value = (0..=Switch::MAX_PORTS)
        .map_while(|number| node.port(number))
        .map(describe)
        .collect();
    json!({
        "guid": format!("{:#018x}", switch.guid()),
        "lid": lid,
        "ports": ports,
        "looped": switch.looped(),
        "traps": {
            "sent": switch.traps_sent(),
            "repressed": switch.traps_repressed(),
            "pending": switch.deadline().is_some(),
        },
    })
}
