# SPDX-License-Identifier: GPL-2.0
"""Two guests with a card each, on one cable or one switch."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from shutil import rmtree
from typing import Self

from .guest import Guest
from .machine import SHARED, Machine
from .model import Model
from .watch import Outcome, Problem


class Hosts:
    """Entering starts the model and both guests, and leaving ends them."""

    def __init__(
        self, machines: Sequence[Machine], logs: Path, model_options: Sequence[str] = ()
    ) -> None:
        self.machines = [replace(machine, host=n) for n, machine in enumerate(machines)]
        self.logs = logs
        self.shared = logs / SHARED
        # Exists once a job has failed, which ends the other host's wait in `meet`.
        self.failure_mark = self.shared / "failed"
        options = [*machines[0].wiring(), *model_options]
        self.model = Model([machine.card for machine in machines], logs, options)
        self.guests: dict[int, Guest] = {}
        self.cleanup = ExitStack()

    def __enter__(self) -> Self:
        rmtree(self.shared, ignore_errors=True)
        with self.cleanup:
            # It is left last, when the end of the guests has ended its threads' waits.
            self.threads = self.cleanup.enter_context(ThreadPoolExecutor())
            self.cleanup.enter_context(self.model)
            for host in range(len(self.machines)):
                self.start(host, f"host{host}")
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def start(self, host: int, folder: str) -> Guest:
        """Switches a host on. Its logs go into a folder of that name."""
        guest = Guest(self.machines[host], self.logs / folder, model=self.model)
        self.guests[host] = self.cleanup.enter_context(guest)
        return guest

    def kill(self, host: int) -> None:
        """Takes a host's power away."""
        qemu = self.guests[host].qemu
        qemu.kill()
        qemu.wait()

    def each(self, job: Callable[[Guest], Outcome]) -> list[Outcome]:
        """Does a job on both hosts at once."""

        def work(host: int) -> Outcome:
            outcome = Outcome()
            try:
                outcome = job(self.guests[host])
            finally:
                if not outcome.passed:
                    self.failure_mark.touch()
            named = [replace(it, summary=f"host {host}: {it.summary}") for it in outcome.problems]
            return replace(outcome, problems=named)

        return list(self.threads.map(work, self.guests))

    def shut_down(self) -> list[Problem]:
        return self.model.outlive(*(guest.qemu for guest in self.guests.values()))
