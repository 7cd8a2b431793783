# SPDX-License-Identifier: GPL-2.0
"""A report of `make test-hardware`, whose cards the model is to imitate."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from . import paths
from .errors import LabError
from .model import Model

# The file of a report's folder that holds the answers.
REPORT = "report.txt"


@dataclass(frozen=True)
class Replay:
    # As the user gave it.
    name: str
    text: bytes

    @classmethod
    def read(cls, name: str) -> Self:
        """Takes the file, or the report's folder."""
        if not name:
            raise ValueError("the report's name is empty")
        if paths.from_host(name).is_dir():
            name = str(Path(name, REPORT))
        try:
            return cls(name, paths.from_host(name).read_bytes())
        except OSError as error:
            raise ValueError(f"{name}: {error.strerror}") from None

    def checked_copy(self, cards: Sequence[str]) -> Path:
        """A file that the model has accepted for these cards. It lasts as long as the lab."""
        copy = Path(tempfile.mkdtemp(), REPORT)
        copy.write_bytes(self.text)
        try:
            with Model(cards, copy.parent, [f"--replay={copy}"]):
                return copy
        except LabError as error:
            _, named, complaint = str(error).partition(str(copy))
            if not named:
                raise
            raise LabError(self.name + complaint.splitlines()[0]) from None
