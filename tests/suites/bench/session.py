# SPDX-License-Identifier: GPL-2.0
"""One guest for each driver, on the same kind of card."""

import json
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.errors import LabError
from lab.guest import Guest, Outcome
from lab.machine import Machine

# It only has to tell slow from stuck.
STEP_SECONDS = 1800


def succeed(outcome: Outcome, doing: str) -> str:
    if outcome.problems:
        raise LabError("\n".join(map(str, outcome.problems)))
    if outcome.status:
        raise LabError(f"failed while {doing}:\n{outcome.output.rstrip()}")
    return outcome.output


@dataclass(frozen=True)
class Contestant:
    guest: Guest
    parameters: Sequence[str]

    def unload(self) -> None:
        succeed(self.guest.set_state("unloaded"), "unloading the driver")

    def bring_up(self) -> None:
        succeed(self.guest.set_state("up", *self.parameters), "bringing the cards up")
        self.run("modprobe", "ib_consumer")

    def run(self, *words: str) -> str:
        command = shlex.join(words)
        doing = f"running {command} on {self.guest.machine}"
        variables = {"PYTHONPATH": "/src/tests/harness:/src/tests/suites"}
        return succeed(self.guest.run(command, doing, STEP_SECONDS, variables=variables), doing)

    def ask(self, *words: str) -> Any:
        """Calls a function of bench.guest."""
        return json.loads(self.run("python3", "-B", "-m", "bench.guest", *words))


@dataclass(frozen=True)
class Session:
    kernel: str
    card: str
    contestants: Mapping[str, Contestant]
    logs: Path

    def together[T](self, work: Callable[[Contestant], T]) -> dict[str, T]:
        """The guests work at the same time, which changes nothing that they count."""
        pool = ThreadPoolExecutor()
        try:
            results = pool.map(work, self.contestants.values())
            return dict(zip(self.contestants, results, strict=True))
        finally:
            # After a failure, the other's work ends when its guest is stopped.
            pool.shutdown(wait=False)

    def bring_up(self) -> None:
        self.together(Contestant.bring_up)

    def profile(self, driver: str) -> Path:
        return self.logs / f"profile-{self.card}-{driver}.txt"

    def install(self, program: Path) -> None:
        """Puts a program into the guests' /lab."""
        for contestant in self.contestants.values():
            shutil.copy(program, contestant.guest.work / "lab")

    @contextmanager
    def setting(self, name: str, value: str) -> Iterator[None]:
        """Changes a parameter that only ib_mthca_rs has, for a while."""
        ours, file = self.contestants.get("rs"), f"/sys/module/ib_mthca_rs/parameters/{name}"
        if not ours:
            yield
            return
        write = ("sh", "-c", 'echo "$1" >"$0"', file)
        usual = ours.run("cat", file).strip()
        ours.run(*write, value)
        yield
        ours.run(*write, usual)

    def run(self, *words: str) -> None:
        self.together(lambda it: it.run(*words))

    def ask(self, *words: str) -> dict[str, Any]:
        return self.together(lambda it: it.ask(*words))


@contextmanager
def session(
    kernel: str, card: str, drivers: Sequence[str], parameters: Sequence[str], logs: Path
) -> Iterator[Session]:
    """The parameters are for ib_mthca_rs alone."""
    contestants = {}
    with ExitStack() as stack:
        for driver in drivers:
            machine = Machine(kernel, driver, card, counting=True)
            guest = stack.enter_context(Guest(machine, logs / f"{card}-{driver}"))
            contestants[driver] = Contestant(guest, parameters if driver == "rs" else ())
        guests = Session(kernel, card, contestants, logs)
        for driver in drivers:
            guests.profile(driver).unlink(missing_ok=True)
        guests.together(lambda it: succeed(it.guest.boot(), "booting"))
        yield guests
        for contestant in contestants.values():
            succeed(Outcome(0, contestant.guest.shut_down()), "shutting down")
