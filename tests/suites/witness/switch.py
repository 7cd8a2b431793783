# SPDX-License-Identifier: GPL-2.0
"""witness-switch: Wireshark judges what the switch sends, and what it forwards."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.guest import Guest, Outcome
from lab.machine import SWITCH_PORTS, Machine
from lab.results import Result
from lab.watch import STEP_SECONDS

from . import headers, tshark
from .headers import DIRECTED, GET, GET_RESPONSE, PERFORMANCE, PERMISSIVE_LID, ROUTED, Pattern
from .steps import require, step
from .tshark import END, Packet
from .wire import CAPTURE, mad, malformed, verdict

# The ends of each cable.
CARD, SWITCH = 0, 1
TRAP = 0x05
SWITCH_TYPE = 2
URGENT = 1


@dataclass(frozen=True)
class Subnet:
    switch_lid: int
    manager_lid: int
    switch_guid: int


def kinds(subnet: Subnet) -> dict[str, Pattern]:
    """What must have left the switch, as Wireshark reads it."""

    def answer(attribute: int, management_class: int = DIRECTED) -> Pattern:
        return mad(management_class, attribute, GET_RESPONSE)

    to_manager = {"lrh.slid": subnet.switch_lid, "lrh.dlid": subnet.manager_lid}
    return {
        "NodeInfo": {
            **answer(0x11, ROUTED),
            **to_manager,
            "nodeinfo.nodetype": SWITCH_TYPE,
            "nodeinfo.numports": SWITCH_PORTS,
            "nodeinfo.nodeguid": subnet.switch_guid,
            "nodeinfo.portguid": subnet.switch_guid,
            "nodeinfo.localportnum": 1,
        },
        "SwitchInfo": {
            **answer(0x12),
            "switchinfo.linearfdbcap": 0xC000,
            "switchinfo.multicastfdbcap": 1024,
            "switchinfo.portstatechange": 1,
            "switchinfo.partitionenforcementcap": 64,
            "switchinfo.inboundenforcementcap": 1,
            "switchinfo.outboundenforcementcap": 1,
            "switchinfo.enhancedportzero": 0,
        },
        "PortInfo of port 0": {**answer(0x15), "portinfo.lid": subnet.switch_lid},
        "P_KeyTable": answer(0x16),
        "SLtoVLMappingTable": answer(0x17, ROUTED),
        "VLArbitrationTable": answer(0x18, ROUTED),
        "LinearForwardingTable": answer(0x19),
        "MulticastForwardingTable": answer(0x1B),
        "PortCounters": {**answer(0x12, PERFORMANCE), **to_manager, "portcounters.portselect": 2},
        "trap 128": {
            **mad(ROUTED, 0x02, TRAP),
            **to_manager,
            "notice.type": URGENT,
            "notice.producertypevendorid": SWITCH_TYPE,
            "notice.trapnumberdeviceid": 128,
            "notice.issuerlid": subnet.switch_lid,
            "trap.lidaddr": subnet.switch_lid,
        },
        "request on its second hop": {**mad(DIRECTED, 0x11, GET), "smpdirected.hoppointer": 2},
        "response on its last hop": {
            **answer(0x11),
            "smpdirected.hopcount": 2,
            "smpdirected.hoppointer": 1,
        },
        "multicast": {"bth.destqp": 0xFF_FFFF},
        "unicast datagram": {"bth.destqp": range(2, 0xFF_FFFF)},
    }


def missing(packets: Sequence[Packet], wanted: Mapping[str, Pattern]) -> Iterator[str]:
    for name, pattern in wanted.items():
        if all(any(headers.mismatches(it, {END: SWITCH, **pattern})) for it in packets):
            yield f"the switch sent no {name}"


def is_own(packet: Packet, subnet: Subnet) -> bool:
    """Whether the switch has written its headers, as it does on each hop of a directed route."""
    return packet[END] == SWITCH and packet["lrh.slid"] in (subnet.switch_lid, PERMISSIVE_LID)


def wrong_headers(own: Sequence[Packet], subnet: Subnet) -> Iterator[str]:
    for packet in own:
        management_class = int(packet.get("mad.mgmtclass", 0))
        pattern = dict(headers.usual(SWITCH, management_class))
        if management_class != DIRECTED:
            pattern |= {"lrh.slid": subnet.switch_lid, "lrh.dlid": subnet.manager_lid}
        yield from headers.mismatches(packet, pattern)


def invented(packets: Sequence[Packet], subnet: Subnet) -> Iterator[str]:
    """With two cards, a packet that enters the switch leaves it at most once."""
    entered: Counter[tuple[object, ...]] = Counter()
    for packet in packets:
        fields = tuple(it for it in packet.items() if it[0] not in (END, "frame.number"))
        if packet[END] == CARD:
            entered[fields] += 1
        elif entered[fields]:
            entered[fields] -= 1
        elif not is_own(packet, subnet):
            yield f"frame {packet['frame.number']}: no card has sent this"


def record(logs: Path, machine: Machine) -> Subnet:
    with Guest(machine, logs, [f"--pcap={logs / CAPTURE}"]) as guest:
        require(guest.boot())
        require(guest.set_state("up"))
        require(guest.run(step("switch", "converse"), "making traffic", STEP_SECONDS))
        described = guest.run(step("switch", "describe"), "reading the LIDs", STEP_SECONDS)
        require(described, Outcome(problems=guest.shut_down()))
    return Subnet(*(int(word, 0) for word in described.output.split()))


def judge(capture: Path, subnet: Subnet) -> Iterator[Result]:
    wanted = kinds(subnet)
    named = {field for pattern in wanted.values() for field in pattern}
    more = sorted(it for it in named if it.split(".")[0] not in tshark.HEADERS)
    packets = tshark.dissect(capture, more)
    own = [packet for packet in packets if is_own(packet, subnet)]
    yield verdict(f"none of {len(packets)} packets is malformed", malformed(packets))
    yield verdict(f"the switch sent all {len(wanted)} kinds of packet", missing(packets, wanted))
    yield verdict(f"its {len(own)} MADs have the right headers", wrong_headers(own, subnet))
    yield verdict("it forwards packets unchanged, and once", invented(packets, subnet))


def test(logs: Path, machine: Machine) -> Iterator[Result]:
    yield from judge(logs / CAPTURE, record(logs, machine))
