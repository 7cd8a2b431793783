# SPDX-License-Identifier: GPL-2.0
"""What was measured, and what it is held to."""

import json
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

DRIVERS = ("c", "rs")
DIGITS = 3


@dataclass(frozen=True)
class Target:
    text: str
    # Given the figures of the C driver and of ours.
    holds: Callable[[float, float], bool]


def ratio_at_most(limit: float, shown: str = "") -> Target:
    return Target(f"ratio <= {shown or limit}", lambda c, rs: rs <= limit * c)


def ratio_at_least(limit: float) -> Target:
    return Target(f"ratio >= {limit}", lambda c, rs: rs >= limit * c)


def at_most(limit: float) -> Target:
    return Target(f"ours <= {limit}", lambda _, rs: rs <= limit)


def less_by(amount: int) -> Target:
    return Target(f"{amount} less", lambda c, rs: rs <= c - amount)


@dataclass(frozen=True)
class Figure:
    """One measure on one card, with the samples of each driver that was run."""

    card: str
    group: str
    name: str
    unit: str
    samples: Mapping[str, Sequence[float]]
    target: Target | None = None

    def value(self, driver: str) -> float | None:
        if driver not in self.samples:
            return None
        median = round(statistics.median(self.samples[driver]), DIGITS)
        return int(median) if median.is_integer() else median

    def spread_of(self, driver: str) -> float | None:
        """The range of the samples, in percent of their median."""
        samples = self.samples.get(driver, ())
        if len(samples) < 2 or not statistics.median(samples):
            return None
        return 100 * (max(samples) - min(samples)) / statistics.median(samples)

    @property
    def ratio(self) -> float | None:
        c, rs = map(self.value, DRIVERS)
        return rs / c if c and rs is not None else None

    @property
    def met(self) -> bool | None:
        """None if there is no target, or if only one driver was run."""
        c, rs = map(self.value, DRIVERS)
        if self.target is None or c is None or rs is None:
            return None
        return self.target.holds(c, rs)


def combine(
    figures: Sequence[Figure], how: Callable[[list[float]], float]
) -> dict[str, list[float]]:
    """For each driver, one sample made from its medians in several figures."""
    return {
        driver: [how([statistics.median(figure.samples[driver]) for figure in figures])]
        for driver in figures[0].samples
    }


def repeatability(figures: Sequence[Figure]) -> list[Figure]:
    """How far the repeats of one card's instruction counts differ at most, if there are any."""
    counts = [it for it in figures if it.unit == "instructions" and "mean" not in it.group]
    if not counts:
        return []
    worst = {
        driver: [max(figure.spread_of(driver) or 0 for figure in counts)]
        for driver in counts[0].samples
    }
    target = Target("both <= 1", lambda c, rs: max(c, rs) <= 1)
    return [Figure(counts[0].card, "repeatability", "largest spread", "%", worst, target)]


def to_json(figures: Iterable[Figure]) -> str:
    entries = [
        {"card": it.card, "group": it.group, "name": it.name, "unit": it.unit}
        | {driver: it.value(driver) for driver in DRIVERS}
        for it in figures
    ]
    return json.dumps(entries, indent=1) + "\n"
