// SPDX-License-Identifier: GPL-2.0

//! What a command's handler takes and gives.

use crate::{
    layout::{hcr, Layout},
    memory::Abort,
    report::Rule,
};

/// The firmware's reasons for refusing a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    InternalError = 0x01,
    BadOperation = 0x02,
    BadParameter = 0x03,
    BadSystemState = 0x04,
    BadResource = 0x05,
    ExceedsLimit = 0x08,
    BadResourceState = 0x09,
    BadIndex = 0x0a,
    BadQpState = 0x10,
    NoLam = 0x22,
    BadPacket = 0x30,
    BadSize = 0x40,
}

/// A refused command. It is a violation only if no user and no race could have caused it.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u8,
    pub violation: Option<(Rule, String)>,
}

impl Refusal {
    pub const BAD_PARAMETER: Self = Self {
        status: Status::BadParameter as u8,
        violation: None,
    };

    pub fn breach(status: Status, rule: Rule, text: impl Into<String>) -> Self {
        Self {
            status: status as u8,
            violation: Some((rule, text.into())),
        }
    }

    pub fn bad_parameter(rule: Rule, text: impl Into<String>) -> Self {
        Self::breach(Status::BadParameter, rule, text)
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self {
            status: status as u8,
            violation: None,
        }
    }
}

impl From<Abort> for Refusal {
    fn from(_: Abort) -> Self {
        Status::InternalError.into()
    }
}

#[derive(Debug)]
pub enum Reply {
    None,
    Immediate(u64),
    Mailbox(Vec<u8>),
    /// A structure, which is to get junk in its reserved bits.
    Context(&'static Layout, Vec<u8>),
}

impl Reply {
    pub fn context(layout: &'static Layout, bytes: &[u8]) -> Self {
        Self::Context(layout, bytes.to_vec())
    }

    pub fn unless(self, unwanted: bool) -> Self {
        if unwanted {
            Self::None
        } else {
            self
        }
    }
}

pub type Outcome = Result<Reply, Refusal>;

#[derive(Debug)]
pub struct Request {
    pub opcode: u32,
    pub op_modifier: u32,
    pub modifier: u32,
    pub in_param: u64,
    pub out_param: u64,
    /// The input mailbox.
    pub input: Vec<u8>,
}

impl Request {
    pub fn new(words: &[u8]) -> Self {
        Self {
            opcode: hcr::OPCODE.get(words),
            op_modifier: hcr::OPCODE_MODIFIER.get(words),
            modifier: hcr::INPUT_MODIFIER.get(words),
            in_param: hcr::IN_PARAM.get64(words),
            out_param: hcr::OUT_PARAM.get64(words),
            input: Vec::new(),
        }
    }

    /// The start of the input mailbox.
    pub fn context<const N: usize>(&self) -> [u8; N] {
        std::array::from_fn(|byte| self.input[byte])
    }

    /// Whether a command that takes an object back is told not to return its context.
    pub fn no_output(&self) -> bool {
        self.op_modifier & 1 != 0
    }

    /// The refusal of a command for an object that the card does not own.
    pub fn not_owned(&self) -> Refusal {
        let text = format!("the card does not own {:#x}", self.modifier);
        Refusal::breach(Status::BadResourceState, Rule::Command, text)
    }
}
