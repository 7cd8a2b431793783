# SPDX-License-Identifier: GPL-2.0
"""The driver's KUnit suites, which run when its module loads in a guest without a card."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from lab import build, paths
from lab.guest import STEP_SECONDS, Guest
from lab.machine import Machine
from lab.parts import prepare
from lab.reports import plain_lines
from lab.results import RUST_TEST, Result, check_count, check_status, count_declared, read_junit
from runner.fixtures import Verdicts

# How many times their usual rounds the property tests run in a soak.
SOAK_EFFORT = 20


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """The name `kunit` means one run: on the small kernel, unless the user asks for another."""
    on_debug = "kunit" if metafunc.config.getoption("kernel", None) == "debug" else "kunit-debug"
    runs = []
    for suite, name, kernel, effort, title in (
        ("test", "kunit", "small", 1, "kunit"),
        ("more", on_debug, "debug", 1, "kunit-debug"),
        ("soak", "soak-kunit", "debug", SOAK_EFFORT, "soak-kunit"),
        ("coverage", "kunit", "small", 1, "kunit-instrumented"),
    ):
        machine = Machine(kernel, "rs", card="", kunit=True, instrumented=suite == "coverage")
        place = pytest.mark.suite(suite, name, (machine,), title)
        runs.append(pytest.param(machine, effort, marks=place, id=title))
    metafunc.parametrize(("machine", "effort"), runs)


def parse(console: str, folder: Path) -> Iterator[Result]:
    """Has the kernel's own tool read the output."""
    output, report = folder / "kunit.log", folder / "kunit.xml"
    output.write_text("\n".join(plain_lines(console)))
    tool = prepare("source") / "tools/testing/kunit/kunit.py"
    status, said = build.status_and_output([tool, "parse", f"--junit={report}", output])
    results = read_junit(report.read_text())
    yield from results
    yield from check_status(results, status, said)
    declared = count_declared(paths.SOURCE.glob("drivers/**/*.rs"), RUST_TEST)
    yield from check_count(len(results), declared)


def test_kunit(machine: Machine, effort: int, seed: int, logs: Path, verdicts: Verdicts) -> None:
    results: list[Result] = []
    with Guest(machine, logs) as guest:
        problems = guest.boot().problems
        if not problems:
            command = f"modprobe ib_mthca_rs test_seed={seed} test_effort={effort}"
            outcome = guest.run(command, "running KUnit", STEP_SECONDS * effort)
            results += parse(outcome.console, logs)
            results += list(check_status(results, outcome.status or 0, outcome.output))
            problems = outcome.problems or guest.set_state("final").problems
    verdicts.summarize(results + [Result(it.summary, False, it.details) for it in problems])
