# SPDX-License-Identifier: GPL-2.0
"""The guest of a scenario. Those for one machine share a boot, until it may be spoilt."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from lab import build
from lab.errors import LabError
from lab.guest import Guest, Problem
from lab.scenario import Case

from .fixtures import SHOWN

NEXT_CASE = pytest.StashKey[Case | None]()


def expect_none(problems: Sequence[Problem], when: str = "") -> None:
    if problems:
        raise LabError(when + "\n".join(map(str, problems)))


def as_parameter(case: Case) -> object:
    """A value for a test's parameter `case`."""
    marks = [
        pytest.mark.suite(case.suite, case.name, (case.machine,), str(case)),
        pytest.mark.xdist_group(str(case.machine)),
        *([pytest.mark.alone] if case.machine.threads else []),
    ]
    return pytest.param(case, marks=marks, id=str(case))


@dataclass
class Berth:
    """The one guest that a worker has at a time."""

    logs: Path
    model_options: Sequence[str]
    guest: Guest | None = None
    # Whether the last scenario left it fit for another.
    sound: bool = False
    stack: ExitStack = field(default_factory=ExitStack)
    # What could not be reached, and would only fail again as slowly: a machine, or a state of it.
    hopeless: set[object] = field(default_factory=set)

    def start(self, case: Case) -> Guest:
        goals = {case.machine, (case.machine, case.state)}
        if goals & self.hopeless:
            raise LabError("could not start, for the same reason as an earlier test")
        self.hopeless |= goals
        name = str(case.machine).replace("/", "-")
        folders = (self.logs / f"{name}-{boot}" for boot in itertools.count(1))
        with ExitStack() as stack:
            folder = next(folder for folder in folders if not folder.exists())
            guest = stack.enter_context(Guest(case.machine, folder, self.model_options))
            expect_none(guest.boot().problems)
            self.hopeless.remove(case.machine)
            expect_none(guest.set_state(*case.state).problems)
            self.hopeless -= goals
            self.guest, self.stack = guest, stack.pop_all()
        return guest

    def clear(self) -> None:
        self.guest = None
        self.stack.close()


@pytest.fixture(scope="session")
def berth(run_logs: Path, model_options: list[str]) -> Iterator[Berth]:
    berth = Berth(run_logs, model_options)
    yield berth
    berth.clear()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    parameters = getattr(getattr(nextitem, "callspec", None), "params", {})
    following = parameters.get("case")
    item.stash[NEXT_CASE] = following if isinstance(following, Case) else None


@pytest.fixture
def guest(case: Case, berth: Berth, request: pytest.FixtureRequest) -> Iterator[Guest]:
    """A guest in the state that the case asks for.

    The test also fails if the guest cannot then be readied for the next, or, after the last of a
    boot, if the driver does not unload cleanly.
    """
    guest = berth.guest or berth.start(case)
    berth.sound = False
    yield guest
    following = request.node.stash.get(NEXT_CASE, None)
    with ExitStack() as stack:
        stack.callback(berth.clear)
        if not berth.sound:
            return
        if following and following.machine == case.machine and not guest.model_change_mark.exists():
            expect_none(guest.set_state(*following.state).problems, "restoring after it: ")
            stack.pop_all()
        else:
            problems = guest.set_state("final").problems + guest.shut_down()
            expect_none(problems, "unloading after this, the last scenario of a boot: ")
            request.node.user_properties.append((SHOWN, f"clean unload {case.machine}"))


@pytest.fixture
def play(
    case: Case, guest: Guest, berth: Berth, seed: int, request: pytest.FixtureRequest
) -> Callable[[], None]:
    """Runs the case's script, and fails the test unless that passes."""

    def run() -> None:
        if case.loopback:
            guest.add_file(build.loopback(case.machine))
        folder = "-".join([case.name, *case.parameters])
        outcome = guest.run(
            guest.add_script(case.path.name, case.path.read_bytes()),
            "running the scenario",
            case.seconds,
            variables={
                "LAB_PARAMS": " ".join(case.parameters),
                "LAB_SEED": str(seed),
                "LAB_SOAK_SECONDS": os.environ.get("LAB_SOAK_SECONDS", ""),
            },
            out=folder,
        )
        (guest.logs / f"{folder}.log").write_text(outcome.output)
        request.node.add_report_section("call", "stdout", outcome.output)
        if not outcome.passed:
            status = [f"exit status {outcome.status}"] if outcome.status else []
            details = [outcome.output.rstrip(), *status, *map(str, outcome.problems)]
            pytest.fail("\n".join(filter(None, details)), pytrace=False)
        berth.sound = not guest.loss_mark.exists()

    return run
