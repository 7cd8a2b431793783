# SPDX-License-Identifier: GPL-2.0
import os
from unittest.mock import Mock

import pytest

from hardware import host
from hardware.__main__ import Trial


@pytest.fixture
def trial(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "KernelLog", lambda: Mock(read=lambda: "last words\n"))
    return Trial(host.Bench(tmp_path, {}), ["0000:03:00.0"], tmp_path)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_command_that_does_not_end_is_given_up():
    assert host.run_within(0.1, ["sleep", "60"]) == (host.STUCK, "")


def test_a_command_gives_its_status_and_both_streams():
    assert host.run_within(60, ["sh", "-c", "echo a; echo b >&2; exit 3"]) == (3, "a\nb\n")


def test_a_stuck_step_fails_and_is_the_last(trial, monkeypatch):
    monkeypatch.setattr(host, "run_within", run := Mock(return_value=(host.STUCK, "")))
    assert not trial.set_state("first", "unloaded")
    assert not trial.set_state("second", "final")
    assert (run.call_count, trial.failed) == (1, 1)
    assert (trial.folder / "report.txt").read_text().startswith("FAIL  first")
    assert (trial.folder / "kernel.log").read_text() == "== first\nlast words\n"


def test_a_stuck_probe_leaves_the_logged_answers(
    trial: Trial, monkeypatch: pytest.MonkeyPatch
) -> None:
    earlier, later, foreign = (
        f"answer 0000:{bus}:00.0 QUERY_FW 000: {word}"
        for bus, word in (("03", "00000001"), ("03", "00000002"), ("04", "00000003"))
    )
    said = "".join(f"ib_mthca_rs: {line}\n" for line in (earlier, later, foreign))
    monkeypatch.setattr(trial.log, "read", lambda: said)
    monkeypatch.setattr(host, "run_within", run := Mock(return_value=(host.STUCK, "")))
    trial.run([])
    assert run.call_count == 1
    report = (trial.folder / "report.txt").read_text()
    assert report.endswith(f":\n{later}\nanswer 0000:03:00.0 QUERY_ADAPTER none\n\n")


def test_an_interrupted_step_keeps_the_kernels_log(trial, monkeypatch):
    monkeypatch.setattr(host, "run_within", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        trial.set_state("first", "up")
    assert (trial.folder / "kernel.log").read_text() == "== first\nlast words\n"


def test_a_card_gets_its_override_back_after_an_interrupt(tmp_path):
    override = tmp_path / "driver_override"
    override.write_text("ib_mthca\n")
    with pytest.raises(KeyboardInterrupt), host.reserved({tmp_path: "ib_mthca_rs"}):
        assert override.read_text() == "ib_mthca_rs"
        raise KeyboardInterrupt
    assert override.read_text() == "ib_mthca\n"


def test_each_card_is_held_for_its_own_driver_while_the_modules_load(tmp_path, monkeypatch, capsys):
    cards = {tmp_path / "a": "ib_mthca", tmp_path / "b": "ib_mthca_rs"}
    overrides = ["(null)\n", "ib_mthca_rs\n"]
    for card, override in zip(cards, overrides, strict=True):
        card.mkdir()
        (card / "driver_override").write_text(override)
    (tmp_path / "a/driver").symlink_to("../drivers/ib_mthca")
    modprobe = tmp_path / "modprobe"
    modprobe.write_text('#!/bin/sh\necho "$*:" $(grep -h . "${0%/*}"/*/driver_override)\n')
    modprobe.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    host.restore(["ib_mthca_rs", "ib_mthca"], cards)
    assert capsys.readouterr().err.splitlines() == [
        "ib_mthca_rs: ib_mthca ib_mthca_rs",
        "--ignore-install ib_mthca: ib_mthca ib_mthca_rs",
        "The driver of b was ib_mthca_rs, and is now none.",
    ]
    assert [(card / "driver_override").read_text() for card in cards] == ["\n", overrides[1]]
