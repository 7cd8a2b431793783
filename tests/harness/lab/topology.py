# SPDX-License-Identifier: GPL-2.0
"""A topology file: the hosts, switches and cables of a cluster, in YAML."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import yaml

from . import build, paths
from .errors import LabError
from .machine import MOST_HOSTS, SWITCH_PORTS, check_card, ports_of
from .model import Model

MOST_BYTES = 1 << 16
MOST_SWITCHES = 16
MOST_PORTS = 254
IN_BRACES = "; in braces, put a space after a colon, and quotes around a value that has a comma"


class MistakeError(Exception):
    def __init__(self, node: yaml.Node, cause: str) -> None:
        super().__init__(cause)
        self.line = node.start_mark.line + 1


class Host(NamedTuple):
    card: str
    driver: str


class End(NamedTuple):
    """One end of a cable."""

    node: str
    port: int

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"

    @property
    def on_switch(self) -> bool:
        return self.node.startswith("switch")


type Cable = tuple[End, End]


@dataclass(frozen=True)
class Topology:
    hosts: Sequence[Host]
    # The number of ports of each.
    switches: Sequence[int]
    cables: Sequence[Cable]

    @classmethod
    def read(cls, name: str, defaults: Sequence[Host]) -> Self:
        """`defaults` has, for each host, what the file may leave out."""
        try:
            with paths.from_host(name).open("rb") as file:
                data = file.read(MOST_BYTES + 1)
            if len(data) > MOST_BYTES:
                raise LabError(f"{name}: a topology has at most {MOST_BYTES} bytes")
            text = data.decode("utf-8-sig", errors="replace")
            if not (root := yaml.compose(text)):
                raise LabError(f"{name}: the file is empty")
            return cls._parse(root, defaults)
        except OSError as error:
            raise LabError(f"{name}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            raise LabError(f"{name}:{describe(error)}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            cause = f"character {error.character:#04x} is not allowed; is the file in UTF-8?"
            raise LabError(f"{name}:{line}: {cause}") from None
        except RecursionError:
            raise LabError(f"{name}: the file is nested too deeply") from None
        except MistakeError as error:
            raise LabError(f"{name}:{error.line}: {error}") from None

    @classmethod
    def _parse(cls, root: yaml.Node, defaults: Sequence[Host]) -> Self:
        parts = fields(root, "a topology", ("hosts", "switches", "cables"), "hosts:")
        if missing := [key for key in ("hosts", "cables") if key not in parts]:
            raise MistakeError(root, f"the topology has no '{missing[0]}'")
        named = numbered(parts["hosts"], "host", MOST_HOSTS)
        if len(named) <= 1:
            raise MistakeError(parts["hosts"], "a cluster has at least two hosts")
        hosts = [read_host(node, it) for (_, node), it in zip(named, defaults, strict=False)]
        listed = numbered(parts["switches"], "switch", MOST_SWITCHES) if "switches" in parts else []
        switches = [read_switch(node) for _, node in listed]
        ports = {f"host{n}": ports_of(host.card) for n, host in enumerate(hosts)}
        ports |= {f"switch{n}": count for n, count in enumerate(switches)}
        cables = list(read_cables(parts["cables"], ports))
        subnet = reached_from(End("host0", 1), cables)
        for key, _ in named:
            if not any(End(key.value, 1) in cable for cable in cables):
                raise MistakeError(key, f"there is no cable at port 1 of {key.value}")
            if End(key.value, 1) not in subnet:
                raise MistakeError(key, f"no way leads from {key.value}:1 to OpenSM at host0:1")
        return cls(hosts, switches, cables)

    def wiring(self) -> tuple[str, ...]:
        """The model's options."""
        cables = (f"--cable={one}={other}" for one, other in self.cables)
        return (*(f"--switch={ports}" for ports in self.switches), *cables)


def describe(error: yaml.MarkedYAMLError) -> str:
    """LINE: CAUSE. A bracket that is left open is noticed only on a later line."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    begun = f" on line {error.context_mark.line + 1}" if error.context_mark else ""
    return f"{line}: {error.problem}" + (f" ({error.context}{begun})" if error.context else "")


def text_of(node: yaml.Node, what: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise MistakeError(node, f"{what} must be one word")
    return str(node.value)


def is_blank(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def entries(node: yaml.Node, what: str, example: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """The key and the value of each entry of a mapping, by the key's text."""
    if is_blank(node):
        return {}
    if not isinstance(node, yaml.MappingNode):
        dash = ", with no dash before them" * isinstance(node, yaml.SequenceNode)
        raise MistakeError(node, f"{what} is made of entries such as '{example}'{dash}")
    found: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if (name := text_of(key, "a name")) in found:
            raise MistakeError(key, f"{name!r} is on line {found[name][0].start_mark.line + 1} too")
        found[name] = key, value
    return found


def fields(
    node: yaml.Node, what: str, known: Collection[str], example: str
) -> dict[str, yaml.Node]:
    found = entries(node, what, example)
    for name, (key, value) in found.items():
        if name not in known:
            split = is_blank(value) and isinstance(node, yaml.MappingNode) and node.flow_style
            hint = IN_BRACES * bool(split)
            raise MistakeError(key, f"{what} has no {name!r}, only {', '.join(known)}{hint}")
    return {name: value for name, (_, value) in found.items()}


def numbered(node: yaml.Node, kind: str, most: int) -> list[tuple[yaml.Node, yaml.Node]]:
    """The entries KIND0, KIND1 and so on, which may stand in any order."""
    found = entries(node, "this section", f"{kind}0:")
    if len(found) > most:
        raise MistakeError(list(found.values())[most][0], f"{kind}{most - 1} is the last {kind}")
    names = [f"{kind}{n}" for n in range(len(found))]
    for name, (key, _) in found.items():
        if name not in names:
            free = next(it for it in names if it not in found)
            cause = f"there is {name!r} but no {free}: the names count up from {kind}0"
            raise MistakeError(key, cause)
    return [found[name] for name in names]


def read_host(node: yaml.Node, default: Host) -> Host:
    given = fields(node, "a host", Host._fields, "{card: tavor}")
    host = default._replace(**{name: text_of(it, f"the {name}") for name, it in given.items()})
    if host.driver not in ("rs", "c"):
        raise MistakeError(given["driver"], f"the driver is rs or c, not {host.driver!r}")
    if "card" in given:
        try:
            check_options(check_card(host.card))
        except ValueError as error:
            raise MistakeError(given["card"], str(error)) from None
    return host


def check_options(card: str) -> None:
    """Has the model judge a card's options."""
    if "," in card:
        # A model that does not build is no mistake of the file's.
        build.model()
        with tempfile.TemporaryDirectory() as logs:
            model = Model([card, card], Path(logs))
            try:
                with model:
                    pass
            except LabError:
                # The cause follows the argument, which has a socket's path.
                message = model.errors.read_text().partition("\n")[0]
                raise ValueError(message.rpartition("': ")[2]) from None


def read_switch(node: yaml.Node) -> int:
    given = fields(node, "a switch", ("ports",), "{ports: 24}")
    if "ports" not in given:
        return SWITCH_PORTS
    text = text_of(given["ports"], "the number of ports")
    if not re.fullmatch(r"[0-9]{1,3}", text) or not 1 <= int(text) <= MOST_PORTS:
        raise MistakeError(given["ports"], f"a switch has 1 to {MOST_PORTS} ports, not {text!r}")
    return int(text)


def read_end(node: yaml.Node, ports: dict[str, int]) -> End:
    text = node.value if isinstance(node, yaml.ScalarNode) else ""
    if not (match := re.fullmatch(r"(\w+):([0-9]{1,9})", text)):
        raise MistakeError(node, "a cable's end is a name and a port, as host0:1, with no space")
    end = End(match[1], int(match[2]))
    if end.node not in ports:
        raise MistakeError(node, f"there is no {end.node}, only {', '.join(ports)}")
    last = ports[end.node]
    if not 1 <= end.port <= last:
        has = f"ports 1 to {last}" if last > 1 else "port 1"
        raise MistakeError(node, f"{end.node} has no port {end.port}, only {has}")
    return end


def read_cables(node: yaml.Node, ports: dict[str, int]) -> Iterator[Cable]:
    form = "each cable is a line of the form '- [host0:1, switch0:1]'"
    if not isinstance(node, yaml.SequenceNode):
        raise MistakeError(node, form)
    taken: dict[End, int] = {}

    for cable in node.value:
        match cable:
            case yaml.SequenceNode(value=[one, other]):
                ends = read_end(one, ports), read_end(other, ports)
                if ends[0] == ends[1]:
                    raise MistakeError(cable, f"both ends of this cable are {ends[0]}")
                for end, text in zip(ends, cable.value, strict=True):
                    if end in taken:
                        raise MistakeError(text, f"{end} has a cable already, on line {taken[end]}")
                    taken[end] = text.start_mark.line + 1
                yield ends
            case _:
                raise MistakeError(cable, form)


def reached_from(start: End, cables: Sequence[Cable]) -> set[End]:
    """The ports of a subnet. A switch joins its ports, and a card does not."""
    peer = {one: other for cable in cables for one, other in (cable, cable[::-1])}
    reached, new = set[End](), {start}
    while new:
        reached |= new
        switches = {end.node for end in new if end.on_switch}
        new = {peer[end] for end in peer if end in new or end.node in switches} - reached
    return reached
