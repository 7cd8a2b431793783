# SPDX-License-Identifier: GPL-2.0
"""What each function of an x86-64 module calls or takes the address of."""

import json
import re
import tempfile
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from barriers.listing import LINK_OPTIONS
from lab.build import output_of

# Stands for whatever a call through a pointer may reach.
POINTER = "(a pointer)"
BRANCH = re.compile(r"^ *([0-9a-f]+):\s+(?:call|j)\w+\s+(?:0x([0-9a-f]+) <|(\*(?!.*,8\))))", re.M)
# Sections that list places in the code for the kernel to patch or unwind do not count.
LOADED = re.compile(r"\.rela\.(text|rodata|data)\b")
RELATIVE = ("R_X86_64_PC32", "R_X86_64_PLT32")


@dataclass(frozen=True)
class Node:
    """A function, a piece of data with no name, or a symbol of the kernel with no address."""

    name: str
    address: int | None = None


@dataclass
class Graph:
    functions: list[Node]
    edges: dict[Node, set[Node]] = field(default_factory=lambda: defaultdict(set))

    def paths(self, roots: Iterable[Node]) -> Iterator[list[Node]]:
        """A path from a root for each edge that can be reached and that leaves the module."""
        waiting = deque([root] for root in roots)
        seen = {path[0] for path in waiting}
        while waiting:
            path = waiting.popleft()
            for node in sorted(self.edges[path[-1]] - seen, key=repr):
                if node.address is None:
                    yield [*path, node]
                else:
                    seen.add(node)
                    waiting.append([*path, node])


def references(elf: dict[str, Any]) -> Iterator[tuple[int, int | Node]]:
    """The place of each relocation, and the address or the kernel's symbol that it names."""
    symbols = [it["Symbol"] for it in elf["Symbols"]]
    for table in elf["Relocations"]:
        if not LOADED.match(elf["Sections"][table["SectionIndex"]]["Section"]["Name"]["Name"]):
            continue
        for entry in (it["Relocation"] for it in table["Relocs"]):
            symbol = symbols[entry["Symbol"]["Value"]]
            name = symbol["Name"]["Name"]
            if symbol["Section"]["Value"]:
                # The addend is printed without its sign, and counts from the operand's end.
                shift = 4 * (entry["Type"]["Name"] in RELATIVE)
                yield entry["Offset"], (symbol["Value"] + entry["Addend"] + shift) % 2**64
            else:
                yield entry["Offset"], Node(POINTER if "indirect_thunk" in name else name)


def branches(listing: str) -> Iterator[tuple[int, int | Node]]:
    """The same for calls and jumps, most of which need no relocation. Jump tables have theirs."""
    for place, target, pointer in BRANCH.findall(listing):
        if pointer or int(target, 16):
            yield int(place, 16), Node(POINTER) if pointer else int(target, 16)


def read(*objects: Path) -> Graph:
    # An address is ambiguous until they are linked, for each section starts at 0.
    with tempfile.TemporaryDirectory() as folder:
        linked = Path(folder, "linked")
        output_of(["ld.lld-19", *LINK_OPTIONS, "--emit-relocs", "-o", linked, *objects])
        tables = ("--sections", "--symbols", "--relocs", "--demangle", "--elf-output-style=JSON")
        (elf,) = json.loads(output_of(["llvm-readobj-19", *tables, linked]))
        listing = output_of(["llvm-objdump-19", "-d", "-j.text", "--no-show-raw-insn", linked])

    symbols = [it["Symbol"] for it in elf["Symbols"] if it["Symbol"]["Section"]["Name"] == ".text"]
    code = [it for it in symbols if it["Type"]["Name"] == "Function"]
    functions = {it["Value"]: Node(it["Name"]["Name"], it["Value"]) for it in code}
    links = [*references(elf), *branches(listing)]
    # A constant, such as a table of methods, is taken to end where the next one is referred to.
    text = range(min(functions), max(it["Value"] + it["Size"] for it in code))
    data = {to for _, to in links if isinstance(to, int) and to not in text}
    nodes: dict[int, Node] = {it: Node("(data)", it) for it in {0, *data}} | functions
    starts = sorted(nodes)

    def at(address: int) -> Node:
        return nodes[starts[bisect_right(starts, address) - 1]]

    # Functions with the same code share an address, and any of their names may be a root's.
    graph = Graph([Node(it["Name"]["Name"], it["Value"]) for it in code])
    for place, to in links:
        graph.edges[at(place)].add(at(to) if isinstance(to, int) else to)
    for alias in graph.functions:
        graph.edges[alias] = graph.edges[at(alias.address or 0)]
    return graph
