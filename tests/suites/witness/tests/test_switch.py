# SPDX-License-Identifier: GPL-2.0
"""The judges of witness-switch notice what they are there for."""

from witness.switch import CARD, SWITCH, Subnet, invented, missing, wrong_headers
from witness.tshark import END, Packet

SUBNET = Subnet(switch_lid=2, manager_lid=1, switch_guid=7)


def packet(end: int, psn: int = 5) -> Packet:
    return {"frame.number": 1, END: end, "lrh.slid": 3, "bth.psn": psn}


def test_a_packet_may_leave_only_as_it_entered_and_once() -> None:
    assert not any(invented([packet(CARD), packet(SWITCH)], SUBNET))
    assert any(invented([packet(CARD), packet(SWITCH, psn=6)], SUBNET))
    assert any(invented([packet(CARD), packet(SWITCH), packet(SWITCH)], SUBNET))


def test_a_kind_counts_only_from_the_switch_and_with_its_values() -> None:
    wanted = {"kind": {"bth.psn": 5}}
    assert not any(missing([packet(SWITCH)], wanted))
    assert any(missing([packet(CARD), packet(SWITCH, psn=6)], wanted))


def test_a_wrong_source_is_named() -> None:
    assert "frame 1: lrh.slid is 3, not 2" in wrong_headers([packet(SWITCH)], SUBNET)
