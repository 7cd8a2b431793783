// SPDX-License-Identifier: GPL-2.0

//! What `rdma statistic` shows. The counters belong to the binding, and so outlast resets.
//!
//! Nothing is counted when a request is posted or succeeds, nor in the completion interrupt.

use kernel::{
    fmt,
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
};

use crate::hw::eqe::{
    Eqe,
    Event,
    QpEvent,
    SrqEvent, //
};

macro_rules! counters {
    ($($(#[$about:meta])+ $variant:ident $name:literal,)+) => {
        /// Something that is counted.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum Counter {
            $($(#[$about])+ $variant,)+
        }

        /// The names of the counters, in their order.
        pub(crate) const NAMES: &[&CStr] = &[$($name),+];
    };
}

counters! {
    /// Firmware commands that have ended.
    Commands c"commands",
    /// Those that failed, not counting a status that is one of the command's normal answers.
    CommandErrors c"command_errors",
    /// Those that failed for want of an answer.
    CommandTimeouts c"command_timeouts",
    /// EQ entries other than those for completions and commands.
    AsyncEvents c"async_events",
    /// Those for a port that has become active or gone down.
    PortEvents c"port_events",
    /// Those for a CQ that was full.
    CqOverruns c"cq_overruns",
    /// Those for a CQ that the card could not write to.
    CqAccessErrors c"cq_access_errors",
    /// Those for an error of a QP.
    QpErrors c"qp_errors",
    /// Those for an error of an SRQ.
    SrqErrors c"srq_errors",
    /// Times that an EQ was found full, with or without an entry that says so.
    EqOverruns c"eq_overruns",
    /// The kernel's work requests that failed, and were not merely flushed.
    CompletionErrors c"completion_errors",
    /// Entries of the kernel's CQs that matched no request, or reported something impossible.
    BadCompletions c"bad_completions",
    /// Times that the card was given up for dead.
    FatalErrors c"fatal_errors",
    /// Resets after that, or after a bus error.
    Resets c"resets",
    /// Resets of any kind after which the card did not come up.
    FailedResets c"failed_resets",
    /// Events for a CQ, a QP or an SRQ that does not exist.
    StrayEvents c"stray_events",
    /// Mappings of ICM and QPs that were set aside, as the card would not give them back.
    SetAside c"set_aside",
}

impl Counter {
    /// The counter for this kind of asynchronous event alone, if it has one.
    fn of(eqe: Eqe) -> Option<Self> {
        match eqe {
            Eqe::Event(Event::Port { .. }) => Some(Self::PortEvents),
            Eqe::Event(Event::CqError { overrun: true, .. }) => Some(Self::CqOverruns),
            Eqe::Event(Event::CqError { overrun: false, .. }) => Some(Self::CqAccessErrors),
            Eqe::Event(Event::Qp {
                event:
                    QpEvent::Fatal
                    | QpEvent::MigrationFailed
                    | QpEvent::InvalidRequest
                    | QpEvent::AccessError,
                ..
            }) => Some(Self::QpErrors),
            Eqe::Event(Event::Srq {
                event: SrqEvent::Fatal,
                ..
            }) => Some(Self::SrqErrors),
            _ => None,
        }
    }
}

/// The counters of one card. They work in any context, and print one to a line.
pub(crate) struct Counters([Atomic<u64>; NAMES.len()]);

impl Counters {
    pub(crate) fn new() -> Self {
        Self([const { Atomic::new(0) }; NAMES.len()])
    }

    pub(crate) fn count(&self, counter: Counter) {
        self.0[counter as usize].add(1, Relaxed);
    }

    /// Counts an EQ entry, if it is an asynchronous event.
    pub(crate) fn count_event(&self, eqe: Eqe) {
        if !matches!(eqe, Eqe::Completion { .. } | Eqe::Command { .. }) {
            self.count(Counter::AsyncEvents);
        }
        if let Some(counter) = Counter::of(eqe) {
            self.count(counter);
        }
    }

    pub(crate) fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Relaxed)
    }

    /// The values, in the order of [`NAMES`].
    pub(crate) fn values(&self) -> impl Iterator<Item = u64> + '_ {
        self.0.iter().map(|value| value.load(Relaxed))
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = NAMES.iter().zip(self.values());
        lines.try_for_each(|(name, value)| f.write_fmt(fmt!("{} {}\n", *name, value)))
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_counters)]
mod tests {
    use super::*;

    #[test]
    fn event_is_counted_in_the_total_and_by_its_kind() {
        use Counter::*;
        let qp = |event| Eqe::Event(Event::Qp { qpn: 1, event });
        let srq = |event| Eqe::Event(Event::Srq { srqn: 1, event });
        let cq = |overrun| Eqe::Event(Event::CqError { cqn: 1, overrun });
        let command = Eqe::Command { token: 0 };

        for (eqe, raised) in [
            (command, &[][..]),
            (Eqe::Completion { cqn: 1 }, &[]),
            (qp(QpEvent::Established), &[AsyncEvents]),
            (qp(QpEvent::AccessError), &[AsyncEvents, QpErrors]),
            (srq(SrqEvent::LimitReached), &[AsyncEvents]),
            (srq(SrqEvent::Fatal), &[AsyncEvents, SrqErrors]),
            (cq(true), &[AsyncEvents, CqOverruns]),
            (cq(false), &[AsyncEvents, CqAccessErrors]),
            (Eqe::Overrun, &[AsyncEvents]),
        ] {
            let counters = Counters::new();
            counters.count_event(eqe);
            assert!(raised.iter().all(|counter| counters.get(*counter) == 1));
            assert_eq!(counters.values().sum::<u64>(), raised.len() as u64);
        }
    }
}
