// SPDX-License-Identifier: GPL-2.0

//! The performance management agent. Like the real cards', it has no 64-bit counters.

use super::{get, put, Refusal, Request, VERSION};
use crate::{Counters, Node};

const CLASS_PORT_INFO: u16 = 0x01;
const PORT_COUNTERS: u16 = 0x12;

/// In ClassPortInfo: the agent answers within 4.096 µs × 2 to the power at this offset.
const RESPONSE_TIME_OFFSET: usize = 7;
/// Assumed.
const RESPONSE_TIME: u8 = 18;

const PORT_SELECT: usize = 1;
const COUNTER_SELECT: usize = 2;
const SELECTORS_END: usize = 4;

/// Each counter with its bit in CounterSelect, and its offset and size in PortCounters. The other
/// counters there are for faults that a modelled link does not have, and stay 0.
fn layout(counters: &mut Counters) -> [(&mut u64, u16, usize, usize); 11] {
    [
        (&mut counters.link_downed, 2, 7, 1),
        (&mut counters.receive_errors, 3, 8, 2),
        (&mut counters.relay_errors, 5, 12, 2),
        (&mut counters.transmit_discards, 6, 14, 2),
        (&mut counters.transmit_constraint_errors, 7, 16, 1),
        (&mut counters.receive_constraint_errors, 8, 17, 1),
        (&mut counters.vl15_dropped, 11, 22, 2),
        (&mut counters.transmit_words, 12, 24, 4),
        (&mut counters.receive_words, 13, 28, 4),
        (&mut counters.transmit_packets, 14, 32, 4),
        (&mut counters.receive_packets, 15, 36, 4),
    ]
}

pub(super) fn answer(
    node: &mut Node,
    request: &Request<'_>,
    out: &mut [u8],
) -> Result<(), Refusal> {
    out.fill(0);
    match request.attribute {
        CLASS_PORT_INFO if !request.set => {
            put(out, 0, &[VERSION, VERSION]);
            out[RESPONSE_TIME_OFFSET] = RESPONSE_TIME;
        }
        PORT_COUNTERS => {
            put(out, 0, &request.data[..SELECTORS_END]);
            let port = node.port_mut(request.data[PORT_SELECT]);
            let selected = u16::from_be_bytes(get(request.data, COUNTER_SELECT));
            for (count, bit, offset, size) in layout(&mut port.ok_or(Refusal::Value)?.counters) {
                if request.set && selected & (1 << bit) != 0 {
                    *count = 0;
                }
                // Counters stop at their largest value.
                let shown = (*count).min((1 << (8 * size)) - 1).to_be_bytes();
                put(out, offset, &shown[shown.len() - size..]);
            }
        }
        _ => return Err(Refusal::Attribute),
    }
    Ok(())
}
