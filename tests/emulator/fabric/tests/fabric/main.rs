// SPDX-License-Identifier: GPL-2.0

//! Tests of the fabric through its public interface.

mod bench;
mod datagrams;
mod errors;
mod lossy;
mod management;
mod packets;
mod switch_agent;
mod switch_bench;
mod switch_relay;
mod transfers;
