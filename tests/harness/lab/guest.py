# SPDX-License-Identifier: GPL-2.0
"""A running guest with its card model, and the watch that is kept on both."""

import os
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Self

from . import build, host_library, instrumented, paths, reports
from .errors import LabError, Status
from .machine import CONTROL_SOCKET, INT3_GUARD, SHARED, SWAP_DISK, Machine, card_socket
from .model import Model
from .watch import (
    EXIT_SECONDS,
    POLL_SECONDS,
    SHOWN_PROBLEMS,
    STEP_SECONDS,
    Outcome,
    Problem,
    Tail,
    last_lines,
    stop,
)

__all__ = ["STEP_SECONDS", "Guest", "Outcome", "Problem"]


class Guest:
    """Entering starts the model and QEMU, and leaving ends them. Call `boot` first.

    One of several hosts is given the `model`, which outlasts it.
    """

    def __init__(
        self,
        machine: Machine,
        logs: Path,
        model_options: Sequence[str] = (),
        terminal: bool = False,
        model: Model | None = None,
    ) -> None:
        self.machine = machine
        self.logs = logs
        self.model_options = model_options
        self.terminal = terminal
        self.model = model
        self.steps = 0
        known = paths.SOURCE / "tests/guest/known-c-reports"
        self.known = reports.read_known(known) if machine.driver == "c" else []

    def __enter__(self) -> Self:
        kernel = build.kernel(self.machine.kernel)
        counted = self.machine.instrumented
        modules = (instrumented.modules if counted else build.extra_modules)(self.machine)
        with ExitStack() as stack:
            if counted:
                stack.callback(instrumented.keep_profiles, self.machine, self.logs)
            self.work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (self.work / "lab/steps").mkdir(parents=True)
            build.install_modules(kernel, modules, self.work / "lab")
            build.write_initramfs(kernel, self.machine.root, self.work / "initramfs")
            self._prepare_restarts(kernel.packed_image)
            (self.logs / "steps").mkdir(parents=True, exist_ok=True)
            self.model_change_mark.unlink(missing_ok=True)
            self.loss_mark.unlink(missing_ok=True)
            self.console = Tail(self.logs / "console.log")
            if self.machine.host is not None:
                (self.logs.parent / SHARED).mkdir(exist_ok=True)
            if self.machine.card and not self.machine.is_arm64:
                faults = build.guest_program("faults", paths.SOURCE / "tests/guest/faults")
                shutil.copy(faults, self.work / "lab")
            if self.machine.card:
                self._plug_in(stack)
            self._start_qemu(stack, kernel.image)
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @property
    def loss_mark(self) -> Path:
        """Exists once a script has shown a hang, after which the driver cannot be unloaded."""
        return self.logs / "steps/guest-lost"

    @property
    def model_change_mark(self) -> Path:
        """Exists once a script has done to a card what only a new model undoes."""
        return self.logs / "steps/model-changed"

    def _prepare_restarts(self, image: Path) -> None:
        """Provides what kexec and hibernation need."""
        boot = self.work / "lab/boot"
        boot.mkdir()
        (boot / "image").symlink_to(image)
        (boot / "initramfs").hardlink_to(self.work / "initramfs")
        if self.machine.sleep:
            with (self.work / SWAP_DISK).open("wb") as disk:
                disk.truncate(self.machine.memory_mib << 20)

    def _plug_in(self, stack: ExitStack) -> None:
        cards = [self.machine.card] * 2
        options = [*self.machine.wiring(), *self.model_options]
        self.model = self.model or stack.enter_context(Model(cards, self.logs, options))
        for name in (CONTROL_SOCKET, *map(card_socket, self.machine.slots)):
            (self.work / name).symlink_to(self.model.sockets / name)

    def _qemu_command(self, image: Path) -> list[str]:
        machine = self.machine
        if machine.is_parallel and (guard := host_library.int3_guard()):
            (self.work / INT3_GUARD).symlink_to(guard)
        else:
            machine = replace(machine, threads=False)
        return machine.qemu_command(image, self.work, self.logs, self.terminal)

    def _start_qemu(self, stack: ExitStack, image: Path) -> None:
        errors = self.logs / "qemu.log"
        with socket.socket(socket.AF_UNIX) as listener, errors.open("wb") as stderr:
            listener.bind(str(self.work / "agent.sock"))
            listener.listen()
            self.qemu = subprocess.Popen(
                self._qemu_command(image),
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
        doing = "bringing the cards up" if state[0] in ("up", "fresh") else "unloading the driver"
        outcome = self.run(command, doing, STEP_SECONDS)
        if outcome.status:
            details = outcome.output + last_lines(outcome.console)
            outcome.problems.append(Problem(Status.BREAKDOWN, f"failed while {doing}", details))
        return outcome

    def add_file(self, file: Path) -> None:
        """Puts a copy in the guest's /lab."""
        shutil.copy(file, self.work / "lab")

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
        step = "\n".join([*lines, f"exec {command}\n"])
        # A script's arguments need not be UTF-8.
        (self.work / f"lab/steps/{self.steps}").write_bytes(os.fsencode(step))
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
        if self.model:
            return self.model.outlive(self.qemu)
        stop(self.qemu)
        return []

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
            *(self.model.new_violations() if self.model else []),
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

    def _death(self, doing: str) -> Problem | None:
        if self.model and self.model.process.poll():
            return self.model.death()
        if self.model and self.model.process.returncode == 0:
            # The model follows QEMU out, and may get there first.
            with suppress(subprocess.TimeoutExpired):
                self.qemu.wait(EXIT_SECONDS)
            if self.qemu.returncode is None:
                return self.model.death()
        if self.qemu.poll() is None:
            return None
        logs = (self.logs / name for name in ("console.log", "qemu.log"))
        details = last_lines("".join(log.read_text(errors="replace") for log in logs))
        return Problem(Status.BREAKDOWN, f"the guest stopped while {doing}", details)
