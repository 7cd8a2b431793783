# SPDX-License-Identifier: GPL-2.0
"""How far a run has come, so that it can carry on after an interruption."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lab import paths
from lab.errors import LabError


@dataclass
class Progress:
    """Only a whole group counts as done, since the last scenario of a boot checks for them all.

    A failure counts at once, or an interruption would be a second try.
    """

    # What chose the tests. Other suites have groups of the same names.
    command: list[str]
    seed: int
    # How many tests passed in each group that is done.
    done: dict[str, int] = field(default_factory=dict)
    # The folder with the logs of each test that failed.
    failed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Journal:
    """The file that keeps a run's progress, if the user has named one."""

    path: Path | None

    def resume(self, fresh: Progress) -> Progress:
        if not self.path or not self.path.exists():
            self.save(fresh)
            return fresh
        name = paths.on_host(self.path)
        try:
            saved = Progress(**json.loads(self.path.read_bytes()))
        except (TypeError, ValueError):
            raise LabError(f"{name} exists and is not a journal") from None
        if saved.command != fresh.command:
            raise LabError(f"{name} is the journal of another command; finish that, or delete it")
        return saved

    def save(self, progress: Progress) -> None:
        if self.path:
            draft = self.path.with_name(f"{self.path.name}.new")
            draft.write_text(json.dumps(asdict(progress)))
            draft.replace(self.path)

    def delete(self) -> None:
        if self.path:
            self.path.unlink()
