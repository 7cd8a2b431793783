# SPDX-License-Identifier: GPL-2.0
"""The runs of the suite `cluster`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pytest

from lab import paths
from lab.machine import MOST_HOSTS, Machine
from lab.results import Result
from lab.topology import Host, Topology
from runner.fixtures import Verdicts

from . import failures, programs
from .session import FOLDER

type Test = Callable[..., Iterator[Result]]


def on_switch(driver: str, *cards: str) -> list[Machine]:
    return [Machine("stock", driver, card, switch=True) for card in cards]


def on_two_switches(kernel: str, driver: str) -> list[Machine]:
    name = str(paths.on_host(FOLDER / "two-switches.yaml"))
    topology = Topology.read(name, [Host("", driver)] * MOST_HOSTS)
    return [Machine(kernel, driver, it.card, fabric=topology.wiring()) for it in topology.hosts]


def run(name: str, test: Test, machines: Sequence[Machine]) -> object:
    title = f"{name} {machines[0].kernel}/{machines[0].driver}"
    mark = pytest.mark.suite("cluster", name, tuple(machines), title)
    return pytest.param(test, machines, marks=mark, id=title)


def runs(driver: str) -> list[object]:
    kinds = ("sinai", "tavor", "arbel-compat", "arbel")
    return [
        run("cluster-mpi", programs.mpi, on_switch(driver, *kinds)),
        run("cluster-fabtests", programs.fabtests, on_switch(driver, *kinds[:2])),
        run("cluster-failures", failures.test, on_two_switches("stock", driver)),
    ]


@pytest.mark.alone
@pytest.mark.parametrize(
    ("test", "machines"),
    [
        *runs("c"),
        *runs("rs"),
        run("cluster-failures", failures.test, on_two_switches("debug", "rs")),
    ],
)
def test_cluster(test: Test, machines: Sequence[Machine], logs: Path, verdicts: Verdicts) -> None:
    verdicts.show(test(logs, *machines))
