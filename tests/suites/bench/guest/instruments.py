# SPDX-License-Identifier: GPL-2.0
"""The two things that count: the consumer module and the card model."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from io import FileIO
from pathlib import Path
from typing import Any

CONSUMER = Path("/sys/kernel/debug/ib_consumer")
SUBNET_MANAGER = Path("/sys/fs/cgroup/sm/cgroup.freeze")
ANSWER_BYTES = 65536
BARS = ("bar0", "bar2", "bar4")
# Longer than the second for which ib_sa waits, and shorter than the time between sweeps.
SILENT_SECONDS = 1.5


def pci_folder(card: int) -> Path:
    return Path("/sys/bus/pci/devices", os.environ[f"LAB_PCI{card}"])


def device_name(card: int) -> str:
    return next((pci_folder(card) / "infiniband").iterdir()).name


@cache
def model_port() -> FileIO:
    return FileIO("/dev/virtio-ports/model", "r+")


def card_status() -> Any:
    """What the model says about the first card, which is the one that is measured."""
    model_port().write(b"status 0\n")
    answer = b""
    while not answer.endswith(b"\n"):
        answer += model_port().read(ANSWER_BYTES)
    return json.loads(answer)


def commands_so_far() -> int:
    return sum(card_status()["commands"]["by_name"].values())


def accesses_so_far() -> list[int]:
    status = card_status()
    return [sum(status[direction][bar] for bar in BARS) for direction in ("reads", "writes")]


def request(text: str) -> list[int]:
    """Asks the consumer for something, and returns the numbers that it reports."""
    try:
        (CONSUMER / "run").write_bytes(text.encode())
    except OSError:
        raise SystemExit(f"{text}: {(CONSUMER / 'result').read_text()}") from None
    return list(map(int, (CONSUMER / "result").read_bytes().split()))


def open_bench(samples: int = 0) -> None:
    request(f"bench {device_name(0)} {device_name(1)} count={samples}")


def instructions_for(work: Callable[[], object]) -> int:
    """What this process executes for it, less the cost of asking. A bench must be open."""

    def count(counted: Callable[[], object]) -> int:
        request("measure begin")
        counted()
        return request("measure end")[0]

    return count(work) - count(lambda: None)


def await_silence() -> None:
    """A new port asks the subnet manager a question, and repeats it if that is held still."""
    before = None
    while before != (now := card_status()["completions"]):
        before = now
        time.sleep(SILENT_SECONDS)


@contextmanager
def quiet_subnet() -> Iterator[None]:
    """Holds OpenSM still, so that its sweeps are not counted."""
    SUBNET_MANAGER.write_text("1")
    yield
    SUBNET_MANAGER.write_text("0")
