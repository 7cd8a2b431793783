// SPDX-License-Identifier: GPL-2.0

//! Runs two parties against each other in every order that the memory model allows.

use std::{cell::Cell, rc::Rc};

use loom::thread::spawn;

// Loom's threads take turns in one real thread.
thread_local! {
    static REVERSED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `test`, which calls [`race`], with each party starting first.
///
/// Loom remembers only the last access to a word. So it misses the race of an earlier load with a
/// store whose own thread has just loaded the word, as each party here does with its counter.
pub(crate) fn model(test: fn()) {
    for reversed in [false, true] {
        REVERSED.set(reversed);
        loom::model(test);
    }
}

/// Runs each party in a thread of its own, and gives what they return.
pub(crate) fn race<T: 'static, A: 'static, B: 'static>(
    shared: &Rc<T>,
    one: fn(&T) -> A,
    other: fn(&T) -> B,
) -> (A, B) {
    let (mine, yours) = (shared.clone(), shared.clone());
    let (one, other) = (move || one(&mine), move || other(&yours));
    let (one, other) = if REVERSED.get() {
        let other = spawn(other);
        (spawn(one), other)
    } else {
        (spawn(one), spawn(other))
    };
    (one.join().unwrap(), other.join().unwrap())
}
