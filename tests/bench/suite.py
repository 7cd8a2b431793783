# SPDX-License-Identifier: GPL-2.0
"""`lab bench`: measures, prints the table and writes bench.json."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import paths
from lab.build import say
from lab.logs import Logs

from . import table
from .figures import Figure, repeatability, to_json
from .groups import GROUPS
from .session import session

CARDS = ("sinai", "tavor")
OUTPUT = "bench.json"


@dataclass(frozen=True)
class Plan:
    groups: Sequence[str]
    cards: Sequence[str]
    drivers: Sequence[str]
    parameters: Sequence[str]


def measure(plan: Plan, card: str, logs: Path) -> list[Figure]:
    figures: list[Figure] = []
    with session(card, plan.drivers, plan.parameters, logs) as guests:
        for name, group in GROUPS.items():
            if name in plan.groups:
                started = time.monotonic()
                figures += group(guests)
                say(f"{card}: measured {name} in {time.monotonic() - started:.0f} s")
    return figures + repeatability(figures)


def run(plan: Plan, chosen_logs: Path | None) -> int:
    """A missed target is a result, not a failure."""
    logs, figures = Logs(chosen_logs), None
    try:
        figures = [it for card in plan.cards for it in measure(plan, card, logs.folder)]
    finally:
        logs.close(failed=figures is None)
    print(table.render(figures))
    verdicts = [figure.met for figure in figures if figure.met is not None]
    if verdicts:
        print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    paths.from_host(OUTPUT).write_text(to_json(figures))
    return 0
