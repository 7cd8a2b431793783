# SPDX-License-Identifier: GPL-2.0
"""The fixtures that any suite may use."""

import fcntl
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab.errors import LabError
from lab.results import Result

from .selection import place_of

# The names of the properties in which a test's report carries what else passed in it.
SHOWN, COUNTED = "passed", "passed quietly"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--logs", type=Path)
    parser.addoption("--seed", type=int, default=0)
    parser.addoption("--replay")


@pytest.fixture(scope="session")
def run_logs(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder that the launcher keeps if any test fails."""
    return pytestconfig.getoption("logs") or tmp_path_factory.mktemp("logs")


@pytest.fixture
def logs(request: pytest.FixtureRequest, run_logs: Path) -> Path:
    """The test's own folder in `run_logs`."""
    name = place_of(request.node).title or request.node.name
    folder = run_logs / re.sub(r"[^\w.,+]+", "-", name).strip("-")
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def seed(pytestconfig: pytest.Config) -> int:
    return int(pytestconfig.getoption("seed"))


@pytest.fixture(scope="session")
def model_options(seed: int, pytestconfig: pytest.Config) -> list[str]:
    """What the user's options mean for the model."""
    replay = pytestconfig.getoption("replay")
    return [f"--seed={seed}", *([f"--replay={replay}"] if replay else [])]


@dataclass(frozen=True)
class Verdicts:
    """For a test that has many verdicts from one run. It fails if any of them does."""

    item: pytest.Item

    def show(self, results: Iterable[Result]) -> None:
        """Gives each verdict a line in the report."""
        self._take(results, SHOWN)

    def summarize(self, results: Iterable[Result]) -> None:
        """Gives one line to all that passed."""
        self._take(results, COUNTED)

    def _take(self, results: Iterable[Result], label: str) -> None:
        taken = []
        try:
            for result in results:
                taken.append(result)
        except LabError as error:
            taken.append(Result("could not go on", False, str(error)))
        self.item.user_properties += [(label, it.name) for it in taken if it.passed]
        if failed := [str(it) for it in taken if not it.passed]:
            pytest.fail("\n".join(failed), pytrace=False)
        assert taken, "there are no verdicts"


@pytest.fixture
def verdicts(request: pytest.FixtureRequest) -> Verdicts:
    return Verdicts(request.node)


@pytest.fixture(autouse=True)
def cores(request: pytest.FixtureRequest, run_logs: Path) -> Iterator[None]:
    """Keeps the other workers idle during a test that is marked `alone`."""
    wanted = fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH
    with open(run_logs / ".cores", "w") as lock:
        # Whoever waits does so in the gate, which stops later tests from overtaking.
        with open(run_logs / ".gate", "w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(lock, wanted)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.excinfo and call.excinfo.errisinstance(LabError):
        report.longrepr = str(call.excinfo.value)
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a skipped test fails: {report.longrepr}"
    # Attributes travel with a report from a worker to the process that prints it.
    vars(report)["title"] = place_of(item).title
    return report
