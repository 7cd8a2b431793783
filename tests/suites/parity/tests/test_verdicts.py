# SPDX-License-Identifier: GPL-2.0
from dataclasses import replace

import pytest
from samples import command, doorbell, events, register, wqe

from parity import coverage, listed, suite
from parity.compare import Difference
from parity.entries import Entry
from parity.streams import Place

PLACE = Place("default", "remove", "card 0")
COUNT = Difference(PLACE, "command UNMAP_ICM", "input_modifier", "0x40", "0x8")
RULE = """
[[difference]]
entry = "command UNMAP_*"
field = "input_modifier"
c = "0x40"
rs = "0x8"
reason = "It is right."
"""


def rules(text, kind="sinai"):
    return listed.parse(text, kind, suite.KINDS)


def verdicts(c_count, rs_count, text, rs_qkey=suite.PLANTED.rs):
    planted = suite.PLANTED
    c, rs = (
        {
            PLACE: [Entry(COUNT.subject, {COUNT.field: count})],
            planted.place: [Entry(planted.subject, {planted.field: qkey})],
        }
        for count, qkey in ((c_count, planted.c), (rs_count, rs_qkey))
    )
    return [result.passed for result in suite.judge_streams(c, rs, rules(text))]


def test_a_rule_covers_only_what_it_names():
    others = [replace(COUNT, **{part: "0x1"}) for part in ("subject", "field", "c", "rs")]
    assert listed.unlisted([COUNT, *others], rules(RULE)) == others


def test_a_rule_can_be_kept_to_a_place_or_to_cards():
    assert listed.unlisted([COUNT], rules(RULE + 'place = "*probe*"'))
    assert not listed.unlisted([COUNT], rules(RULE + 'place = "*remove*"'))
    assert not rules(RULE + 'cards = ["tavor"]')
    assert rules(RULE + 'cards = ["tavor"]', "tavor")


def test_a_rule_covers_one_missing_entry_and_not_two():
    missing = replace(COUNT, field="entry")
    assert listed.unlisted([missing] * 2, rules(RULE.replace("input_modifier", "entry"))) == [
        missing
    ]


def test_a_rule_can_demand_that_our_value_is_the_smaller():
    rule = replace(rules(RULE + "smaller = true")[0], c="*", rs="*")
    assert rule.covers(COUNT)
    assert not rule.covers(replace(COUNT, c=COUNT.rs, rs=COUNT.c))


def test_each_alternative_of_a_rule_must_occur():
    text = RULE.replace('"input_modifier"', '["input_modifier", "path"]')
    assert [rule.field for rule in listed.outdated([COUNT], rules(text))] == ["path"]


def test_a_faulty_list_is_refused():
    unreasoned = (RULE.replace("It is right.", " "), RULE.replace("reason", "#"))
    for text in (*unreasoned, RULE + "feild = 1", RULE + 'cards = ["hermon"]', RULE + "cards = []"):
        with pytest.raises(ValueError, match="difference 1"):
            rules(text)


def test_a_listed_difference_passes():
    assert verdicts("0x40", "0x8", RULE) == [True, True, True]


def test_an_unlisted_difference_fails():
    assert verdicts("0x40", "0x8", "") == [True, False, True]


def test_a_difference_that_has_gone_fails():
    assert verdicts("0x40", "0x40", RULE) == [True, True, False]


def test_the_planted_bit_must_be_found_and_cannot_be_listed():
    assert verdicts("0x40", "0x40", "", rs_qkey=suite.PLANTED.c) == [False, True, True]
    everything = "[[difference]]\n" + "\n".join(f'{key} = "*"' for key in listed.REQUIRED)
    assert verdicts("0x40", "0x8", everything) == [False, True, True]


def test_the_cards_together_need_every_command_of_both_drivers():
    ours = coverage.rust_commands(suite.OPCODE_TABLE.read_text())
    due = set().union(*(coverage.required(card, ours).commands for card in suite.CARDS))
    assert len(coverage.C_COMMANDS) == 51
    assert set((ours | coverage.C_COMMANDS).values()) - due == {"QUERY_EQ"}


def test_a_new_command_becomes_due():
    commands = coverage.rust_commands('    0x02f SyncTpt "SYNC_TPT",\n')
    assert "SYNC_TPT" in coverage.required("tavor", commands).commands


def test_what_counts_as_reached():
    init = {"service": "Uc", "state": "Init"}
    lines = [
        command("INIT2RTR_QP", qp=init, input_modifier=0x404),
        command("RTR2RTS_QP", qp=init, input_modifier=0x404, status=0x10),
        wqe(opcode=0x9),
    ]
    reached = coverage.reached(events(lines, "kernel write"))
    assert reached.transitions == {"INIT2RTR_QP of Uc in Init"}
    assert reached.opcodes == {"RDMA_WRITE_WITH_IMM on Uc by kernel"}


@pytest.mark.parametrize(
    ("index", "arm", "arm_another"),
    [
        (
            {**register("eq_set_ci", 9), "offset": 0x72018},
            *({**register("eq_arm", mask), "offset": 0x6174C} for mask in (0x8, 0x4)),
        ),
        (
            doorbell("eq", eqn=3, eq_cmd=4),
            *(doorbell("eq", eqn=eqn, eq_cmd=2) for eqn in (3, 2)),
        ),
    ],
    ids=["mem-free", "tavor"],
)
def test_an_arming_must_follow_the_index(index: object, arm: object, arm_another: object) -> None:
    def passes(*lines: object) -> bool:
        return suite.judge_arming("c", events(lines)).passed

    release = command("HW2SW_EQ", input_modifier=3)
    pin = register("clear_interrupt", 1)
    assert passes(arm, index, arm, pin, index, index, arm, release, arm)
    assert not passes(arm, index, arm, index)
    assert not passes(arm, arm, index, arm)
    assert not passes(arm, pin, index, pin, arm)
    assert not passes(index, arm, index, arm_another)
    assert not passes(index, arm, index, release, arm)
    assert not passes(arm)


def test_incomplete_coverage_fails_and_says_what_is_missing():
    result = suite.judge_coverage("tavor", "c", events([command("NOP")]))
    assert not result.passed
    assert "not reached: SYS_EN" in result.details
    assert "NOP" not in result.details
