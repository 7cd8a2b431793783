# SPDX-License-Identifier: GPL-2.0
import subprocess

import pytest

from lab.paths import SOURCE

MAKEFILE = """
good:
\t@echo good$(TEST) >>build/ran; echo '3 passed, 0 failed'
bad:
\t@echo bad >>build/ran; echo '2 passed, 1 failed'; false
interrupted:
\t@echo interrupted >>build/ran; test -e build/once || { touch build/once; kill -INT 0; }
journalled:
\t@echo sitting >>$(JOURNAL); cp $(JOURNAL) build/ran
\t@test -e build/once || { touch build/once; kill -INT 0; }
outlasting:
\t@echo outlasting >>build/ran
\t@test -e build/once || { touch build/once; kill $$(ps -o sid= $$$$); false; }
meddling:
\t@touch new-file
"""


@pytest.fixture
def make_all(tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)

    def run(*targets):
        # A job in the background inherits an ignored SIGINT, which no shell can then trap.
        command = ["env", "--default-signal=INT", SOURCE / "scripts/test-all", *targets]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            start_new_session=True,
            check=False,
        )
        ran = (tmp_path / "build/ran").read_text().split()
        (tmp_path / "build/ran").unlink()
        table = done.stdout.partition("Tests\n")[2].splitlines()[:-1]
        return done.returncode, ran, [" ".join(row.split()) for row in table]

    return run


def test_a_failure_stops_nothing_and_fails_the_whole(make_all):
    table = ["bad FAILED 0 2 passed, 1 failed", "good ok 0 3 passed, 0 failed"]
    assert make_all("bad", "good") == (1, ["bad", "good"], table)


def test_a_choice_of_tests_does_not_narrow_it(make_all, monkeypatch):
    monkeypatch.setenv("TEST", "-narrowed")
    assert make_all("good")[1] == ["good"]


def test_a_finished_run_is_not_carried_on(make_all):
    make_all("good")
    assert make_all("good")[:2] == (0, ["good"])


def test_an_interrupted_run_carries_on_and_remembers_failures(make_all):
    assert make_all("bad", "interrupted", "good") == (130, ["bad", "interrupted"], [])
    status, ran, table = make_all("bad", "interrupted", "good")
    assert (status, ran) == (1, ["interrupted", "good"])
    assert [row.split()[1] for row in table] == ["FAILED", "ok", "ok"]


def test_a_target_keeps_its_journal_and_its_time(make_all, tmp_path):
    assert make_all("journalled")[:2] == (130, ["sitting"])
    clock = tmp_path / "build/test-all/journalled.seconds"
    clock.write_text(f"{int(clock.read_text()) + 600}")
    assert make_all("journalled") == (0, ["sitting", "sitting"], ["journalled ok 10"])
    assert make_all("journalled")[1] == ["sitting"]


def test_a_target_that_outlasts_a_signal_gets_no_second_try(make_all):
    assert make_all("outlasting", "good")[:2] == (143, ["outlasting"])
    assert make_all("outlasting", "good")[:2] == (1, ["good"])


def test_an_edit_starts_it_anew(make_all, tmp_path):
    assert make_all("good", "interrupted")[0] == 130
    (tmp_path / "driver.rs").touch()
    assert make_all("good", "interrupted")[:2] == (0, ["good", "interrupted"])


def test_an_edit_during_the_run_spoils_the_table(make_all):
    assert make_all("good", "meddling")[0] == 125
