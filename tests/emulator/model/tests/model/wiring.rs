// SPDX-License-Identifier: GPL-2.0

//! Switches, and cables between any two ports.

use card_model::{End, Variant, Wiring};
use serde_json::Value;

use crate::rig::{Rig, MEMORY};

fn cards(kind: &str, count: usize) -> Vec<Variant> {
    vec![kind.parse().unwrap(); count]
}

fn wiring(cards: &[Variant], switches: &[u8], cables: &str) -> anyhow::Result<Wiring> {
    let ends: Vec<End> = cables
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let cables = ends.chunks(2).map(|ends| [ends[0], ends[1]]).collect();
    Wiring::new(cards, switches.to_vec(), cables)
}

/// Port 1 of the first two cards is open.
fn rig(cards: Vec<Variant>, switches: &[u8], cables: &str) -> Rig {
    let wiring = wiring(&cards, switches, cables).unwrap();
    let mut rig = Rig::wired(cards, wiring, MEMORY);
    for card in [1, 0] {
        rig.card = card;
        rig.bring_up();
    }
    rig
}

/// The ports of a switch that have a link.
fn links(rig: &mut Rig, switch: usize) -> Vec<usize> {
    let status = rig.control(&format!("switch {switch} status"));
    let ports = status["ports"].as_array().unwrap();
    (1..ports.len())
        .filter(|&port| ports[port]["state"] != "Down")
        .collect()
}

fn refusal(rig: &mut Rig, request: &str) -> Value {
    rig.bench.control(request, rig.now)["error"].clone()
}

#[test]
fn without_cables_the_cards_go_to_the_first_switch() {
    let mut rig = rig(cards("arbel", 8), &[16, 4], "");
    assert_eq!([0, 1].map(|it| links(&mut rig, it)), [vec![1, 2], vec![]]);
    rig.control("cable down 2");
    rig.control("cable down switch0:16");
    assert_eq!(links(&mut rig, 0), [1, 2]);
    rig.control("cable down 1");
    assert_eq!(links(&mut rig, 0), [0; 0]);
    assert_eq!(rig.control("status 7")["state"], "reset");
}

#[test]
fn a_request_reaches_each_cable_by_either_end() {
    let cables = "switch1:3 card0:1  card1:1 switch0:1  switch1:1 switch0:2  switch0:4 switch0:3";
    let mut rig = rig(cards("sinai", 2), &[4, 3], cables);
    for (request, first, second) in [
        ("cable status", &[1, 2, 3, 4][..], &[1, 3][..]),
        ("cable down switch0:2", &[1, 3, 4], &[3]),
        ("cable down card0:1", &[1, 3, 4], &[]),
        ("cable down switch0:3", &[1], &[]),
        ("cable up switch1:1", &[1, 2], &[1]),
        ("cable up", &[1, 2, 3, 4], &[1, 3]),
    ] {
        rig.control(request);
        assert_eq!(
            [0, 1].map(|it| links(&mut rig, it)),
            [first, second],
            "{request}"
        );
    }
    assert_eq!(
        refusal(&mut rig, "cable down switch1:2"),
        "there is no cable at switch1:2"
    );
    assert_eq!(refusal(&mut rig, "switch 2 status"), "there is no switch 2");
    assert_eq!(
        refusal(&mut rig, "switch 0 reboot now"),
        "`now` is not expected there"
    );
    assert_eq!(
        rig.bench.advance(rig.now),
        None,
        "an idle fabric has no timer"
    );
}

#[test]
fn devices_go_by_name_and_refusals_quote_it() {
    let mut rig = rig(cards("sinai", 2), &[2, 3], "host1:1 switch1:3");
    rig.control("firmware host1 1.0.1");
    for (named, numbered) in [
        ("status host1", "status 1"),
        ("status card1", "status 1"),
        ("status host0", "status 0"),
        ("switch switch1 status", "switch 1 status"),
    ] {
        assert_eq!(rig.control(named), rig.control(numbered), "{named}");
    }
    assert_eq!(links(&mut rig, 1), [3]);
    rig.control("cable down host1:1");
    assert_eq!(links(&mut rig, 1), [0; 0]);
    for (request, reason) in [
        ("fault host2 clear", "there is no card host2"),
        ("status switch1", "`switch1` is not valid as a card"),
        ("switch host1 reboot", "`host1` is not valid as a switch"),
        ("cable up host0:1", "there is no cable at host0:1"),
        (
            "cable up host1",
            "the port of `host1` is missing, as in host1:1",
        ),
    ] {
        assert_eq!(refusal(&mut rig, request), reason);
    }
}

#[test]
fn a_cable_says_whether_it_is_plugged_in() {
    let mut rig = rig(cards("sinai", 2), &[2], "");
    for (request, plugged) in [
        ("cable status", true),
        ("cable status 2", false),
        ("cable down host0:1", false),
        ("cable status switch0:1", false),
        ("cable status host1:1", true),
        ("cable status", false),
        ("cable up", true),
    ] {
        assert_eq!(rig.control(request)["plugged"], plugged, "{request}");
    }
}

#[test]
fn an_unknown_word_is_answered_with_the_known_ones() {
    let mut rig = rig(cards("sinai", 2), &[2], "");
    for (start, count) in [("", 11), ("cable", 6), ("fault 0", 12)] {
        let error = refusal(&mut rig, &format!("{start} help"));
        let (_, known) = error.as_str().unwrap().split_once(": try ").unwrap();
        let known = known.replace(" or ", ", ");
        assert_eq!(known.split(", ").count(), count, "{error}");
        for word in known.split(", ") {
            let error = refusal(&mut rig, &format!("{start} {word}")).to_string();
            assert!(!error.contains(": try "), "{error}");
        }
    }
}

#[test]
fn an_unknown_option_is_answered_with_those_of_the_card() {
    let error = "tavor,worstcase".parse::<Variant>().unwrap_err();
    assert_eq!(
        error.to_string(),
        "`worstcase` is not an option of this card: try hidden-ddr, topspin, one-port, \
         worst-case, bad-bar0, no-bar2 or firmware-X.Y.Z"
    );
}

#[test]
fn the_neighbours_see_a_switch_reboot() {
    let mut rig = rig(
        cards("sinai", 2),
        &[2, 2],
        "card0:1 switch0:1  switch0:2 switch1:1",
    );
    rig.control("cable down card0:1");
    rig.control("cable up");
    let lost = |rig: &mut Rig| {
        [0, 1].map(|it| {
            rig.control(&format!("switch {it} status"))["ports"][1]["link_downed"].clone()
        })
    };
    assert_eq!(lost(&mut rig), [1, 0]);
    rig.control("switch 0 reboot");
    assert_eq!(lost(&mut rig), [0, 1]);
    assert_eq!(links(&mut rig, 0), [1, 2]);
}

#[test]
fn impossible_wiring_is_refused() {
    for (count, switches, cables, reason) in [
        (3, &[][..], "", "at most two cards"),
        (3, &[2], "", "need 3 ports"),
        (1, &[0], "", "1 to 254"),
        (1, &[255], "", "1 to 254"),
        (1, &[2], "card0:2 switch0:1", "no port card0:2"),
        (1, &[2], "card1:1 switch0:1", "no port card1:1"),
        (1, &[2], "card0:1 switch0:0", "no port switch0:0"),
        (1, &[2], "card0:1 switch1:1", "no port switch1:1"),
        (1, &[2], "switch0:1 switch0:1", "more than one cable"),
        (1, &[2], "card0:1 router0:1", "`router0:1` is not"),
    ] {
        let error = wiring(&cards("sinai", count), switches, cables).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
