# SPDX-License-Identifier: GPL-2.0
"""`lab run` and `lab shell`: one job, in one guest or on several hosts."""

import io
import math
import os
import shlex
import sys
from collections.abc import Buffer, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from .build import say
from .guest import STEP_SECONDS, Guest, Outcome, Problem
from .hosts import Hosts
from .logs import Logs
from .machine import Machine
from .model import say_seed

type Job = Callable[[Guest], Outcome]


class Labelled(io.BytesIO):
    """Passes on whole lines, each behind a label. Closing passes on the rest."""

    def __init__(self, stream: BinaryIO, label: str) -> None:
        super().__init__()
        self.stream = stream
        self.label = label.encode()
        self.rest = b""

    def write(self, data: Buffer) -> int:
        *lines, self.rest = (self.rest + data).split(b"\n")
        self.stream.write(b"".join(self.label + line + b"\n" for line in lines))
        self.stream.flush()
        return memoryview(data).nbytes

    def close(self) -> None:
        if self.rest:
            self.write(b"\n")
        super().close()


def problems_of(outcomes: Sequence[Outcome]) -> list[Problem]:
    return [problem for it in outcomes for problem in it.problems]


def on_all(hosts: Hosts, job: Job) -> list[Outcome]:
    """Does a job, and then looks for what befell each host while it waited for the others.

    That comes first, since it may be why they failed.
    """
    outcomes = hosts.each(job)
    if not (waiting := [host for host, it in enumerate(outcomes) if it.status is not None]):
        return outcomes
    later = hosts.each(
        lambda guest: guest.run("true", "waiting for the other hosts", STEP_SECONDS), waiting
    )
    return [*later, *outcomes]


@dataclass(frozen=True)
class Launch:
    # One with both cards, or a host for each card.
    machines: Sequence[Machine]
    parameters: Sequence[str]
    bring_up: bool
    model_options: Sequence[str]
    logs: Path | None
    seed: int

    @property
    def variables(self) -> dict[str, str]:
        return {"LAB_PARAMS": " ".join(self.parameters), "LAB_SEED": str(self.seed)}

    def script(self, name: str, text: bytes, seconds: float, arguments: Sequence[str] = ()) -> int:
        def job(guest: Guest) -> Outcome:
            out, err = sys.stdout.buffer, sys.stderr.buffer
            with ExitStack() as stack:
                if guest.machine.host is not None:
                    label = f"host {guest.machine.host}: "
                    out, err = (stack.enter_context(Labelled(it, label)) for it in (out, err))
                outcome = guest.run(
                    f"{guest.add_script(name, text)} {shlex.join(arguments)}",
                    "running the script",
                    seconds,
                    variables=self.variables,
                    out="out",
                    streams=(out, err),
                )
            # The others may be waiting for this host, and time out much later.
            if outcome.status and guest.machine.host is not None:
                say(f"the script of host {guest.machine.host} ended with status {outcome.status}")
            return outcome

        return self._launch(job, terminal=False)

    def shell(self) -> int:
        size = os.get_terminal_size(sys.stdin.fileno())
        command = (
            "setsid --wait --ctty bash -c "
            f"'stty rows {size.lines} cols {size.columns}; "
            "exec bash --rcfile /src/tests/guest/bashrc' <>/dev/hvc0 >&0 2>&0"
        )
        variables = {**self.variables, "TERM": os.environ.get("TERM", "dumb")}

        def job(guest: Guest) -> Outcome:
            own = command if guest.terminal else "true"
            return guest.run(own, "in the shell", math.inf, variables=variables, out="out")

        if len(self.machines) == 1:
            say(f"booting {self.machines[0]}; leave the shell to end the guest")
        else:
            say(f"booting {len(self.machines)} hosts; leave the shell, on host 0, to end them")
        return self._launch(job, terminal=True)

    def _launch(self, job: Job, terminal: bool) -> int:
        logs = Logs(self.logs)
        options = [f"--seed={self.seed}", *self.model_options]
        if len(self.machines) == 1:
            with Guest(self.machines[0], logs.folder, options, terminal) as guest:
                status, problems = self._steps([guest.boot()], lambda step: [step(guest)], job)
                problems += guest.shut_down()
        else:
            with Hosts(self.machines, logs.folder, options, terminal) as hosts:
                status, problems = self._steps(hosts.boot(), partial(on_all, hosts), job)
                problems += hosts.shut_down()
        for problem in problems:
            say(f"FAILED: {problem}")
        failed = bool(problems or status)
        if failed and any(machine.is_worst_case for machine in self.machines):
            say_seed(self.seed)
        logs.close(failed=failed)
        return problems[0].status if problems else status

    def _steps(
        self, boots: Sequence[Outcome], each: Callable[[Job], list[Outcome]], job: Job
    ) -> tuple[int, list[Problem]]:
        """The job's status, and the problems of the boots or of the first step that has any."""
        if problems := problems_of(boots):
            return 0, problems
        state = ("up", *self.parameters) if self.bring_up else ("unloaded",)
        steps: list[Job] = [lambda guest: guest.set_state(*state), job]
        if self.machines[0].kernel == "debug":
            steps.append(lambda guest: guest.set_state("final"))
        status = 0
        for step in steps:
            outcomes = each(step)
            if step is job:
                status = next((it.status for it in outcomes if it.status), 0)
            if problems := problems_of(outcomes):
                return status, problems
        return status, []
