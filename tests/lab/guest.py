# SPDX-License-Identifier: GPL-2.0
"""A running guest with its card model, and the watch that is kept on both."""

import select
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

from . import build, paths, reports
from .errors import LabError, Status
from .machine import Machine

# Limits on the lab's own steps. They are generous: they only have to tell slow from stuck.
STEP_SECONDS = 400
EXIT_SECONDS = 15
POLL_SECONDS = 0.05
SHOWN_LINES = 40
SHOWN_PROBLEMS = 5


@dataclass(frozen=True)
class Problem:
    """Something other than a script's own status that fails a run."""

    status: Status
    summary: str
    details: str = ""

    def __str__(self) -> str:
        lines = self.details.splitlines()[:SHOWN_LINES]
        return "\n    ".join([self.summary, *lines])


@dataclass
class Outcome:
    """How a step went. It has no status if it did not end."""

    status: int | None = None
    problems: list[Problem] = field(default_factory=list)
    output: str = ""
    console: str = ""

    @property
    def passed(self) -> bool:
        return self.status == 0 and not self.problems


class Tail:
    """Reads what another process adds to a file, which starts empty."""

    def __init__(self, path: Path) -> None:
        path.write_bytes(b"")
        self.path = path
        self.offset = 0

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            data = file.read()
        self.offset += len(data)
        return data

    def text(self) -> str:
        return self.read().decode(errors="replace")


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-SHOWN_LINES:])


def stop(process: subprocess.Popen[bytes], patience: float = 0) -> None:
    """Gives a process time to end by itself, then asks it, then kills it."""
    for end, seconds in ((process.terminate, patience), (process.kill, EXIT_SECONDS)):
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            end()
    process.wait()


class Guest:
    """Entering starts the model and QEMU, and leaving ends them. Call `boot` first."""

    def __init__(
        self,
        machine: Machine,
        logs: Path,
        model_options: Sequence[str] = (),
        terminal: bool = False,
    ) -> None:
        self.machine = machine
        self.logs = logs
        self.model_options = model_options
        self.terminal = terminal
        self.model: subprocess.Popen[bytes] | None = None
        self.steps = 0
        known = paths.SOURCE / "tests/guest/known-c-reports"
        self.known = reports.read_known(known) if machine.driver == "c" else []

    def __enter__(self) -> Self:
        kernel = build.kernel(self.machine.kernel)
        modules = build.extra_modules(self.machine)
        with ExitStack() as stack:
            self.work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (self.work / "lab/steps").mkdir(parents=True)
            build.install_modules(kernel, modules, self.work / "lab")
            build.write_initramfs(kernel, self.work / "initramfs")
            (self.logs / "steps").mkdir(parents=True, exist_ok=True)
            self.model_change_mark.unlink(missing_ok=True)
            self.console = Tail(self.logs / "console.log")
            self.violations = Tail(self.logs / "violations.log")
            if self.machine.card:
                faults = build.guest_program("faults", paths.SOURCE / "tests/faults")
                shutil.copy(faults, self.work / "lab")
                self._start_model(stack)
            self._start_qemu(stack, kernel.image)
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @property
    def model_change_mark(self) -> Path:
        """Exists once a script has done to a card what only a new model undoes."""
        return self.logs / "steps/model-changed"

    def _start_model(self, stack: ExitStack) -> None:
        command = self.machine.model_command(build.model(), self.work, self.logs)
        log, errors = self.logs / "model.log", self.logs / "model-errors.log"
        log.write_bytes(b"")
        with errors.open("wb") as stderr:
            self.model = subprocess.Popen(
                [*command, f"--log={log}", *self.model_options],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={"RUST_BACKTRACE": "1"},
            )
        stack.callback(stop, self.model)
        assert self.model.stdout
        answered = select.select([self.model.stdout], [], [], STEP_SECONDS)[0]
        if not answered or self.model.stdout.readline() != b"ready\n":
            stop(self.model, EXIT_SECONDS)
            raise LabError(f"the card model did not start:\n{errors.read_text().rstrip()}")

    def _start_qemu(self, stack: ExitStack, image: Path) -> None:
        errors = self.logs / "qemu.log"
        with socket.socket(socket.AF_UNIX) as listener, errors.open("wb") as stderr:
            listener.bind(str(self.work / "agent.sock"))
            listener.listen()
            self.qemu = subprocess.Popen(
                self.machine.qemu_command(image, self.work, self.logs, self.terminal),
                stdin=None if self.terminal else subprocess.DEVNULL,
                stdout=None if self.terminal else stderr,
                stderr=stderr,
            )
            stack.callback(stop, self.qemu)
            while not select.select([listener], [], [], POLL_SECONDS)[0]:
                if self.qemu.poll() is not None:
                    raise LabError(f"QEMU did not start:\n{errors.read_text().rstrip()}")
            self.agent = stack.enter_context(listener.accept()[0])

    def boot(self) -> Outcome:
        return self._watch("booting", STEP_SECONDS, marker="")

    def set_state(self, *state: str) -> Outcome:
        """Runs tests/guest/state."""
        command = shlex.join(["bash", "/src/tests/guest/state", *state])
        doing = "bringing the cards up" if state[0] == "up" else "unloading the driver"
        outcome = self.run(command, doing, STEP_SECONDS)
        if outcome.status:
            details = outcome.output + last_lines(outcome.console)
            outcome.problems.append(Problem(Status.BREAKDOWN, f"failed while {doing}", details))
        return outcome

    def add_script(self, name: str, text: bytes) -> str:
        """Puts a script where the guest sees it, and returns the command that runs it."""
        path = Path(f"lab/scripts/{self.steps}/{name}")
        (self.work / path).parent.mkdir(parents=True, exist_ok=True)
        if text.count(b"\n") == text.count(b"\r\n"):
            text = text.replace(b"\r\n", b"\n")
        (self.work / path).write_bytes(text)
        return shlex.join(["bash", f"/{path}"])

    def run(
        self,
        command: str,
        doing: str,
        seconds: float,
        *,
        variables: Mapping[str, str] | None = None,
        out: str = "",
        streams: tuple[BinaryIO, BinaryIO] | None = None,
    ) -> Outcome:
        """Runs a line of bash as root.

        /out becomes the folder `out` among the logs. Standard output and error go to `streams`
        as they come, or else into the outcome.
        """
        self.steps += 1
        exported = {**self.machine.environment(), **(variables or {})}
        lines = [f"export {name}={shlex.quote(value)}" for name, value in exported.items()]
        if not streams:
            lines.append("exec 2>&1")
        if out:
            (self.logs / out).mkdir(parents=True, exist_ok=True)
            lines.append(f"rm -df /out && ln -s {shlex.quote(f'/var/log/lab/{out}')} /out || exit")
        (self.work / f"lab/steps/{self.steps}").write_text("\n".join([*lines, f"exec {command}\n"]))
        tails = [Tail(self.logs / f"steps/{self.steps}.{stream}") for stream in ("out", "err")]

        def forward() -> None:
            for tail, stream in zip(tails, streams or (), strict=False):
                stream.write(tail.read())
                stream.flush()

        self._send(f"run {self.steps}")
        outcome = self._watch(doing, seconds, f"lab: step {self.steps} ended", forward)
        outcome.output = tails[0].text()
        return outcome

    def shut_down(self) -> list[Problem]:
        """Pulls the plug, lets the model finish its files, and returns its last complaints."""
        was_running = self.model is not None and self.model.poll() is None
        stop(self.qemu)
        if not (self.model and was_running):
            return []
        stop(self.model, EXIT_SECONDS)
        return self._new_violations() + ([self._model_death()] if self.model.returncode else [])

    def _send(self, request: str) -> None:
        # If QEMU has gone, the watch that follows says so.
        with suppress(ConnectionError):
            self.agent.sendall(f"{request}\n".encode())

    def _receive(self) -> bytes:
        if select.select([self.agent], [], [], POLL_SECONDS)[0]:
            with suppress(ConnectionError):
                return self.agent.recv(64)
        return b""

    def _watch(
        self, doing: str, seconds: float, marker: str, tick: Callable[[], None] = lambda: None
    ) -> Outcome:
        """Waits for the agent's answer and for `marker` on the console, or for a mishap."""
        outcome, answer = Outcome(), b""
        deadline = time.monotonic() + seconds
        mishap = None
        while outcome.status is None and not mishap:
            answer += self._receive()
            mishap = self._death(doing)
            outcome.console += self.console.text()
            tick()
            if answer.endswith(b"\n") and marker in outcome.console:
                outcome.status = int(answer)
            elif not mishap and time.monotonic() > deadline:
                mishap = Problem(Status.TIMEOUT, f"time-out after {seconds:g} s while {doing}")
                outcome.console += self._dump_tasks()
        found = reports.unexcused(outcome.console, self.known)
        outcome.problems = [
            *(
                Problem(Status.KERNEL_REPORT, f"kernel warning: {report.headline}", report.text)
                for report in found[:SHOWN_PROBLEMS]
            ),
            *self._new_violations(),
            *([mishap] if mishap else []),
        ]
        return outcome

    def _dump_tasks(self) -> str:
        self._send("dump")
        text, deadline = "", time.monotonic() + EXIT_SECONDS
        while "lab: dump ended" not in text and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            text += self.console.text()
        return text

    def _new_violations(self) -> list[Problem]:
        lines = self.violations.text().splitlines()[:SHOWN_PROBLEMS]
        return [Problem(Status.MODEL_VIOLATION, f"model violation: {line}") for line in lines]

    def _model_death(self) -> Problem:
        assert self.model
        summary = f"the card model died with status {self.model.returncode}"
        return Problem(Status.BREAKDOWN, summary, (self.logs / "model-errors.log").read_text())

    def _death(self, doing: str) -> Problem | None:
        if self.model and self.model.poll():
            return self._model_death()
        if self.model and self.model.returncode == 0:
            # The model follows QEMU out, and may get there first.
            with suppress(subprocess.TimeoutExpired):
                self.qemu.wait(EXIT_SECONDS)
            if self.qemu.returncode is None:
                return self._model_death()
        if self.qemu.poll() is None:
            return None
        logs = (self.logs / name for name in ("console.log", "qemu.log"))
        details = last_lines("".join(log.read_text(errors="replace") for log in logs))
        return Problem(Status.BREAKDOWN, f"the guest stopped while {doing}", details)
