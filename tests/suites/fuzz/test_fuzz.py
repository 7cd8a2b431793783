# SPDX-License-Identifier: GPL-2.0
"""The suite `fuzz`. It links the module for the small kernel, tests included, into a program."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from lab import build, paths
from lab.errors import LabError
from lab.parts import clang_runtime
from lab.results import Result, check_count, count_declared
from runner.fixtures import Verdicts

DEFAULT_SECONDS = 120
# What sys/random.rs tells the tests' authors.
INPUT_BYTES = 4096
GUIDED = build.Flavour(
    "-fuzz",
    (
        *("--cfg=mthca_fuzz", "-Cpasses=sancov-module"),
        *(
            f"-Cllvm-args=-sanitizer-coverage-{it}"
            for it in ("level=3", "inline-8bit-counters", "pc-table", "trace-compares")
        ),
    ),
    # No kernel has libFuzzer's functions, or the rules of objtool.
    ("KBUILD_MODPOST_WARN=1", "objtool=true"),
)
CASE = re.compile(r" T (_R\w+kunit_rust_wrapper_any_\w+)$", re.MULTILINE)


def seconds() -> int:
    text = os.environ.get("LAB_FUZZ_SECONDS") or str(DEFAULT_SECONDS)
    if not text.isdecimal() or not int(text):
        raise LabError(f"LAB_FUZZ_SECONDS: '{text}' is not a positive number of seconds")
    return int(text)


def link(program: Path) -> list[str]:
    """Returns the cases, in the order of the first byte that chooses each."""
    kernel = build.kernel("small")
    parts = (paths.SOURCE, *build.DRIVER_PARTS)
    module = build.module(kernel, "ib_mthca_rs", *parts, kunit=True, flavour=GUIDED)
    cases = CASE.findall(build.output_of(["llvm-nm-19", module]))
    command = [
        *("clang-19", "-O2", "-Wall", "-Werror", Path(__file__).with_name("harness.c")),
        *(f"-DCASES={','.join(cases)}", f"-DCOUNT={len(cases)}"),
        *(module, *(kernel.folder / f"build/rust/{it}.o" for it in ("kernel", "core"))),
        *(clang_runtime("fuzzer"), "-lstdc++", "-lm", "-fuse-ld=lld"),
        # A case that calls more of the kernel than the harness has crashes at address 0.
        *("-static", "-Wl,--unresolved-symbols=ignore-all", "-o", program),
    ]
    build.run_tool("linking the fuzzer", command)
    return cases


@pytest.mark.suite("fuzz", title="fuzz")
def test_fuzz(seed: int, logs: Path, verdicts: Verdicts) -> None:
    limit = seconds()
    cases = link(logs / "fuzzer")
    # What earlier runs have learnt is kept, and each case gets a start of its own.
    corpus = paths.build_folder() / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number in range(len(cases)):
        (corpus / f"start-{number}").write_bytes(bytes([number]) * 1024)
    options = {"max_len": INPUT_BYTES, "max_total_time": limit, "timeout": 20, "seed": seed}
    with (logs / "fuzz.log").open("w+", errors="replace") as log:
        fuzzer = subprocess.run(
            ["./fuzzer", *(f"-{name}={value}" for name, value in options.items()), corpus],
            cwd=logs,
            stderr=log,
            check=False,
        )
        log.seek(0)
        said = log.read()
    print(*said.splitlines()[-2:], sep="\n")
    declared = count_declared(paths.SOURCE.glob("drivers/**/*.rs"), r"#\[test\]\s+fn any_")
    outcome = Result(f"{len(cases)} cases, for {limit} s", not fuzzer.returncode, said)
    verdicts.summarize([outcome, *check_count(len(cases), declared)])
