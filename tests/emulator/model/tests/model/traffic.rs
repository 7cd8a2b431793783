// SPDX-License-Identifier: GPL-2.0

//! Work requests, completions and events, and how the transcript shows them.

use std::time::Duration;

use card_model::layout::{cqc, cqe, eqe};

use crate::{queues::*, rig::*};

const FLUSHED: u32 = 0x05;
const COMPLETION: u32 = 0x00;
const CQ_ERROR: u32 = 0x04;
const QP_FATAL: u32 = 0x05;
const QUERY_CQ: u32 = 0x18;
const RESIZE_CQ: u32 = 0x2c;
const CQ_CAPACITY: usize = (1 << LOG_CQ_SIZE) - 1;

fn noise(rig: &mut Rig, length: usize) -> (u64, Vec<u8>) {
    let address = rig.allocate(PAGE);
    let bytes: Vec<u8> = (0..length).map(|index| (index % 251) as u8).collect();
    rig.poke(address, &bytes);
    (address, bytes)
}

#[test]
fn sends_arrive_while_all_rings_wrap() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, mut b) = rig.pair(RC);
        for count in 0..40 {
            let length = 100 * count;
            let ((from, bytes), to) = (noise(&mut rig, length as usize), rig.allocate(PAGE));
            rig.offer(&mut b, to, length);
            rig.send(&mut a, &[(SEND, rig.data(from, length))]);
            assert_eq!(rig.results(&mut a), [(a.send_wqe(count), 0)]);
            let entry = &rig.poll(&mut b)[0];
            assert_eq!(cqe::WQE_ADR.get64(entry), b.receive_wqe(count));
            assert_eq!(cqe::BYTE_CNT.get(entry), length);
            assert_eq!(rig.peek(to, bytes.len()), bytes);
        }
        let cq = &rig.control("cqs 0")["cqs"][0];
        assert_eq!([&cq["produced"], &cq["consumed"]], [40, 40]);
        rig.assert_clean();
    }
}

#[test]
fn a_datagram_names_its_sender() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, mut b) = rig.pair(UD);
        let ((from, bytes), to) = (noise(&mut rig, 100), rig.allocate(PAGE));
        let segment = rig.datagram_to(&b);
        rig.offer(&mut b, to, 140);
        rig.send(&mut a, &[(SEND, [segment, rig.data(from, 100)].concat())]);

        let entry = &rig.poll(&mut b)[0];
        let fields = [cqe::BYTE_CNT, cqe::RQPN, cqe::RLID, cqe::SL].map(|field| field.get(entry));
        assert_eq!(fields, [140, a.qpn, 1, 3]);
        assert_eq!(rig.peek(to + 40, 100), bytes);
        rig.assert_clean();
    }
}

#[test]
fn only_so_many_packets_wait_for_a_receive_doorbell() {
    const MOST_HELD_UP: usize = 4096;
    for (later, length) in [(MOST_HELD_UP - 1, 1), (MOST_HELD_UP, 2)] {
        let mut rig = Rig::up("tavor");
        let (mut a, mut b) = rig.pair(UD);
        let (segment, buffer) = (rig.datagram_to(&b), rig.allocate(PAGE));
        for size in std::iter::once(1).chain(vec![2; later]) {
            let request = [segment.clone(), rig.data(buffer, size)].concat();
            rig.send(&mut a, &[(SEND, request)]);
            rig.poll(&mut a);
        }
        rig.offer(&mut b, buffer, 100);
        assert_eq!(cqe::BYTE_CNT.get(&rig.poll(&mut b)[0]), 40 + length);
        rig.assert_clean();
    }
}

#[test]
fn keys_protect_memory() {
    for kind in FAMILIES {
        let other = REGION + 1;
        let contexts = [
            build!(mpt {
                R_W: 1,
                PA: 1,
                RW: 1,
                MEM_KEY: other,
                PD: PD + 1,
                REG_WND_LEN: u64::MAX
            }),
            build!(mpt {
                R_W: 1,
                PA: 1,
                RR: 1,
                MEM_KEY: other,
                PD: PD,
                REG_WND_LEN: u64::MAX
            }),
            build!(mpt {
                R_W: 1,
                PA: 1,
                RW: 1,
                MEM_KEY: other,
                PD: PD,
                REG_WND_LEN: MEMORY
            }),
            build!(mpt {
                R_W: 1,
                PA: 1,
                RW: 1,
                MEM_KEY: other + 256,
                PD: PD,
                REG_WND_LEN: u64::MAX
            }),
        ];
        for context in contexts {
            let mut rig = Rig::up(kind);
            rig.must(SW2HW_MPT, other, &context);
            let (mut a, _) = rig.pair(RC);
            let ((from, _), to) = (noise(&mut rig, 8), rig.allocate(PAGE));
            let target = build!(remote_address {
                REMOTE_VIRT_ADDR: to,
                RKEY: rig.key(other)
            });
            rig.send(&mut a, &[(WRITE, [target, rig.data(from, 8)].concat())]);
            assert_eq!(rig.results(&mut a), [(a.send_wqe(0), 0x13)]);
            assert_eq!(rig.event_types(), [0x11]);
            assert_eq!(rig.peek(to, 8), [0; 8]);
            rig.assert_clean();
        }
    }
}

/// A QP in error, with four sends under three doorbells and two receives.
fn flushed(kind: &str) -> (Rig, Qp) {
    let mut rig = Rig::up(kind);
    let mut qp = rig.qp(RC, 0, 9, 1);
    for count in [1, 2, 1] {
        rig.send(&mut qp, &vec![rig.nothing(); count]);
    }
    rig.offer(&mut qp, MEMORY, 0);
    rig.offer(&mut qp, MEMORY, 0);
    rig.must(TO_ERROR, qp.qpn, &[]);
    (rig, qp)
}

#[test]
fn a_memfree_card_flushes_each_wqe_even_without_a_doorbell() {
    let (mut rig, mut qp) = flushed("sinai");
    let sends = (0..4).map(|count| qp.send_wqe(count));
    let wqes = sends.chain((0..2).map(|count| qp.receive_wqe(count)));
    let expected: Vec<_> = wqes.map(|wqe| (wqe, FLUSHED)).collect();
    assert_eq!(rig.results(&mut qp), expected);

    rig.offer(&mut qp, MEMORY, 0);
    rig.wait(Duration::from_millis(50));
    assert_eq!(rig.results(&mut qp), [(qp.receive_wqe(2), FLUSHED)]);
    rig.assert_clean();
}

#[test]
fn tavor_flushes_a_queue_with_one_cqe_that_counts_the_later_doorbells() {
    let (mut rig, mut qp) = flushed("tavor");
    let chains = |rig: &mut Rig, qp: &mut Qp| -> Vec<_> {
        let chain = |entry: &Vec<u8>| (cqe::WQE_ADR.get64(entry), cqe::DB_CNT.get(entry));
        rig.poll(qp).iter().map(chain).collect()
    };
    assert_eq!(
        chains(&mut rig, &mut qp),
        [(qp.send_wqe(0), 2), (qp.receive_wqe(0), 1)]
    );
    rig.send(&mut qp, &[rig.nothing(), rig.nothing()]);
    assert_eq!(chains(&mut rig, &mut qp), [(qp.send_wqe(4), 0)]);
    rig.assert_clean();
}

#[test]
fn arming_a_cq_that_is_not_empty_raises_one_event() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        rig.send(&mut a, &[rig.nothing()]);
        assert!(rig.events().is_empty());
        rig.arm(&a, 0);
        rig.arm(&a, 0);
        rig.send(&mut a, &[rig.nothing()]);
        assert_eq!(rig.event_types(), [COMPLETION]);
        rig.assert_clean();
    }
}

#[test]
fn each_family_has_its_own_codes_for_an_armed_cq() {
    for (kind, command, solicited, armed) in [("sinai", 1, 6, 9), ("tavor", 3, 4, 1)] {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        let state = |rig: &mut Rig| cqc::ST.get(&rig.must(QUERY_CQ, FIRST_CQN, &[]));
        assert_eq!(state(&mut rig), 0);
        let arm_solicited = build!(cq_doorbell {
            CMD: command,
            CQN: a.cqn,
            CQ_PARAM: if rig.memfree { 0 } else { u32::MAX }
        });
        rig.doorbell(0x20, &arm_solicited);
        assert_eq!(state(&mut rig), solicited);
        rig.arm(&a, 0);
        assert_eq!(state(&mut rig), armed);
        rig.send(&mut a, &[rig.nothing()]);
        assert_eq!(state(&mut rig), 0xa);
        rig.assert_clean();
    }
}

#[test]
fn a_cq_overruns_at_its_last_entry() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        rig.send(&mut a, &vec![rig.nothing(); CQ_CAPACITY]);
        assert!(rig.events().is_empty());
        rig.send(&mut a, &[rig.nothing()]);
        let events = rig.events();
        let fields = |entry| [eqe::EVENT_TYPE, eqe::NUMBER].map(|field| field.get(entry));
        assert_eq!(fields(&events[0]), [CQ_ERROR, a.cqn]);
        assert_eq!(eqe::SYNDROME.get(&events[0]), 1);
        assert_eq!(fields(&events[1]), [QP_FATAL, a.qpn]);
        rig.assert_clean();
    }
}

#[test]
fn a_consumer_index_that_is_never_sent_overruns_the_cq() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        for _ in 0..=CQ_CAPACITY {
            rig.send(&mut a, &[rig.nothing()]);
            rig.drain(&mut a.cq);
        }
        rig.wait(Duration::from_secs(10));
        assert_eq!(rig.event_types()[0], CQ_ERROR);
    }
}

#[test]
fn a_resized_cq_goes_on_at_its_familys_index() {
    // Tavor's indices are modulo the old size, which is 8.
    for (kind, slot) in [("sinai", 12), ("tavor", 4)] {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        for _ in 0..2 {
            rig.poll(&mut a);
            rig.send(&mut a, &vec![rig.nothing(); 6]);
        }
        let resize = |rig: &mut Rig, ring: Ring| {
            let context = build!(resize_cq {
                START_ADDRESS: ring.start,
                LOG_CQ_SIZE: ring.log_size,
                L_KEY: rig.key(REGION),
            });
            rig.command(RESIZE_CQ, FIRST_CQN, &context).map(drop)
        };
        let (small, large) = (rig.ring(2), rig.ring(5));
        assert_eq!(resize(&mut rig, small), Err(0x40));
        assert_eq!(resize(&mut rig, large), Ok(()));

        rig.send(&mut a, &[rig.nothing()]);
        let entries = rig.drain(&mut Ring {
            consumed: slot,
            ..large
        });
        assert_eq!(cqe::WQE_ADR.get64(&entries[0]), a.send_wqe(12));
        rig.assert_clean();
    }
}

#[test]
fn the_transcript_names_the_fields_of_what_the_card_saw() {
    let mut rig = Rig::up("sinai");
    let (mut a, _) = rig.pair(RC);
    rig.control("mark two words");
    let mut context = rig.region(REGION + 1);
    context[0x3f] = 1;
    rig.must(SW2HW_MPT, REGION + 1, &context);
    rig.send(&mut a, &[rig.copy(MEMORY + 1, 0, 0)]);

    let transcript = rig.transcript();
    let [.., mark, command, doorbell, wqe] = &transcript[..] else {
        panic!("{transcript:?}")
    };
    assert_eq!(mark["text"], "two words");
    assert_eq!(command["name"], "SW2HW_MPT");
    assert_eq!(command["mailbox"]["pd"], PD);
    assert_eq!(command["mailbox"]["reserved_0x03c"], 1);
    assert_eq!(doorbell["fields"]["qpn"], a.qpn);
    assert_eq!(wqe["opcode"], WRITE);
    assert_eq!(wqe["segments"][2]["fields"]["local_address"], MEMORY + 1);
}
