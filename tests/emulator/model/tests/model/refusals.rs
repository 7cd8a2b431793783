// SPDX-License-Identifier: GPL-2.0

//! What is left when a command that would take something back is refused.

use std::time::Duration;

use card_model::Space;

use crate::{queues::*, rig::*};

const UNMAP: u32 = 1 << 31;

#[test]
fn pages_that_stayed_mapped_may_be_mapped_again() {
    let mut rig = Rig::up("sinai");
    let page = rig.table(Table::Rdb);
    let before = rig.control("status 0")["pages"].clone();
    rig.control("fault 0 command UNMAP_ICM fail 3");
    assert_eq!(rig.immediate(UNMAP_ICM, 1, page), 3);
    assert_eq!(rig.control("status 0")["pages"], before);
    let other = rig.allocate(PAGE);
    let mapping = build!(mapping {
        VA: page,
        PA: other
    });
    rig.must(MAP_ICM, 1, &mapping);
    rig.assert_clean();
}

#[test]
fn what_stayed_in_use_may_be_reset_but_not_taken_back() {
    for (resets, breaches) in [(true, 0), (false, 2)] {
        let mut rig = Rig::up("sinai");
        let qp = rig.qp(RC, 0, 0, 1);
        rig.control("fault 0 command any fail 3 times 2");
        assert_eq!(rig.command(TO_RESET, qp.qpn, &[]), Err(3));
        assert_eq!(rig.immediate(MAP_EQ, UNMAP | EQN, u64::MAX), 3);
        if resets {
            rig.write(Space::Registers, 0xf0010, &1u32.to_be_bytes());
            rig.wait(Duration::from_secs(1));
            rig.configure_bus();
            rig.bring_up();
        } else {
            rig.must(HW2SW_CQ, qp.cqn, &[]);
            rig.must(HW2SW_EQ, EQN, &[]);
        }
        let violations = rig.violations();
        assert_eq!(violations.len(), breaches);
        assert!(violations.iter().all(|it| it.contains("object-in-use")));
    }
}
