# SPDX-License-Identifier: GPL-2.0
"""Sorts a driver's events into streams, within each of which the order is certain.

A step is one thread, so all that it tells a card is one stream. Apart from it are:

- the writes to configuration space, which keep their order only with the reset;
- each receive queue, which the card reads when a packet comes;
- the queues of QP0 and QP1, which the kernel's workers serve. A timer of the kernel's sends
  queries to the subnet administrator through QP1, so of its sends only the workloads' count, and
  their places in the ring do not;
- the kernel's own queries of a port, which are counted, since any worker may make one;
- the background: the answers to interrupts, the CQs of QP0 and QP1, and the rest of QP1's work.
  How much of it there is depends on chance, so only its distinct forms are kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from . import entries
from .arming import SET_EQ_INDEX
from .entries import Entry
from .transcript import Event, Json

MLX_SERVICE = 7
GET = 1
NO_PARAMETER = 0xFFFFFFFF
# The low bit of a special QP's number is its port, and the next tells QP1 from QP0.
GSI_BIT = 2
# As in guest/subnet.c.
WORKLOAD_SERVICE_LEVEL = "0x3"
RING_POSITION = ("address", "nda", "wqe_counter", "headers.bth.psn")


@dataclass(frozen=True, order=True)
class Place:
    """Names a stream. One that runs through a whole load has no step."""

    load: str
    step: str
    stream: str

    def beside(self, part: str) -> "Place":
        return Place(self.load, self.step, f"{self.stream}'s {part}")

    def throughout(self, part: str) -> "Place":
        return replace(self.beside(part), step="")

    def __str__(self) -> str:
        return ", ".join(filter(None, (f"{self.load} load", self.step, self.stream)))


type Streams = dict[Place, list[Entry]]


def join_mappings(events: Iterable[Event]) -> list[Event]:
    """Scattered pages for the firmware take more than one mailbox."""
    joined: list[Event] = []
    for event in events:
        seen, last = event.seen, joined[-1].seen if joined else {}
        if seen.get("name") in ("MAP_FA", "MAP_ICM_AUX") and all(
            seen[key] == last.get(key) for key in ("name", "card", "status")
        ):
            mappings = last["mailbox"]["entries"] + seen["mailbox"]["entries"]
            joined[-1] = replace(event, seen={**seen, "mailbox": {"entries": mappings}})
        else:
            joined.append(event)
    return joined


def special_objects(events: Iterable[Event]) -> set[tuple[str, int, str, int]]:
    """QP0, QP1 and their CQs, as (load, card, "qpn" or "cqn", number)."""
    found = set()
    for event in events:
        seen = event.seen
        if seen.get("name") == "RST2INIT_QP" and seen["mailbox"]["qpc.st"] == MLX_SERVICE:
            found.add((event.load, seen["card"], "qpn", seen["fields"]["input_modifier"]))
            found.add((event.load, seen["card"], "cqn", seen["mailbox"]["qpc.cqn_rcv"]))
    return found


def is_own_query(seen: Json) -> bool:
    """Whether the kernel asks, rather than hands on what it has received."""
    mad = seen["mailbox"]
    return bool(seen["name"] == "MAD_IFC" and mad["method"] == GET and mad["info"] is None)


def without(entry: Entry, *names: str) -> Entry:
    return Entry(entry.subject, {key: it for key, it in entry.fields.items() if key not in names})


def own_query(seen: Json) -> Entry:
    mad, port = seen["mailbox"], seen["fields"]["input_modifier"]
    subject = f"query {mad['mgmt_class']:#x}/{mad['attribute_id']:#x}"
    return Entry(
        f"{subject}/{mad['attribute_modifier']:#x} of port {port}", entries.command(seen).fields
    )


def interrupt_work(seen: Json) -> Entry:
    if seen["kind"] == "register":
        entry = entries.register(seen)
        return without(entry, "value") if seen["name"] == "eq_set_ci" else entry
    entry, fields = entries.doorbell(seen), seen["fields"]
    if seen["name"] == "eq":
        return without(entry, "eq_param") if fields["eq_cmd"] == SET_EQ_INDEX else entry
    return entry if fields["cq_param"] == NO_PARAMETER else without(entry, "cq_param", "cmd_sn")


def tally(stream: Sequence[Entry], counted: bool) -> list[Entry]:
    """The distinct entries, sorted."""
    counts = Counter((entry.subject, tuple(sorted(entry.fields.items()))) for entry in stream)
    return [
        Entry(subject, dict(fields) | ({"times": str(count)} if counted else {}))
        for (subject, fields), count in sorted(counts.items())
    ]


class Sorter:
    def __init__(self, events: Sequence[Event]) -> None:
        self.special = special_objects(events)
        self.ordered: Streams = defaultdict(list)
        self.queries: Streams = defaultdict(list)
        self.background: Streams = defaultdict(list)

    def add(self, event: Event) -> None:
        seen = event.seen
        step = Place(event.load, event.step, f"card {seen['card']}")
        match seen["kind"], seen.get("name"):
            case "command", _ if is_own_query(seen):
                self.queries[step.throughout("queries")].append(own_query(seen))
            case "command", _:
                self.ordered[step].append(entries.command(seen))
            case "config", _:
                self.ordered[step.beside("configuration")].append(entries.config(seen))
            case "register", "reset":
                for place in (step, step.beside("configuration")):
                    self.ordered[place].append(entries.register(seen))
            case "register", "clear_event_cause":
                # It has a bit for each EQ that the interrupt found waiting.
                for bit in (1 << n for n in range(32) if seen["value"] >> n & 1):
                    self._add_background(step, entries.register({**seen, "value": bit}))
            case ("register", _) | ("doorbell", "eq"):
                self._add_background(step, interrupt_work(seen))
            case "doorbell", "cq" if self._is_special(event, "cqn", seen["fields"]["cqn"]):
                self._add_background(step, interrupt_work(seen))
            case "doorbell", _:
                self._add_doorbell(step, event)
            case "wqe", _:
                self._add_wqe(step, event)
            case kind, _:
                raise ValueError(f"the transcript has an entry of the unknown kind '{kind}'")

    def _is_special(self, event: Event, kind: str, number: int) -> bool:
        return (event.load, event.seen["card"], kind, number) in self.special

    def _add_background(self, step: Place, entry: Entry) -> None:
        self.background[step.throughout("background")].append(entry)

    def _add_doorbell(self, step: Place, event: Event) -> None:
        entry, qpn = entries.doorbell(event.seen), event.seen["fields"].get("qpn")
        if not self._is_special(event, "qpn", qpn):
            self.ordered[step].append(entry)
        elif qpn & GSI_BIT:
            self._add_background(step, without(entry, *RING_POSITION))
        else:
            self.ordered[step.throughout(f"{entry.subject}s of QP {qpn:#x}")].append(entry)

    def _add_wqe(self, step: Place, event: Event) -> None:
        qpn, sends = event.seen["number"], event.seen["queue"] == "send"
        queue = f"{event.seen['queue']} queue {qpn:#x}"
        special = self._is_special(event, "qpn", qpn)
        entry = entries.wqe(event.seen, special)
        if not special:
            self.ordered[step if sends else step.beside(queue)].append(entry)
        elif not qpn & GSI_BIT:
            self.ordered[step.throughout(queue)].append(entry)
        elif not sends:
            self._add_background(step, without(entry, *RING_POSITION))
        elif entry.fields.get("mlx.sl") == WORKLOAD_SERVICE_LEVEL:
            self.ordered[step.throughout(queue)].append(without(entry, *RING_POSITION))


def sort(events: Sequence[Event]) -> Streams:
    sorter = Sorter(events)
    for event in join_mappings(events):
        sorter.add(event)
    return {
        **sorter.ordered,
        **{place: tally(stream, counted=True) for place, stream in sorter.queries.items()},
        **{place: tally(stream, counted=False) for place, stream in sorter.background.items()},
    }
