// SPDX-License-Identifier: GPL-2.0

//! The agents that answer management datagrams (MADs).

mod field;
mod forwarding;
mod performance;
mod port_info;
mod subnet;
mod trap;

pub(crate) use forwarding::Forwarding;
pub(crate) use port_info::Settings;
pub(crate) use trap::{link_change_notice, report_capabilities};

use crate::Node;
use std::time::Instant;

/// The size of a MAD.
pub const MAD_SIZE: usize = 256;

/// A management datagram.
pub type Mad = [u8; MAD_SIZE];

const VERSION: u8 = 1;

/// Offsets in a MAD.
pub(crate) mod header {
    pub const BASE_VERSION: usize = 0;
    pub const CLASS: usize = 1;
    pub const CLASS_VERSION: usize = 2;
    pub const METHOD: usize = 3;
    pub const STATUS: usize = 4;
    pub const TRANSACTION: usize = 8;
    pub const ATTRIBUTE: usize = 16;
    pub const MODIFIER: usize = 20;
    pub const M_KEY: usize = 24;
    pub const DATA: usize = 64;
}

pub(crate) mod class {
    pub const SUBNET: u8 = 0x01;
    pub const PERFORMANCE: u8 = 0x04;
    pub const SUBNET_DIRECTED: u8 = 0x81;
}

pub(crate) mod method {
    pub const GET: u8 = 0x01;
    pub const SET: u8 = 0x02;
    pub const TRAP: u8 = 0x05;
    pub const TRAP_REPRESS: u8 = 0x07;
    pub const GET_RESPONSE: u8 = 0x81;
}

/// What is known of a MAD's sender.
#[derive(Clone, Copy, Debug)]
pub struct MadOrigin {
    /// The M_Key rules apply. They do not for the node's own software.
    pub check_m_key: bool,
    /// The sender's LID, for the trap that reports a bad key.
    pub source_lid: u16,
}

/// Why a MAD gets no response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The node has no such port.
    NoSuchPort,
    /// No agent here serves its class and method.
    NoAgent,
    /// Its M_Key is wrong.
    BadKey,
}

/// The status of a response that refuses its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Refusal {
    Version = 0x04,
    Attribute = 0x0c,
    Value = 0x1c,
}

/// A Get or a Set.
struct Request<'a> {
    /// The port that it came through.
    port: u8,
    set: bool,
    attribute: u16,
    modifier: u32,
    data: &'a [u8],
}

pub(crate) fn get<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[offset + index])
}

fn put(bytes: &mut [u8], offset: usize, value: &[u8]) {
    bytes[offset..][..value.len()].copy_from_slice(value);
}

impl Node {
    /// Gives a MAD that came through `port` to the subnet or the performance management agent.
    ///
    /// The direction bit and the hop pointer of a directed route are the caller's business. A
    /// TrapRepress is echoed, and the echo is not for sending.
    pub fn process_mad(
        &mut self,
        port: u8,
        mad: &Mad,
        origin: MadOrigin,
        now: Instant,
    ) -> Result<Mad, Unanswered> {
        self.serve(port, mad, origin, now, None)
    }

    /// The same for any node. A switch brings its `forwarding` tables.
    pub(crate) fn serve(
        &mut self,
        port: u8,
        mad: &Mad,
        origin: MadOrigin,
        now: Instant,
        forwarding: Option<&mut Forwarding>,
    ) -> Result<Mad, Unanswered> {
        let entry = self
            .port_mut(self.end_port(port))
            .ok_or(Unanswered::NoSuchPort)?;
        let is_subnet = matches!(mad[header::CLASS], class::SUBNET | class::SUBNET_DIRECTED);
        let is_performance = mad[header::CLASS] == class::PERFORMANCE;
        let reveal_m_key = match mad[header::METHOD] {
            method::GET | method::SET | method::TRAP_REPRESS if is_subnet => {
                subnet::authenticate(entry, mad, origin, now)?
            }
            method::GET | method::SET if is_performance => false,
            _ => return Err(Unanswered::NoAgent),
        };
        if mad[header::METHOD] == method::TRAP_REPRESS {
            // Whoever repeats a trap has to stop it. An adapter sends each once.
            return Ok(*mad);
        }

        let request = Request {
            port,
            set: mad[header::METHOD] == method::SET,
            attribute: u16::from_be_bytes(get(mad, header::ATTRIBUTE)),
            modifier: u32::from_be_bytes(get(mad, header::MODIFIER)),
            data: &mad[header::DATA..],
        };
        let mut response = *mad;
        let data = &mut response[header::DATA..];
        let result = if [mad[header::BASE_VERSION], mad[header::CLASS_VERSION]] != [VERSION; 2] {
            Err(Refusal::Version)
        } else if is_subnet {
            subnet::answer(self, forwarding, &request, reveal_m_key, data)
        } else {
            performance::answer(self, &request, data)
        };
        let status = result.map_or_else(|refusal| refusal as u16, |()| 0);
        response[header::METHOD] = method::GET_RESPONSE;
        put(&mut response, header::STATUS, &status.to_be_bytes());
        Ok(response)
    }
}
