# SPDX-License-Identifier: GPL-2.0
"""witness-wire: Wireshark judges what both drivers put on the cable."""

import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv6Address
from itertools import count, islice
from pathlib import Path

from lab import build, paths
from lab.guest import Guest, Outcome
from lab.machine import Machine
from lab.results import Result
from lab.watch import STEP_SECONDS

from . import headers, tshark
from .headers import (
    ADMINISTRATION,
    CONNECTION,
    DIRECTED,
    GET,
    GET_RESPONSE,
    LIDS,
    LMC,
    PERFORMANCE,
    ROUTED,
    SECOND_PKEY,
    SET,
    UD_SEND_ONLY,
    Pattern,
    Probe,
    Route,
)
from .steps import require, step
from .tshark import END, Packet

CAPTURE = "cable.pcap"
SHOWN_COMPLAINTS = 20
FIRST_TRANSACTION = 0x7E57_0000
# The lowest severity of Wireshark's remarks that is an error.
EXPERT_ERROR = 0x80_0000
RC_SEND_ONLY, RC_WRITE_MIDDLE, RC_READ_RESPONSE_MIDDLE, RC_ACKNOWLEDGE = 0x04, 0x07, 0x0E, 0x11


def mad(management_class: int, attribute: int, method: int | None = None) -> Pattern:
    pattern = {"mad.mgmtclass": management_class, "mad.attributeid": attribute}
    return pattern | ({"mad.method": method} if method else {})


# What each end must have sent: a protocol that Wireshark finds, and some fields.
KINDS: dict[str, tuple[str, Pattern]] = {
    "Get(NodeInfo)": ("infiniband", mad(DIRECTED, 0x11, GET)),
    "GetResp(NodeInfo)": ("infiniband", mad(DIRECTED, 0x11, GET_RESPONSE)),
    "Set(PortInfo)": ("infiniband", mad(DIRECTED, 0x15, SET)),
    "GetResp(PortInfo)": ("infiniband", mad(DIRECTED, 0x15, GET_RESPONSE)),
    "Get(PathRecord)": ("infiniband", mad(ADMINISTRATION, 0x35, GET)),
    "GetResp(PathRecord)": ("infiniband", mad(ADMINISTRATION, 0x35, GET_RESPONSE)),
    "Set(MCMemberRecord)": ("infiniband", mad(ADMINISTRATION, 0x38, SET)),
    "GetResp(MCMemberRecord)": ("infiniband", mad(ADMINISTRATION, 0x38, GET_RESPONSE)),
    "ConnectRequest": ("infiniband", mad(CONNECTION, 0x10)),
    "ConnectReply": ("infiniband", mad(CONNECTION, 0x13)),
    "ReadyToUse": ("infiniband", mad(CONNECTION, 0x14)),
    "DisconnectRequest": ("infiniband", mad(CONNECTION, 0x15)),
    "multicast ARP": ("arp", {"bth.opcode": UD_SEND_ONLY, "bth.destqp": 0xFF_FFFF}),
    "ICMP in datagram mode": ("icmp", {"bth.opcode": UD_SEND_ONLY}),
    "TCP in datagram mode": ("tcp", {"bth.opcode": UD_SEND_ONLY}),
    "ICMP in connected mode": ("icmp", {"bth.opcode": RC_SEND_ONLY}),
    "TCP in connected mode": ("tcp", {"bth.opcode": RC_SEND_ONLY}),
    "long RDMA write": ("infiniband", {"bth.opcode": RC_WRITE_MIDDLE}),
    "long RDMA read response": ("infiniband", {"bth.opcode": RC_READ_RESPONSE_MIDDLE}),
    "RC acknowledgement": ("infiniband", {"bth.opcode": RC_ACKNOWLEDGE}),
}


def plan_probes(gids: Sequence[str]) -> Iterator[Probe]:
    """Values that differ from each other and from their own mirror images."""
    numbers = count(FIRST_TRANSACTION)
    for end in (0, 1):
        route = Route(gids[end], gids[1 - end], 0xA6, 0x9_C3D1, 0x47)
        yield Probe(end, next(numbers), ROUTED, 0)
        yield Probe(end, next(numbers), ROUTED, 0, source_bits=1, destination_bits=2)
        yield Probe(end, next(numbers), PERFORMANCE, 0xAB_CDEF)
        yield Probe(end, next(numbers), PERFORMANCE, 1, source_bits=3, destination_bits=1, sl=5)
        yield Probe(end, next(numbers), PERFORMANCE, 1, pkey=SECOND_PKEY)
        yield Probe(end, next(numbers), PERFORMANCE, 1, sl=11, route=route)


def probe_command(probe: Probe, device: str, second_pkey_index: str) -> str:
    words = [
        *("/lab/probe", device, probe.transaction, probe.management_class),
        *(probe.dlid, probe.source_bits, probe.sl),
        *(second_pkey_index if probe.pkey == SECOND_PKEY else 0, probe.qpn),
    ]
    if route := probe.route:
        words += [route.destination, route.traffic_class, route.flow_label, route.hop_limit]
    return shlex.join(map(str, words))


def record(logs: Path, machine: Machine) -> list[Probe]:
    """Makes the capture, and returns the probes that are in it."""
    program = build.guest_program("probe", paths.SOURCE / "tests/suites/witness/probe")
    with Guest(machine, logs, [f"--pcap={logs / CAPTURE}"]) as guest:

        def run(command: str) -> str:
            outcome = guest.run(command, "making traffic", STEP_SECONDS)
            require(outcome)
            return outcome.output

        shutil.copy(program, guest.work / "lab")
        require(guest.boot())
        require(guest.set_state("unloaded"))
        run(step("wire", "configure", LMC, hex(SECOND_PKEY), *LIDS))
        for end, mode in enumerate(("datagram", "connected")):
            run(step("wire", "converse", end, LIDS[end], mode))
        ports = [it.split() for it in run(step("wire", "describe", hex(SECOND_PKEY))).splitlines()]
        devices, gids, indices = zip(*ports, strict=True)
        probes = list(plan_probes([str(IPv6Address(gid)) for gid in gids]))
        commands = (probe_command(it, devices[it.end], indices[it.end]) for it in probes)
        run(shlex.join(["sh", "-ec", "\n".join(commands)]))
        require(Outcome(problems=guest.shut_down()))
    return probes


def malformed(packets: Iterable[Packet]) -> Iterator[str]:
    for packet in packets:
        severities = map(int, str(packet.get("_ws.expert.severity", 0)).split(","))
        if "_ws.malformed" in packet or max(severities) >= EXPERT_ERROR:
            yield f"frame {packet['frame.number']}: {packet.get('_ws.expert.message')}"


def missing(packets: Sequence[Packet]) -> Iterator[str]:
    for end in (0, 1):
        for name, (protocol, pattern) in KINDS.items():
            if not any(
                protocol in str(packet["frame.protocols"]).split(":")
                and not any(headers.mismatches(packet, {END: end, **pattern}))
                for packet in packets
            ):
                yield f"card {end} sent no {name}"


def verdict(name: str, complaints: Iterable[str]) -> Result:
    shown = list(islice(complaints, SHOWN_COMPLAINTS))
    return Result(name, not shown, "\n".join(shown))


def judge(packets: Sequence[Packet], probes: Sequence[Probe]) -> Iterator[Result]:
    mads = list(filter(headers.is_management, packets))
    for name, complaints in (
        (f"none of {len(packets)} packets is malformed", malformed(packets)),
        (f"each card sent all {len(KINDS)} kinds of packet", missing(packets)),
        (f"{len(mads)} MADs have the right headers", headers.wrong_headers(mads, probes)),
        ("QP0 and QP1 count their packets", headers.wrong_sequence(mads, probes)),
    ):
        yield verdict(name, complaints)


def test(logs: Path, machine: Machine) -> Iterator[Result]:
    probes = record(logs, machine)
    yield from judge(tshark.dissect(logs / CAPTURE), probes)
