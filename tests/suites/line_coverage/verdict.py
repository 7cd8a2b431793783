# SPDX-License-Identifier: GPL-2.0
"""Holds what `llvm-cov export` wrote to the targets."""

from collections.abc import Iterator
from typing import Any

from lab.results import Result

CRATES = {"the driver": "drivers/infiniband/hw/", "rdma": "drivers/infiniband/rust/rdma/"}
CRATE_PERCENT = 95
FILE_PERCENT = 80


def reaches(name: str, lines: list[dict[str, int]], percent: int) -> Result:
    covered, count = (sum(it[key] for it in lines) for key in ("covered", "count"))
    share = f"{100 * covered / max(count, 1):.1f}% of {count} lines"
    return Result(f"{name}: {share}, needs {percent}%", 0 < count * percent <= 100 * covered)


def judge(exported: dict[str, Any]) -> Iterator[Result]:
    """Each crate, and each file that falls short."""
    files = {it["filename"]: it["summary"]["lines"] for it in exported["data"][0]["files"]}
    for name, lines in files.items():
        if lines["count"] and not (result := reaches(name, [lines], FILE_PERCENT)).passed:
            yield result
    for crate, folder in CRATES.items():
        yield reaches(crate, [files[it] for it in files if it.startswith(folder)], CRATE_PERCENT)
