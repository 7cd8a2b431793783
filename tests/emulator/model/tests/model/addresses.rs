// SPDX-License-Identifier: GPL-2.0

//! Host memory on either side of 4 GiB.

use card_model::{layout::mtt, Space};

use crate::{queues::*, rig::*};

/// Registers one page at address 0, and returns the key.
fn register(rig: &mut Rig, page: u64) -> u32 {
    const OFFSET: u64 = PAGE;
    let (index, table) = (REGION + 1, rig.table(Table::Mtt) + OFFSET);
    let entry = build!(mtt { PTAG: page, P: 1 });
    assert_eq!(mtt::PTAG.get64(&entry), page);
    if rig.memfree {
        rig.poke(rig.backing(Table::Mtt) + OFFSET, &entry);
    } else {
        rig.write(Space::Ddr, table - DDR, &entry);
    }
    let context = build!(mpt {
        R_W: 1,
        LR: 1,
        MEM_KEY: index,
        PD: PD,
        REG_WND_LEN: PAGE,
        MTT_ADR: table
    });
    rig.must(SW2HW_MPT, index, &context);
    rig.key(index)
}

#[test]
fn every_kind_of_access_reaches_high_memory_and_is_counted() {
    let tavor = [
        "address_vector",
        "cq",
        "data",
        "eq",
        "mailbox",
        "mtt_data",
        "wqe",
    ]
    .as_slice();
    let sinai = [
        "cq", "data", "eq", "firmware", "icm", "mailbox", "mtt_data", "record", "wqe",
    ]
    .as_slice();
    for (kind, kinds) in [("sinai", sinai), ("tavor", tavor)] {
        for (base, used, unused) in [
            (MEMORY, "low", "high"),
            (0xfedc_ba98_8000_0000, "high", "low"),
        ] {
            let mut rig = Rig::with_memory_at(kind, base);
            rig.bring_up();
            let (mut a, mut b) = rig.pair(UD);
            let (from, to) = (rig.allocate(PAGE), rig.allocate(PAGE));
            rig.poke(from, b"far away");
            let key = register(&mut rig, from);
            let data = build!(data {
                BYTE_COUNT: 8,
                L_KEY: key
            });
            rig.offer(&mut b, to, 48);
            rig.arm(&b, 0);
            let request = (SEND, [rig.datagram_to(&b), data].concat());
            rig.send(&mut a, &[request]);
            assert_eq!(rig.peek(to + 40, 8), b"far away");
            assert_eq!((rig.poll(&mut b).len(), rig.event_types()), (1, vec![0]));

            let dma = rig.control("status 0")["dma"].clone();
            let counted = |half: &str| -> Vec<&str> {
                let counts = dma[half].as_object().unwrap().iter();
                counts
                    .filter(|it| it.1 != 0)
                    .map(|it| it.0.as_str())
                    .collect()
            };
            assert_eq!((counted(used), counted(unused)), (kinds.to_vec(), vec![]));
            rig.assert_clean();
        }
    }
}
