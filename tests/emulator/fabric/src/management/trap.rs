// SPDX-License-Identifier: GPL-2.0

//! Traps of the subnet management agent.
//!
//! The agent has no send queue. It gives a trap to its own QP0 with a source LID of 0, and the
//! driver, or the switch, sends it on to the subnet manager.

use super::{class, header, method, put, subnet, Mad, MAD_SIZE, VERSION};
use crate::packet::{Headers, Packet};
use crate::{LinkState, Port};
use bytes::BufMut;

const NOTICE: u16 = 0x02;
const GENERIC: u8 = 1 << 7;
const TYPE_URGENT: u8 = 1;
const TYPE_SECURITY: u8 = 2;
const TYPE_INFORMATIONAL: u8 = 4;
const TRAP_LINK_CHANGE: u16 = 128;
const TRAP_LOCAL_CHANGE: u16 = 144;
const TRAP_BAD_M_KEY: u16 = 256;

/// Reports that the capability mask has changed.
pub(crate) fn report_capabilities(port: &mut Port) {
    let mut details = Vec::new();
    details.put_u16(0);
    details.put_u16(port.lid());
    details.put_u16(0);
    details.put_u32(port.capabilities);
    raise(port, TYPE_INFORMATIONAL, TRAP_LOCAL_CHANGE, &details);
}

/// Reports a request that was refused for its M_Key.
pub(super) fn report_bad_m_key(port: &mut Port, request: &Mad, source_lid: u16) {
    let mut details = Vec::new();
    details.put_u16(0);
    details.put_u16(source_lid);
    details.put_u16(0);
    details.put_slice(&[request[header::METHOD], 0]);
    details.put_slice(&request[header::ATTRIBUTE..][..size_of::<u16>()]);
    details.put_slice(&request[header::MODIFIER..][..size_of::<u32>()]);
    details.put_slice(&request[header::M_KEY..][..size_of::<u64>()]);
    raise(port, TYPE_SECURITY, TRAP_BAD_M_KEY, &details);
}

/// The trap that says that a link of a switch has come or gone. `port` is its port 0.
pub(crate) fn link_change_notice(port: &mut Port) -> Option<Mad> {
    let details = port.lid().to_be_bytes();
    notice(port, TYPE_URGENT, TRAP_LINK_CHANGE, &details)
}

fn raise(port: &mut Port, kind: u8, number: u16, details: &[u8]) {
    if let Some(mad) = notice(port, kind, number, details) {
        let headers = Headers::subnet_management(0, port.lid(), port.settings.sm_service_level);
        port.deliver(Packet::new(headers, &mad));
    }
}

/// Makes a trap, if there is a manager to tell.
fn notice(port: &mut Port, kind: u8, number: u16, details: &[u8]) -> Option<Mad> {
    if port.settings.sm_lid == 0 || port.state() == LinkState::Down {
        return None;
    }
    let producer = subnet::node_type(port);
    let settings = &mut port.settings;
    settings.traps_sent += 1;

    let mut mad = [0; MAD_SIZE];
    mad[header::BASE_VERSION] = VERSION;
    mad[header::CLASS] = class::SUBNET;
    mad[header::CLASS_VERSION] = VERSION;
    mad[header::METHOD] = method::TRAP;
    let transaction = settings.traps_sent.to_be_bytes();
    put(&mut mad, header::TRANSACTION, &transaction);
    put(&mut mad, header::ATTRIBUTE, &NOTICE.to_be_bytes());
    put(&mut mad, header::M_KEY, &settings.m_key.to_be_bytes());

    let mut notice = &mut mad[header::DATA..];
    let queued_notices = 0;
    notice.put_u8(GENERIC | kind);
    notice.put_uint(producer.into(), 3);
    notice.put_u16(number);
    notice.put_u16(settings.lid);
    notice.put_u16(queued_notices);
    notice.put_slice(details);

    Some(mad)
}
