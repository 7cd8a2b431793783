# SPDX-License-Identifier: GPL-2.0
"""Turns what a card saw into flat entries, without the values that must vary between runs.

Those are the addresses of buffers, the way in which the kernel's pages lie side by side, command
tokens, the place of a region's translations, and the number of a MAD's agent. The numbers of QPs,
CQs, SRQs, PDs, UARs, keys and doorbell records are kept: both drivers must choose the same.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .transcript import Json

PAGE = 4096
# Where buffers are: in the guest's memory above 4 GiB, or at the top of what the IOMMU translates.
HOST_MEMORY = (range(1 << 32, 2 << 32), range((1 << 48) - (1 << 32), 1 << 48))
USER_MEMORY = range(1 << 46, 1 << 47)
TRANSACTION_MASK = 0xFFFFFFFF
GLOBAL_ROUTE = 3
COMMAND_REGISTER = (0x04, 2)
MAPPING_COMMANDS = ("MAP_FA", "MAP_ICM_AUX", "MAP_ICM")
IGNORE_THEIR_MAILBOX = ("2ERR_QP", "RTS2SQD_QP")
BUFFER_FIELDS = ("local_address", "remote_virt_addr", "start_address", "ptag", "out_param")

# The headers that software builds for QP0 and QP1, as lengths in bytes.
LRH = {"lane": 1, "level": 1, "dlid": 2, "length": 2, "slid": 2}
GRH = {"flow": 4, "length": 2, "next": 1, "hop_limit": 1, "sgid": 16, "dgid": 16}
BTH = {"opcode": 1, "flags": 1, "pkey": 2, "qpn": 4, "psn": 4}
DETH = {"qkey": 4, "qpn": 4}

type Fields = dict[str, str]


@dataclass(frozen=True)
class Entry:
    """Something that a card or a user saw, such as "command INIT_HCA"."""

    subject: str
    fields: Fields


def memory_of(address: int) -> str:
    """An address that is not the host's or a process's keeps its high word, even if that is 0."""
    if address in USER_MEMORY:
        return "user"
    return "host" if any(address in it for it in HOST_MEMORY) else f"{address >> 32:#x}:any"


def buffer(address: int) -> str:
    """Which memory an address is in, and where in its page."""
    return f"{memory_of(address)}+{address % PAGE:#x}" if address >= PAGE else hex(address)


def flatten(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    match value:
        case dict() | list():
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                yield from flatten(part, f"{path}.{key}" if path else str(key))
        case int() if path.rpartition(".")[2] in BUFFER_FIELDS:
            yield path, buffer(value)
        case int():
            yield path, hex(value)
        case str():
            yield path, value


def mapped_ranges(mappings: Sequence[Json], virtual: bool) -> str:
    """The pages that a list maps, however it divides them."""
    ranges: list[list[int]] = []
    for mapping in mappings:
        pages = 1 << mapping["log2size"]
        if ranges and mapping["va"] == ranges[-1][0] + virtual * ranges[-1][1] * PAGE:
            ranges[-1][1] += pages
        else:
            ranges.append([mapping["va"], pages])
    return ", ".join(f"{pages} pages at {start:#x}" for start, pages in ranges)


def command(seen: Json) -> Entry:
    name, mailbox = seen["name"], seen["mailbox"]
    words = {**seen["fields"], "path": seen["path"], "outcome": seen["status"]}
    if words["e"]:
        del words["token"]
    if mailbox is not None or name in IGNORE_THEIR_MAILBOX:
        mailbox = dict(mailbox or {})
        words["in_param"] = buffer(words["in_param"])
    if name in MAPPING_COMMANDS:
        del words["input_modifier"]
        mappings = mailbox.pop("entries")
        mailbox["ranges"] = mapped_ranges(mappings, virtual=name == "MAP_ICM")
        mailbox["memory"] = " ".join(sorted({memory_of(it["pa"]) for it in mappings}))
        mailbox["stray"] = [it for it in mappings if it.keys() - {"va", "pa", "log2size"}]
    elif name == "MAD_IFC":
        mailbox["tid"] &= TRANSACTION_MASK
    elif name == "WRITE_MTT":
        # The modifier counts them.
        forms = (dict(flatten(entry)) for entry in mailbox["entries"])
        mailbox["entries"] = [form for form, _ in itertools.groupby(forms)]
    if mailbox and mailbox.get("mtt_adr"):
        mailbox["mtt_adr"] = memory_of(mailbox["mtt_adr"])
    fields = {**dict(flatten(words)), **dict(flatten({"mailbox": mailbox, "qp": seen["qp"]}))}
    return Entry(f"command {name}", fields)


def packet_headers(text: str) -> Fields:
    rest = bytes.fromhex(text)
    is_global = rest[1] & GLOBAL_ROUTE == GLOBAL_ROUTE
    layouts = {"lrh": LRH, "grh": GRH if is_global else {}, "bth": BTH, "deth": DETH}
    fields = {}
    for header, layout in layouts.items():
        for name, length in layout.items():
            fields[f"{header}.{name}"], rest = hex(int.from_bytes(rest[:length])), rest[length:]
    return {**fields, "rest": rest.hex()}


def wqe(seen: Json, special: bool) -> Entry:
    """The buffers of a special QP come from the kernel's heap, so they start anywhere in a page."""
    parts = {key: seen[key] for key in seen.keys() - {"kind", "card", "queue", "segments"}}
    parts["segments"] = " ".join(segment["segment"] for segment in seen["segments"])
    for segment in seen["segments"]:
        name, fields = segment["segment"], dict(segment["fields"])
        if name == "headers":
            fields = packet_headers(fields["data"])
        if "av_address" in fields:
            fields["av_address"] = memory_of(fields["av_address"])
        if special and "local_address" in fields:
            fields["local_address"] = memory_of(fields["local_address"])
        if name in ("data", "inline"):
            parts.setdefault(name, []).append(fields)
        else:
            parts[name] = fields
    opcode = f" {seen['opcode']:#x}" if "opcode" in seen else ""
    return Entry(f"{'special ' * special}{seen['queue']} WQE{opcode}", dict(flatten(parts)))


def doorbell(seen: Json) -> Entry:
    return Entry(f"{seen['name']} doorbell", dict(flatten({"uar": seen["uar"], **seen["fields"]})))


def register(seen: Json) -> Entry:
    fields = {"offset": hex(seen["offset"]), "value": hex(seen["value"])}
    return Entry(f"register {seen['name']}", fields)


def config(seen: Json) -> Entry:
    subject, value = f"config {seen['offset']:#04x}/{seen['size']}", hex(seen["value"])
    # Switching something on must not be paired with switching it off.
    if (seen["offset"], seen["size"]) == COMMAND_REGISTER:
        return Entry(f"{subject} of {value}", {})
    return Entry(subject, {"value": value})


def printed(line: str) -> Entry:
    """A line of a workload's output, which has the form "name: value"."""
    name, _, value = line.partition(":")
    return Entry(f"output {name.strip()}", {"value": value.strip()})
