# SPDX-License-Identifier: GPL-2.0
"""`lab bench`: measures, prints the table and writes bench.json."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import paths
from lab.build import say
from lab.errors import LabError, Status
from lab.logs import Logs

from . import table
from .figures import Figure, repeatability, to_json
from .groups import GROUPS
from .session import session

CARDS = ("sinai", "tavor")
KERNELS = ("stock", "inline")
OUTPUT = "bench.json"


@dataclass(frozen=True)
class Plan:
    kernel: str
    groups: Sequence[str]
    cards: Sequence[str]
    drivers: Sequence[str]
    parameters: Sequence[str]


def measure(plan: Plan, card: str, logs: Path) -> Iterator[Figure]:
    with session(plan.kernel, card, plan.drivers, plan.parameters, logs) as guests:
        for name, group in GROUPS.items():
            if name in plan.groups:
                started = time.monotonic()
                yield from group(guests)
                say(f"{card}: measured {name} in {time.monotonic() - started:.0f} s")


def run(plan: Plan, chosen_logs: Path | None) -> int:
    """A missed target is a result. A failure ends its card, but keeps the figures so far."""
    logs, failed = Logs(chosen_logs), False
    figures: list[Figure] = []
    for card in plan.cards:
        first = len(figures)
        try:
            for figure in measure(plan, card, logs.folder):
                figures.append(figure)
        except LabError as error:
            say(f"FAILED: {error}")
            failed = True
        figures += repeatability(figures[first:])
    paths.from_host(OUTPUT).write_text(to_json(figures))
    print(table.render(figures))
    verdicts = [figure.met for figure in figures if figure.met is not None]
    if verdicts:
        print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    logs.close(failed)
    return Status.BREAKDOWN if failed else 0
