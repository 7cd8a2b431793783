// SPDX-License-Identifier: GPL-2.0

//! What a healthy card is free to do.

use card_model::{
    layout::{cqe, mgm, mgm_qp, query_ddr, query_fw},
    Space,
};

use crate::{queues::*, rig::*};

const READ: u32 = 0x10;
const READ_MGM: u32 = 0x25;
const WRITE_MGM: u32 = 0x26;

#[test]
fn only_a_receive_needs_a_true_byte_count() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        let (mut a, mut b) = rig.pair(RC);
        let buffer = rig.allocate(PAGE);
        let read = (READ, rig.copy(buffer, buffer, 8).1);
        let requests = [(SEND, rig.data(buffer, 8)), read];
        for (fault, length, struck) in [("liberty send-length", 0x5ba7_5ba7, 2), ("clear", 8, 0)] {
            rig.control(&format!("fault 0 {fault}"));
            rig.offer(&mut b, buffer, 8);
            rig.send(&mut a, &requests);
            let entries = [rig.poll(&mut a), rig.poll(&mut b)].concat();
            let lengths: Vec<_> = entries.iter().map(|it| cqe::BYTE_CNT.get(it)).collect();
            assert_eq!(lengths, [length, length, 8]);
            assert_eq!(rig.struck(), struck);
        }
        rig.assert_clean();
    }
}

#[test]
fn a_lazy_eq_interrupts_only_for_new_entries() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        rig.connect_vector();
        rig.control("fault 0 liberty lazy-arm");
        rig.control("fault 0 event 2 0 times 5");
        rig.set_eq_index(2);
        assert_eq!(rig.arm_eq(), 1);

        // The first finds the EQ armed, and the second has to wait for that.
        rig.control("fault 0 event 2 0");
        rig.control("fault 0 event 2 0");
        assert_eq!(rig.control("status 0")["interrupts"]["msix"], 2);
        assert_eq!([rig.arm_eq(), rig.arm_eq()], [3, 3]);
        assert_eq!(rig.struck(), 2);

        rig.control("fault 0 clear");
        assert_eq!(rig.arm_eq(), 4);
        rig.assert_clean();
    }
}

#[test]
fn a_bucket_is_dirty_until_it_is_written() {
    const LAST: u32 = 7;
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        rig.control("fault 0 liberty dirty-buckets");
        let mut bucket = rig.must(READ_MGM, 1, &[]);
        assert_eq!(bucket[0x10..mgm::SIZE], [0; 16]);
        assert_eq!(mgm::NEXT_GID_INDEX.get(&bucket), LAST);
        let member = &bucket[mgm::SIZE..];
        assert!(mgm_qp::QPN.is_set(member) && !mgm_qp::QI.is_set(member));

        // A group comes and goes as under the C driver, which keeps the junk and follows the link.
        mgm::MGID_L.set(&mut bucket, 1u64);
        mgm_qp::QI.set(&mut bucket[mgm::SIZE..], true);
        rig.must(WRITE_MGM, 1, &bucket);
        assert_eq!(rig.must(READ_MGM, 1, &[]), bucket);
        assert_eq!(rig.control("status 0")["objects"]["groups"], 1);
        let successor = rig.must(READ_MGM, LAST, &[]);
        rig.must(WRITE_MGM, 1, &successor);
        assert_eq!(rig.must(READ_MGM, 1, &[]), [0; 512]);
        assert_eq!(rig.struck(), 1);
        rig.assert_clean();
    }
}

#[test]
fn a_card_may_know_its_bars_by_other_addresses() {
    const BAR0: u64 = 0xc000_0000;
    let mut rig = Rig::new("tavor");
    rig.allow("foreign-addresses");
    rig.start_firmware();
    let errors = query_fw::ERROR_BUF_START.get64(&rig.must(QUERY_FW, 0, &[]));
    assert_ne!(errors & !0xfffff, BAR0);
    assert_eq!(errors & 0xfffff, 0x82a50);

    let ddr = rig.must(QUERY_DDR, 0, &[]);
    rig.ddr = query_ddr::START_ADR.get64(&ddr);
    assert!(rig.ddr != DDR && !query_ddr::DH.is_set(&ddr));
    rig.must(INIT_HCA, 0, &rig.profile());
    rig.assert_clean();
}

#[test]
fn tavor_may_share_the_doorbells_of_a_flush_among_several_cqes() {
    let mut rig = Rig::up("tavor");
    let mut qp = rig.qp(RC, 0, 9, 1);
    rig.allow("split-flush");
    for _ in 0..6 {
        rig.send(&mut qp, &[rig.nothing(), rig.nothing()]);
    }
    rig.must(TO_ERROR, qp.qpn, &[]);
    let entries = rig.poll(&mut qp);
    assert!(entries.len() > 1);
    let mut doorbells = 0;
    for entry in entries {
        assert_eq!(cqe::WQE_ADR.get64(&entry), qp.send_wqe(2 * doorbells));
        doorbells += 1 + cqe::DB_CNT.get(&entry);
    }
    assert_eq!(doorbells, 6);
    rig.assert_clean();
}

#[test]
fn a_fatal_error_may_show_only_in_the_last_word_of_the_buffer() {
    for kind in FAMILIES {
        let mut rig = Rig::up(kind);
        rig.allow("quiet-fatal");
        rig.control("fault 0 fatal event");
        assert!(rig.events().is_empty());
        let buffer = rig.read(Space::Registers, 0x82a50, 64);
        assert_eq!(buffer[..60], [0; 60]);
        assert_ne!(buffer[60..], [0; 4]);
    }
}
