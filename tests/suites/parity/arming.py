# SPDX-License-Identifier: GPL-2.0
"""The order of an EQ's consumer index and its arming.

A card that is armed before it has the index sees entries waiting, and interrupts for nothing.
How many interrupts there are depends on chance, so the drivers' sequences cannot be compared.
But indices and armings alternate in either order, and only in the right one is an arming the last
that an EQ is told.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .transcript import Event, Json

# The commands of Tavor's EQ doorbell.
ARM_EQ, SET_EQ_INDEX = 2, 4
# The registers of the mem-free cards.
INDEX_STRIDE = 8
EQS = 64


@dataclass
class Order:
    # How often an index was followed by an arming.
    pairs: int = 0
    # The indices that were not.
    unarmed: list[str] = field(default_factory=list)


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


def follow(events: Iterable[Event]) -> Order:
    order = Order()
    waiting: dict[tuple[int, int], str] = {}
    for event in events:
        seen, card = event.seen, event.seen["card"]
        if (eqn := indexed_eq(seen)) is not None:
            waiting[card, eqn] = f"EQ {eqn} ({event.load} load, {event.step}, card {card})"
        order.pairs += sum(bool(waiting.pop((card, it), "")) for it in armed_eqs(seen))
        if seen.get("name") == "HW2SW_EQ" and (
            left := waiting.pop((card, seen["fields"]["input_modifier"]), "")
        ):
            order.unarmed.append(left)
    order.unarmed += waiting.values()
    return order
