#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""lint-shape.py layers|unsafe: checks the rules of Documentation/architecture.rst on the driver."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

MANUAL = Path("Documentation/architecture.rst")
DRIVER = Path("drivers/infiniband/hw/mthca_rs")
ROOT = DRIVER / "mthca_rs.rs"
# The module's name and owner, which any layer may take from the crate's root.
ROOT_ITEMS = {"MthcaModule", "LocalModule", "__LOG_PREFIX"}
UNSAFE_LAYER = "sys"
# The probe vouches for the device's DMA set-up and lifetime.
UNSAFE_ELSEWHERE = {DRIVER / "driver.rs": 1}

TOKEN = re.compile(
    r"""
    //[^\n]* | /\*.*?\*/                  # comments
    | \b[bc]?r(?P<fence>\#*)".*?"(?P=fence)  # raw strings
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'   # strings and characters
    | (?P<code>\w+ | :: | \S)
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    text: str
    offset: int


def tokens(source: str) -> list[Token]:
    return [Token(match[0], match.start()) for match in TOKEN.finditer(source) if match["code"]]


def layer_of(file: Path) -> str:
    return Path(file.relative_to(DRIVER).parts[0]).stem


def documented_layers() -> list[str]:
    """The names between the two rules of the manual's diagram, from the top and from the left."""
    rows = re.split(r"^ +-+\+-+.*\n", MANUAL.read_text(), flags=re.MULTILINE)[1]
    columns = re.findall(r"^ +(\w+(?:, \w+)*) ", rows, re.MULTILINE)
    return [name for column in columns for name in column.split(", ")]


def root_names(code: Sequence[Token], start: int, depth: int) -> Iterator[Token]:
    """What the path at `start` names in the crate's root, seen from `depth` modules below it."""
    first = code[start].text
    if first in ("crate", "super", "self"):
        depth = {"crate": 0, "super": depth - 1, "self": depth}[first]
        if code[start + 1].text == "::":
            yield from root_names(code, start + 2, depth)
        elif not depth:
            yield code[start]
    elif first == "{":
        nesting = 0
        for index in range(start, len(code)):
            text = code[index].text
            nesting += (text == "{") - (text == "}")
            if not nesting:
                return
            if nesting == 1 and text in ("{", ",") and code[index + 1].text != "}":
                yield from root_names(code, index + 1, depth)
    elif not depth:
        yield code[start]


def imports(code: Sequence[Token], depth: int) -> Iterator[Token]:
    """Every use of a name in the crate's root, by a file that is `depth` modules below it."""
    blocks: list[bool] = []  # Whether each open brace is a module's.
    for index, (text, _) in enumerate(code):
        if text == "{":
            blocks.append(code[index - 2].text == "mod")
        elif text == "}":
            blocks.pop()
        elif text in ("crate", "super", "self") and code[index - 1].text != "::":
            following = code[index + 1].text
            if following == "::" or (following == "as" and text != "self"):
                yield from root_names(code, index, depth + sum(blocks))


def check_layers(files: Sequence[Path]) -> Iterator[str]:
    """Tests are held to the order too."""
    order = documented_layers()
    if odd := set(order) ^ {layer_of(file) for file in files if file != ROOT}:
        yield f"{MANUAL}: the diagram and the driver disagree about {', '.join(sorted(odd))}"
        return
    for file in files:
        if file == ROOT:
            continue
        source, layer = file.read_text(), layer_of(file)
        allowed = {*order[order.index(layer) :], *ROOT_ITEMS}
        for name, offset in imports(tokens(source), len(file.relative_to(DRIVER).parts)):
            if name not in allowed:
                line = source.count("\n", 0, offset) + 1
                yield f"{file}:{line}: `{name}` is not a layer below `{layer}`"


def check_unsafe(files: Sequence[Path]) -> Iterator[str]:
    """The compiler refuses `unsafe` too, but any file could tell it not to."""
    for file in files:
        found = sum(token.text == "unsafe" for token in tokens(file.read_text()))
        allowed = UNSAFE_ELSEWHERE.get(file, 0)
        if found > allowed and layer_of(file) != UNSAFE_LAYER:
            yield f"{file}: {found} `unsafe` outside `{UNSAFE_LAYER}`, where {allowed} may be"


def main() -> str | None:
    checks = {"layers": check_layers, "unsafe": check_unsafe}
    if len(sys.argv) != 2 or sys.argv[1] not in checks:
        return __doc__
    return "\n".join(checks[sys.argv[1]](sorted(DRIVER.rglob("*.rs")))) or None


if __name__ == "__main__":
    sys.exit(main())
