# SPDX-License-Identifier: GPL-2.0
"""`lab test`: its options, and the run of pytest that they ask for."""

import argparse
import os
import random
import sys

from lab import paths
from lab.build import say
from lab.errors import LabError
from lab.logs import Logs
from lab.machine import DEFAULT_CARD, DRIVERS, KERNELS, WORST_CASE, check_card
from lab.model import say_seed
from lab.parts import prepare
from lab.results import Result, tally
from runner.journal import Journal, Progress

from .options import (
    SEEDS,
    add_logs_option,
    add_replay_option,
    add_seed_option,
    checked,
    given_seed,
    output_file,
)

# More guests than that give false time-outs on two cores.
JOBS = min(2, os.process_cpu_count() or 1)
# The variables that change what a pass means, apart from the seed.
SETTINGS = ("LAB_FUZZ_SECONDS", "LAB_ONE_THREAD", "LAB_SERIES", "LAB_SOAK_SECONDS")


def jobs(text: str) -> int:
    cores = os.process_cpu_count() or 1
    if not text.isdecimal() or not 1 <= int(text) <= cores:
        raise ValueError(f"'{text}' is not a number from 1 to {cores}, the host's cores")
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a scenario, kunit, model, parity...; see --list")
    add("--driver", choices=DRIVERS, help="only with this driver")
    add("--card", type=checked(check_card), help="only on this card")
    add("--kernel", choices=KERNELS, help="only on this kernel")
    add("--suite", help="test (the default), more, wide, worst-case, conformance, soak, arm64...")
    add("-k", dest="keywords", metavar="EXPRESSION", help="only tests that match, as in pytest")
    add_replay_option(parser)
    add_seed_option(parser, "0, or a random one with --suite soak")
    add("--jobs", type=checked(jobs), default=JOBS, help=f"guests at once (default: {JOBS})")
    add("--junit-xml", type=checked(output_file), metavar="FILE", help="write a JUnit report")
    add("--verbose", action="store_true", help="show the output of scenarios that pass too")
    add_logs_option(parser)
    add("--lf", "--last-failed", action="store_true", help="only what failed when last run")
    add(
        "--journal",
        type=checked(paths.from_host),
        metavar="FILE",
        help="note the progress here, and carry on from it after an interruption",
    )
    add("--list", action="store_true", help="show what would run")


def choose_seed(options: argparse.Namespace) -> int:
    given = given_seed(options)
    if given is not None or options.suite != "soak" or options.list:
        return given or 0
    return random.randrange(SEEDS)


def resume(journal: Journal, options: argparse.Namespace) -> Progress:
    if journal.path and (options.junit_xml or options.lf or options.list):
        raise LabError("--journal does not go with --junit-xml, --lf or --list")
    choice = [getattr(options, it) for it in ("suite", "driver", "card", "kernel", "keywords")]
    choice += [given_seed(options), options.replay and options.replay.name, *options.names]
    choice += [os.environ.get(name, "") for name in SETTINGS]
    progress = journal.resume(Progress(list(map(str, choice)), choose_seed(options)))
    if progress.seed != (given_seed(options) or 0):
        say(f"the seed is {progress.seed}")
    if progress.done or progress.failed:
        say(f"carrying on after {tally(sum(progress.done.values()), len(progress.failed))}")
    return progress


def pytest_arguments(options: argparse.Namespace) -> list[str]:
    passed_on = {it: getattr(options, it) for it in ("driver", "card", "kernel", "suite")}
    passed_on["junit-xml"] = None if options.list else options.junit_xml
    if options.replay:
        card = passed_on["card"] = options.card or DEFAULT_CARD
        passed_on["replay"] = options.replay.checked_copy([card] * 2)
    return [
        *("-p", "runner.selection", "--tb=short", "--capture=no"),
        f"--override-ini=cache_dir={paths.build_folder() / 'pytest'}",
        *(f"--name={name}" for name in options.names),
        *(f"--{name}={value}" for name, value in passed_on.items() if value),
        *([f"-k={options.keywords}"] if options.keywords else []),
        *(["--last-failed"] if options.lf else []),
    ]


def run(options: argparse.Namespace) -> int:
    journal = Journal(options.journal)
    progress = resume(journal, options)
    seed, failed = progress.seed, progress.failed
    xdist = str(prepare("xdist"))
    sys.path.append(xdist)
    os.environ["PYTHONPATH"] += f":{xdist}"
    os.chdir(paths.SOURCE / "tests")
    # The other commands need not wait for these.
    import pytest

    from runner.report import Report

    arguments = pytest_arguments(options) + [f"--done-group={it}" for it in progress.done]
    logs = Logs(options.logs)
    folder = str(paths.on_host(logs.folder))
    report = Report(journal, progress, folder, options.verbose)
    if options.list:
        arguments += ["--collect-only"]
    else:
        arguments += [f"--logs={logs.folder}", f"--seed={seed}"]
        arguments += [f"--numprocesses={options.jobs}", "--max-worker-restart=0"]
        arguments += ["--dist=loadgroup", "--no-loadscope-reorder"]
    status = pytest.main(arguments, plugins=[report])

    if report.own:
        print(Result(f"lab: {report.own} tests", True))
    if failed:
        print("\nFailed:", *failed, sep="\n  ", flush=True)
    if any(WORST_CASE in title for title in failed):
        say_seed(seed)
    for earlier in sorted({*failed.values()} - {folder}):
        say(f"the logs from before an interruption are in {earlier}")
    logs.close(failed=folder in failed.values())
    if report.errors:
        raise LabError("\n".join(report.errors))
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise LabError("-k selects no test")
    if status == pytest.ExitCode.INTERRUPTED and not report.saw_failure:
        raise KeyboardInterrupt
    if report.due:
        raise LabError(f"pytest ended before {len(report.due)} tests had run")
    if status and not report.saw_failure:
        raise LabError(f"pytest ended with status {status}")
    if options.list:
        print(*report.listed, sep="\n")
        return 0
    journal.delete()
    print(tally(report.passed, len(failed)))
    return 1 if failed else 0
