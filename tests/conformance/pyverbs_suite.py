# SPDX-License-Identifier: GPL-2.0
"""Runs rdma-core's test suite, and compares each test's outcome with the C driver's.

The suite must be on the module path, and the arguments are its own. The outcomes with the C driver
are in pyverbs-outcomes, which a run with that driver checks just as strictly. The outcomes of this
run are left in /out in the same form.
"""

import importlib
import os
import random
import sys
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

EXPECTED = Path(__file__).with_name("pyverbs-outcomes")
OUTPUT = Path("/out")


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for entry in suite:
        if isinstance(entry, unittest.TestSuite):
            yield from cases(entry)
        else:
            yield entry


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


def expected_outcomes(card: str) -> dict[str, str]:
    """Each line is OUTCOME TEST [CARD...]. One that names cards overrides one that does not."""
    rows = [line.split("#")[0].split() for line in EXPECTED.read_text().splitlines()]
    general = {row[1]: row[0] for row in rows if len(row) == 2}
    return general | {row[1]: row[0] for row in rows if card in row[2:]}


def main() -> int:
    importlib.import_module("args_parser").parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
    expected = expected_outcomes(os.environ["LAB_CARD"])
    counts: Counter[str] = Counter()
    differences = 0
    with open(OUTPUT / "pyverbs-outcomes", "w", buffering=1) as log:
        for case in cases(suite):
            name = case.id().removeprefix("tests.")
            start = time.monotonic()
            outcome, remark = run(case)
            seconds = time.monotonic() - start
            print(outcome, name, f"# {seconds:.1f} s", *remark.strip().splitlines()[-1:], file=log)
            counts[outcome] += 1
            wanted = expected.pop(name, "skip")
            if outcome != wanted:
                differences += 1
                print(f"{name}: {outcome}, but {wanted} with the C driver\n{remark}", flush=True)
    for name in expected:
        print(f"{name}: not in the suite")

    print(
        f"{counts['pass'] + counts['fail']} ran ({counts['pass']} passed, {counts['fail']} failed),"
        f" {counts['skip']} skipped, {differences + len(expected)} differ from the C driver"
    )
    return 1 if differences or expected else 0


if __name__ == "__main__":
    sys.exit(main())
