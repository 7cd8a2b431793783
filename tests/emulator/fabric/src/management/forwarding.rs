// SPDX-License-Identifier: GPL-2.0

//! The attributes that only a switch has: SwitchInfo, and the tables that it forwards by.

use super::subnet::{block, exchange, exchange_halves};
use super::{field::Field, port_info::lane_in, Refusal, Request};
use crate::packet::MULTICAST_LIDS;

const UNICAST_ENTRIES: usize = MULTICAST_LIDS.start as usize;
const MULTICAST_ENTRIES: usize = 1024;
/// In the linear table, a LID that has no route.
const NO_PORT: u8 = 0xff;
/// A multicast entry is read and written as masks of so many ports.
const MASK_PORTS: u8 = 16;
const POSITION_SHIFT: u32 = 28;
const MULTICAST_BLOCK_MASK: u32 = 0x1ff;

const LINEAR_CAP: Field = Field(0, 16);
const MULTICAST_CAP: Field = Field(32, 16);
const LINEAR_TOP: Field = Field(48, 16);
const MULTICAST_PRIMARY_PORT: Field = Field(72, 8);
const MULTICAST_NOT_PRIMARY_PORT: Field = Field(80, 8);
const LIFE_TIME: Field = Field(88, 5);
const PORT_STATE_CHANGE: Field = Field(93, 1);
const ENFORCEMENT_CAP: Field = Field(112, 16);
const INBOUND_ENFORCEMENT_CAP: Field = Field(128, 1);
const OUTBOUND_ENFORCEMENT_CAP: Field = Field(129, 1);

/// What a subnet manager has told a switch about forwarding.
#[derive(Debug)]
pub(crate) struct Forwarding {
    /// A link has come or gone since the manager last cleared this.
    pub port_state_change: bool,
    last_port: u8,
    linear: Vec<u8>,
    linear_top: u16,
    /// By the position of the mask, and then by LID.
    multicast: Vec<Vec<u16>>,
    /// Where multicast goes that is beyond the table, and where if it came from there.
    multicast_defaults: [u8; 2],
    life_time: u8,
    /// SL-to-VL tables, by input port and then by output port.
    lanes: Vec<Vec<[u8; 8]>>,
}

impl Forwarding {
    pub fn new(last_port: u8) -> Self {
        let ports = usize::from(last_port) + 1;
        Self {
            port_state_change: false,
            last_port,
            linear: vec![NO_PORT; UNICAST_ENTRIES],
            linear_top: 0,
            multicast: vec![vec![0; MULTICAST_ENTRIES]; ports.div_ceil(MASK_PORTS.into())],
            multicast_defaults: [NO_PORT; 2],
            life_time: 0,
            lanes: vec![vec![[0; 8]; ports]; ports],
        }
    }

    /// The ports that a packet for `dlid` leaves by. All exist, and none is `input`, unless the
    /// switch's own port 0 addresses itself.
    pub fn outputs(&self, input: u8, dlid: u16) -> Vec<u8> {
        let is_way_out = |&port: &u8| port <= self.last_port && (port != input || port == 0);
        let only = match usize::from(dlid).checked_sub(UNICAST_ENTRIES) {
            None if (1..=self.linear_top).contains(&dlid) => self.linear[usize::from(dlid)],
            None => NO_PORT,
            Some(group @ ..MULTICAST_ENTRIES) => {
                let is_member = |port: &u8| {
                    let mask = self.multicast[usize::from(port / MASK_PORTS)][group];
                    mask & (1 << (port % MASK_PORTS)) != 0
                };
                return (0..=self.last_port)
                    .filter(is_member)
                    .filter(is_way_out)
                    .collect();
            }
            Some(_) => self.multicast_defaults[usize::from(input == self.multicast_defaults[0])],
        };
        Some(only).into_iter().filter(is_way_out).collect()
    }

    /// The virtual lane of a service level between two ports that exist.
    pub fn lane(&self, input: u8, output: u8, service_level: u8) -> u8 {
        lane_in(
            &self.lanes[usize::from(input)][usize::from(output)],
            service_level,
        )
    }

    /// Serves SwitchInfo. Each port's table holds so many `pkeys`.
    pub(super) fn switch_info(
        &mut self,
        pkeys: u16,
        request: &Request<'_>,
        out: &mut [u8],
    ) -> Result<(), Refusal> {
        let result = match request.set {
            true => self.set_switch_info(request.data),
            false => Ok(()),
        };
        for (field, value) in [
            (LINEAR_CAP, UNICAST_ENTRIES as u64),
            (MULTICAST_CAP, MULTICAST_ENTRIES as u64),
            (LINEAR_TOP, self.linear_top.into()),
            (MULTICAST_PRIMARY_PORT, self.multicast_defaults[0].into()),
            (
                MULTICAST_NOT_PRIMARY_PORT,
                self.multicast_defaults[1].into(),
            ),
            (LIFE_TIME, self.life_time.into()),
            (PORT_STATE_CHANGE, self.port_state_change.into()),
            (ENFORCEMENT_CAP, pkeys.into()),
            (INBOUND_ENFORCEMENT_CAP, 1),
            (OUTBOUND_ENFORCEMENT_CAP, 1),
        ] {
            field.write(out, value);
        }
        result
    }

    fn set_switch_info(&mut self, data: &[u8]) -> Result<(), Refusal> {
        let top = LINEAR_TOP.read(data) as u16;
        if usize::from(top) >= UNICAST_ENTRIES {
            return Err(Refusal::Value);
        }
        self.linear_top = top;
        self.multicast_defaults = [MULTICAST_PRIMARY_PORT, MULTICAST_NOT_PRIMARY_PORT]
            .map(|field| field.read(data) as u8);
        self.life_time = LIFE_TIME.read(data) as u8;
        // Writing a one clears it.
        self.port_state_change &= PORT_STATE_CHANGE.read(data) == 0;
        Ok(())
    }

    pub(super) fn linear_block(
        &mut self,
        request: &Request<'_>,
        out: &mut [u8],
    ) -> Result<(), Refusal> {
        exchange(block(&mut self.linear, request.modifier)?, request, out);
        Ok(())
    }

    pub(super) fn multicast_block(
        &mut self,
        request: &Request<'_>,
        out: &mut [u8],
    ) -> Result<(), Refusal> {
        let position = (request.modifier >> POSITION_SHIFT) as usize;
        let masks = self.multicast.get_mut(position).ok_or(Refusal::Value)?;
        let masks = block(masks, request.modifier & MULTICAST_BLOCK_MASK)?;
        exchange_halves(masks, request, out);
        Ok(())
    }

    pub(super) fn lane_table(
        &mut self,
        request: &Request<'_>,
        out: &mut [u8],
    ) -> Result<(), Refusal> {
        let [.., input, output] = request.modifier.to_be_bytes().map(usize::from);
        let table = self
            .lanes
            .get_mut(input)
            .and_then(|row| row.get_mut(output));
        exchange(table.ok_or(Refusal::Value)?, request, out);
        Ok(())
    }
}
