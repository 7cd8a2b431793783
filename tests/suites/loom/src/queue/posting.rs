// SPDX-License-Identifier: GPL-2.0

//! A poster and a poller meet in a ledger.

use std::rc::Rc;

use super::{
    geometry::Shape,
    ledger::{Ledger, Posted},
};
use crate::{
    model::{model, race},
    sync::Arc,
};

fn ledger(depth: u32) -> Rc<Ledger> {
    Rc::new(Ledger::new(&Arc::new(()), Shape { depth }).unwrap())
}

fn request(serial: u32) -> Posted {
    Posted {
        id: 100 + u64::from(serial),
        room: 200 + u64::from(serial),
    }
}

/// Posts the next request if there is room, in the steps that the driver takes.
fn post(ledger: &Ledger) -> bool {
    let Some(serial) = ledger.vacancies(None).map(|free| free.start) else {
        return false;
    };
    let place = ledger.place(serial % ledger.shape.depth).unwrap();
    place.wqe.write();
    place.set_room(request(serial).room);
    place.fill(request(serial).id, serial);
    ledger.publish(serial + 1);
    true
}

fn retire(ledger: &Ledger, index: u32) -> Option<Posted> {
    ledger.retire(ledger.at(index)?)
}

#[test]
fn a_premature_cqe_finds_a_whole_request_or_none() {
    model(|| {
        let ledger = ledger(1);
        let (_, early) = race(&ledger, post, |ledger| retire(ledger, 0));
        let found: Vec<_> = early.into_iter().chain(retire(&ledger, 0)).collect();
        assert_eq!(found, [request(0)]);
    });
}

#[test]
fn a_wqe_is_written_again_only_when_the_poller_has_done_with_it() {
    model(|| {
        let ledger = ledger(1);
        assert!(post(&ledger));
        let (posted, first) = race(&ledger, post, |ledger| {
            // After an error, the poller follows the WQE's link.
            ledger.at(0).unwrap().wqe.read();
            retire(ledger, 0)
        });
        assert_eq!(first, Some(request(0)));
        assert_eq!(retire(&ledger, 0), posted.then(|| request(1)));
    });
}

#[test]
fn a_flush_finds_all_that_it_has_counted() {
    model(|| {
        let flush = |ledger: &Ledger| {
            (0..ledger.outstanding()).all(|it| ledger.retire_oldest() == Some(request(it).id))
        };
        let post_two = |ledger: &Ledger| post(ledger) && post(ledger);
        assert_eq!(race(&ledger(2), post_two, flush), (true, true));
    });
}

#[test]
fn a_repeated_cqe_never_reports_a_request_twice() {
    model(|| {
        let ledger = ledger(2);
        assert!(post(&ledger) && post(&ledger));
        let (posted, early) = race(&ledger, post, |it| [0, 0, 1].map(|at| retire(it, at)));
        let found = early.into_iter().chain([retire(&ledger, 0)]);

        // The third request, once retired, takes the second with it as if that were unsignaled.
        let found: Vec<_> = found.flatten().collect();
        let all: Vec<_> = (0..2 + u32::from(posted)).map(request).collect();
        assert!(found == all || posted && found == [request(0), request(2)]);
    });
}
