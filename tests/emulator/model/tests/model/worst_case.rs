// SPDX-License-Identifier: GPL-2.0

//! The card that chooses its limits and its liberties by a seed.

use std::{collections::BTreeSet, time::Duration};

use card_model::{
    layout::{hcr, query_adapter, query_ddr, query_dev_lim, query_fw},
    Space, Variant,
};
use serde_json::Value;

use crate::{queues::*, rig::*};

const READ_MGM: u32 = 0x25;
const A_WHILE: Duration = Duration::from_millis(20);

fn rig(kind: &str, change: impl FnOnce(&mut Variant)) -> Rig {
    let mut variant = kind.parse().unwrap();
    change(&mut variant);
    let mut rig = Rig::with_cards(vec![variant; 2], MEMORY);
    rig.patience = A_WHILE;
    rig
}

/// Gives the card an occasion for every liberty, and returns how often it took each.
fn exercise(kind: &str, seed: u32) -> Value {
    // The rig needs the usual limits, which a replayed card keeps.
    let mut rig = rig(kind, |it| (it.seed, it.replayed) = (seed, true));
    rig.start_firmware();
    if !rig.memfree {
        rig.ddr = query_ddr::START_ADR.get64(&rig.must(QUERY_DDR, 0, &[]));
    }
    rig.must(INIT_HCA, 0, &rig.profile());
    rig.equip();
    rig.must(READ_MGM, 1, &[]);
    let (mut a, mut b) = rig.pair(UD);
    let buffer = rig.allocate(PAGE);
    let request = (SEND, [rig.datagram_to(&b), rig.data(buffer, 8)].concat());
    let list = [request.clone(), request];
    for round in 0..40 {
        rig.arm(&b, round % 4);
        rig.offer(&mut b, buffer, 48);
        rig.offer(&mut b, buffer, 48);
        rig.link(&mut a, &list, 2 * round);
        rig.wait(Duration::from_micros(200));
        rig.ring_send(&a, &list, 2 * round);
        rig.wait(Duration::from_micros(900));
        let wqes = [2 * round, 2 * round + 1];
        assert_eq!(rig.results(&mut a), wqes.map(|it| (a.send_wqe(it), 0)));
        assert_eq!(rig.results(&mut b), wqes.map(|it| (b.receive_wqe(it), 0)));
        rig.arm_eq();
        rig.events();
    }
    for _ in 0..4 {
        rig.offer(&mut b, buffer, 48);
    }
    rig.must(TO_ERROR, b.qpn, &[]);
    rig.control("fault 0 fatal");
    rig.write(Space::Registers, 0xf0010, &1u32.to_be_bytes());
    rig.assert_clean();
    rig.control("status 0")["liberties"].take()
}

fn taken(counts: &Value) -> impl Iterator<Item = String> + '_ {
    let counts = counts.as_object().unwrap().iter();
    counts.filter(|it| it.1 != 0).map(|it| it.0.clone())
}

#[test]
fn it_takes_every_liberty_unasked_and_an_ideal_card_none() {
    let ideal = exercise("arbel-compat", 0);
    assert_eq!(taken(&ideal).next(), None);
    let mut left: BTreeSet<_> = ideal.as_object().unwrap().keys().cloned().collect();
    for seed in 0..8 {
        for name in taken(&exercise("arbel-compat,worst-case", seed)) {
            left.remove(&name);
        }
    }
    assert_eq!(left, BTreeSet::new());
}

#[test]
fn a_seed_repeats_its_choices() {
    let [first, again, other] = [1, 1, 2].map(|seed| exercise("sinai,worst-case", seed));
    assert_eq!(first, again);
    assert_ne!(first, other);
}

/// How many different answers a question gets over a few seeds.
fn spread(kind: &str, mut ask: impl FnMut(&mut Rig) -> u64) -> usize {
    let value = |seed| {
        let mut rig = rig(kind, |variant| variant.seed = seed);
        rig.boot();
        ask(&mut rig)
    };
    (0..12).map(value).collect::<BTreeSet<_>>().len()
}

#[test]
fn limits_and_places_follow_the_seed() {
    for (kind, opcode, field) in [
        ("sinai", QUERY_DEV_LIM, query_dev_lim::LOG2_RSVD_QPS),
        ("sinai", QUERY_DEV_LIM, query_dev_lim::NUM_RSVD_UARS),
        ("sinai", QUERY_FW, query_fw::FW_PAGES),
        ("sinai", QUERY_FW, query_fw::LOG_MAX_OUTSTANDING_CMD),
        ("tavor", QUERY_DEV_LIM, query_dev_lim::MAX_SG_SQ),
        ("tavor", QUERY_FW, query_fw::CMD_INTERFACE_DB),
        ("tavor", QUERY_ADAPTER, query_adapter::INTAPIN),
    ] {
        let ask = |rig: &mut Rig| field.get64(&rig.must(opcode, 0, &[]));
        assert_eq!(spread(kind, ask), 1, "{field:?}");
        assert!(spread(&format!("{kind},worst-case"), ask) > 1, "{field:?}");
    }
    let aux_pages = |rig: &mut Rig| hcr::OUT_PARAM.get64(&rig.post(SET_ICM_SIZE, 0, 1 << 20, 0));
    assert_eq!(spread("sinai", aux_pages), 1);
    assert!(spread("sinai,worst-case", aux_pages) > 1);
}
