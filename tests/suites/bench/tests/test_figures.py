# SPDX-License-Identifier: GPL-2.0
import json
import re
import statistics
from pathlib import Path

import pytest

from bench import figures, table
from bench.figures import Figure
from bench.groups import OPERATIONS, WORKS, job_figures
from bench.guest.job import LONG


def figure(c, rs, target=None, card="sinai", group="datapath", name="poll"):
    samples = {driver: values for driver, values in (("c", c), ("rs", rs)) if values}
    return Figure(card, group, name, "instructions", samples, target)


def test_a_figure_is_the_median_and_its_spread_is_the_range():
    it = figure([100, 400, 200], [50])
    assert (it.value("c"), it.ratio) == (200, 0.25)
    assert (it.spread_of("c"), it.spread_of("rs")) == (150, None)
    assert figure([0, 0, 1], None).spread_of("c") is None


def test_targets_hold_up_to_their_limits_and_no_further():
    for target, c, limit, beyond in (
        (figures.ratio_at_most(1 / 512), 262144, 512, 513),
        (figures.ratio_at_most(1.0), 0, 0, 0.125),
        (figures.ratio_at_least(1.0), 2, 2, 1.99),
        (figures.at_most(1.2), 5, 1.2, 1.21),
        (figures.less_by(2048), 14000, 11952, 11953),
    ):
        assert figure([c], [limit], target).met is True
        assert figure([c], [beyond], target).met is False


def test_one_driver_alone_has_no_ratio_and_no_verdict():
    it = figure(None, [1], figures.at_most(5))
    assert (it.value("c"), it.ratio, it.met) == (None, None, None)


def test_the_ratio_of_the_means_is_the_mean_of_the_ratios():
    mean = figures.combine([figure([10], [40]), figure([1600], [100])], statistics.geometric_mean)
    assert figure(mean["c"], mean["rs"]).ratio == pytest.approx(0.5, rel=1e-4)


def test_repeatability_is_that_of_the_worst_count_of_either_driver():
    steady = figure([100, 100, 101], [100, 100, 100])
    assert figures.repeatability([steady])[0].met
    [worst] = figures.repeatability([steady, figure([100, 100, 102], [100, 100, 100])])
    assert (worst.value("c"), worst.value("rs"), worst.met) == (2, 0, False)


def test_json_has_one_flat_entry_for_each_figure():
    assert json.loads(figures.to_json([figure([3, 1, 2], [1.23456])])) == [
        {
            "card": "sinai",
            "group": "datapath",
            "name": "poll",
            "unit": "instructions",
            "c": 2,
            "rs": 1.235,
        }
    ]


def test_the_table_puts_cards_side_by_side_and_names_the_one_that_misses():
    target = figures.ratio_at_most(1.0)
    both = [figure([2000], [1000], target), figure([10], [11], target, card="tavor")]
    rule, _, _, title, row, _ = table.render(both).splitlines()
    cells = [row[slice(*column.span())].strip() for column in re.finditer("=+", rule)]
    assert title == "**Instructions**"
    assert cells[:5] == ["poll", "2,000", "1,000", "0.500", ""]
    assert cells[5:] == ["10", "11", "1.100", "", "ratio <= 1.0", "NO: tavor"]


def test_a_measure_that_one_card_lacks_leaves_its_cells_empty():
    rule, _, _, _, _, row, _ = table.render(
        [figure([2], [1]), figure([8], [7], card="tavor", name="arm")]
    ).splitlines()
    cells = [row[slice(*column.span())].strip() for column in re.finditer("=+", rule)]
    assert cells[:7] == ["arm", "", "", "", "", "8", "7"]


def test_equal_rows_become_a_sentence_unless_they_miss_their_target():
    missed = figure([3], [3], figures.at_most(0), name="arm")
    text = table.render([figure([1], [1]), missed])
    assert "poll" not in text and "arm" in text
    assert text.endswith("equal in 1 more rows, which bench.json has.")


def test_the_twelve_operations_are_those_of_the_consumer():
    source = (Path(__file__).parents[3] / "guest/consumer/datapath.c").read_text()
    assert re.findall(r'^\t\{ "([\w-]+)"', source, re.MULTILINE) == list(OPERATIONS)
    assert len(set(OPERATIONS.values())) == 12


def job_misses(usual, **first):
    """What misses if our instructions are `usual` to C's 100, but for the `first` work."""
    c = {"instructions": [100], "commands": [2], "accesses": [0]}
    ours = {work: c | {"instructions": [usual]} for work in WORKS}
    ours[next(iter(WORKS))] |= {unit: [value] for unit, value in first.items()}
    all_figures = list(job_figures("sinai", {"c": dict.fromkeys(WORKS, c), "rs": ours}))
    assert len(all_figures) == 3 * 6 + 1 and all(it.group in table.TITLES for it in all_figures)
    return [it.group for it in all_figures if not it.met]


def test_a_job_is_held_to_c_in_each_count_and_to_less_in_the_mean():
    assert job_misses(85) == []
    assert job_misses(86) == ["job-mean"]
    assert job_misses(50, instructions=100) == []
    assert job_misses(50, instructions=101) == ["job"]
    assert job_misses(50, commands=3) == ["job-commands"]
    assert job_misses(50, accesses=1) == ["job-mmio"]


def test_the_long_works_are_among_those_of_a_job():
    assert set(LONG) < set(WORKS)
