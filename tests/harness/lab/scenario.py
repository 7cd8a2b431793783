# SPDX-License-Identifier: GPL-2.0
"""Scenario files, and the cases that their headers ask for."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import LabError
from .machine import DRIVERS, KERNELS, WORST_CASE, Machine, check_card, check_parameter

SUITES = ("test", "more", "wide", "conformance", "soak", "witness", "arm64")
DEFAULTS = {
    "cards": "sinai",
    "drivers": "rs c",
    "kernels": "stock",
    "also": "",
    "wide": "",
    "arm64": "",
    WORST_CASE: "sinai arbel arbel-compat tavor",
    "params": "",
    "tables": "default",
    "iommu": "no",
    "root-ports": "no",
    "sleep": "no",
    "switch": "no",
    "threads": "no",
    "loopback": "no",
    "start": "up",
    "suite": "test",
    "timeout": "120",
}
# The small tables hold little more than IPoIB needs. They are quick to set up and to fill.
TABLES = {
    "default": "",
    "small": "num_qp=2048 num_cq=256 num_mcg=64 num_mpt=256 num_mtt=1024 fmr_reserved_mtts=1 "
    "num_udav=4",
}
# How much longer a scenario may take under a kernel's checks.
SLOWDOWN = {"debug": 4, "strict": 4}
# The runs for which `make test` has time. The others of its suite are in the suite `more`.
QUICK = {("stock", "sinai", "rs"), ("stock", "tavor", "rs")}
# CI runs the shared scenarios on these cards in the worst case, and so not again on ideal ones.
WORST_IN_CI = ("sinai", "tavor")
# The suites that have the time to give each guest both cores.
THREADED = ("wide", "conformance", "soak")
HEADER_LINE = re.compile(r"# ([a-z][a-z0-9-]*):(?: (.*))?")

# A kernel, a card and a driver.
type Place = tuple[str, str, str]


@dataclass(frozen=True, order=True)
class Case:
    """One run of a scenario. Cases sort so that the driver is reloaded as seldom as can be."""

    machine: Machine
    start: str
    parameters: tuple[str, ...]
    path: Path
    suite: str
    seconds: int
    # It needs the module of tests/guest/loopback.
    loopback: bool = False

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def state(self) -> tuple[str, ...]:
        """The arguments of tests/guest/state."""
        return (self.start,) if self.start == "unloaded" else (self.start, *self.parameters)

    def __str__(self) -> str:
        return " ".join([self.name, str(self.machine), *self.parameters])


def one_of(choices: Sequence[str], word: str) -> str:
    if word not in choices:
        raise ValueError(f"'{word}' is not one of {', '.join(choices)}")
    return word


def read_header(text: str) -> dict[str, list[str]]:
    """The values of each key in the comment that opens a file, one for each line."""
    header: dict[str, list[str]] = {}
    for line in itertools.takewhile(lambda line: line[:1] in ("#", ""), text.splitlines()):
        if match := HEADER_LINE.fullmatch(line.rstrip()):
            key = one_of(list(DEFAULTS), match[1])
            header.setdefault(key, []).append((match[2] or "").strip())
    return {key: header.get(key, [default]) for key, default in DEFAULTS.items()}


def read_places(text: str, drivers: Sequence[str]) -> Iterator[Place]:
    """Each run that a list of KERNEL/CARD[/DRIVER] asks for."""
    for place in text.split():
        match place.split("/"):
            case [kernel, card]:
                yield from ((kernel, card, driver) for driver in drivers)
            case [kernel, card, driver]:
                yield kernel, card, driver
            case _:
                raise ValueError(f"'{place}' is not of the form KERNEL/CARD[/DRIVER]")


def worst_cases(places: Mapping[Place, str], named: str) -> list[Place]:
    """A scenario that both drivers run on the stock kernel also runs on the worst-case cards."""
    cards = [f"{check_card(card)},{WORST_CASE}" for card in named.split()]
    drivers = {
        driver
        for (kernel, _, driver), suite in places.items()
        if kernel == "stock" and suite != "soak"
    }
    both = ("rs", "c")
    return list(itertools.product(["stock"], cards, both)) if drivers.issuperset(both) else []


def suites_by_place(value: Mapping[str, str]) -> dict[Place, str]:
    drivers = value["drivers"].split()
    usual = [
        *itertools.product(value["kernels"].split(), value["cards"].split(), drivers),
        *read_places(value["also"], drivers),
    ]
    places = dict.fromkeys(read_places(value["wide"], drivers), "wide")
    on_arm64 = " ".join(f"arm64/{place}" for place in value["arm64"].split())
    places |= dict.fromkeys(read_places(on_arm64, drivers), "arm64")
    places |= dict.fromkeys(usual, one_of(SUITES, value["suite"]))
    if not places:
        raise ValueError("the header leaves it nowhere to run")
    return dict.fromkeys(worst_cases(places, value[WORST_CASE]), WORST_CASE) | places


def suite_of(place: Place, places: Mapping[Place, str], threads: bool) -> str:
    """Moves a run to a longer suite if the one that it asks for has no time for it."""
    kernel, card, driver = place
    suite = "more" if places[place] == "test" and place not in QUICK else places[place]
    twin = (kernel, f"{card},{WORST_CASE}", driver) in places
    spare = twin and (card in WORST_IN_CI or driver == "c") and not threads
    return "wide" if suite == "more" and spare else suite


def parse(path: Path, text: str) -> set[Case]:
    header = read_header(text)
    value = {key: " ".join(lines) for key, lines in header.items()}
    places = suites_by_place(value)
    if not re.fullmatch(r"[1-9][0-9]*", value["timeout"]):
        raise ValueError(f"'{value['timeout']}' is not a number of seconds")
    iommu, root_ports, sleep, switch, threads, loopback = (
        one_of(("yes", "no"), value[key]) == "yes"
        for key in ("iommu", "root-ports", "sleep", "switch", "threads", "loopback")
    )
    tables = TABLES[one_of(list(TABLES), value["tables"])].split()
    return {
        Case(
            Machine(
                one_of(KERNELS, kernel),
                one_of(DRIVERS, driver),
                check_card(card),
                iommu,
                root_ports=root_ports,
                sleep=sleep,
                switch=switch,
                threads=kernel != "arm64"
                and suite != WORST_CASE
                and (threads or suite in THREADED),
            ),
            one_of(("up", "fresh", "unloaded"), value["start"]),
            (*tables, *map(check_parameter, parameters.split())),
            path,
            suite_of((kernel, card, driver), places, threads),
            int(value["timeout"]) * SLOWDOWN.get(kernel, 1),
            loopback,
        )
        for (kernel, card, driver), suite in places.items()
        for parameters in header["params"]
    }


def load(files: Iterable[Path]) -> list[Case]:
    cases: set[Case] = set()
    for path in files:
        try:
            cases |= parse(path, path.read_text())
        except ValueError as error:
            raise LabError(f"scenario {path.name}: {error}") from None
    return sorted(cases)
