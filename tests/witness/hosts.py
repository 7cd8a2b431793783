# SPDX-License-Identifier: GPL-2.0
"""witness-hosts: two kernels that share nothing but the cable."""

from collections.abc import Iterator
from pathlib import Path

from lab.guest import Guest, Outcome
from lab.hosts import Hosts
from lab.machine import Machine
from lab.results import Result

from .steps import STEP_SECONDS, require, step


def run(guest: Guest, function: str, *arguments: object) -> Outcome:
    return guest.run(step("hosts", function, *arguments), f"in {function}", STEP_SECONDS)


def test(logs: Path, *machines: Machine) -> Iterator[Result]:
    with Hosts(machines, logs) as hosts:

        def both(function: str, *arguments: object) -> None:
            require(*hosts.each(lambda guest: run(guest, function, *arguments)))

        require(*hosts.each(Guest.boot))
        require(*hosts.each(lambda guest: guest.set_state("up")))
        for mode in ("datagram", "connected"):
            both("attach", mode)
            both("ipoib", mode)
            yield Result(f"IPoIB carries checked data in {mode} mode", True)
        both("pingpongs")
        both("rpings", "first")
        yield Result("verbs carry checked data", True)
