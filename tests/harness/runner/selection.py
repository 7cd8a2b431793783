# SPDX-License-Identifier: GPL-2.0
"""Which tests the user's names and options choose, and in which order they run."""

import difflib
import fnmatch
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

import pytest

from lab import paths
from lab.errors import LabError
from lab.machine import WORST_CASE, Machine
from lab.results import count_declared

# What .ci/run runs besides the worst case: `make test`, and what that has no time for.
CI_SUITES = ("test", "more")
# A name chooses its runs in these only if no others are left. arm64 takes a kernel and a root of
# its own, the worst case takes eight boots, and coverage takes modules of its own.
ON_REQUEST = ("coverage", "arm64", WORST_CASE)
FILTERS = ("driver", "card", "kernel", "suite")
# The longest jobs begin first, so that the workers end together.
SLOW_KERNELS = ("debug", "strict", "arm64", "small")


@dataclass(frozen=True)
class Place:
    """The arguments of the mark `suite`. A test without it is one of the lab's own."""

    suite: str
    # What the user calls it. The default is the suite's name.
    name: str = ""
    # Tests without one are left out when the user chooses among machines.
    machines: tuple[Machine, ...] = ()
    # What the report calls it. The default is pytest's name.
    title: str = ""

    @property
    def called(self) -> str:
        return self.name or self.suite

    @property
    def rank(self) -> int:
        kernels = {machine.kernel for machine in self.machines}
        return next((n for n, it in enumerate(SLOW_KERNELS) if it in kernels), len(SLOW_KERNELS))


def place_of(item: pytest.Item) -> Place:
    mark = item.get_closest_marker("suite")
    return Place(*mark.args, **mark.kwargs) if mark else Place("test", "lab")


@dataclass(frozen=True)
class Selection:
    """What the user asked for. Names are shell patterns, and None admits any value."""

    names: Sequence[str] = ()
    driver: str | None = None
    card: str | None = None
    kernel: str | None = None
    suite: str | None = None
    # Whether pytest narrows it further, by -k or by --lf.
    keywords: bool = False
    last_failed: bool = False

    @property
    def names_machine(self) -> bool:
        return bool(self.driver or self.card or self.kernel)

    def admits_suite(self, suite: str) -> bool:
        if self.suite or self.names or self.last_failed:
            return self.suite in (None, suite)
        return suite in CI_SUITES if self.names_machine or self.keywords else suite == "test"

    def admits_machine(self, machine: Machine) -> bool:
        wanted, present = (
            set(filter(None, it.split(","))) for it in (self.card or "", machine.card)
        )
        return (
            self.driver in (None, machine.driver)
            and self.kernel in (None, machine.kernel)
            and wanted <= present
        )

    def admits(self, place: Place) -> bool:
        return (
            any(fnmatch.fnmatchcase(place.called, name) for name in self.names or ["*"])
            and self.admits_suite(place.suite)
            and (not self.names_machine or any(map(self.admits_machine, place.machines)))
        )

    def choose(self, places: Sequence[Place]) -> list[Place]:
        """Refuses a selection of which any part chooses nothing."""
        admitted = list(filter(self.admits, places))
        if not self.last_failed:
            for suite in ON_REQUEST:
                elsewhere = {place.called for place in admitted if place.suite != suite}
                admitted = [
                    it for it in admitted if it.suite != suite or it.called not in elsewhere
                ]
        known, chosen = ({place.called for place in group} for group in (places, admitted))
        suites = {place.suite for place in places}
        if self.suite and self.suite not in suites:
            raise LabError(f"there is no suite '{self.suite}'; there are: {listed(suites)}")
        for name in self.names:
            if not fnmatch.filter(known, name):
                close = difflib.get_close_matches(name, known)
                hint = f"the closest: {listed(close)}" if close else f"there are: {listed(known)}"
                raise LabError(f"there is no test named '{name}'; {hint}")
        if missing := [name for name in self.names if not fnmatch.filter(chosen, name)]:
            raise LabError(f"these options select no run of {', '.join(missing)}")
        if not chosen:
            hint = "" if self.suite else "; --suite looks beyond the tests of CI"
            raise LabError(f"these options select no test{hint}")
        return admitted


def listed(names: Iterable[str]) -> str:
    return " ".join(sorted(names))


def group_of(item: pytest.Item) -> str:
    """The tests of a file stay with one worker, unless they say otherwise."""
    if not (mark := item.get_closest_marker("xdist_group")):
        item.add_marker(pytest.mark.xdist_group(item.path.stem))
    return str(mark.args[0]) if mark else item.path.stem


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--name", action="append", default=[])
    parser.addoption("--done-group", action="append", default=[])
    for option in FILTERS:
        parser.addoption(f"--{option}")


def check_collected(items: Sequence[pytest.Item]) -> None:
    collected = len({(item.path, item.name.partition("[")[0]) for item in items})
    declared = count_declared(paths.SOURCE.glob("tests/**/test_*.py"), "def test_")
    if collected < declared:
        raise LabError(f"pytest found {collected} test functions, but there are {declared}")


def refuse(error: Exception, config: pytest.Config, items: list[pytest.Item]) -> None:
    """A report reaches the user from a worker, where an exception would not."""
    config.hook.pytest_collectreport(report=pytest.CollectReport("", "failed", str(error), []))
    items.clear()


def choose(items: Sequence[pytest.Item], config: pytest.Config) -> list[pytest.Item]:
    selection = Selection(
        names=config.getoption("name"),
        **{name: config.getoption(name) for name in FILTERS},
        keywords=bool(config.getoption("keyword")),
        last_failed=config.getoption("lf"),
    )
    places = set(selection.choose([place_of(item) for item in items]))
    chosen = [item for item in items if place_of(item) in places]
    if config.getoption("replay"):
        chosen = [it for it in chosen if "model_options" in getattr(it, "fixturenames", ())]
        if not chosen:
            raise LabError("only scenarios and parity can run with --replay")
    if selection.last_failed:
        # If what failed is no longer there, pytest would run everything. xdist adds the group.
        failed = config.cache.get("cache/lastfailed", {})
        chosen = [item for item in chosen if f"{item.nodeid}@{group_of(item)}" in failed]
        if not chosen:
            raise LabError("no such test failed when it last ran")
    return [item for item in chosen if group_of(item) not in config.getoption("done_group")]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None]:
    try:
        check_collected(items)
        items[:] = choose(items, config)
    except LabError as error:
        refuse(error, config, items)
    sizes = Counter(map(group_of, items))
    items.sort(key=lambda item: (place_of(item).rank, -sizes[group_of(item)]))
    try:
        yield
    except pytest.UsageError as error:
        refuse(error, config, items)
