// SPDX-License-Identifier: GPL-2.0

//! The steps of a directed route, which may begin and end with a part that is routed by LID.

use crate::management::{get, header};
use crate::packet::PERMISSIVE_LID;
use crate::Mad;

/// The bit of the status that marks the way back.
const RETURNING: u8 = 1 << 7;
const HOP_POINTER: usize = 6;
const HOP_COUNT: usize = 7;
const SOURCE_LID: usize = 32;
const DESTINATION_LID: usize = 34;
const INITIAL_PATH: usize = 128;
const RETURN_PATH: usize = 192;
const MAX_HOPS: usize = 63;

/// Where a directed-route packet goes next.
pub(super) enum Hop {
    /// Out of this port, which need not exist.
    Port(u8),
    /// By the forwarding table to this LID.
    Lid(u16),
    /// To the agent, at the end of the directed part.
    Agent,
    /// To the agent, at the end of a part routed by LID. The response retraces that part first.
    AgentByLid,
    /// Nowhere, as the route is invalid.
    Discard,
}

/// Makes the agent's response one that goes back.
pub(super) fn turn(mad: &mut Mad) {
    mad[header::STATUS] |= RETURNING;
}

/// Takes one step with a packet that came in at `input`.
pub(super) fn advance(mad: &mut Mad, input: u8) -> Hop {
    let [pointer, count] = [HOP_POINTER, HOP_COUNT].map(|offset| usize::from(mad[offset]));
    let [source, destination] =
        [SOURCE_LID, DESTINATION_LID].map(|offset| u16::from_be_bytes(get(mad, offset)));
    if count > MAX_HOPS || pointer > count + 1 {
        return Hop::Discard;
    }
    if mad[header::STATUS] & RETURNING != 0 {
        mad[HOP_POINTER] = mad[HOP_POINTER].saturating_sub(1);
        return match pointer {
            2.. => Hop::Port(mad[RETURN_PATH + pointer - 1]),
            1 if source != PERMISSIVE_LID => Hop::Lid(source),
            // It is for a manager in the switch, which has none.
            _ => Hop::Discard,
        };
    }
    if pointer > count {
        return Hop::AgentByLid;
    }
    if pointer > 0 {
        mad[RETURN_PATH + pointer] = input;
    }
    mad[HOP_POINTER] += 1;
    match destination {
        _ if pointer < count => Hop::Port(mad[INITIAL_PATH + pointer + 1]),
        PERMISSIVE_LID => Hop::Agent,
        lid => Hop::Lid(lid),
    }
}
