# SPDX-License-Identifier: GPL-2.0
"""The runs of the suite `witness`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab.machine import Machine
from lab.results import Result
from runner.fixtures import Verdicts

from . import hosts, ipxe, switch, wire


@dataclass(frozen=True)
class Witness:
    name: str
    # Takes a folder for the logs, and the machines. It raises LabError if it cannot go on.
    test: Callable[..., Iterator[Result]]
    machines: tuple[Machine, ...]

    def __str__(self) -> str:
        return f"{self.name} {'+'.join(map(str, self.machines))}"


WITNESSES = (
    Witness("witness-wire", wire.test, (Machine("stock", "mixed", "sinai"),)),
    Witness("witness-wire", wire.test, (Machine("stock", "mixed", "tavor"),)),
    Witness("witness-switch", switch.test, (Machine("stock", "mixed", "sinai", switch=True),)),
    # The first host is the one that survives.
    Witness(
        "witness-hosts",
        hosts.test,
        (Machine("debug", "rs", "sinai"), Machine("stock", "c", "tavor")),
    ),
    Witness(
        "witness-hosts",
        hosts.test,
        (Machine("stock", "rs", "tavor"), Machine("stock", "rs", "sinai")),
    ),
    # The first is the server, and iPXE drives the other.
    Witness(
        "witness-ipxe", ipxe.test, (Machine("stock", "rs", "sinai"), Machine("", "ipxe", "arbel"))
    ),
    Witness(
        "witness-ipxe", ipxe.test, (Machine("stock", "rs", "tavor"), Machine("", "ipxe", "sinai"))
    ),
)


@pytest.mark.alone
@pytest.mark.parametrize(
    "witness",
    [
        pytest.param(it, marks=pytest.mark.suite("witness", it.name, it.machines, str(it)))
        for it in WITNESSES
    ],
    ids=str,
)
def test_witness(witness: Witness, logs: Path, verdicts: Verdicts) -> None:
    verdicts.show(witness.test(logs, *witness.machines))
