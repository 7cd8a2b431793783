// SPDX-License-Identifier: GPL-2.0

//! The liberties of doing things late, in pieces or out of order.

use std::time::Duration;

use card_model::{
    layout::{cqe, eqe, hcr},
    Space,
};

use crate::{queues::*, rig::*};

/// Longer than any pause that a card takes.
const A_WHILE: Duration = Duration::from_millis(11);
const FLUSHED: u32 = 0x05;
/// Where the rig puts the length of a receive, and that of an RDMA write.
const RECEIVE_SEGMENT: u64 = 0x10;
const WRITE_SEGMENT: u64 = 0x20;

#[test]
fn a_late_fetch_sees_the_wqe_as_it_is_by_then() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        let buffer = rig.allocate(PAGE);
        rig.allow("late-fetch");
        rig.send(&mut a, &[rig.copy(buffer, buffer, 8)]);
        assert!(rig.poll(&mut a).is_empty());
        rig.poke(a.send_wqe(0) + WRITE_SEGMENT, &rig.data(buffer, 5));
        rig.wait(A_WHILE);
        assert_eq!(cqe::BYTE_CNT.get(&rig.poll(&mut a)[0]), 5);
        rig.assert_clean();
    }
}

/// Has card 0 write to card 1 and stop the QP at once, and expects all of the data to arrive.
fn writes_and_stops(liberties: &[&str], stop_first: bool) {
    /// From any state, and with no output.
    const RESET_MODIFIER: u32 = 3;
    for kind in FAMILIES {
        let mut rig = Rig::new(kind);
        rig.patience = A_WHILE;
        for card in [1, 0] {
            rig.card = card;
            rig.bring_up();
        }
        for card in [1, 0] {
            rig.card = card;
            rig.set_port_state(3);
            rig.set_port_state(4);
        }
        liberties.iter().for_each(|liberty| rig.allow(liberty));
        // The longer message needs ACKs to go on. The repeats meet pauses of all lengths.
        let cases = [(TO_ERROR, 0), (TO_RESET, RESET_MODIFIER)]
            .map(|command| [(command, 8), (command, 128 << 10)]);
        for (index, ((opcode, modifier), length)) in (0..).zip(cases.concat().repeat(8)) {
            let [_, mut a] = [1, 0].map(|card| {
                rig.card = card;
                rig.qp(RC, index, index, 2 - card as u32)
            });
            let [from, to] = [(); 2].map(|()| rig.allocate(length as u64));
            rig.poke(from, &vec![7; length]);
            let write = [rig.copy(from, to, length as u32)];
            let stop = build!(hcr {
                OPCODE: opcode,
                OPCODE_MODIFIER: modifier,
                INPUT_MODIFIER: a.qpn,
                GO: 1
            });
            if stop_first {
                rig.write(Space::Registers, HCR, &stop);
                rig.send(&mut a, &write);
            } else {
                rig.send(&mut a, &write);
                let held = rig.peek(to, 1) == [0];
                assert_eq!(held, liberties.contains(&"late-fetch"));
                rig.write(Space::Registers, HCR, &stop);
            }
            rig.wait(A_WHILE);
            let register = rig.read(Space::Registers, HCR, hcr::SIZE);
            assert!(!hcr::GO.is_set(&register) && hcr::STATUS.get(&register) == 0);
            let arrived = rig.peek(to, length).iter().filter(|&&it| it == 7).count();
            assert_eq!(arrived, length, "{kind}, {opcode:#x}, {liberties:?}");
        }
        rig.assert_clean();
    }
}

#[test]
fn a_command_does_not_overtake_a_late_fetch() {
    writes_and_stops(&[], false);
    writes_and_stops(&["late-fetch"], false);
}

#[test]
fn a_command_that_takes_no_time_does_not_overtake_a_send() {
    writes_and_stops(&["uneven-commands"], false);
    writes_and_stops(&["uneven-commands", "late-fetch"], false);
}

#[test]
fn a_send_is_not_late_while_a_command_is_under_way() {
    writes_and_stops(&[], true);
    writes_and_stops(&["late-fetch"], true);
}

#[test]
fn a_command_does_not_wait_for_a_late_send_that_gets_no_answer() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let mut a = rig.qp(RC, 0, 0, 2);
        rig.allow("late-fetch");
        rig.send(&mut a, &[rig.copy(MEMORY, MEMORY, 1 << 20)]);
        rig.patience = Duration::from_micros(100);
        rig.must(TO_ERROR, a.qpn, &[]);
        assert_eq!(rig.results(&mut a), [(a.send_wqe(0), FLUSHED)]);
        rig.assert_clean();
    }
}

#[test]
fn a_receive_is_read_again_when_its_message_comes() {
    for (again, target) in [(false, 0), (true, 1)] {
        let mut rig = Rig::up("tavor");
        let (mut a, mut b) = rig.pair(RC);
        let (from, to) = (rig.allocate(PAGE), rig.allocate(PAGE));
        if again {
            rig.allow("refetch");
        }
        rig.offer(&mut b, to, 1);
        rig.poke(b.receive_wqe(0) + RECEIVE_SEGMENT, &rig.data(to + 1, 1));
        rig.poke(from, &[7]);
        rig.send(&mut a, &[(SEND, rig.data(from, 1))]);
        assert_eq!(rig.peek(to + target, 1), [7]);
        rig.assert_clean();
    }
}

#[test]
fn a_send_is_read_again_when_its_turn_comes() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        let (from, buffer) = (rig.allocate(PAGE), rig.allocate(1 << 20));
        rig.allow("refetch");
        // The first request shortens the last, which has to wait for the long one.
        let segment = a.send_wqe(2) + WRITE_SEGMENT;
        rig.poke(from, &rig.data(buffer, 5));
        let long = rig.copy(buffer, buffer, 1 << 20);
        let last = rig.copy(buffer, buffer, 8);
        rig.send(&mut a, &[rig.copy(from, segment, 16), long, last]);
        rig.wait(A_WHILE);
        assert_eq!(cqe::BYTE_CNT.get(&rig.poll(&mut a)[2]), 5);
        rig.assert_clean();
    }
}

#[test]
fn a_flush_may_come_after_its_command_has_ended() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        rig.offer(&mut a, MEMORY, 0);
        rig.allow("late-flush");
        rig.patience = Duration::from_micros(100);
        rig.must(TO_ERROR, a.qpn, &[]);
        assert_eq!(rig.results(&mut a), []);
        rig.wait(A_WHILE);
        assert_eq!(rig.results(&mut a), [(a.receive_wqe(0), FLUSHED)]);
        rig.assert_clean();
    }
}

#[test]
fn a_torn_entry_stays_the_cards_until_it_is_whole_and_no_interrupt_overtakes_it() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, _) = rig.pair(RC);
        rig.connect_vector();
        rig.allow("torn-entries");
        rig.allow("junk-completions");
        rig.arm(&a, 0);
        rig.send(&mut a, &[rig.nothing()]);
        let torn = rig.peek(a.cq.start, cqe::SIZE);
        assert!(cqe::OWNER.is_set(&torn) && torn != build!(cqe { OWNER: 1 }));
        assert!(rig.events().is_empty() && rig.interrupts() == 0);

        rig.wait(A_WHILE);
        assert_eq!(rig.results(&mut a), [(a.send_wqe(0), 0)]);
        assert_eq!((rig.event_types(), rig.interrupts()), (vec![0], 1));

        // Nor does the answer to a read.
        rig.send(&mut a, &[rig.nothing()]);
        rig.read(Space::Registers, HCR, 4);
        assert_eq!(rig.results(&mut a), [(a.send_wqe(1), 0)]);
        rig.assert_clean();
    }
}

#[test]
fn uneven_commands_hold_the_go_bit_and_end_out_of_order() {
    let mut rig = Rig::up("sinai");
    rig.allow("uneven-commands");
    let busy = |rig: &mut Rig| hcr::GO.is_set(&rig.read(Space::Registers, HCR, hcr::SIZE));
    let (mut held, mut ended) = (0, Vec::new());
    for token in 0..40 {
        let words = build!(hcr {
            OPCODE: NOP,
            TOKEN: token,
            E: 1,
            GO: 1
        });
        rig.write(Space::Registers, HCR, &words);
        // An even one leaves the register as soon as the go bit has been seen.
        held += u32::from(busy(&mut rig) && busy(&mut rig));
        while busy(&mut rig) {
            rig.wait(Duration::from_micros(50));
        }
        ended.extend(rig.events());
    }
    rig.wait(A_WHILE);
    ended.extend(rig.events());
    let mut tokens: Vec<_> = ended.iter().map(|it| eqe::TOKEN.get(it)).collect();
    assert!(held > 0 && !tokens.is_sorted());
    tokens.sort();
    assert_eq!(tokens, Vec::from_iter(0..40));
    rig.assert_clean();
}

#[test]
fn a_late_interrupt_stands_for_those_that_come_meanwhile() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        rig.connect_vector();
        rig.allow("late-interrupts");
        for _ in 0..3 {
            rig.control("fault 0 event 2 0");
            assert_eq!((rig.events().len(), rig.arm_eq()), (1, 0));
        }
        rig.wait(A_WHILE);
        assert_eq!(rig.interrupts(), 1);
        rig.assert_clean();
    }
}

#[test]
fn an_empty_eq_may_interrupt_but_not_twice_in_a_row() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        rig.connect_vector();
        assert_eq!(rig.arm_eq(), 0);
        rig.allow("spurious-interrupts");
        assert_eq!([rig.arm_eq(), rig.arm_eq()], [1, 1]);
        assert!(rig.events().is_empty());
        rig.control("fault 0 event 2 0");
        assert_eq!((rig.events().len(), rig.arm_eq()), (1, 3));
        rig.assert_clean();
    }
}

#[test]
fn only_a_pci_express_card_may_be_away_for_more_than_a_second() {
    for (kind, slow) in [("sinai", true), ("arbel-compat", true), ("tavor", false)] {
        let mut rig = Rig::new(kind);
        rig.allow("slow-reset");
        rig.write(Space::Registers, 0xf0010, &1u32.to_be_bytes());
        for away in [slow, false] {
            rig.wait(Duration::from_secs(1));
            assert_eq!(rig.read(Space::Config, 0, 4) == [0xff; 4], away);
        }
        rig.assert_clean();
    }
}
