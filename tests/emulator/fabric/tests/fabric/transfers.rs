// SPDX-License-Identifier: GPL-2.0

//! Connections on which nothing goes wrong.

use crate::bench::*;
use fabric::*;

#[test]
fn a_send_is_gathered_segmented_and_scattered() {
    for (service, opcodes) in [(Service::Rc, [0, 1, 3]), (Service::Uc, [0x20, 0x21, 0x23])] {
        let mut bench = Bench::new(service);
        bench.a.post(SendRequest {
            data: vec![
                Gather::Inline(vec![7; 300]),
                Gather::Memory(segment(u64::MAX, 0)),
                Gather::Memory(segment(1000, 301)),
            ],
            immediate: Some(0xfeed),
            solicited: true,
            ..request(1, Operation::Send, 0, 0)
        });
        let scatter = vec![segment(0, 100), segment(5000, 600)];
        (bench.b.host.receives).push_back(ReceiveRequest { id: 2, scatter });
        let beyond = bench.b.host.memory[5501];
        bench.finish();

        let Bench { a, b, .. } = &bench;
        assert_eq!(b.opcodes(), opcodes);
        assert_eq!(a.host.completions[0].outcome, Outcome::Sent { length: 601 });
        let received = b.received(0);
        assert_eq!((received.length, received.immediate), (601, Some(0xfeed)));
        assert!(received.solicited);
        assert_eq!(b.host.memory[..100], [7; 100]);
        assert_eq!(b.host.memory[5000..5200], [7; 200]);
        assert_eq!(b.host.memory[5200..5501], a.host.memory[1000..1301]);
        assert_eq!(b.host.memory[5501], beyond);
        assert_eq!(a.qp.attributes.next_send_psn, 0);
        assert_eq!(b.qp.attributes.next_receive_psn, 0);
    }
}

#[test]
fn only_a_write_with_immediate_data_takes_a_receive() {
    let mut bench = Bench::new(Service::Rc);
    bench.b.post_receive(9, 0, 0);
    bench.a.post(SendRequest {
        signalled: false,
        ..request(1, Operation::Write(remote(0)), 0, 512)
    });
    bench.a.post(SendRequest {
        immediate: Some(5),
        ..request(2, Operation::Write(remote(512)), 512, 300)
    });
    bench.finish();

    assert_eq!(bench.a.results(), [(2, None)]);
    assert_eq!(bench.b.results(), [(9, None)]);
    assert_eq!(bench.b.opcodes(), [6, 8, 6, 9]);
    assert_eq!(bench.b.received(0).length, 300);
    assert_eq!(bench.b.host.memory[..812], bench.a.host.memory[..812]);
}

#[test]
fn empty_transfers_need_no_key() {
    let mut bench = Bench::new(Service::Rc);
    let nowhere = Remote { key: 0, address: 0 };
    bench.a.post(request(1, Operation::Write(nowhere), 0, 0));
    bench.a.post(request(2, Operation::Read(nowhere), 0, 0));
    bench.finish();
    assert_eq!(bench.a.results(), [(1, None), (2, None)]);
    assert_eq!(bench.a.opcodes(), [0x11, 0x10]);
}

#[test]
fn atomics_act_on_big_endian_numbers() {
    let mut bench = Bench::new(Service::Rc);
    bench.b.host.memory[8..16].copy_from_slice(&0xffu64.to_be_bytes());
    let swap = |compare, swap| AtomicOperation::CompareSwap { compare, swap };
    let operations = [AtomicOperation::FetchAdd(1), swap(1, 2), swap(0x100, 3)];
    for (id, operation) in (0..).zip(operations) {
        let operation = Operation::Atomic(remote(8), operation);
        bench.a.post(request(id, operation, 8 * id, 8));
    }
    bench.finish();
    let originals = [0xffu64, 0x100, 0x100].map(u64::to_be_bytes).concat();
    assert_eq!(bench.a.host.memory[..24], originals);
    assert_eq!(bench.b.host.memory[8..16], 3u64.to_be_bytes());
}

#[test]
fn each_host_sees_atomics_in_its_own_byte_order() {
    for (requester, responder) in [(true, false), (false, true)] {
        let stored = |little, value: u64| match little {
            true => value.to_le_bytes(),
            false => value.to_be_bytes(),
        };
        let mut bench = Bench::new(Service::Rc);
        bench.a.qp.attributes.little_endian_atomics = requester;
        bench.b.qp.attributes.little_endian_atomics = responder;
        bench.b.host.memory[..8].copy_from_slice(&stored(responder, 0xff));
        let add = Operation::Atomic(remote(0), AtomicOperation::FetchAdd(1));
        bench.a.post(request(1, add, 0, 8));
        bench.finish();
        assert_eq!(bench.a.host.memory[..8], stored(requester, 0xff));
        assert_eq!(bench.b.host.memory[..8], stored(responder, 0x100));
    }
}

#[test]
fn a_fence_waits_for_the_read_before_it() {
    let mut bench = Bench::new(Service::Rc);
    bench.a.post(request(1, Operation::Read(remote(0)), 0, 600));
    bench.a.post(SendRequest {
        fence: true,
        ..request(2, Operation::Write(remote(1000)), 0, 600)
    });
    bench.finish();
    assert_eq!(bench.a.opcodes(), [0x0d, 0x0e, 0x0f, 0x11]);
    assert_eq!(bench.b.host.memory[1000..1600], bench.b.host.memory[..600]);
}

#[test]
fn the_window_and_the_read_depth_bound_what_is_outstanding() {
    for (operation, bound) in [
        (Operation::Write(remote(0)), 64),
        (Operation::Read(remote(0)), 4),
    ] {
        let mut bench = Bench::new(Service::Rc);
        bench.b.qp.set_state(State::Init);
        (0..100).for_each(|id| bench.a.post(request(id, operation, 0, 8)));
        bench.settle();
        assert_eq!(bench.b.seen.len(), bound);

        bench.b.qp.set_state(State::Rts);
        bench.finish();
        let all: Vec<_> = (0..100).map(|id| (id, None)).collect();
        assert_eq!(bench.a.results(), all);
    }
}

#[test]
fn the_first_request_in_rtr_establishes_communication() {
    let mut bench = Bench::new(Service::Rc);
    bench.b.qp.set_state(State::Rtr);
    (bench.a).post(request(1, Operation::Write(remote(0)), 0, 1000));
    bench.finish();
    assert_eq!(bench.b.host.events, [Event::CommunicationEstablished]);
}

#[test]
fn a_drain_finishes_what_has_begun_and_begins_nothing() {
    let mut bench = Bench::new(Service::Rc);
    for id in 1..=2 {
        (bench.a).post(request(id, Operation::Write(remote(0)), 0, 100 * MTU));
    }
    bench.step();
    bench.a.qp.attributes.notify_drained = true;
    bench.a.qp.set_state(State::Sqd);
    assert!(bench.a.qp.is_draining());
    bench.step();
    assert_eq!(bench.a.host.events, []);

    bench.finish();
    assert!(!bench.a.qp.is_draining());
    assert_eq!(bench.a.results(), [(1, None)]);
    assert_eq!(bench.a.host.events, [Event::SendQueueDrained]);

    bench.a.qp.set_state(State::Rts);
    bench.finish();
    assert_eq!(bench.a.results(), [(1, None), (2, None)]);
}

fn armed() -> Bench {
    let mut bench = Bench::new(Service::Rc);
    bench.a.qp.set_migration(Migration::Rearm);
    bench.b.qp.set_migration(Migration::Rearm);
    bench.a.post(request(1, Operation::Write(remote(0)), 0, 8));
    bench.finish();
    assert_eq!(bench.a.qp.migration(), Migration::Armed);
    assert_eq!(bench.b.qp.migration(), Migration::Armed);
    bench.a.post(request(2, Operation::Write(remote(0)), 0, 8));
    bench
}

#[test]
fn both_ends_migrate_on_a_pulled_cable_or_on_request() {
    let causes: [fn(&mut Bench); 2] = [
        |bench| bench.cables[0].set_plugged(false),
        |bench| bench.a.qp.set_migration(Migration::Migrated),
    ];
    for cause in causes {
        let mut bench = armed();
        cause(&mut bench);
        bench.finish();
        assert_eq!(bench.a.results(), [(1, None), (2, None)]);
        for end in [&bench.a, &bench.b] {
            assert_eq!(end.host.events, [Event::PathMigrated]);
            assert_eq!(end.qp.attributes.path.port, 2);
        }
    }
}

#[test]
fn a_connection_takes_packets_only_from_its_peer_and_at_its_port() {
    let changes: [fn(&mut Path); 2] = [|path| path.address.dlid += 1, |path| path.port = 2];
    for (service, change) in [Service::Rc, Service::Uc].into_iter().zip(changes) {
        let mut bench = Bench::new(service);
        change(&mut bench.b.qp.attributes.path);
        bench.a.post(request(1, Operation::Send, 0, 8));
        let scatter = vec![segment(0, 100)];
        (bench.b.host.receives).push_back(ReceiveRequest { id: 2, scatter });
        bench.settle();
        assert!(!bench.b.opcodes().is_empty());
        assert!(bench.b.host.completions.is_empty());
    }
}

#[test]
fn migration_from_an_unexpected_lid_is_refused() {
    let mut bench = armed();
    (bench.a.qp.attributes.alternate_path.address).source_path_bits = 1;
    bench.a.qp.set_migration(Migration::Migrated);
    bench.settle();
    assert_eq!(bench.b.host.events, [Event::PathMigrationFailed]);
    assert_eq!(bench.b.qp.migration(), Migration::Armed);
}
