# SPDX-License-Identifier: GPL-2.0
"""How far a run has come, so that it can carry on after an interruption."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from lab import paths


@dataclass
class Journal:
    """Only a whole group counts as done, since the last scenario of a boot checks for them all.

    A failure counts at once, or an interruption would be a second try.
    """

    path: Path | None = None
    # How many tests passed in each group that is done.
    done: dict[str, int] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, name: str) -> Self:
        path = paths.from_host(name)
        if not path.exists():
            journal = cls(path)
            journal.save()
            return journal
        try:
            saved = json.loads(path.read_bytes())
            done = {group: int(count) for group, count in saved["done"].items()}
            return cls(path, done, list(saved["failed"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ValueError(f"{name} exists and is not a journal") from None

    def save(self) -> None:
        if self.path:
            draft = self.path.with_name(f"{self.path.name}.new")
            draft.write_text(json.dumps({"done": self.done, "failed": self.failed}))
            draft.replace(self.path)

    def delete(self) -> None:
        if self.path:
            self.path.unlink()
