// SPDX-License-Identifier: GPL-2.0

//! A poster and a poller meet in a ring.

use std::{cell::RefCell, rc::Rc};

use loom::cell::UnsafeCell;

use super::ring::{self, Poller, Poster, Request, Ring};
use crate::model::{model, race};

/// Each end belongs to one party, as it does under its lock.
struct Queue {
    poster: RefCell<Poster<Rc<Ring>>>,
    poller: RefCell<Poller<Rc<Ring>>>,
    /// Loom fails a test in which two accesses to one of these are not ordered.
    wqes: Vec<UnsafeCell<()>>,
}

fn queue(depth: u32) -> Rc<Queue> {
    let (poster, poller) = ring::ends(Rc::new(Ring::new(depth).unwrap()));
    Rc::new(Queue {
        poster: poster.into(),
        poller: poller.into(),
        wqes: (0..depth).map(|_| UnsafeCell::new(())).collect(),
    })
}

fn request(serial: u32) -> Request {
    Request {
        id: 100 + u64::from(serial),
        length: 200 + serial,
        kind: 300 + serial,
    }
}

/// Posts the next request if there is room, in the steps that a provider takes.
fn post(queue: &Queue) -> bool {
    let mut poster = queue.poster.borrow_mut();
    let request = request(poster.head() as u32);
    let Some(vacancy) = poster.vacancy() else {
        return false;
    };
    queue.wqes[vacancy.index as usize].with_mut(|_| ());
    vacancy.record.set_length(request.length);
    vacancy.record.set_kind(request.kind);
    vacancy.fill(request.id);
    true
}

fn retire(queue: &Queue, index: u32) -> Option<Request> {
    let mut poller = queue.poller.borrow_mut();
    let (sequence, request) = poller.get(index)?;
    poller.retire(sequence);
    Some(request)
}

#[test]
fn a_premature_cqe_finds_a_whole_request_or_none() {
    model(|| {
        let queue = queue(1);
        let (_, early) = race(&queue, post, |queue| retire(queue, 0));
        let found: Vec<_> = early.into_iter().chain(retire(&queue, 0)).collect();
        assert_eq!(found, [request(0)]);
    });
}

#[test]
fn a_wqe_is_written_again_only_when_the_poller_has_done_with_it() {
    model(|| {
        let queue = queue(1);
        assert!(post(&queue));
        let (posted, first) = race(&queue, post, |queue| {
            // After an error, the poller follows the WQE's link.
            queue.wqes[0].with(|_| ());
            retire(queue, 0)
        });
        assert_eq!(first, Some(request(0)));
        assert_eq!(retire(&queue, 0), posted.then(|| request(1)));
    });
}

#[test]
fn a_flush_finds_whole_requests_in_order() {
    model(|| {
        let flush = |queue: &Queue| {
            let next = || {
                let poller = queue.poller.borrow();
                let (oldest, index) = (poller.oldest()?, poller.index_of(poller.tail())?);
                drop(poller);
                assert_eq!(retire(queue, index), Some(oldest));
                Some(oldest)
            };
            std::iter::from_fn(next).collect::<Vec<_>>()
        };
        let queue = queue(2);
        let (posted, early) = race(&queue, |queue| post(queue) && post(queue), flush);
        assert!(posted);
        assert_eq!([early, flush(&queue)].concat(), [request(0), request(1)]);
    });
}

#[test]
fn a_repeated_cqe_never_reports_a_request_twice() {
    model(|| {
        let queue = queue(2);
        assert!(post(&queue) && post(&queue));
        let (posted, early) = race(&queue, post, |it| [0, 0, 1].map(|at| retire(it, at)));
        let found = early.into_iter().chain([retire(&queue, 0)]);

        // The third request, once retired, takes the second with it as if that were unsignaled.
        let found: Vec<_> = found.flatten().collect();
        let all: Vec<_> = (0..2 + u32::from(posted)).map(request).collect();
        assert!(found == all || posted && found == [request(0), request(2)]);
    });
}

#[test]
fn a_reset_leaves_no_request_for_a_late_cqe() {
    model(|| {
        let queue = queue(2);
        assert!(post(&queue) && post(&queue));
        let reset = (queue.poster.borrow_mut()).reset(&mut queue.poller.borrow_mut());
        assert_eq!(reset, Ok(()));
        let (posted, [late, early]) = race(&queue, post, |it| [1, 0].map(|at| retire(it, at)));
        assert!(posted && late.is_none());
        assert_eq!(early.or_else(|| retire(&queue, 0)), Some(request(0)));
    });
}
