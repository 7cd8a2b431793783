// SPDX-License-Identifier: GPL-2.0

//! The ways in which a card loses its state.

use std::time::Duration;

use card_model::Space;
use serde_json::json;
use vmm_sys_util::tempfile::TempFile;

use crate::{queues::*, rig::*};

const COMMAND: u64 = 4;
const BAR0: u64 = 0x10;

/// Both cards are open, with a link between them.
fn linked(kind: &str) -> Rig {
    let mut rig = Rig::new(kind);
    for card in [1, 0] {
        rig.card = card;
        rig.bring_up();
    }
    rig.pair(RC);
    assert_eq!(rig.control("status 1")["ports"][0]["state"], "Init");
    rig
}

fn assert_blank(rig: &mut Rig) {
    rig.wait(Duration::ZERO);
    let status = rig.control("status 0");
    assert_eq!(status["state"], "reset");
    assert_eq!(status["objects"]["qps"], 0);
    assert_eq!(status["pages"]["firmware"], 0);
    assert_eq!(status["lost_while_open"], 1);
    assert_eq!(rig.control("status 1")["ports"][0]["state"], "Down");
}

fn assert_revives(rig: &mut Rig) {
    assert_eq!(rig.control("status 0")["bus_resets"], 1);
    assert_eq!(rig.read(Space::Config, COMMAND, 2), [0, 0]);
    rig.configure_bus();
    rig.bring_up();
    rig.assert_clean();
}

#[test]
fn a_reset_of_the_bus_clears_the_card_and_its_bars() {
    for kind in FAMILIES {
        let mut rig = linked(kind);
        rig.bench.reset(0);
        assert_blank(&mut rig);
        assert_eq!(rig.read(Space::Config, BAR0, 4), [4, 0, 0, 0]);
        assert_revives(&mut rig);
    }
}

#[test]
fn d3_clears_the_card_and_leaving_it_clears_configuration_space() {
    let mut rig = linked("sinai");
    rig.set_power(3);
    assert_blank(&mut rig);
    assert_eq!(rig.control("status 0")["power"], "D3hot");
    assert_eq!(rig.read(Space::Config, COMMAND, 2), [6, 0]);
    rig.control("expect 0 power");
    assert_eq!(rig.read(Space::Registers, HCR, 4), [0xff; 4]);
    rig.control("expect 0 nothing");

    rig.set_power(0);
    assert_eq!(rig.control("status 0")["power"], "D0");
    assert_eq!(rig.read(Space::Config, BAR0, 4), [4, 0, 0, 0xc0]);
    assert_revives(&mut rig);
}

#[test]
fn a_state_that_the_card_lacks_changes_nothing() {
    for (kind, state) in [("sinai", 0), ("sinai", 1), ("sinai", 2), ("tavor", 3)] {
        let mut rig = Rig::up(kind);
        rig.set_power(state);
        assert_eq!(rig.read(Space::Config, 0x44, 1), [0]);
        assert_eq!(rig.control("status 0")["state"], "open");
    }
}

#[test]
fn a_vanished_card_comes_back_blank() {
    for kind in FAMILIES {
        let mut rig = linked(kind);
        rig.control("fault 0 clear");
        assert_eq!(rig.control("status 0")["state"], "open");
        rig.control("fault 0 vanish");
        rig.control("fault 0 clear");
        assert_blank(&mut rig);
        assert_revives(&mut rig);
    }
}

#[test]
fn dma_is_counted_but_not_the_asking() {
    let mut rig = Rig::up("sinai");
    rig.pair(RC);
    let before = rig.control("status 0")["dma"].clone();
    let [reads, writes] = ["reads", "writes"].map(|it| before[it].as_u64().unwrap());
    assert!(reads > 0);
    rig.control("cqs 0");
    rig.must(QUERY_FW, 0, &[]);
    let mut after = before.clone();
    after["writes"] = json!(writes + 1);
    after["low"]["mailbox"] = json!(before["low"]["mailbox"].as_u64().unwrap() + 1);
    assert_eq!(rig.control("status 0")["dma"], after);
}

#[test]
fn a_card_that_is_no_bus_master_sends_no_message() {
    for (command, signalled) in [(6, 8), (2, 0)] {
        let mut rig = Rig::up("sinai");
        rig.control("fault 0 event 2 0");
        let vector = TempFile::new().unwrap();
        let file = vector.as_file().try_clone().ok();
        rig.bench
            .route_interrupts(0, |lines| lines.vectors[0] = file);
        rig.write(Space::Config, COMMAND, &[command, 0]);
        rig.write(Space::Registers, 0x6174c, &(1u32 << EQN).to_be_bytes());
        assert_eq!(vector.as_file().metadata().unwrap().len(), signalled);
    }
}
