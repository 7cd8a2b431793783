# SPDX-License-Identifier: GPL-2.0
import pytest

from lab import paths
from lab.errors import LabError
from lab.topology import MOST_BYTES, Host, Topology

DEFAULTS = [Host("sinai", "rs")] * 8
SAMPLE = """\
hosts:
  host1: {card: tavor, driver: c}
  host0:
switches:
  switch0: {ports: 4}
  switch1:
cables:
  - [host0:1, switch0:1]
  - [switch1:2, host1:1]
  - [switch0:4, switch1:8]
"""
WIRING = (
    *("--switch=4", "--switch=8", "--cable=host0:1=switch0:1"),
    *("--cable=switch1:2=host1:1", "--cable=switch0:4=switch1:8"),
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "HOST", tmp_path)
    monkeypatch.setenv("LAB_HOST_CWD", "/")

    def read(data):
        (tmp_path / "t.yaml").write_bytes(data.encode() if isinstance(data, str) else data)
        return Topology.read("t.yaml", DEFAULTS)

    return read


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE,
        SAMPLE.replace("\n", " # Größe\r\n").encode("utf-8-sig"),
        f"{SAMPLE}# Größe".encode("latin-1"),
        "---\n" + SAMPLE.replace("[host0:1, switch0:1]", "- host0:1\n    - 'switch0:1'"),
    ],
    ids=["plain", "windows", "latin-1", "blocks"],
)
def test_a_topology_becomes_the_models_options(read, data):
    topology = read(data)
    assert topology.hosts == [Host("sinai", "rs"), Host("tavor", "c")]
    assert topology.wiring() == WIRING


def test_two_hosts_need_no_switch(read):
    topology = read("hosts: {host0: , host1: }\ncables: [[host0:1, host1:1]]")
    assert topology.wiring() == ("--cable=host0:1=host1:1",)


def test_a_card_may_have_options(read):
    assert read(SAMPLE.replace("tavor", "'tavor,topspin'")).hosts[1].card == "tavor,topspin"


MANY_HOSTS = "".join(f"  host{n}:\n" for n in range(2, 9))


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("hosts:", "nodes:", 1, "a topology has no 'nodes', only hosts, switches, cables"),
        ("  host0:\n", "\thost0:\n", 3, "cannot start any token"),
        ("driver: c}", "driver: c", 3, "while parsing a flow mapping on line 2"),
        ("  host0:\n", "  host1:\n", 3, "'host1' is on line 2 too"),
        ("  host0:\n", "  host2:\n", 3, "there is 'host2' but no host0"),
        ("  host0:\n", "  host0:\n" + MANY_HOSTS, 10, "host7 is the last host"),
        ("  host1: {card: tavor, driver: c}\n", "", 2, "at least two hosts"),
        ("  host0:\n", "  host0: sinai\n", 3, "a host is made of entries such as '{card: tavor}'"),
        ("  switch0: {ports: 4}\n  switch1:", "  - switch0", 5, "'switch0:', with no dash"),
        ("switches:", "switches: # \x1b", 4, "character 0x1b is not allowed"),
        ("tavor", "hermon", 2, "'hermon' is not one of sinai"),
        ("tavor", "[tavor]", 2, "the card must be one word"),
        ("tavor", "tavor,topspin", 2, "a host has no 'topspin', only card, driver; in braces"),
        ("tavor", "'tavor,tip-top'", 2, "2: `tip-top`"),
        ("driver: c", "driver: mixed", 2, "the driver is rs or c, not 'mixed'"),
        ("ports: 4", "ports: 255", 5, "1 to 254 ports, not '255'"),
        ("ports: 4", "ports: four", 5, "1 to 254 ports, not 'four'"),
        ("  switch1:\n", "  spine:\n", 6, "there is 'spine' but no switch1"),
        ("[host0:1,", "[host0,", 8, "a name and a port, as host0:1"),
        ("[host0:1,", "[host0: 1,", 8, "with no space"),
        ("[host0:1,", "[host0:2,", 8, "host0 has no port 2, only port 1"),
        ("switch0:4,", "switch0:0,", 10, "switch0 has no port 0, only ports 1 to 4"),
        ("switch0:4,", "switch2:4,", 10, "there is no switch2, only host0, host1, switch0"),
        ("switch0:4,", "switch0:1,", 10, "switch0:1 has a cable already, on line 8"),
        ("switch0:4,", "switch1:8,", 10, "both ends of this cable are switch1:8"),
        ("switch0:4, ", "", 10, "each cable is a line of the form"),
        ("host1:1]", "host1:2]", 2, "there is no cable at port 1 of host1"),
        ("  - [switch0:4, switch1:8]\n", "", 2, "no way leads from host1:1"),
        # A card passes nothing from one port to the other.
        ("switch0:4, switch1:8", "switch0:4, host1:2", 2, "no way leads from host1:1"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, old, new, line, cause):
    with pytest.raises(LabError) as refusal:
        read(SAMPLE.replace(old, new))
    assert str(refusal.value).startswith(f"t.yaml:{line}: ")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("# nothing\n", "the file is empty"),
        (SAMPLE.partition("cables")[0], "has no 'cables'"),
        (SAMPLE.encode("utf-16"), "t.yaml:1: character 0x00 is not allowed; is the file in UTF-8"),
        (SAMPLE + "#" * MOST_BYTES, "at most 65536 bytes"),
        ("[" * 1000, "nested too deeply"),
    ],
    ids=lambda it: it if len(it) < 30 else "",
)
def test_a_file_is_refused_whole(read, data, cause):
    with pytest.raises(LabError, match=cause):
        read(data)
