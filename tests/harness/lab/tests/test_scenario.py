# SPDX-License-Identifier: GPL-2.0
from pathlib import Path

import pytest

from lab.scenario import parse


def cases(header):
    return sorted(it for it in parse(Path("x.sh"), header) if not it.machine.is_worst_case)


def worst_cases(header: str) -> list[str]:
    return sorted(str(it) for it in parse(Path("x.sh"), header) if it.suite == "worst-case")


def names(header):
    return [str(case) for case in cases(header)]


def test_no_header_means_both_drivers_on_sinai():
    assert names("true\n# cards: tavor\n") == ["x stock/sinai/c", "x stock/sinai/rs"]


def test_also_adds_to_the_product():
    header = "# cards: arbel tavor,hidden-ddr\r\n# drivers: rs\r\n# also: debug/sinai/c\r\n"
    assert names(header) == ["x debug/sinai/c", "x stock/arbel/rs", "x stock/tavor,hidden-ddr/rs"]


def test_a_switch_makes_a_machine_of_its_own() -> None:
    (case,) = parse(Path("x.sh"), "# drivers: rs\n# switch: yes\n")
    assert (str(case), case.machine.wiring()) == ("x stock/sinai/rs/switch", ["--switch=8"])


def test_wide_places_are_a_suite_of_their_own():
    header = "# drivers: rs\n# wide: stock/tavor stock/sinai\n"
    assert {case.machine.card: case.suite for case in cases(header)} == {
        "sinai": "test",
        "tavor": "wide",
    }


def test_make_test_leaves_the_other_drivers_cards_and_kernels_to_more():
    header = "# cards: sinai tavor arbel\n# kernels: stock debug\n"
    quick = [str(case) for case in cases(header) if case.suite == "test"]
    assert quick == ["x stock/sinai/rs", "x stock/tavor/rs"]
    assert {case.suite for case in cases(header)} == {"test", "more", "wide"}


@pytest.mark.parametrize(
    ("header", "suite"),
    [
        ("", "wide"),
        ("# cards: arbel\n", "wide"),
        ("# threads: yes\n", "more"),
        ("# worst-case: tavor\n", "more"),
    ],
)
def test_ci_runs_a_shared_scenario_on_an_ideal_card_only_for_a_reason(header, suite):
    assert [it.suite for it in cases(header) if it.machine.driver == "c"] == [suite]


@pytest.mark.parametrize(
    ("header", "runs"),
    [
        ("", 8),
        ("# drivers: rs\n# wide: stock/tavor/c\n", 8),
        ("# params:\n# params: a=1\n", 16),
        ("# drivers: rs mixed\n", 0),
        ("# drivers: rs\n# also: debug/sinai/c\n", 0),
        ("# suite: soak\n", 0),
        ("# worst-case:\n", 0),
    ],
)
def test_what_both_drivers_run_also_runs_in_the_worst_case(header: str, runs: int) -> None:
    assert len(worst_cases(header)) == runs


def test_a_worst_case_card_keeps_its_options() -> None:
    assert worst_cases("# worst-case: sinai,checksum\n") == [
        "x stock/sinai,checksum,worst-case/c",
        "x stock/sinai,checksum,worst-case/rs",
    ]


def test_the_worst_case_has_the_named_cards_and_no_threads() -> None:
    assert worst_cases("# worst-case: arbel\n# threads: yes\n# iommu: yes\n") == [
        "x stock/arbel,worst-case/c/iommu",
        "x stock/arbel,worst-case/rs/iommu",
    ]


def test_an_arm64_card_may_name_its_driver():
    header = "# cards:\n# arm64: sinai/rs tavor\n"
    assert names(header) == ["x arm64/tavor/c", "x arm64/sinai/rs", "x arm64/tavor/rs"]
    assert {case.suite for case in cases(header)} == {"arm64"}


def test_root_ports_move_the_cards_to_buses_of_their_own():
    (case,) = cases("# drivers: c\n# root-ports: yes\n# sleep: yes\n")
    assert str(case) == "x stock/sinai/c/root-ports/sleep"
    variables = case.machine.environment()
    assert [variables[f"LAB_{name}"] for name in ("PORT0", "PCI0", "PORT1", "PCI1")] == [
        "0000:00:10.0",
        "0000:01:00.0",
        "0000:00:14.0",
        "0000:02:00.0",
    ]


def test_each_params_line_is_a_variant():
    header = "# drivers: c\n# params:\n# params: a=1 b=2\n"
    assert [case.state for case in cases(header)] == [("up",), ("up", "a=1", "b=2")]


def test_a_fresh_driver_gets_its_parameters():
    header = "# drivers: c\n# start: fresh\n# params: a=1\n"
    assert [case.state for case in cases(header)] == [("fresh", "a=1")]


def test_small_tables_come_before_the_other_parameters():
    (case,) = cases("# drivers: c\n# tables: small\n# params: num_qp=4096\n")
    sizes = [word for word in case.parameters if word.startswith("num_qp=")]
    assert sizes == ["num_qp=2048", "num_qp=4096"]


def test_the_debug_kernel_gets_more_time():
    header = "# drivers: c\n# kernels: stock debug\n# timeout: 10\n"
    assert {case.machine.kernel: case.seconds for case in cases(header)} == {
        "stock": 10,
        "debug": 40,
    }


@pytest.mark.parametrize(
    ("line", "culprit"),
    [
        ("card: sinai", "'card'"),
        ("cards: hermon", "'hermon'"),
        ("cards:", "nowhere"),
        ("worst-case: no", "'no'"),
        ("drivers: rust", "'rust'"),
        ("also: debug", "'debug'"),
        ("params: -r", "'-r'"),
        ("tables: tiny", "'tiny'"),
        ("timeout: 0", "'0'"),
        ("suite: tests", "'tests'"),
    ],
)
def test_a_bad_header_names_its_fault(line, culprit):
    with pytest.raises(ValueError, match=culprit):
        cases(f"# {line}\n")
