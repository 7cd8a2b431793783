# SPDX-License-Identifier: GPL-2.0
"""The order of an EQ's consumer index and its arming.

A card that is armed before it has the index sees entries waiting, and interrupts for nothing.
How many interrupts there are depends on chance, so the drivers' sequences cannot be compared.
Indices and armings alternate in either order, so the wrong one shows only in these ways:

- An index is still without an arming when the pin's handler next begins, or when the EQ ends.
- An EQ is armed again, by itself, with no index in between: that is the interrupt for nothing. On
  a mem-free card the pin's handler arms all EQs at once, whether or not they had entries.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .transcript import Event, Json

# The commands of Tavor's EQ doorbell.
ARM_EQ, SET_EQ_INDEX = 2, 4
# The registers of the mem-free cards.
INDEX_STRIDE = 8
EQS = 64


def indexed_eq(seen: Json) -> int | None:
    match seen:
        case {"kind": "register", "name": "eq_set_ci", "offset": int(offset)}:
            return offset // INDEX_STRIDE % EQS
        case {"kind": "doorbell", "name": "eq", "fields": fields}:
            return int(fields["eqn"]) if fields["eq_cmd"] == SET_EQ_INDEX else None
    return None


def armed_eqs(seen: Json) -> Iterator[int]:
    match seen:
        case {"kind": "register", "name": "eq_arm", "offset": int(offset), "value": int(mask)}:
            first = 0 if offset % 8 else 32
            yield from (first + bit for bit in range(32) if mask >> bit & 1)
        case {"kind": "doorbell", "name": "eq", "fields": fields} if fields["eq_cmd"] == ARM_EQ:
            yield fields["eqn"]


@dataclass
class Order:
    # How often an index was followed by an arming.
    pairs: int = 0
    lapses: list[str] = field(default_factory=list)
    # By card and EQ, those that have been armed, and the indices that wait for that.
    started: set[tuple[int, int]] = field(default_factory=set)
    waiting: dict[tuple[int, int], Event] = field(default_factory=dict)

    def add(self, event: Event) -> None:
        seen, card = event.seen, event.seen["card"]
        if (eqn := indexed_eq(seen)) is not None:
            self.waiting[card, eqn] = event
        elif seen.get("name") == "clear_interrupt":
            self.expect_armed([eq for eq in self.waiting if eq[0] == card])
        elif seen.get("name") == "HW2SW_EQ":
            ended = card, seen["fields"]["input_modifier"]
            self.expect_armed([ended])
            self.started.discard(ended)
        armed = [(card, it) for it in armed_eqs(seen)]
        for eq in armed:
            if self.waiting.pop(eq, None):
                self.pairs += 1
            elif eq in self.started and len(armed) == 1:
                self._note(eq, event, "is armed again without an index")
            self.started.add(eq)

    def expect_armed(self, eqs: Iterable[tuple[int, int]]) -> None:
        for eq in eqs:
            if event := self.waiting.pop(eq, None):
                self._note(eq, event, "is not armed after its index")

    def _note(self, eq: tuple[int, int], event: Event, what: str) -> None:
        self.lapses.append(f"EQ {eq[1]} {what} ({event.load} load, {event.step}, card {eq[0]})")


def follow(events: Iterable[Event]) -> Order:
    order = Order()
    for event in events:
        order.add(event)
    order.expect_armed(list(order.waiting))
    return order
