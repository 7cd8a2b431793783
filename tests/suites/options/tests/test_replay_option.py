# SPDX-License-Identifier: GPL-2.0
"""What --replay refuses. report.txt is a guest's, with `--card sinai,firmware-1.0.800`."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from hardware import answers
from lab import build, packages, paths
from lab.errors import LabError
from lab.replay import Replay
from launcher.__main__ import main
from options.command import lab

SAMPLE = Path(__file__).with_name("report.txt").read_text()
LINES = SAMPLE.splitlines(keepends=True)
ANSWERS = [number for number, line in enumerate(LINES, 1) if line.startswith("answer ")]
FIRST = ANSWERS[0]

type Refusal = Callable[..., str]


@pytest.fixture
def refusal(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> Refusal:
    """What the lab says to a command, with the text in mail/report.txt. Nothing may boot."""

    def too_late(*arguments: object, **_: object) -> None:
        pytest.fail(f"work began on {arguments}")

    def run(text: str, *words: str) -> str:
        (tmp_path / "mail/report.txt").write_text(text)
        monkeypatch.setattr(sys, "argv", ["lab", *words])
        with pytest.raises(SystemExit) as end:
            sys.exit(main())
        assert end.value.code in (2, 125)
        return capsys.readouterr().err.splitlines()[-1]

    (tmp_path / "mail").mkdir()
    (tmp_path / "s.sh").write_text("true\n")
    monkeypatch.setattr(paths, "HOST", tmp_path)
    monkeypatch.setenv("LAB_HOST_CWD", "/")
    monkeypatch.setenv("LAB_HOST_CHECKOUT", "/checkout")
    for module, name in ((build, "kernel"), (packages, "install"), (pytest, "main")):
        monkeypatch.setattr(module, name, too_late)
    return run


@pytest.mark.parametrize("command", ["run s.sh", "shell", "test"])
def test_a_damaged_line_is_named_before_any_work(refusal: Refusal, command: str) -> None:
    damaged = SAMPLE.replace(" 020: ", " 020: 0x", 1)
    said = refusal(damaged, *command.split(), "--replay=mail/report.txt")
    assert re.fullmatch(rf"lab: mail/report.txt:{FIRST + 1}: `0x\w+` is not a word of .*", said)


@pytest.mark.parametrize(
    "words", [("test", "--card=tavor"), ("run", "s.sh", "--hosts=2", "--peer-card=tavor")]
)
def test_the_kind_of_card_is_named(refusal: Refusal, words: tuple[str, ...]) -> None:
    said = refusal(SAMPLE, *words, "--replay=mail")
    assert re.fullmatch(r"lab: mail/report.txt:\d+: .* needs `--card sinai`", said)


def test_what_is_no_report_is_refused(refusal: Refusal) -> None:
    assert "lab: s.sh: no line starts with `answer" in refusal("", "shell", "--replay=s.sh")
    assert refusal("", "shell", "--replay=.").endswith(": report.txt: No such file or directory")
    assert refusal("", "shell", "--replay=").endswith("name is empty")


def test_a_report_is_refused_if_it_ends_before_its_last_answer() -> None:
    def check(lines: int) -> None:
        Replay("cut", "".join(LINES[:lines]).encode()).checked_copy(["sinai"] * 2)

    card_by_card = "".join(sorted(LINES))
    assert answers.section(["0000:00:10.0", "0000:00:14.0"], card_by_card).split() == (
        "".join(LINES[FIRST - 2 : ANSWERS[-1]]).split()
    )
    check(ANSWERS[-1])
    for lines in ANSWERS[:-1]:
        with pytest.raises(LabError, match=r"^cut:\d+: .* is missing"):
            check(lines)


def test_the_log_of_a_failed_probe_needs_only_the_line_that_is_asked_for() -> None:
    log = "".join(
        f"[ 7.5] ib_mthca_rs 0000:00:14.0: {line}"
        for line in LINES
        if line.startswith("answer 0000:00:14.0") and "ADAPTER" not in line
    )
    with pytest.raises(LabError, match=r"^log:16: .* needs `answer .* none`$") as error:
        Replay("log", log.encode()).checked_copy(["sinai"])
    Replay("log", (log + str(error.value).split("`")[1]).encode()).checked_copy(["sinai"])


def test_a_test_that_would_ignore_the_report_is_refused() -> None:
    run = lab(Path(__file__).parent, "test", "witness-wire", "--list", "--replay=.")
    assert run.returncode == 125
    assert run.stderr.endswith("only scenarios and parity can run with --replay\n")
