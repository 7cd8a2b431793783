# SPDX-License-Identifier: GPL-2.0
"""`lab run` and `lab shell`: one guest, one job."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .build import say
from .guest import Guest, Outcome
from .logs import Logs
from .machine import Machine


@dataclass(frozen=True)
class Launch:
    machine: Machine
    parameters: Sequence[str]
    bring_up: bool
    model_options: Sequence[str]
    logs: Path | None

    @property
    def variables(self) -> dict[str, str]:
        return {"LAB_PARAMS": " ".join(self.parameters)}

    def script(self, name: str, text: bytes, seconds: float) -> int:
        def job(guest: Guest) -> Outcome:
            return guest.run(
                guest.add_script(name, text),
                "running the script",
                seconds,
                variables=self.variables,
                out="out",
                streams=(sys.stdout.buffer, sys.stderr.buffer),
            )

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
            return guest.run(command, "in the shell", math.inf, variables=variables, out="out")

        say(f"booting {self.machine}; leave the shell to end the guest")
        return self._launch(job, terminal=True)

    def _launch(self, job: Callable[[Guest], Outcome], terminal: bool) -> int:
        logs = Logs(self.logs)
        status = 0
        with Guest(self.machine, logs.folder, self.model_options, terminal) as guest:
            problems = guest.boot().problems
            if not problems:
                state = ("up", *self.parameters) if self.bring_up else ("unloaded",)
                problems = guest.set_state(*state).problems
            if not problems:
                outcome = job(guest)
                status, problems = outcome.status or 0, outcome.problems
            if not problems and self.machine.kernel == "debug":
                problems = guest.set_state("final").problems
            problems += guest.shut_down()
        for problem in problems:
            say(f"FAILED: {problem}")
        logs.close(failed=bool(problems or status))
        return problems[0].status if problems else status
