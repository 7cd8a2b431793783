# SPDX-License-Identifier: GPL-2.0
"""Judges the recording of a card."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from lab import paths
from lab.errors import LabError
from lab.machine import Machine
from lab.results import Result
from lab.watch import SHOWN_PROBLEMS

from . import arming, coverage, entries, listed, streams, transcript
from .compare import Difference, compare
from .record import DRIVERS, PLANTED_QKEYS, TRANSCRIPT
from .streams import Place, Streams
from .transcript import Event

# The options bring out the commands and bits that only such cards are sent.
CARDS = ("sinai", "arbel,lam,checksum", "arbel-compat,hidden-ddr", "tavor")
KINDS = [card.split(",")[0] for card in CARDS]
MACHINES = [
    *(Machine("stock", "rs", card) for card in CARDS),
    # On these two, mailboxes list the pages of the card's tables or of regions.
    *(Machine("stock", "rs", card, iommu=True) for card in (CARDS[0], CARDS[2])),
]
LIST = paths.SOURCE / "tests/suites/parity/differences.toml"
OPCODE_TABLE = paths.SOURCE / "drivers/infiniband/hw/mthca_rs/cmd/opcode.rs"
PLANTED = Difference(
    Place("default", "planted", "card 0"),
    "command RST2INIT_QP",
    "mailbox.qpc.q_key",
    *(hex(PLANTED_QKEYS[driver]) for driver in DRIVERS),
)


def title_of(machine: Machine) -> str:
    return f"parity {machine.card}{'+iommu' * machine.iommu}"


def folder_of(machine: Machine, logs: Path) -> Path:
    return logs / title_of(machine).replace(" ", "-")


def outputs(folder: Path) -> Streams:
    """What the steps printed. Each has a file named "LOAD STEP"."""
    found = {}
    for file in sorted(folder.iterdir()):
        load, step = file.name.split(maxsplit=1)
        lines = filter(str.strip, file.read_text().splitlines())
        found[Place(load, step, "output")] = list(map(entries.printed, lines))
    return found


def describe(differences: Sequence[Difference]) -> str:
    """One line for each field that differs, with the first place where it does."""
    alike = defaultdict(list)
    for it in differences:
        alike[it.subject, it.field].append(it)
    return "\n".join(
        f"{first} ({first.place}{f'; {len(rest)} more' if rest else ''})"
        for first, *rest in alike.values()
    )


def judge_coverage(card: str, driver: str, events: Sequence[Event]) -> Result:
    commands = coverage.rust_commands(OPCODE_TABLE.read_text()) if driver == "rs" else {}
    due, reached = coverage.required(card, commands).parts(), coverage.reached(events).parts()
    counts = (f"{len(due[part] & reached[part])}/{len(due[part])} {part}" for part in due)
    missing = [f"not reached: {it}" for part in due for it in sorted(due[part] - reached[part])]
    return Result(f"{driver} reaches {', '.join(counts)}", not missing, "\n".join(missing))


def judge_arming(driver: str, events: Sequence[Event]) -> Result:
    order = arming.follow(events)
    name = f"{driver} arms an EQ after its consumer index, {order.pairs} times"
    details = "\n".join(list(dict.fromkeys(order.lapses))[:SHOWN_PROBLEMS])
    return Result(name, order.pairs > 0 and not order.lapses, details)


def judge_streams(c: Streams, rs: Streams, rules: Sequence[listed.Listed]) -> Iterator[Result]:
    differences = compare(c, rs)
    unlisted = listed.unlisted(differences, rules)
    yield Result("one changed bit of a QP context is caught", PLANTED in unlisted)
    unlisted = [it for it in unlisted if it != PLANTED]
    name = f"{sum(map(len, c.values()))} entries agree but for what {LIST.name} lists"
    yield Result(name, not unlisted, describe(unlisted))
    outdated = listed.outdated(differences, rules)
    details = "\n".join(f"no longer occurs: {rule}" for rule in outdated)
    yield Result(f"all {len(rules)} listed differences occur", not outdated, details)


def judge(machine: Machine, folder: Path) -> Iterator[Result]:
    card = machine.card
    try:
        rules = listed.parse(LIST.read_text(), card.split(",")[0], KINDS)
    except ValueError as error:
        raise LabError(f"{LIST.name}: {error}") from None
    with (folder / TRANSCRIPT).open() as lines:
        events = transcript.read(lines)
    c, rs = (streams.sort(events[driver]) | outputs(folder / driver) for driver in DRIVERS)
    for result in (
        *(judge_coverage(card, driver, events[driver]) for driver in DRIVERS),
        *(judge_arming(driver, events[driver]) for driver in DRIVERS),
        *judge_streams(c, rs, rules),
    ):
        yield Result(f"{title_of(machine)}: {result.name}", result.passed, result.details)
