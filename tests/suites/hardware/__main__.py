# SPDX-License-Identifier: GPL-2.0
"""What `make test-hardware` runs."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from lab import reports
from lab.errors import LabError, Status
from lab.machine import Machine

from . import answers, host, plan

STATE_SECONDS = 400
SHOWN_LINES = 20
WARNING = """\
This resets every InfiniHost card of this host many times, unloads IPoIB and SRP, which
stops their traffic on every other card too, starts a subnet manager, pauses udev and clears
dmesg. The driver may crash the host. The cards must not be cabled to a fabric that is in use.
"""


class Trial:
    """Runs scenarios, and writes the report as it goes, in case the host does not survive."""

    def __init__(self, bench: host.Bench, cards: Sequence[str], folder: Path) -> None:
        self.bench = bench
        self.cards = cards
        self.folder = folder
        self.log = host.KernelLog()
        self.passed = self.failed = 0

    def write(self, name: str, text: str) -> None:
        with (self.folder / name).open("a") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())

    def say(self, text: str) -> None:
        self.write("report.txt", f"{text}\n")
        print(text, flush=True)

    def step(self, title: str, seconds: int, *command: str, parameters: str = "") -> bool:
        """Reports a failure or a complaint of the kernel's. Runs nothing after a hang."""
        if self.bench.stuck:
            return False
        self.write("steps.log", f"== {title}\n")
        try:
            status, output = self.bench.run(seconds, *command, parameters=parameters)
        finally:
            said = self.log.read()
            self.write("kernel.log", f"== {title}\n{said}")
        self.write("steps.log", output)
        warnings = [f"kernel warning: {found.headline}" for found in reports.find_reports(said)]
        if status or warnings:
            self.failed += 1
            details = "\n".join([*output.splitlines()[-SHOWN_LINES:], *warnings])
            self.say(f"FAIL  {title}\n{textwrap.indent(details, ' ' * 8)}")
        return not (status or warnings)

    def set_state(self, title: str, *state: str) -> bool:
        return self.step(title, STATE_SECONDS, "bash", "/src/tests/guest/state", *state)

    def has_link(self, card: str, port: int) -> bool:
        files = (host.PCI / card).glob(f"infiniband/*/ports/{port}/phys_state")
        return any("LinkUp" in file.read_text() for file in files)

    def lack(self, need: str) -> str:
        """Says how the host falls short of a need, if it does."""
        match need:
            case "two-cards":
                return "" if len(self.cards) == 2 else "a second card"
            case "port-2":
                cabled = all(self.has_link(card, 2) for card in self.cards)
                return "" if cabled else "a cable between the second ports"
            case "consumer":
                status, said = self.bench.run(STATE_SECONDS, "modprobe", "ib_consumer")
                self.write("steps.log", said)
                return "the module that 'make consumer' builds" if status else ""
            case program:
                return "" if shutil.which(program) else f"the program {program}"

    def output_of(self, *command: str) -> str:
        return "" if self.bench.stuck else self.bench.run(STATE_SECONDS, *command)[1]

    def describe_cards(self) -> None:
        said = (self.folder / "kernel.log").read_text()
        said += self.output_of("cat", *map(answers.file_of, self.cards))
        self.write("report.txt", answers.section(self.cards, said))
        self.write("host.txt", self.output_of("bash", "/src/tests/suites/hardware/facts"))

    def run(self, runs: Sequence[plan.Run]) -> None:
        # With this, a card that does not start leaves its answers in the kernel's log.
        is_up = self.set_state("bringing the cards up", "up", "debug_level=1")
        self.describe_cards()
        if not is_up:
            return
        lacks = {need: self.lack(need) for need in {n for r in runs for n in plan.NEEDS[r.name]}}
        for run in runs:
            if missing := [lacks[need] for need in plan.NEEDS[run.name] if lacks[need]]:
                self.say(f"--    {run.name} is left out: it needs {' and '.join(missing)}")
                continue
            if not self.set_state(f"bringing the cards up for {run.name}", *run.state):
                return
            script, parameters = (
                f"/src/tests/suites/scenarios/{run.name}.sh",
                " ".join(run.state[1:]),
            )
            if self.step(run.name, run.seconds, "bash", script, parameters=parameters):
                self.passed += 1
                self.say(f"ok    {run.name}")
            elif not self.set_state(f"unloading the driver after {run.name}", "unloaded"):
                return


def confirm() -> None:
    print(WARNING, "Type yes to go on: ", sep="", end="", flush=True)
    if sys.stdin.readline().strip().lower() != "yes":
        raise LabError("nothing was done")
    print()


def test(options: argparse.Namespace) -> int:
    runs = plan.choose_runs(options.names, options.driver)
    present = host.find_cards()
    cards = plan.choose_cards(options.cards, present)
    variables = Machine("stock", options.driver, present[cards[0]]).environment()
    variables |= {"LAB_PCI0": cards[0], "LAB_PCI1": cards[-1], "LAB_SEED": "0"}
    host.check_ready(variables["LAB_MODULE"])
    confirm()

    folder = Path(tempfile.mkdtemp(prefix="ib_mthca_rs-report-", dir="/var/tmp"))
    folder.chmod(0o755)
    print(f"The report is written to {folder}")
    with host.borrow(cards, folder, variables) as bench:
        trial = Trial(bench, cards, folder)
        named = " and ".join(f"{card} ({present[card]})" for card in cards)
        trial.say(f"{variables['LAB_MODULE']} on Linux {os.uname().release}, {named}")
        try:
            trial.run(runs)
        finally:
            trial.set_state("unloading the driver", "final")
            if bench.stuck:
                trial.write("kernel.log", trial.log.read())
                trial.say("A process is stuck in the kernel. Reboot to get the cards back.")
    trial.say(f"{trial.passed} passed, {trial.failed} failed")
    return 0 if trial.passed and not (trial.failed or bench.stuck) else 1


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test-hardware")
    parser.add_argument("--cards", default="", help="one or two PCI addresses")
    parser.add_argument("--driver", choices=("rs", "c"), default="rs")
    parser.add_argument("names", nargs="*", metavar="SCENARIO")
    os.environ["PATH"] += ":/usr/sbin"
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        return test(parser.parse_args())
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (LabError, OSError, subprocess.CalledProcessError) as error:
        print(f"test-hardware: {error}", file=sys.stderr)
        return Status.SETUP


if __name__ == "__main__":
    sys.exit(main())
