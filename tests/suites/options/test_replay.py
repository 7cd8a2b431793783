# SPDX-License-Identifier: GPL-2.0
"""The report of one guest's cards makes those of another answer in the same way."""

from pathlib import Path

import pytest

from lab.machine import Machine

from .command import lab

REPORT = r"""
[[ ! $1 ]] || model fault 1 command "$1" fail 1
make -C /src test-hardware CARDS="$LAB_PCI0 $LAB_PCI1" TEST=mad-description <<<yes
cp -r /var/tmp/ib_mthca_rs-report-* /out/report
"""
SHOW = r"""
set -e
cat /sys/kernel/debug/ib_mthca_rs/*/answers /sys/class/infiniband/*/fw_ver
"""
QUERY_LINES = 8


def place(title: str, card: str, driver: str = "rs") -> pytest.MarkDecorator:
    return pytest.mark.suite("wide", "replay", (Machine("stock", driver, card),), f"replay {title}")


def answers(text: str) -> set[str]:
    return {line for line in text.splitlines() if line.startswith("answer ")}


def record(logs: Path, card: str, refused: str = "") -> str:
    """Leaves the report in first/out/report, and returns its text."""
    words = ("run", f"--card={card}", "--no-bring-up", "--logs=first", "/dev/stdin", refused)
    run = lab(logs, *words, stdin=REPORT)
    assert run.returncode == 0, run.stdout + run.stderr
    return (logs / "first/out/report/report.txt").read_text()


def replay(logs: Path, card: str) -> str:
    run = lab(
        logs, "shell", f"--card={card}", "--replay=first/out/report", "--logs=second", stdin=SHOW
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


@place("of cards that work", "tavor")
def test_the_answers_are_the_same(logs: Path) -> None:
    report = record(logs, "tavor,firmware-3.3.2,hidden-ddr,one-port")
    assert report.endswith("\n1 passed, 0 failed\n")
    assert len(answers(report)) == 2 * 4 * QUERY_LINES
    shown = replay(logs, "tavor")
    assert answers(shown) == answers(report)
    assert shown.endswith("\n3.3.2\n3.3.2\n")


@place("of a card that does not start", "arbel")
def test_a_failed_probe_leaves_its_answers(logs: Path) -> None:
    report = record(logs, "arbel,firmware-5.1.400,checksum", refused="INIT_HCA")
    assert report.endswith("\n0 passed, 1 failed\n")
    assert "== lspci" in (logs / "first/out/report/host.txt").read_text()
    assert len(answers(report)) == (3 + 2) * QUERY_LINES + 1
    shown = replay(logs, "arbel")
    assert answers(report) - answers(shown) == {"answer 0000:00:14.0 QUERY_ADAPTER none"}
    assert shown.endswith("\n5.1.400\n5.1.400\n")


@place("under a scenario", "sinai", "c")
def test_a_scenario_runs_on_the_replayed_cards(logs: Path) -> None:
    sample = Path(__file__).with_name("tests") / "report.txt"
    (logs / "report.txt").write_bytes(sample.read_bytes())
    words = ("test", "mad-description", "--driver=c", "--jobs=1", "--replay=.", "--logs=guests")
    run = lab(logs, *words)
    assert run.returncode == 0, run.stdout + run.stderr
    (console,) = logs.glob("guests/*/console.log")
    assert console.read_text().count("HCA FW version 1.0.800 is old") == 2
