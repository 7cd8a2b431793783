# SPDX-License-Identifier: GPL-2.0
"""Guests with a card each: two on one cable, or a cluster."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import batched
from pathlib import Path
from shutil import rmtree
from typing import Self

from .guest import Guest
from .machine import SHARED, Machine
from .model import Model
from .watch import Outcome, Problem


class Hosts:
    """Entering starts the model, and leaving ends it and all guests. Call `boot` first."""

    def __init__(
        self,
        machines: Sequence[Machine],
        logs: Path,
        model_options: Sequence[str] = (),
        terminal: bool = False,
    ) -> None:
        """The `terminal` is host 0's."""
        self.machines = [replace(it, host=n, cards=len(machines)) for n, it in enumerate(machines)]
        self.logs = logs
        self.terminal = terminal
        self.shared = logs / SHARED
        options = [*self.machines[0].wiring(), *model_options]
        self.model = Model([machine.card for machine in machines], logs, options)
        self.guests: dict[int, Guest] = {}
        self.cleanup = ExitStack()

    def __enter__(self) -> Self:
        rmtree(self.shared, ignore_errors=True)
        with self.cleanup:
            # It is left last, when the end of the guests has ended its threads' waits.
            self.threads = self.cleanup.enter_context(ThreadPoolExecutor(len(self.machines)))
            self.cleanup.enter_context(self.model)
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def boot(self) -> list[Outcome]:
        """Boots as many hosts at a time as there are cores, until one fails.

        Guests that share a core need a third more of its time.
        """
        outcomes: list[Outcome] = []
        for batch in batched(range(len(self.machines)), os.process_cpu_count() or 1, strict=False):
            for host in batch:
                self.start(host, f"host{host}")
            outcomes += self.each(Guest.boot, batch)
            if any(outcome.problems for outcome in outcomes):
                break
        return outcomes

    def start(self, host: int, folder: str) -> Guest:
        """Switches a host on. Its logs go into a folder of that name."""
        terminal = self.terminal and host == 0
        guest = Guest(self.machines[host], self.logs / folder, terminal=terminal, model=self.model)
        self.end_mark(host).unlink(missing_ok=True)
        self.guests[host] = self.cleanup.enter_context(guest)
        return guest

    def kill(self, host: int) -> None:
        """Takes a host's power away."""
        qemu = self.guests[host].qemu
        qemu.kill()
        qemu.wait()

    def end_mark(self, host: int) -> Path:
        """Exists once the host's part of a job has ended, so that `meet` need not wait for it."""
        return self.shared / f".ended-{host}"

    def each(self, job: Callable[[Guest], Outcome], among: Iterable[int] = ()) -> list[Outcome]:
        """Does a job on all hosts at once, or on those that are named."""
        chosen = list(among or self.guests)
        for host in chosen:
            self.end_mark(host).unlink(missing_ok=True)

        def work(host: int) -> Outcome:
            try:
                outcome = job(self.guests[host])
            finally:
                self.end_mark(host).touch()
            named = [replace(it, summary=f"host {host}: {it.summary}") for it in outcome.problems]
            return replace(outcome, problems=named)

        return list(self.threads.map(work, chosen))

    def shut_down(self) -> list[Problem]:
        return self.model.outlive(*(guest.qemu for guest in self.guests.values()))
