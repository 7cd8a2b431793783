# SPDX-License-Identifier: GPL-2.0
"""One line for each test as it ends, and `N passed, N failed`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pytest

from lab.results import Result

from .fixtures import COUNTED, SHOWN
from .journal import Journal, Progress
from .selection import place_of


def group_in(nodeid: str) -> str:
    """xdist adds it to the name of each test."""
    return nodeid.rpartition("@")[2]


def title_of(report: pytest.TestReport) -> str:
    return getattr(report, "title", "") or report.nodeid.rpartition("@")[0]


@dataclass(eq=False)
class Report:
    """A plugin for the process that starts the workers."""

    journal: Journal
    progress: Progress
    logs: str
    verbose: bool = False
    # How many tests passed in each group that has run.
    tallies: Counter[str] = field(default_factory=Counter)
    # Why no test, or not every test, could be collected.
    errors: list[str] = field(default_factory=list)
    # The tests that were collected and have not ended.
    due: set[str] = field(default_factory=set)
    # How many of the lab's own tests passed. They share a line.
    own: int = 0
    # Failures from before an interruption do not explain how pytest ends this time.
    saw_failure: bool = False
    listed: list[str] = field(default_factory=list)
    phases: dict[str, list[pytest.TestReport]] = field(default_factory=dict)

    @property
    def passed(self) -> int:
        return sum({**self.progress.done, **self.tallies}.values())

    def pytest_plugin_registered(
        self, plugin_name: str, manager: pytest.PytestPluginManager
    ) -> None:
        if plugin_name == "terminalreporter":
            manager.unregister(name=plugin_name)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.errors.append(f"{report.nodeid} {report.longreprtext}".strip())

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Only with --collect-only does this process collect."""
        places = ((place_of(item), item) for item in session.items)
        titles = (it.title or ("lab" if it.name == "lab" else item.nodeid) for it, item in places)
        self.listed = list(dict.fromkeys(titles))

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.due.update(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.phases.setdefault(report.nodeid, []).append(report)
        if not report.passed:
            self.saw_failure = True
            self.progress.failed.setdefault(title_of(report), self.logs)
            self.journal.save(self.progress)
        # When a worker dies, xdist reports a phase of its own.
        if report.when not in ("setup", "call"):
            self.due.discard(report.nodeid)
            self._show(self.phases.pop(report.nodeid))
            group, groups_due = group_in(report.nodeid), set(map(group_in, self.due))
            # The last is never done, so that a run that carries on has a test to run.
            if groups_due and group not in groups_due:
                self.progress.done[group] = self.tallies[group]
            self.journal.save(self.progress)

    def _show(self, phases: Sequence[pytest.TestReport]) -> None:
        last = phases[-1]
        title = title_of(last)
        passed = all(phase.passed for phase in phases)
        shown = [str(value) for name, value in last.user_properties if name == SHOWN]
        counted = sum(name == COUNTED for name, _ in last.user_properties)
        self.tallies[group_in(last.nodeid)] += len(shown) + (counted or passed)
        if passed and "/tests/test_" in title:
            self.own += 1
            return
        seconds = sum(phase.duration for phase in phases if phase.when == "call")
        details = [text for _, text in last.sections if self.verbose and passed]
        details += [str(phase.longrepr) for phase in phases if phase.failed]
        name = f"{title}{f': {counted} tests' if counted and passed else ''} ({seconds:.0f} s)"
        lines = [Result(name, passed, "\n".join(details)), *(Result(it, True) for it in shown)]
        print(*lines, sep="\n", flush=True)
