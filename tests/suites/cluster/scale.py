# SPDX-License-Identifier: GPL-2.0
"""Measures what a cluster costs the host that emulates it: python3 -m cluster.scale [HOSTS...]."""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from lab import build
from lab.errors import LabError
from lab.hosts import Hosts
from lab.logs import Logs
from lab.machine import DEFAULT_CARD, MOST_HOSTS, Machine
from witness.steps import require

# Long enough for IPv6 to finish its announcements, and for several of OpenSM's sweeps.
SETTLING_SECONDS, IDLE_SECONDS = 10, 30
ROW = "{:>5} {:>11} {:>15} {:>11} {:>15}"


def cpu_seconds(processes: Sequence[int]) -> float:
    stats = (Path(f"/proc/{it}/stat").read_text().rpartition(")")[2].split() for it in processes)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def mebibytes(process: int) -> int:
    """Its proportional set, in which what processes share counts once."""
    words = Path(f"/proc/{process}/smaps_rollup").read_text().split()
    return int(words[words.index("Pss:") + 1]) >> 10


def measure(machine: Machine, count: int, logs: Path) -> str:
    start = time.monotonic()
    with Hosts([machine] * count, logs) as hosts:
        require(*hosts.boot())
        require(*hosts.each(lambda guest: guest.set_state("up")))
        processes = [hosts.model.process.pid, *(it.qemu.pid for it in hosts.guests.values())]
        seconds, work = time.monotonic() - start, cpu_seconds(processes)
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(processes)
        time.sleep(IDLE_SECONDS)
        idle = (cpu_seconds(processes) - before) / IDLE_SECONDS
        memory = sum(map(mebibytes, processes))
    return ROW.format(count, f"{seconds:.0f}", f"{work:.0f}", memory, f"{idle:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="*", choices=range(2, MOST_HOSTS + 1))
    counts = parser.parse_args().hosts or (2, 4, MOST_HOSTS)
    machine = Machine("stock", "rs", DEFAULT_CARD, switch=True)
    build.model()
    build.driver(machine)
    logs = Logs(None)
    print(ROW.format("Hosts", "Start-up, s", "Start-up, CPU s", "Memory, MiB", "Idle, of a core"))
    for count in counts:
        print(measure(machine, count, logs.folder / str(count)), flush=True)
    logs.close(failed=False)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(str(error))
