# SPDX-License-Identifier: GPL-2.0
"""The parts of the benchmark: what each asks of the guests, and the targets of its figures."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lab import build, paths
from lab.errors import LabError

from . import steps
from .figures import Figure, at_most, combine, less_by, ratio_at_least, ratio_at_most
from .session import Contestant, Session

# By their names in tests/guest/consumer/datapath.c.
OPERATIONS = {
    "send-ud": "post_send, 1 UD",
    "send-rc-16": "post_send, 16 RC",
    "recv": "post_recv, 1",
    "recv-16": "post_recv, 16",
    "srq-recv": "post_srq_recv",
    "poll-empty": "poll_cq, empty",
    "poll": "poll_cq, 1",
    "poll-16": "poll_cq, 16",
    "poll-spread": "poll_cq, 16 over 1,000 QPs",
    "arm": "arm a CQ",
    "interrupt": "completion interrupt",
    "ah": "create_ah and destroy_ah",
}
# Only the clock has an empty call subtracted, and it averages over more turns of the rings.
STEP_SLACK, STEP_TOLERANCE = 5, 0.02
# By their arguments for job/main.c.
WORKS = {
    "context": "open and close a context",
    f"region {4 << 10}": "register and release 4 KiB",
    f"region {1 << 20}": "register and release 1 MiB",
    f"region {64 << 20}": "register and release 64 MiB",
    "qp": "an RC QP, to RTS and destroyed",
    "exit 1000": "exit with 1,000 RC QPs",
}
KINDS = {"qp": "QP", "cq": "CQ", "mr": "DMA MR"}
CROWDS = (5_000, 50_000)
RAW_VERBS = [
    paths.SOURCE / "tests/guest/faults" / name for name in ("faults.h", "raw.c", "system.c")
]
PARITY = ratio_at_most(1.0)
NEAR_PARITY = ratio_at_most(1.1)
# The geometric mean of the data path, by kernel.
MEANS = {"stock": ratio_at_most(0.8), "inline": ratio_at_most(0.75)}
JOB_MEAN = ratio_at_most(0.85)


def pick(answers: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {driver: answer[key] for driver, answer in answers.items()}


def read_steps(answer: Any) -> list[steps.Site]:
    return steps.parse(answer["steps"], answer["rounds"])


def keep_profile(session: Session, driver: str, title: str, sites: list[steps.Site]) -> None:
    with session.profile(driver).open("a") as file:
        file.write(steps.profile(title, sites))


def cross_check(what: str, clocked: float, stepped: float) -> None:
    if abs(stepped - clocked) > STEP_SLACK + STEP_TOLERANCE * clocked:
        raise LabError(
            f"{what}: the clock counts {clocked:.1f} instructions, "
            f"but single-stepping counts {stepped:.1f}"
        )


def datapath(session: Session) -> Iterator[Figure]:
    session.bring_up()
    answers = session.ask("datapath", "operations", *OPERATIONS)
    card, counts = session.card, []
    for name, title in OPERATIONS.items():
        answer = pick(answers, name)
        samples = pick(answer, "instructions")
        sites = [(driver, read_steps(it)) for driver, it in answer.items()]
        for driver, it in sites:
            keep_profile(session, driver, title, it)
            clocked = statistics.median(samples[driver])
            cross_check(f"{title} with {driver} on {card}", clocked, steps.instructions(it))
        counts.append(Figure(card, "datapath", title, "instructions", samples, NEAR_PARITY))
        yield counts[-1]
        mmio = {driver: [it["mmio"]] for driver, it in answer.items()}
        yield Figure(card, "mmio", title, "accesses", mmio, PARITY)
        locks = {driver: [steps.calls(it, steps.LOCK)] for driver, it in sites}
        yield Figure(card, "locks", title, "acquisitions", locks, PARITY)
        fences = {driver: [steps.fences(it)] for driver, it in sites}
        yield Figure(card, "fences", title, "fences", fences, at_most(0))
        allocations = {driver: [steps.calls(it, steps.ALLOCATOR)] for driver, it in sites}
        target = None if name == "ah" else at_most(0)
        yield Figure(card, "allocations", title, "calls", allocations, target)
    mean = combine(counts, statistics.geometric_mean)
    target = MEANS.get(session.kernel)
    yield Figure(card, "datapath-mean", "geometric mean", "instructions", mean, target)


def probe(session: Session) -> Iterator[Figure]:
    session.together(Contestant.unload)
    answers = session.together(lambda it: it.ask("control", "probe", *it.parameters))
    card, commands = session.card, pick(answers, "commands")
    yield Figure(
        card, "commands", "probe to registration", "commands", commands, ratio_at_most(0.5)
    )
    # The completion EQ saves 2 MiB, of which the larger EQ for asynchronous events takes 256 KiB.
    saving = less_by(2048 - 256) if card == "sinai" else None
    yield Figure(card, "memory", "an idle card", "KiB", pick(answers, "memory"), saving)
    yield Figure(card, "memory", "the module", "KiB", pick(answers, "module"), ratio_at_most(3.5))


def refresh(session: Session) -> Iterator[Figure]:
    session.bring_up()
    name, counts = "GID and P_Key cache refresh", session.ask("control", "refresh")
    yield Figure(session.card, "commands", name, "commands", counts, ratio_at_most(0.5))


def job_figures(card: str, answers: Mapping[str, Any]) -> Iterator[Figure]:
    counts = []
    for work, title in WORKS.items():
        answer = pick(answers, work)
        samples = pick(answer, "instructions")
        counts.append(Figure(card, "job", title, "instructions", samples, PARITY))
        yield counts[-1]
        for group, unit in (("job-commands", "commands"), ("job-mmio", "accesses")):
            yield Figure(card, group, title, unit, pick(answer, unit), PARITY)
    mean = combine(counts, statistics.geometric_mean)
    yield Figure(card, "job-mean", "geometric mean", "instructions", mean, JOB_MEAN)


def job(session: Session) -> Iterator[Figure]:
    session.bring_up()
    session.install(build.guest_program("job", paths.SOURCE / "tests/suites/bench/job"))
    answers = session.ask("job", "costs", *WORKS)
    for work, title in WORKS.items():
        for driver, it in pick(answers, work).items():
            if "steps" in it:
                keep_profile(session, driver, title, read_steps(it))
    yield from job_figures(session.card, answers)
    # The later groups are to find the numbers and tables of a new device.
    session.together(Contestant.unload)


def registration(session: Session) -> Iterator[Figure]:
    session.bring_up()
    with session.setting("large_pages", "1"):
        answers = session.ask("registration", "huge_pages")
    for name, unit, target in (
        ("MTT entries, large_pages=1", "entries", ratio_at_most(1 / 512, "1/512")),
        ("instructions, large_pages=1", "instructions", ratio_at_most(0.5)),
    ):
        yield Figure(session.card, "registration", name, unit, pick(answers, unit), target)


def ipoib(session: Session) -> Iterator[Figure]:
    for mode in ("datagram", "connected"):
        session.bring_up()
        session.run("bash", "-c", f". /src/tests/guest/scenario.sh; ipoib_up {mode}")
        answers = session.ask("ipoib", "runs")
        for key, unit, target in (
            ("throughput", "Mbit per CPU second", ratio_at_least(0.99)),
            ("ping", "CPU ns", ratio_at_most(1.01)),
        ):
            samples = pick(answers, key)
            yield Figure(session.card, "ipoib", f"{mode} {key}, {unit}", unit, samples, target)


def scale(session: Session) -> Iterator[Figure]:
    session.bring_up()
    session.install(
        build.guest_program("crowd", paths.SOURCE / "tests/suites/bench/crowd", *RAW_VERBS)
    )
    card, answers = session.card, session.ask("control", "lives", *map(str, CROWDS))
    for kind, title in KINDS.items():
        counts = []
        for crowd in CROWDS:
            name, answer = f"{title}, {crowd:,} alive", pick(answers, f"{kind} {crowd}")
            for driver, it in answer.items():
                keep_profile(session, driver, name, read_steps(it))
            samples = pick(answer, "instructions")
            counts.append(Figure(card, "scale", name, "instructions", samples, PARITY))
        yield from counts
        growth = combine(counts, lambda medians: medians[-1] / medians[0])
        yield Figure(card, "scale-growth", f"{title}, growth", "factor", growth, at_most(1.2))


# In the order in which they must run: the last leaves the guests full.
GROUPS: dict[str, Callable[[Session], Iterator[Figure]]] = {
    group.__name__: group for group in (probe, job, datapath, refresh, registration, ipoib, scale)
}
