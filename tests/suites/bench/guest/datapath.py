# SPDX-License-Identifier: GPL-2.0
"""Posting, polling, arming, interrupts and address handles."""

import statistics

from .instruments import CONSUMER, accesses_so_far, await_silence, open_bench, quiet_subnet, request

PASSES = 3
COUNTED_ROUNDS = 32
STEPPED_ROUNDS = 8


def stepped_round() -> list[int]:
    """Returns the round's MMIO reads and writes."""
    before = accesses_so_far()
    request("measure step")
    after = accesses_so_far()
    request("measure next")
    return [new - old for old, new in zip(before, after, strict=True)]


def operation(name: str) -> dict[str, object]:
    open_bench(COUNTED_ROUNDS)
    request(f"measure select {name}")
    # The first turns of a ring are not like the rest.
    request("measure count")
    passes = [statistics.fmean(request("measure count")) for _ in range(PASSES)]
    reads, writes = zip(*(stepped_round() for _ in range(STEPPED_ROUNDS)), strict=True)
    return {
        "instructions": passes,
        # Every few seconds a driver's watchdog reads the card, perhaps during a round.
        "mmio": statistics.median(reads) + statistics.fmean(writes),
        "rounds": STEPPED_ROUNDS,
        "steps": (CONSUMER / "steps").read_text(),
    }


def operations(*names: str) -> dict[str, object]:
    await_silence()
    with quiet_subnet():
        results: dict[str, object] = {name: operation(name) for name in names}
        request("release")
    return results
