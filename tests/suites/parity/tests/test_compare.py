# SPDX-License-Identifier: GPL-2.0
import json

import pytest
from samples import command, differences, doorbell, mapping, mark, query, register, wqe

from parity import entries, transcript
from parity.compare import compare
from parity.streams import Place

QP0 = command("RST2INIT_QP", {"qpc.st": 7, "qpc.cqn_rcv": 0x80}, input_modifier=0x400)


def test_marks_divide_the_transcript():
    nop = command("NOP")
    lines = [nop, mark("c tuned kernel send qp=rc"), nop, mark(""), nop, mark("rs tuned a"), nop]
    events = transcript.read(map(json.dumps, lines))
    assert {driver: [(it.load, it.step) for it in events[driver]] for driver in events} == {
        "c": [("tuned", "kernel send qp=rc")],
        "rs": [("tuned", "a")],
    }


def test_every_bit_of_a_context_counts():
    context = {"qpc.pd": 4, "qpc.wqe_lkey": 0x1200, "qpc.primary.rgid_l": 2, "reserved_0x110": 1}
    for field, value in context.items():
        for bit in range(64):
            flipped = value ^ 1 << bit
            pair = ([command("INIT2RTR_QP", {**context, field: it})] for it in (value, flipped))
            assert differences(*pair) == [
                ("command INIT2RTR_QP", f"mailbox.{field}", hex(value), hex(flipped))
            ]


def test_a_reserved_word_that_one_driver_sets():
    assert differences([command("SET_IB", {})], [command("SET_IB", {"reserved_0x010": 4})]) == [
        ("command SET_IB", "mailbox.reserved_0x010", "absent", "0x4")
    ]


def test_mailboxes_and_tokens_may_vary():
    c = command("SW2HW_CQ", {}, in_param=0x5000, out_param=0x6000, token=1)
    rs = command("SW2HW_CQ", {}, in_param=0x9000, out_param=0x7000, token=65)
    assert not differences([c], [rs])


def test_immediate_input_and_a_polled_token_may_not():
    assert differences(*([command("UNMAP_ICM", in_param=it)] for it in (0x5000, 0x9000)))
    assert differences(*([command("NOP", e=0, token=it)] for it in (0xFFFF, 0)))


def test_an_address_keeps_its_offset_and_its_memory():
    assert not differences([wqe(address=0x1_0000_5010)], [wqe(address=0x1_0000_9010)])
    for address in (0x1_0000_5014, 0x10, 0x5010, 0xC0_0000_5010, 0x7F00_0000_5010):
        assert differences([wqe(address=0x1_0000_5010)], [wqe(address=address)])


@pytest.mark.parametrize("high_word", [1, 0xFFFF], ids=["memory", "iommu"])
def test_a_lost_high_word_is_seen_wherever_an_address_is_masked(high_word: int) -> None:
    def with_address(address: int) -> list[object]:
        return [
            wqe(address=address),
            command("SW2HW_CQ", {}, in_param=address),
            command("QUERY_FW", out_param=address),
            command("SW2HW_MPT", {"mtt_adr": address}),
            command("WRITE_MTT", {"entries": [{"ptag": address}]}),
            mapping("MAP_FA", (0, address, 0)),
            mapping("MAP_ICM", (0, high_word << 32, 0), (0x1000, address, 0)),
        ]

    addresses = (high_word << 32 | 0x5000, high_word << 32 | 0x9000, 0x5000)
    for whole, moved, cut in zip(*map(with_address, addresses), strict=True):
        assert not differences([whole], [moved])
        assert differences([whole], [cut])


def test_mappings_may_be_divided_in_any_way():
    whole = mapping("MAP_ICM", (0x40000, 0x100000, 1))
    assert not differences([whole], [mapping("MAP_ICM", (0x40000, 1, 0), (0x41000, 2, 0))])
    assert differences([whole], [mapping("MAP_ICM", (0x40000, 1, 0), (0x42000, 2, 0))])
    assert differences([whole], [mapping("MAP_ICM", (0x40000, 1, 0))])


def test_the_firmware_area_may_take_several_commands():
    half = mapping("MAP_FA", (0, 0x100000, 2))
    assert not differences([mapping("MAP_FA", (0, 0x200000, 3))], [half, half])
    assert differences([half], [half, half])


def test_translations_may_lie_anywhere_but_must_be_present():
    def write(place, *present):
        pages = [{"ptag": place << 12, "p": it} for it in present]
        return [command("WRITE_MTT", {"mtt_adr": place, "entries": pages})]

    assert not differences(write(0x40, 1, 1), write(0x80, 1, 1))
    assert differences(write(0x40, 1, 1), write(0x40, 1, 0))


def test_an_extra_command_does_not_upset_the_rest():
    first, last = command("SW2HW_CQ", input_modifier=1), command("HW2SW_CQ", input_modifier=1)
    assert differences([first, last], [first, command("QUERY_CQ"), last]) == [
        ("command QUERY_CQ", "entry", "absent", "present")
    ]


def test_order_counts_within_a_step():
    pair = [command("2RST_QP"), doorbell("send", qpn=0x404)]
    assert differences(pair, pair[::-1])


def test_order_does_not_count_between_independent_work():
    work = [command("NOP"), command("QUERY_FW", card=1), wqe("receive"), query(0x15), query(0x16)]
    assert not differences(work, work[::-1])


def test_queries_are_counted():
    assert differences([query(0x15)] * 3, [query(0x15, tid=7 << 32)]) == [
        ("query 0x1/0x15/0x0 of port 1", "times", "3", "1")
    ]


def test_only_the_forms_of_interrupt_work_count():
    arm = register("eq_arm", 2)
    assert not differences([arm, register("eq_set_ci", 5)], [register("eq_set_ci", 9), arm, arm])
    assert differences([arm], [register("eq_arm", 4)])
    assert differences([arm, register("eq_set_ci", 5)], [arm])


def test_event_causes_may_be_cleared_together():
    apart = [register("clear_event_cause", bit) for bit in (2, 8)]
    assert not differences(apart, [register("clear_event_cause", 10)])
    assert differences(apart, [register("clear_event_cause", 14)])


def test_only_the_cqs_of_special_qps_are_left_to_chance():
    for cqn, same in ((0x80, True), (0x81, False)):
        pair = ([QP0, doorbell("cq", cqn=cqn, cmd=1, cq_param=it)] for it in (0, 1))
        assert (not differences(*pair)) == same


def test_of_qp1_only_the_workloads_sends_count():
    def send(level, address, rlid=1):
        segments = [{"segment": "mlx", "fields": {"sl": level, "rlid": rlid}}]
        return {**wqe(number=0x402), "address": address, "segments": segments}

    qp1 = command("RST2INIT_QP", QP0["mailbox"], input_modifier=0x402)
    assert not differences([qp1, send(3, 0)], [qp1, send(0, 0), send(3, 0x80)])
    assert differences([qp1, send(3, 0)], [qp1, send(3, 0, rlid=2)])


def test_an_unknown_kind_of_line_is_an_error():
    with pytest.raises(ValueError, match="unknown kind 'dma'"):
        differences([{"kind": "dma", "card": 0}], [])


def test_packet_headers_have_named_fields():
    local = "f0020011004800216400ffff00000001000000078001000000000001"
    fields = entries.packet_headers(local)
    assert (fields["lrh.length"], fields["bth.psn"], fields["rest"]) == ("0x48", "0x7", "")
    fields = entries.packet_headers(f"0003{local[4:16]}{'00' * 39}09{local[16:]}")
    assert (fields["grh.dgid"], fields["deth.qkey"]) == ("0x9", "0x80010000")


def test_output_is_compared_even_if_one_driver_has_none():
    place = Place("default", "refusals", "output")
    c, rs = ({place: [entries.printed(f"CQ too long: {errno}")]} for errno in (22, 12))
    assert [str(it) for it in compare(c, rs)] == [
        "output CQ too long: value is 22 with C and 12 with Rust"
    ]
    assert compare(c, {}) and compare({}, rs)
