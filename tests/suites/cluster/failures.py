# SPDX-License-Identifier: GPL-2.0
"""cluster-failures: what happens to clusters, one thing after the other in one boot."""

import time
from collections.abc import Iterator
from pathlib import Path

from lab import build
from lab.guest import Guest, Outcome
from lab.machine import Machine
from lab.results import Result
from lab.watch import POLL_SECONDS, STEP_SECONDS
from witness.steps import require

from .session import FOLDER, Session, cluster

VICTIM = 3
UNDER_TRAFFIC = {
    "standby_takes_over": "the subnet manager dies, and a standby takes over",
    "lids_are_reassigned": "LIDs are reassigned, with an LMC of 2",
    "partitions_change": "a host leaves a partition and comes back",
    "switches_reboot": "each switch reboots",
    "members_come_and_go": "multicast reaches 48 QPs that come and go",
}
# These take the first port away, and so bring traffic of their own.
OTHERS = {
    "connection_migrates": "connections migrate to the other port and back",
    "bond_fails_over": "bonds fail over to the other switch and back",
    "card_is_reset": "cards are reset, and their hosts join the next job",
}


def kill_during_job(session: Session) -> None:
    hosts, step = session.hosts, session.step("node_dies")

    def job(guest: Guest) -> Outcome:
        outcome = step(guest)
        if guest.machine.host == VICTIM:
            marks = hosts.shared / "running", hosts.end_mark(0)
            while outcome.passed and not any(mark.exists() for mark in marks):
                time.sleep(POLL_SECONDS)
            # Whatever its kernel has said during the job.
            outcome.problems += guest.run("true", "in the job", STEP_SECONDS).problems
            hosts.kill(VICTIM)
        return outcome

    require(*hosts.each(job))


def test(logs: Path, *machines: Machine) -> Iterator[Result]:
    traffic = build.guest_program("traffic", FOLDER / "traffic")
    with cluster(machines, logs, "failures") as session:
        for guest in session.hosts.guests.values():
            guest.add_file(traffic)

        # This comes first, since a host that dies is not scanned for leaks.
        kill_during_job(session)
        yield Result("a host dies in a job, which ends with an error", True)
        returned = session.hosts.start(VICTIM, f"host{VICTIM}-again")
        returned.add_file(traffic)
        require(returned.boot())
        require(returned.set_state("up"))
        session.run("node_rejoins")
        yield Result("it boots again, and joins the next job", True)

        session.run("start_traffic")
        for function, title in UNDER_TRAFFIC.items():
            session.run(function)
            yield Result(title, True)
        session.run("stop_traffic")
        for function, title in OTHERS.items():
            session.run(function)
            yield Result(title, True)
    yield Result("clean unload", True)
