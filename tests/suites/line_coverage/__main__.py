# SPDX-License-Identifier: GPL-2.0
"""`make coverage`. Named tests add to the last measurement, and without names it begins anew."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lab import build, instrumented, paths
from lab.errors import LabError

from . import runs, verdict

OUTPUT = paths.SOURCE / "build"


def subjects() -> Iterator[str | Path]:
    """What llvm-cov is to read."""
    merged = instrumented.folder() / "merged.profdata"
    command = ["llvm-profdata-19", "merge", "--sparse", f"--output={merged}"]
    build.run_tool("merging the profiles", [*command, instrumented.profiles()])
    yield f"--instr-profile={merged}"
    for machine in (replace(runs.KUNIT, kernel="stock", kunit=False), runs.KUNIT):
        yield f"--object={instrumented.program(machine)}"
    yield from ("--sources", instrumented.sources() / "drivers")


def check_current(arguments: list[str | Path]) -> None:
    """llvm-cov leaves out a function that has changed since it ran, and so would count too few."""
    said = build.run_tool("checking the profiles", ["llvm-cov-19", "report", "-dump", *arguments])
    if stale := said.count("hash-mismatch: "):
        raise LabError(f"{stale} functions have changed since they ran; run 'make coverage'")


def report() -> int:
    arguments = list(subjects())
    check_current(arguments)
    exported = build.output_of(["llvm-cov-19", "export", *arguments])
    exported = exported.replace(f"{instrumented.sources()}/", "")
    shutil.rmtree(OUTPUT / "coverage", ignore_errors=True)
    html = ["--format=html", "--show-instantiations=false", f"--output-dir={OUTPUT / 'coverage'}"]
    build.run_tool("writing the report", ["llvm-cov-19", "show", *html, *arguments])
    (OUTPUT / "coverage.json").write_text(exported)
    results = list(verdict.judge(json.loads(exported)))
    print(*results, "See build/coverage/index.html and build/coverage.json.", sep="\n")
    return 0 if all(result.passed for result in results) else 1


def main(names: list[str]) -> int:
    if not names:
        shutil.rmtree(instrumented.profiles(), ignore_errors=True)
    command = [sys.executable, "-m", "launcher", "test", f"--suite={runs.SUITE}", "--", *names]
    status = subprocess.run(command, check=False).returncode
    # After a test has failed, the report is still of use.
    return status if status not in (0, 1) else report() or status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except LabError as error:
        sys.exit(f"lab: {error}")
