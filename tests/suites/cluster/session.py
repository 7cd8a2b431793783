# SPDX-License-Identifier: GPL-2.0
"""A cluster that is up, and on whose hosts a test runs its steps."""

import itertools
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from lab import packages
from lab.guest import Guest, Outcome
from lab.hosts import Hosts
from lab.machine import Machine
from witness.steps import require

FOLDER = Path(__file__).parent
PACKAGES = (
    *("libopenmpi-dev", "openmpi-bin", "mpich", "libmpich-dev"),
    *("ucx-utils", "hpcc", "libfabric-bin"),
)
STEP_SECONDS = 1800


@dataclass(frozen=True)
class Step:
    """A function of a script in the folder `guest`, with its arguments."""

    number: int
    script: str
    words: Sequence[object]

    def __call__(self, guest: Guest) -> Outcome:
        command = ["bash", f"{FOLDER}/guest/{self.script}.sh", *self.words]
        return guest.run(
            shlex.join(map(str, command)),
            f"in {self.words[0]}",
            STEP_SECONDS,
            variables={"CLUSTER_STEP": str(self.number)},
            out=f"out-{self.number}",
        )


@dataclass
class Session:
    hosts: Hosts
    script: str
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def step(self, *words: object) -> Step:
        return Step(next(self.numbers), self.script, words)

    def run(self, *words: object) -> None:
        """Runs a step on all hosts, and ends the test unless it passes."""
        require(*self.hosts.each(self.step(*words)))


@contextmanager
def cluster(machines: Sequence[Machine], logs: Path, script: str) -> Iterator[Session]:
    """Leaving it unloads the drivers, which must go cleanly."""
    layer = packages.install(PACKAGES)
    with Hosts([replace(it, layer=layer) for it in machines], logs) as hosts:
        require(*hosts.boot())
        require(*hosts.each(lambda guest: guest.set_state("up")))
        yield Session(hosts, script)
        require(*hosts.each(lambda guest: guest.set_state("final")))
        require(Outcome(problems=hosts.shut_down()))
