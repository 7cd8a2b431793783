# SPDX-License-Identifier: GPL-2.0
"""What a process asks of the driver: contexts, regions and QPs, and clearing up after it."""

import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .instruments import (
    CONSUMER,
    accesses_so_far,
    await_silence,
    commands_so_far,
    open_bench,
    quiet_subnet,
    request,
)

PASSES = 3
ROUNDS = 31
# The core's IDs outgrow the first node of their xarray within so many rounds.
WARM_UP_ROUNDS = 64
# Those that run millions of instructions get one round a pass, and are not single-stepped.
LONG = ("region 67108864", "exit 1000")
PAGE_LISTS = Path("/proc/sys/vm/percpu_pagelist_high_fraction")

type Job = Callable[[str, int], list[int]]


@contextmanager
def started(work: str) -> Iterator[Job]:
    """Has tests/suites/bench/job set up. Yields a function that runs rounds and counts each."""
    command, pipe = ["/lab/job", *work.split()], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:

        def answer() -> list[int]:
            assert process.stdout
            if line := process.stdout.readline():
                return list(map(int, line.split()))
            if process.wait():
                raise SystemExit(f"job {work}: status {process.returncode}")
            return request("measure end")

        def run(start: str, rounds: int) -> list[int]:
            assert process.stdin
            process.stdin.write(f"{start} {rounds}\n".encode())
            return answer()

        answer()
        yield run


def one_pass(job: Job, rounds: int) -> dict[str, float]:
    commands, accesses = commands_so_far(), sum(accesses_so_far())
    return {
        "instructions": statistics.median(job("begin", rounds)),
        "commands": (commands_so_far() - commands) / rounds,
        "accesses": (sum(accesses_so_far()) - accesses) / rounds,
    }


def one_exit(work: str) -> dict[str, float]:
    with started(work) as job:
        return one_pass(job, 1)


def cost(work: str) -> dict[str, object]:
    """The first rounds grow the driver's tables and the kernel's caches, and are left out."""
    profile: dict[str, object] = {}
    if work.startswith("exit"):
        _, *passes = (one_exit(work) for _ in range(1 + PASSES))
    else:
        with started(work) as job:
            job("begin", 1 if work in LONG else WARM_UP_ROUNDS)
            passes = [one_pass(job, 1 if work in LONG else ROUNDS) for _ in range(PASSES)]
            if work not in LONG:
                job("step-calls", 1)
                profile = {"rounds": 1, "steps": (CONSUMER / "steps").read_text()}
    samples = {unit: [it[unit] for it in passes] for unit in passes[0]}
    # Every few seconds a driver's watchdog reads the card, perhaps during a pass.
    samples["accesses"] = [min(samples["accesses"])]
    return {**samples, **profile}


@contextmanager
def long_page_lists() -> Iterator[None]:
    """Freed pages stay on the CPU's list. Merging them costs what the guest's past decides."""
    usual = PAGE_LISTS.read_text()
    PAGE_LISTS.write_text("8")
    try:
        yield
    finally:
        PAGE_LISTS.write_text(usual)


def costs(*works: str) -> dict[str, object]:
    await_silence()
    with quiet_subnet(), long_page_lists():
        open_bench()
        results: dict[str, object] = {work: cost(work) for work in works}
        request("release")
    return results
