# SPDX-License-Identifier: GPL-2.0
"""The rings' files pass under loom as they are, and fail with any ordering weakened."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from lab import build, paths
from lab.results import RUST_TEST, Result, check_count, check_status, count_declared, read_cargo
from runner.fixtures import Verdicts

CRATE = Path("tests/suites/loom")
SOURCES = Path("drivers/infiniband")
FILES = (
    "rust/rdma/work_queue/ring.rs",
    "hw/mthca_rs/queue/cq_ring.rs",
    "hw/mthca_rs/sys/projection.rs",
)
# Every occurrence of each of these is weakened in turn.
WEAKER = {
    "(Acquire)": "(Relaxed)",
    ", Release)": ", Relaxed)",
    "dma_mb(Read);": "",
    "dma_mb(Write);": "",
    # Opening a ring, and the second look of the empty poll.
    "self.memory.mark(None);": "",
    "self.consumed.load(Relaxed) == index": "true",
}
WEAKENINGS = 12


def cargo_test(copy: Path) -> tuple[int, str]:
    command = ["env", "RUSTC_BOOTSTRAP=1", "cargo", "test", "--locked"]
    command += [f"--manifest-path={copy / CRATE}/Cargo.toml", f"--target-dir={copy}/target"]
    build.run_tool("building the rings for loom", [*command, "--no-run"])
    return build.status_and_output(command)


def weakened(copy: Path) -> Iterator[str]:
    """Weakens one ordering at a time, and names it."""
    for file in (copy / SOURCES / name for name in FILES):
        lines = file.read_text().splitlines(keepends=True)
        for number, line in enumerate(lines):
            for strong in filter(line.__contains__, WEAKER):
                weak = line.replace(strong, WEAKER[strong])
                file.write_text("".join([*lines[:number], weak, *lines[number + 1 :]]))
                yield f"{strong.strip(', &;')} at {file.name}:{number + 1}"
        file.write_text("".join(lines))


def check(copy: Path) -> Iterator[Result]:
    status, output = cargo_test(copy)
    results = read_cargo(output)
    yield from (*results, *check_status(results, status, output))
    yield from check_count(len(results), count_declared((copy / CRATE).rglob("*.rs"), RUST_TEST))


def check_weakened(copy: Path) -> Iterator[Result]:
    noticed = []
    for what in weakened(copy):
        status, output = cargo_test(copy)
        noticed.append(Result(f"a test needs {what}", bool(status) and "panicked at" in output))
    yield from (*noticed, *check_count(len(noticed), WEAKENINGS))


@pytest.fixture
def copy() -> Iterator[Path]:
    with build.locked(paths.build_folder() / "loom") as copy:
        for part in (CRATE, SOURCES):
            shutil.rmtree(copy / part, ignore_errors=True)
            # Cargo goes by the times of the files, so these get new ones.
            shutil.copytree(paths.SOURCE / part, copy / part, copy_function=shutil.copy)
        yield copy


@pytest.mark.suite("more", "loom", title="loom")
def test_loom(verdicts: Verdicts, copy: Path) -> None:
    verdicts.summarize(check(copy))


@pytest.mark.suite("wide", "loom-weakened", title="loom-weakened")
def test_weakened(verdicts: Verdicts, copy: Path) -> None:
    verdicts.summarize(check_weakened(copy))
