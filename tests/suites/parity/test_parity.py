# SPDX-License-Identifier: GPL-2.0
"""Records each card with both drivers, and judges the recording."""

from dataclasses import replace
from pathlib import Path

import pytest

from lab.machine import Machine
from runner.fixtures import Verdicts

from .record import record
from .suite import MACHINES, folder_of, judge, title_of

# One of each family.
QUICK = ("sinai", "tavor")


def as_parameter(machine: Machine) -> object:
    suite = "test" if machine.card in QUICK and not machine.iommu else "wide"
    title = title_of(machine)
    place = pytest.mark.suite(suite, "parity", (replace(machine, driver="both"),), title)
    marks = [place, pytest.mark.xdist_group(title)]
    return pytest.param(machine, marks=marks, id=title.split()[1])


@pytest.mark.parametrize("machine", list(map(as_parameter, MACHINES)))
def test_parity(
    machine: Machine, run_logs: Path, model_options: list[str], verdicts: Verdicts
) -> None:
    record(machine, folder_of(machine, run_logs), model_options)
    verdicts.show(judge(machine, folder_of(machine, run_logs)))
