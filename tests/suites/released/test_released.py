# SPDX-License-Identifier: GPL-2.0
"""The last release's driver, with its own Kbuild, on today's crate and its deprecated items."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

from lab import build, paths, scenario
from lab.errors import LabError
from lab.guest import Guest
from lab.machine import Machine
from runner.guests import expect_none

RELEASED = "62335a1"
FROM_THEN = ("Kbuild", "drivers/infiniband/hw/mthca_rs", "include/trace")
FROM_NOW = ("drivers/infiniband/rust", "include/rdma_rs")
MACHINE = Machine("stock", "rs", "sinai")
SCENARIO = paths.SOURCE / "tests/suites/scenarios/ipoib-datagram.sh"


def git_folder() -> Path:
    """A linked worktree has a file instead, which names the folder as the host does."""
    found = paths.SOURCE / ".git"
    if not found.is_file():
        return found
    name = found.read_text().removeprefix("gitdir:").strip()
    return paths.from_host(os.path.join(os.environ["LAB_HOST_CHECKOUT"], name))


def released_driver() -> Path:
    with build.locked(paths.build_folder() / "released") as folder:
        archive, tree = folder / "driver.tar", folder / "source"
        git = ["git", f"--git-dir={git_folder()}", "archive", f"--output={archive}"]
        status, said = build.status_and_output([*git, RELEASED, *FROM_THEN])
        if status:
            raise LabError(f"no release {RELEASED} here; run 'git fetch --unshallow'\n{said}")
        shutil.rmtree(tree, ignore_errors=True)
        with tarfile.open(archive) as files:
            files.extractall(tree, filter="data")
        for part in FROM_NOW:
            shutil.copytree(paths.SOURCE / part, tree / part)
        kernel, flavour = build.kernel(MACHINE.kernel), build.Flavour("-released")
        return build.module(kernel, "ib_mthca_rs", tree, flavour=flavour)


@pytest.mark.suite("released", machines=(MACHINE,), title="released")
def test_released_driver_carries_ipoib(logs: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    driver = released_driver()
    monkeypatch.setattr(build, "extra_modules", lambda _machine: [driver])
    seconds = int(scenario.read_header(SCENARIO.read_text())["timeout"][0])
    with Guest(MACHINE, logs) as guest:
        expect_none(guest.boot().problems)
        expect_none(guest.set_state("up").problems)
        script = guest.add_script(SCENARIO.name, SCENARIO.read_bytes())
        outcome = guest.run(script, "carrying IPoIB", seconds)
        expect_none(outcome.problems)
        assert outcome.passed, outcome.output
        expect_none(guest.set_state("final").problems + guest.shut_down())
