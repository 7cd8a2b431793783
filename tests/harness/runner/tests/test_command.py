# SPDX-License-Identifier: GPL-2.0
"""`lab test` on a copy of the harness, with suites whose outcomes are known."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from xml.etree import ElementTree

import pytest

from lab.paths import SOURCE

# With the real keyword, these would count as tests of this file.
SUITE = """
@pytest.mark.suite("test", "good")
DEF test_good(): pass
@pytest.mark.suite("test", "bad")
DEF test_bad(): assert False
@pytest.mark.suite("test", "shy")
DEF test_shy(): pytest.skip()
@pytest.mark.suite("test", "batch")
DEF test_batch(verdicts): verdicts.summarize([Result("a", True), Result("b", False)])
@pytest.mark.suite("soak")
DEF test_long(): pass
"""
# b1 fails only the first time, and b2 ends the run once that is in the journal.
INTERRUPTED = """
import signal, time
def again(name):
    with open("../ran", "a+") as ran:
        print(name, file=ran)
        ran.seek(0)
        return "again" in ran.read()
@pytest.mark.xdist_group("a")
@pytest.mark.parametrize("name", ["a1", "a2", "a3"])
DEF test_a(name): again(name)
@pytest.mark.xdist_group("b")
DEF test_b1(): assert again("b1")
@pytest.mark.xdist_group("b")
DEF test_b2():
    if not again("b2"):
        deadline = time.monotonic() + 60
        while "b1" not in open("../journal").read() and time.monotonic() < deadline:
            os.sched_yield()
        os.killpg(0, signal.SIGKILL)
"""
KILLED_IN_TEARDOWN = """
import time
@pytest.fixture
def fatal():
    yield
    deadline = time.monotonic() + 60
    while "test_a" not in open("../journal").read() and time.monotonic() < deadline:
        os.sched_yield()
    os.killpg(0, 9)
DEF test_a(fatal): assert False
"""


@pytest.fixture
def lab_test(tmp_path):
    ignored = shutil.ignore_patterns("tests")
    shutil.copytree(SOURCE / "tests/harness", tmp_path / "tests/harness", ignore=ignored)
    shutil.copy(SOURCE / "tests/pytest.ini", tmp_path / "tests")
    (tmp_path / "scripts").symlink_to(SOURCE / "scripts")
    (tmp_path / "tests/suites").mkdir()
    path = f"{tmp_path}/tests/harness:{SOURCE}/tests/suites"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")}
    environment |= {"PYTHONPATH": path, "LAB_BUILD": str(tmp_path), "LAB_HOST_CWD": "/"}
    environment |= {"LAB_HOST_CHECKOUT": "/"}

    def run(*arguments, suite=SUITE, seed="", **variables):
        given = {**environment, "LAB_SEED": seed, **variables}
        text = f"import os, pytest\nfrom lab.results import Result\n{suite}"
        (tmp_path / "tests/suites/test_known.py").write_text(text.replace("DEF", "def"))
        command = ["python3", "-m", "launcher", "test", "--jobs=1", "--logs=/logs", *arguments]
        done = subprocess.run(
            command, env=given, capture_output=True, text=True, process_group=0, check=False
        )
        return done.returncode, (done.stdout or done.stderr).rstrip("\n").rpartition("\n")[2]

    return run


def test_failures_and_skips_are_counted_and_run_again(lab_test, tmp_path):
    assert lab_test("--junit-xml=/report.xml") == (1, "2 passed, 3 failed")
    assert lab_test("--list", "good", "--junit-xml=/report.xml") == (
        0,
        "suites/test_known.py::test_good",
    )
    assert len(ElementTree.parse(tmp_path / "report.xml").findall(".//failure")) == 3
    assert lab_test("--lf") == (1, "1 passed, 3 failed")


def test_a_journal_spares_whole_groups_and_keeps_failures(lab_test, tmp_path):
    assert lab_test("--journal=/journal", suite=INTERRUPTED)[0] == -signal.SIGKILL
    assert (tmp_path / "ran").read_text().split() == ["a1", "a2", "a3", "b1", "b2"]
    (tmp_path / "ran").write_text("again ")
    for other in ("--suite=test", "--seed=1", "lab"):
        assert "is the journal of another command" in lab_test("--journal=/journal", other)[1]
    assert lab_test("--journal=/journal", suite=INTERRUPTED) == (1, "5 passed, 1 failed")
    assert (tmp_path / "ran").read_text().split() == ["again", "b1", "b2"]
    assert not (tmp_path / "journal").exists()


@pytest.mark.parametrize("name", ["FUZZ_SECONDS", "ONE_THREAD", "SERIES", "SOAK_SECONDS"])
def test_a_journal_is_of_one_setting(lab_test, name):
    killed = "DEF test_a(): os.killpg(0, 9)"
    assert lab_test("--journal=/journal", suite=killed)[0] == -signal.SIGKILL
    said = lab_test("--journal=/journal", **{f"LAB_{name}": "77"})[1]
    assert "is the journal of another command" in said


def test_a_failure_outlives_a_killed_teardown_and_an_aborted_run(lab_test):
    assert lab_test("--journal=/journal", suite=KILLED_IN_TEARDOWN)[0] == -signal.SIGKILL
    assert lab_test("--journal=/journal", PYTEST_ADDOPTS="--no-such-option")[0] == 125
    assert lab_test("--journal=/journal", suite="DEF test_a(): pass") == (1, "1 passed, 1 failed")


def test_a_journal_keeps_the_random_seed(lab_test, tmp_path):
    suite = """
@pytest.mark.suite("soak")
DEF test_seed(seed):
    if not os.path.exists(f"../{seed}"):
        open(f"../{seed}", "x")
        os.killpg(0, 9)
"""
    assert lab_test("--suite=soak", "--journal=/journal", suite=suite)[0] == -signal.SIGKILL
    assert lab_test("--suite=soak", "--journal=/journal", suite=suite) == (0, "1 passed, 0 failed")


def test_a_report_of_part_of_a_run_is_refused(lab_test):
    said = "lab: --journal does not go with --junit-xml, --lf or --list"
    assert lab_test("--journal=/journal", "--junit-xml=/report.xml") == (125, said)


def test_another_file_is_not_taken_for_a_journal(lab_test, tmp_path):
    (tmp_path / "notes").write_text("[]")
    assert lab_test("--journal=/notes") == (125, "lab: /notes exists and is not a journal")
    assert (tmp_path / "notes").read_text() == "[]"


def test_the_seed_is_the_option_or_else_the_variable(lab_test: Callable[..., object]) -> None:
    suite = "DEF test_seed(model_options): assert model_options == ['--seed=7']"
    assert lab_test(suite=suite, seed="7") == (0, "1 passed, 0 failed")
    assert lab_test("--seed=7", suite=suite, seed="8") == (0, "1 passed, 0 failed")
    assert lab_test(seed="-1") == (125, "lab: LAB_SEED: '-1' is not a number from 0 to 2147483647")


def test_a_mistyped_name_is_not_a_failure_to_run_again(lab_test):
    assert lab_test("typo")[0] == 125
    assert lab_test("--lf") == (125, "lab: no such test failed when it last ran")


def test_a_malformed_expression_is_named(lab_test):
    status, said = lab_test("-k", "good and")
    assert status == 125
    assert "Wrong expression passed to '-k': good and" in said


def test_a_worker_that_dies_fails_the_run(lab_test):
    status, _ = lab_test(suite="DEF test_dies(): os._exit(0)\nDEF test_next(): pass")
    assert status != 0


def test_a_test_that_pytest_overlooks_fails_the_run(lab_test):
    said = lab_test(suite="DEF test_a(): pass\nclass Other:\n    DEF test_b(self): pass")
    assert said == (125, "lab: pytest found 1 test functions, but there are 2")
