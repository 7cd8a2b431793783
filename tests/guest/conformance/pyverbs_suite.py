# SPDX-License-Identifier: GPL-2.0
"""Runs rdma-core's test suite, and compares each test's outcome with the C driver's.

The suite must be on the module path, and the arguments are its own. The outcomes with the C driver
are in pyverbs-outcomes, which a run with that driver checks just as strictly. The outcomes of this
run are left in /out in the same form.
"""

import importlib
import random
import sys
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

EXPECTED = Path(__file__).with_name("pyverbs-outcomes")
OUTPUT = Path("/out")


class Ending(NamedTuple):
    outcome: str
    cause: str = ""


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for entry in suite:
        if isinstance(entry, unittest.TestSuite):
            yield from cases(entry)
        else:
            yield entry


def draw(a: int, b: int) -> int:
    """Like `random.randint`, but later draws do not depend on the range, and so on the card."""
    return a + int(random.random() * (b - a + 1))


def run(case: unittest.TestCase) -> tuple[str, str]:
    """Returns the outcome, and what the test had to say about it."""
    # The tests draw sizes and flags at random, and must draw the same for both drivers.
    random.seed(case.id())
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    if problems := result.errors + result.failures:
        return "fail", problems[0][1]
    if result.skipped:
        return "skip", result.skipped[0][1]
    return "pass", ""


def expected_outcomes() -> dict[str, Ending]:
    """Reads OUTCOME TEST [= CAUSE]."""
    expected = {}
    for line in EXPECTED.read_text().splitlines():
        words, _, cause = line.split("#")[0].partition(" = ")
        if words:
            outcome, test = words.split()
            expected[test] = Ending(outcome, cause)
    return expected


def main() -> int:
    random.randint = draw
    importlib.import_module("args_parser").parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
    expected = expected_outcomes()
    counts: Counter[str] = Counter()
    differences = 0
    with open(OUTPUT / "pyverbs-outcomes", "w", buffering=1) as log:
        for case in cases(suite):
            name = case.id().removeprefix("tests.")
            start = time.monotonic()
            outcome, remark = run(case)
            seconds = time.monotonic() - start
            last_line = remark.strip().rpartition("\n")[2]
            print(outcome, name, f"# {seconds:.1f} s", last_line, file=log)
            counts[outcome] += 1
            wanted = expected.pop(name, Ending("skip"))
            if wanted != (outcome, last_line if outcome == "fail" else ""):
                differences += 1
                print(f"{name}: {outcome}; with the C driver:", *wanted, f"\n{remark}", flush=True)
    for name in expected:
        print(f"{name}: not in the suite")

    print(
        f"{counts['pass'] + counts['fail']} ran ({counts['pass']} passed, {counts['fail']} failed),"
        f" {counts['skip']} skipped, {differences + len(expected)} differ from the C driver"
    )
    return 1 if differences or expected else 0


if __name__ == "__main__":
    sys.exit(main())
