# SPDX-License-Identifier: GPL-2.0
"""The running card model, which one guest has to itself or several share."""

import select
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from . import build
from .errors import LabError, Status
from .machine import CONTROL_SOCKET, card_socket
from .watch import EXIT_SECONDS, SHOWN_PROBLEMS, STEP_SECONDS, Problem, Tail, stop


def say_seed(seed: int) -> None:
    build.say(f"the worst-case card had --seed {seed}")


class Model:
    """Entering starts it, with its sockets in the folder `sockets`, and leaving ends it."""

    def __init__(self, cards: Sequence[str], logs: Path, options: Sequence[str] = ()) -> None:
        self.cards = cards
        self.options = options
        self.log = logs / "model.log"
        self.errors = logs / "model-errors.log"
        logs.mkdir(parents=True, exist_ok=True)
        self.violations = Tail(logs / "violations.log")
        self.reading = threading.Lock()

    def __enter__(self) -> Self:
        self.log.write_bytes(b"")
        with ExitStack() as stack, self.errors.open("wb") as stderr:
            self.sockets = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            cards = (f"{it}={self.sockets / card_socket(n)}" for n, it in enumerate(self.cards))
            self.process = subprocess.Popen(
                [
                    build.model(),
                    *(f"--card={card}" for card in cards),
                    f"--control={self.sockets / CONTROL_SOCKET}",
                    *(f"--violations={self.violations.path}", f"--log={self.log}", *self.options),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={"RUST_BACKTRACE": "1"},
            )
            stack.callback(stop, self.process)
            assert self.process.stdout
            answered = select.select([self.process.stdout], [], [], STEP_SECONDS)[0]
            if not answered or self.process.stdout.readline() != b"ready\n":
                stop(self.process, EXIT_SECONDS)
                raise LabError(f"the card model did not start:\n{self.errors.read_text().rstrip()}")
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def new_violations(self) -> list[Problem]:
        with self.reading:
            lines = self.violations.text().splitlines()[:SHOWN_PROBLEMS]
        return [Problem(Status.MODEL_VIOLATION, f"model violation: {line}") for line in lines]

    def death(self) -> Problem:
        summary = f"the card model died with status {self.process.returncode}"
        return Problem(Status.BREAKDOWN, summary, self.errors.read_text())

    def outlive(self, *hosts: subprocess.Popen[bytes]) -> list[Problem]:
        """Ends the hosts, lets the model finish its files, and returns its last complaints."""
        was_running = self.process.poll() is None
        for host in hosts:
            stop(host)
        if not was_running:
            return []
        stop(self.process, EXIT_SECONDS)
        return self.new_violations() + ([self.death()] if self.process.returncode else [])
