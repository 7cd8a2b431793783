# SPDX-License-Identifier: GPL-2.0
"""The differences that have a reason. differences.toml describes its own form."""

import itertools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .compare import WHOLE, Difference

REQUIRED = {"reason", "entry", "field", "c", "rs"}
OPTIONAL = {"place", "cards", "smaller"}


@dataclass(frozen=True)
class Listed:
    """Shell patterns for the parts of a difference."""

    entry: str
    field: str
    c: str
    rs: str
    place: str
    smaller: bool

    def covers(self, it: Difference) -> bool:
        texts = it.subject, it.field, it.c, it.rs, str(it.place)
        patterns = self.entry, self.field, self.c, self.rs, self.place
        if not all(map(fnmatchcase, texts, patterns)):
            return False
        return not self.smaller or int(it.rs, 0) < int(it.c, 0)

    def __str__(self) -> str:
        return f"{self.entry}: {self.field} is {self.c} with C and {self.rs} with Rust"


def several(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def parse(text: str, kind: str, kinds: Sequence[str]) -> list[Listed]:
    """What is listed for the card `kind`, which is one of `kinds`."""
    found = []
    for number, table in enumerate(tomllib.loads(text).get("difference", []), start=1):
        if wrong := (table.keys() - OPTIONAL) ^ REQUIRED:
            raise ValueError(f"difference {number} lacks or must not have: {sorted(wrong)}")
        cards = table.get("cards", kinds)
        if not table["reason"].strip() or not cards or set(cards) - set(kinds):
            raise ValueError(f"difference {number} needs a reason, and cards out of {kinds}")
        if kind in cards:
            lists = table["entry"], table["field"], table.get("place", "*")
            found += [
                Listed(entry, field, table["c"], table["rs"], place, table.get("smaller", False))
                for entry, field, place in itertools.product(*map(several, lists))
            ]
    return found


def unlisted(differences: Sequence[Difference], listed: Sequence[Listed]) -> list[Difference]:
    """What no rule covers. A rule covers only one missing or extra entry in each place."""
    found, seen = [], set()
    for it in differences:
        if (it.field == WHOLE and it in seen) or not any(rule.covers(it) for rule in listed):
            found.append(it)
        seen.add(it)
    return found


def outdated(differences: Sequence[Difference], listed: Sequence[Listed]) -> list[Listed]:
    return [rule for rule in listed if not any(map(rule.covers, differences))]
