# SPDX-License-Identifier: GPL-2.0
"""Runs the workloads in a guest, first with one driver and then with the other."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lab import build
from lab.errors import LabError
from lab.guest import STEP_SECONDS, Guest
from lab.machine import Machine

GUEST_SOURCES = Path(__file__).with_name("guest")
TRANSCRIPT = "transcript.jsonl"
DRIVERS = ("c", "rs")
# In one step the drivers are asked for Q_Keys that differ in one bit. The comparison must notice.
PLANTED_QKEYS = {"c": 0x1234, "rs": 0x1235}


def record(machine: Machine, folder: Path, model_options: Sequence[str]) -> None:
    """Leaves the transcript in `folder`, and what each driver's steps printed in a subfolder."""
    program = build.guest_program("workload", GUEST_SOURCES)
    shutil.rmtree(folder, ignore_errors=True)
    with Guest(machine, folder, [*model_options, f"--transcript={folder / TRANSCRIPT}"]) as guest:
        shutil.copy(program, guest.work / "lab")
        problems = guest.boot().problems
        for driver in DRIVERS:
            if problems:
                break
            variables = replace(machine, driver=driver).environment()
            doing = f"running the workloads with {variables['LAB_MODULE']}"
            outcome = guest.run(
                f"bash {GUEST_SOURCES}/workloads.sh",
                doing,
                STEP_SECONDS,
                variables={**variables, "PLANTED_QKEY": str(PLANTED_QKEYS[driver])},
                out=driver,
            )
            problems = outcome.problems
            if outcome.status and not problems:
                raise LabError(f"failed while {doing}:\n{outcome.output}")
        problems += guest.shut_down()
    if problems:
        raise LabError("\n".join(map(str, problems)))
