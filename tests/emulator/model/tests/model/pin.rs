// SPDX-License-Identifier: GPL-2.0

//! The interrupt pin, which is a level but reaches the host as an event.

use std::os::{fd::OwnedFd, unix::net::UnixDatagram};

use card_model::{layout::query_adapter, Space};
use vmm_sys_util::tempdir::TempDir;

use crate::rig::*;

const CLEAR_INTERRUPT: u64 = 0xf00d8;

/// A card whose EQ has asserted the pin. The socket stands in for the host's event file.
fn asserted(kind: &str) -> (Rig, UnixDatagram) {
    let folder = TempDir::new().unwrap();
    let path = folder.as_path().join("socket");
    let host = UnixDatagram::bind(&path).unwrap();
    host.connect(&path).unwrap();
    host.set_nonblocking(true).unwrap();

    let mut rig = Rig::new(kind);
    rig.open();
    let file = OwnedFd::from(host.try_clone().unwrap()).into();
    rig.bench
        .route_interrupts(0, |lines| lines.pin = Some(file));
    let pin = query_adapter::INTAPIN.get(&rig.must(QUERY_ADAPTER, 0, &[]));
    rig.create_eq_with(pin);
    rig.control("fault 0 event 2 0");
    assert_eq!(raises(&mut rig), 1);
    (rig, host)
}

fn raises(rig: &mut Rig) -> u64 {
    let status = rig.control("status 0");
    status["interrupts"]["intx"].as_u64().unwrap()
}

fn hears(host: &UnixDatagram) -> bool {
    host.recv(&mut [0; 8]).is_ok()
}

fn clear(rig: &mut Rig) {
    for offset in [0, 4] {
        rig.write(Space::Registers, CLEAR_INTERRUPT + offset, &[0xff; 4]);
    }
}

#[test]
fn a_slow_host_does_not_hear_of_a_pin_that_has_fallen() {
    for kind in FAMILIES {
        let (mut rig, host) = asserted(kind);
        clear(&mut rig);
        assert!(!hears(&host));
        // The host will not unmask what it never heard of.
        rig.arm_eq();
        assert!(hears(&host));
    }
}

#[test]
fn a_host_that_has_heard_must_unmask() {
    for kind in FAMILIES {
        let (mut rig, host) = asserted(kind);
        assert!(hears(&host));
        clear(&mut rig);
        rig.arm_eq();
        assert!(!hears(&host));
        rig.bench
            .route_interrupts(0, |lines| lines.pin_masked = false);
        assert!(hears(&host));
    }
}
