# SPDX-License-Identifier: GPL-2.0
"""Which runs of the scenarios count."""

from collections.abc import Iterable
from dataclasses import replace

from lab import paths, scenario
from lab.machine import CARDS, Machine
from lab.scenario import Case
from parity.coverage import TAVOR_KINDS

SUITE = "coverage"
KUNIT = Machine("small", "rs", card="", kunit=True, instrumented=True)
COUNTED_SUITES = ("test", "more", "wide")
# All run on the stock kernel, but for those that need the debug one, and the one that measures the
# code that the counters change.
LEFT_OUT = ("fault-corruption", "fault-probe", "fault-verbs", "loopback", "stack-depth")


def without_kind(card: str) -> tuple[bool, list[str]]:
    """What makes a difference to the driver's paths: the family, and the options."""
    kind, *options = card.split(",")
    return kind in TAVOR_KINDS, options


def one_of_each(cases: Iterable[Case]) -> list[Case]:
    """A run of our driver for each scenario, family and set of parameters."""
    chosen: dict[str, Case] = {}
    for case in sorted(cases, key=lambda it: CARDS[::-1].index(it.machine.card.split(",")[0])):
        machine = case.machine
        if machine.driver == "rs" and case.suite in COUNTED_SUITES and case.name not in LEFT_OUT:
            machine = replace(machine, kernel="stock", instrumented=True, threads=False)
            key = repr([case.name, without_kind(machine.card), case.parameters])
            chosen[key] = replace(case, machine=machine, suite=SUITE, seconds=2 * case.seconds)
    return sorted(chosen.values())


def cases() -> list[Case]:
    return one_of_each(scenario.load(sorted(paths.SOURCE.glob("tests/suites/scenarios/*.sh"))))
