// SPDX-License-Identifier: GPL-2.0

//! The liberties of putting junk wherever nothing valid is promised.

use std::collections::BTreeSet;

use card_model::{
    layout::{cqe, eqe, hcr, query_dev_lim, Field},
    Space,
};

use crate::{queues::*, rig::*};

const MGID_HASH: u32 = 0x27;
const SAMPLES: usize = 12;

/// Checks that the `valid` fields never change from one sample to the next, and the `junk` do.
#[track_caller]
fn assert_varies(mut sample: impl FnMut() -> Vec<u8>, valid: &[Field], junk: &[Field]) {
    let samples: Vec<_> = (0..SAMPLES).map(|_| sample()).collect();
    for (fields, varies) in [(valid, false), (junk, true)] {
        for field in fields {
            let values: BTreeSet<_> = samples.iter().map(|it| field.get64(it)).collect();
            assert_eq!(values.len() > 1, varies, "{field:?}: {values:x?}");
        }
    }
}

#[test]
fn a_cqe_is_junk_but_for_what_its_service_and_queue_define() {
    const SOURCE: [Field; 5] = [cqe::RQPN, cqe::RLID, cqe::SL, cqe::G, cqe::ML_PATH];
    const ALWAYS: [Field; 4] = [Field::word(0), cqe::OPCODE, cqe::S, cqe::BYTE_CNT];
    const NEVER: [Field; 3] = [Field::word(4), cqe::IMMEDIATE, cqe::IPOK];
    for kind in FAMILIES {
        for (service, receives) in [(RC, false), (RC, true), (UD, false), (UD, true)] {
            let mut rig = Rig::up(kind);
            let (mut a, mut b) = rig.pair(service);
            rig.allow("junk-completions");
            let buffer = rig.allocate(PAGE);
            let mut request = rig.data(buffer, 8);
            if service == UD {
                request.splice(..0, rig.datagram_to(&b));
            }
            let (mut valid, mut junk) = (ALWAYS.to_vec(), NEVER.to_vec());
            let has_source = service == UD && receives;
            if has_source { &mut valid } else { &mut junk }.extend(SOURCE);
            if rig.memfree { &mut junk } else { &mut valid }.push(cqe::WQE_SIZE);
            let sample = || {
                rig.offer(&mut b, buffer, 48);
                rig.send(&mut a, &[(SEND, request.clone())]);
                [rig.poll(&mut a), rig.poll(&mut b)][usize::from(receives)].concat()
            };
            assert_varies(sample, &valid, &junk);
            rig.assert_clean();
        }
    }
}

#[test]
fn an_error_cqe_has_neither_a_length_nor_a_queue_bit() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        rig.must(TO_ERROR, a.qpn, &[]);
        rig.allow("junk-completions");
        let mut valid = vec![Field::word(0), cqe::OPCODE, cqe::SYNDROME];
        let mut junk = vec![cqe::S, cqe::BYTE_CNT];
        if rig.memfree { &mut junk } else { &mut valid }.push(cqe::DB_CNT);
        let sample = || {
            rig.send(&mut a, &[rig.nothing()]);
            rig.poll(&mut a).concat()
        };
        assert_varies(sample, &valid, &junk);
    }
}

#[test]
fn an_eqe_is_junk_but_for_what_its_type_defines() {
    let mut rig = Rig::up("sinai");
    rig.allow("junk-events");
    let above_number = Field::bits(4, 24, 8);
    for (kind, valid, junk) in [
        (0x02, eqe::E_Q, above_number),
        (0x04, eqe::SYNDROME, eqe::OUT_PARAM),
        (0x09, eqe::PORT, eqe::NUMBER),
        (0x0a, eqe::OUT_PARAM, Field::bits(4, 16, 16)),
        (0x14, eqe::NUMBER, eqe::E_Q),
    ] {
        let sample = || {
            rig.control(&format!("fault 0 event {kind} 7"));
            rig.events().concat()
        };
        let valid = [eqe::EVENT_TYPE, eqe::EVENT_SUB_TYPE, valid];
        assert_varies(sample, &valid, &[junk, Field::word(0x18)]);
    }
}

#[test]
fn an_answer_is_junk_in_reserved_bits_and_in_the_other_familys_fields() {
    use query_dev_lim::*;

    for (kind, own, foreign) in [
        ("sinai", MAX_ICM_SIZE, LOG_MAX_AV),
        ("tavor", LOG_MAX_AV, MAX_ICM_SIZE),
    ] {
        let mut rig = Rig::up(kind);
        rig.allow("junk-answers");
        assert_varies(
            || rig.must(QUERY_DEV_LIM, 0, &[]),
            &[LOG_MAX_QP, own, Field::bits(FLAGS.offset(), 0, 7)],
            &[Field::word(0), foreign, FLAGS],
        );
        let gid = rig.allocate(PAGE);
        let hash = Field::bits(hcr::OUT_PARAM.offset() + 4, 0, 16);
        assert_varies(
            || rig.post(MGID_HASH, 0, gid, 0),
            &[hash],
            &[hcr::OUT_PARAM],
        );
        assert_varies(|| rig.post(NOP, 0, 0, 0), &[hcr::STATUS], &[hcr::OUT_PARAM]);
        rig.assert_clean();
    }
}

#[test]
fn a_busy_command_register_has_no_status_and_a_written_register_no_value() {
    let mut rig = Rig::up("tavor");
    rig.allow("junk-registers");
    let reserved = Field::bits(0x18, 16, 6);
    assert_varies(|| rig.post(NOP, 0, 0, 0), &[hcr::STATUS], &[reserved]);
    rig.control("fault 0 hcr busy 100");
    let register = || rig.read(Space::Registers, HCR, hcr::SIZE);
    assert_varies(register, &[hcr::GO], &[hcr::STATUS]);
    let clear_interrupt = || rig.read(Space::Registers, 0xf00d8, 4);
    assert_varies(clear_interrupt, &[], &[Field::word(0)]);
}

#[test]
fn the_ddr_is_junk_until_it_is_written() {
    let mut rig = Rig::new("tavor");
    rig.allow("junk-ddr");
    rig.start_firmware();
    let before = rig.read(Space::Ddr, 100 << 20, 16);
    assert!(BTreeSet::from_iter(&before).len() > 8);
    rig.write(Space::Ddr, (100 << 20) + 4, &[0; 8]);
    let expected = [&before[..4], &[0; 8], &before[12..]].concat();
    assert_eq!(rig.read(Space::Ddr, 100 << 20, 16), expected);
}

#[test]
fn the_room_for_an_absent_grh_is_overwritten() {
    let mut rig = Rig::up("sinai");
    let (mut a, mut b) = rig.pair(UD);
    rig.allow("junk-grh");
    let (from, to) = (rig.allocate(PAGE), rig.allocate(PAGE));
    let request = [rig.datagram_to(&b), rig.data(from, 8)].concat();
    let sample = || {
        rig.offer(&mut b, to, 48);
        rig.send(&mut a, &[(SEND, request.clone())]);
        assert_eq!(rig.poll(&mut a).len() + rig.poll(&mut b).len(), 2);
        rig.peek(to, 48)
    };
    assert_varies(sample, &[Field::quad(40)], &[0, 36].map(Field::word));
}
