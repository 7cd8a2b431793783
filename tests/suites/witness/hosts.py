# SPDX-License-Identifier: GPL-2.0
"""witness-hosts: two kernels that share nothing but the cable."""

import time
from collections.abc import Iterator
from pathlib import Path

from lab.guest import Guest, Outcome
from lab.hosts import Hosts
from lab.machine import Machine
from lab.results import Result
from lab.watch import POLL_SECONDS, STEP_SECONDS

from .steps import require, step

SURVIVOR, VICTIM = 0, 1


def run(guest: Guest, function: str, *arguments: object) -> Outcome:
    return guest.run(step("hosts", function, *arguments), f"in {function}", STEP_SECONDS)


def kill_under_traffic(hosts: Hosts) -> None:
    def job(guest: Guest) -> Outcome:
        if guest.machine.host == SURVIVOR:
            return run(guest, "survive")
        outcome = run(guest, "start_load")
        marks = hosts.shared / "loaded", hosts.end_mark(SURVIVOR)
        while outcome.passed and not any(mark.exists() for mark in marks):
            time.sleep(POLL_SECONDS)
        hosts.kill(VICTIM)
        return outcome

    require(*hosts.each(job))


def test(logs: Path, *machines: Machine) -> Iterator[Result]:
    with Hosts(machines, logs) as hosts:

        def both(function: str, *arguments: object) -> None:
            require(*hosts.each(lambda guest: run(guest, function, *arguments)))

        require(*hosts.boot())
        require(*hosts.each(lambda guest: guest.set_state("up")))
        for mode in ("datagram", "connected"):
            both("attach", mode)
            both("ipoib", mode)
            yield Result(f"IPoIB carries checked data in {mode} mode", True)
        both("pingpongs")
        both("rpings", "first")
        yield Result("verbs carry checked data", True)

        both("move_sm", VICTIM)
        yield Result(f"the subnet manager moves to host {VICTIM}", True)

        kill_under_traffic(hosts)
        yield Result(f"host {SURVIVOR} reports the death of host {VICTIM}", True)

        returned = hosts.start(VICTIM, f"host{VICTIM}-again")
        require(returned.boot())
        require(returned.set_state("unloaded"))
        both("reunite")
        both("ipoib", "again")
        both("rpings", "again")
        yield Result(f"host {SURVIVOR} takes the subnet over and reconnects", True)

        require(*hosts.each(lambda guest: guest.set_state("final")))
        require(Outcome(problems=hosts.shut_down()))
        yield Result("clean unload", True)
