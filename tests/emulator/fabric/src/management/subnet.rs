// SPDX-License-Identifier: GPL-2.0

//! The subnet management agent.

use super::{get, header, method, port_info, put, trap, Forwarding, Refusal, Request, VERSION};
use crate::port::Role;
use crate::{Mad, MadOrigin, Node, Port, Unanswered};
use bytes::BufMut;
use std::time::{Duration, Instant};

/// The size of an attribute. The paths of a directed route follow it.
const DATA_SIZE: usize = 64;

const NODE_DESCRIPTION: u16 = 0x10;
const NODE_INFO: u16 = 0x11;
const SWITCH_INFO: u16 = 0x12;
const GUID_INFO: u16 = 0x14;
const PORT_INFO: u16 = 0x15;
const PKEY_TABLE: u16 = 0x16;
const SL_TO_VL_TABLE: u16 = 0x17;
const VL_ARBITRATION_TABLE: u16 = 0x18;
const LINEAR_FORWARDING_TABLE: u16 = 0x19;
const MULTICAST_FORWARDING_TABLE: u16 = 0x1b;
const LED_INFO: u16 = 0x31;

const MELLANOX_OUI: u64 = 0x0002c9;
const LED_ON: u8 = 1 << 7;

/// The blocks of the VL arbitration table that hold its first low and high priority entries.
const LOW_PRIORITY_BLOCK: u32 = 1;
const HIGH_PRIORITY_BLOCK: u32 = 3;

/// The M_Key protection level at which a Get without the key no longer learns it.
const HIDE_KEY: u8 = 1;

/// Applies the M_Key rules. Returns whether the response may show the key.
pub(super) fn authenticate(
    port: &mut Port,
    mad: &Mad,
    origin: MadOrigin,
    now: Instant,
) -> Result<bool, Unanswered> {
    let settings = &mut port.settings;
    if settings.lease_end.take_if(|end| *end <= now).is_some() {
        settings.m_key_protection = 0;
    }
    if !origin.check_m_key || settings.m_key == 0 {
        return Ok(true);
    }
    if settings.m_key == u64::from_be_bytes(get(mad, header::M_KEY)) {
        settings.lease_end = None;
        return Ok(true);
    }
    if mad[header::METHOD] == method::GET && settings.m_key_protection <= HIDE_KEY {
        return Ok(settings.m_key_protection < HIDE_KEY);
    }

    settings.m_key_violations = settings.m_key_violations.saturating_add(1);
    if settings.lease_seconds != 0 {
        let lease = Duration::from_secs(settings.lease_seconds.into());
        settings.lease_end.get_or_insert(now + lease);
    }
    trap::report_bad_m_key(port, mad, origin.source_lid);
    Err(Unanswered::BadKey)
}

pub(super) fn answer(
    node: &mut Node,
    forwarding: Option<&mut Forwarding>,
    request: &Request<'_>,
    reveal_m_key: bool,
    data: &mut [u8],
) -> Result<(), Refusal> {
    let out = &mut data[..DATA_SIZE];
    out.fill(0);
    match (request.attribute, forwarding) {
        (NODE_DESCRIPTION, _) if !request.set => {
            let text = node.config.description.as_bytes();
            put(out, 0, &text[..text.len().min(DATA_SIZE)]);
            Ok(())
        }
        (NODE_INFO, _) if !request.set => node_info(node, request.port, out),
        (SWITCH_INFO, Some(tables)) => tables.switch_info(node.config.limits.pkeys, request, out),
        (LINEAR_FORWARDING_TABLE, Some(tables)) => tables.linear_block(request, out),
        (MULTICAST_FORWARDING_TABLE, Some(tables)) => tables.multicast_block(request, out),
        (SL_TO_VL_TABLE, Some(tables)) => tables.lane_table(request, out),
        (PORT_INFO, _) => {
            // The high bits of the modifier announce abilities of the manager.
            let number = match request.modifier as u8 {
                0 => node.end_port(request.port),
                number => number,
            };
            let port = node.port_mut(number).ok_or(Refusal::Value)?;
            let result = match request.set {
                true => port_info::set(port, request.data),
                false => Ok(()),
            };
            port_info::describe(port, request.port, reveal_m_key, out);
            result
        }
        _ => {
            let number = match request.attribute {
                PKEY_TABLE if node.is_switch => request.modifier >> 16,
                VL_ARBITRATION_TABLE if node.is_switch => request.modifier & 0xffff,
                _ => node.end_port(request.port).into(),
            };
            let port = u8::try_from(number).ok().and_then(|it| node.port_mut(it));
            table(port.ok_or(Refusal::Value)?, request, out)
        }
    }
}

/// The kind of a port's node, as NodeInfo and notices number it.
pub(super) fn node_type(port: &Port) -> u8 {
    match port.role {
        Role::Adapter => 1,
        Role::Management | Role::External => 2,
    }
}

fn node_info(node: &Node, number: u8, mut out: &mut [u8]) -> Result<(), Refusal> {
    let port = node.port(number).ok_or(Refusal::Value)?;
    out.put_slice(&[VERSION, VERSION, node_type(port), node.config.ports]);
    out.put_u64(node.system_image_guid);
    out.put_u64(node.config.node_guid);
    out.put_u64(port.guids[0]);
    out.put_u16(port.limits.pkeys);
    out.put_u16(node.config.device_id);
    out.put_u32(node.config.revision);
    out.put_u8(number);
    out.put_uint(MELLANOX_OUI, 3);
    Ok(())
}

/// Serves the attributes that are tables of one port.
fn table(port: &mut Port, request: &Request<'_>, out: &mut [u8]) -> Result<(), Refusal> {
    match request.attribute {
        GUID_INFO => {
            // The first GUID is the manufacturer's, and read-only.
            let own = port.guids[0];
            let entries = block(&mut port.guids, request.modifier)?;
            if request.set {
                load(entries, request.data, u64::from_be_bytes);
                port.guids[0] = own;
            }
            let entries = block(&mut port.guids, request.modifier)?;
            store(entries, out, u64::to_be_bytes);
        }
        PKEY_TABLE => {
            let entries = block(&mut port.pkeys, request.modifier & 0xffff)?;
            exchange_halves(entries, request, out);
        }
        SL_TO_VL_TABLE => exchange(&mut port.settings.sl_to_vl, request, out),
        VL_ARBITRATION_TABLE => match request.modifier >> 16 {
            LOW_PRIORITY_BLOCK => exchange(&mut port.settings.low_priority, request, out),
            HIGH_PRIORITY_BLOCK => exchange(&mut port.settings.high_priority, request, out),
            _ => return Err(Refusal::Value),
        },
        LED_INFO => {
            if request.set {
                port.settings.led = request.data[0] & LED_ON;
            }
            out[0] = port.settings.led;
        }
        _ => return Err(Refusal::Attribute),
    }
    Ok(())
}

/// The entries of `table` that one attribute holds.
pub(super) fn block<T>(table: &mut [T], index: u32) -> Result<&mut [T], Refusal> {
    let mut blocks = table.chunks_mut(DATA_SIZE / size_of::<T>());
    blocks.nth(index as usize).ok_or(Refusal::Value)
}

fn load<T, const N: usize>(entries: &mut [T], data: &[u8], decode: fn([u8; N]) -> T) {
    for (index, entry) in entries.iter_mut().enumerate() {
        *entry = decode(get(data, index * N));
    }
}

fn store<T: Copy, const N: usize>(entries: &[T], out: &mut [u8], encode: fn(T) -> [u8; N]) {
    for (index, &entry) in entries.iter().enumerate() {
        put(out, index * N, &encode(entry));
    }
}

/// Serves a block of 16-bit entries.
pub(super) fn exchange_halves(entries: &mut [u16], request: &Request<'_>, out: &mut [u8]) {
    if request.set {
        load(entries, request.data, u16::from_be_bytes);
    }
    store(entries, out, u16::to_be_bytes);
}

/// Serves a table that is kept as it is on the wire.
pub(super) fn exchange(table: &mut [u8], request: &Request<'_>, out: &mut [u8]) {
    if request.set {
        table.copy_from_slice(&request.data[..table.len()]);
    }
    put(out, 0, table);
}
