# SPDX-License-Identifier: GPL-2.0
"""The parts of the benchmark: what each asks of the guests, and the targets of its figures."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lab import build, paths
from lab.errors import LabError

from . import steps
from .figures import Figure, at_most, combine, less_by, ratio_at_least, ratio_at_most
from .session import Session

# By their names in tests/consumer/datapath.c.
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
IPOIB_RUNS = 5
IPOIB_MEBIBYTES = {"datagram": 4, "connected": 16}
CROWDS = (5_000, 50_000)
RAW_VERBS = [paths.SOURCE / "tests/faults" / name for name in ("faults.h", "raw.c", "system.c")]
PARITY = ratio_at_most(1.0)


def pick(answers: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {driver: answer[key] for driver, answer in answers.items()}


def read_steps(session: Session, driver: str, answer: Any) -> dict[str, list[steps.Site]]:
    """Writes the driver's profile, and checks the clock and the stepper against each other."""
    traces = {name: steps.parse(it["steps"], it["rounds"]) for name, it in answer.items()}
    profiles = (steps.profile(OPERATIONS[name], sites) for name, sites in traces.items())
    (session.logs / f"profile-{session.card}-{driver}.txt").write_text("".join(profiles))
    for name, sites in traces.items():
        clocked, stepped = (
            statistics.median(answer[name]["instructions"]),
            steps.instructions(sites),
        )
        if abs(stepped - clocked) > STEP_SLACK + STEP_TOLERANCE * clocked:
            raise LabError(
                f"{OPERATIONS[name]} with {driver} on {session.card}: the clock counts "
                f"{clocked:.1f} instructions, but single-stepping counts {stepped:.1f}"
            )
    return traces


def datapath(session: Session) -> Iterator[Figure]:
    session.bring_up()
    answers = session.ask("datapath", "operations", *OPERATIONS)
    traces = {driver: read_steps(session, driver, answer) for driver, answer in answers.items()}
    card, counts = session.card, []
    for name, title in OPERATIONS.items():
        answer, sites = pick(answers, name), pick(traces, name).items()
        samples = pick(answer, "instructions")
        counts.append(Figure(card, "datapath", title, "instructions", samples, PARITY))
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
    yield Figure(card, "datapath-mean", "geometric mean", "instructions", mean, ratio_at_most(0.9))


def probe(session: Session) -> Iterator[Figure]:
    answers = {}
    for driver, contestant in session.contestants.items():
        contestant.unload()
        answers[driver] = contestant.ask("control", "probe", *contestant.parameters)
    card, commands = session.card, pick(answers, "commands")
    yield Figure(
        card, "commands", "probe to registration", "commands", commands, ratio_at_most(0.5)
    )
    saving = less_by(2048) if card == "sinai" else None
    yield Figure(card, "memory", "an idle card", "KiB", pick(answers, "memory"), saving)
    yield Figure(card, "memory", "the module", "KiB", pick(answers, "module"))


def refresh(session: Session) -> Iterator[Figure]:
    session.bring_up()
    name, counts = "GID and P_Key cache refresh", session.ask("control", "refresh")
    yield Figure(session.card, "commands", name, "commands", counts, ratio_at_most(0.5))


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
    for mode, mebibytes in IPOIB_MEBIBYTES.items():
        session.bring_up()
        for contestant in session.contestants.values():
            contestant.run("bash", "-c", f". /src/tests/guest/scenario.sh; ipoib_up {mode}")
        runs = [session.ask("ipoib", "run", str(mebibytes)) for _ in range(IPOIB_RUNS)]
        for key, unit, target in (
            ("throughput", "Gbit per CPU second", ratio_at_least(1.0)),
            ("ping", "CPU us", PARITY),
        ):
            samples = {driver: [run[driver][key] for run in runs] for driver in runs[0]}
            yield Figure(session.card, "ipoib", f"{mode} {key}, {unit}", unit, samples, target)


def scale(session: Session) -> Iterator[Figure]:
    session.bring_up()
    session.install(build.guest_program("crowd", paths.SOURCE / "tests/bench/crowd", *RAW_VERBS))
    card, answers = session.card, session.ask("control", "lives", *map(str, CROWDS))
    for kind, title in (("qp", "QP"), ("cq", "CQ"), ("mr", "DMA MR")):
        counts = []
        for crowd in CROWDS:
            name, samples = f"{title}, {crowd:,} alive", pick(answers, f"{kind} {crowd}")
            counts.append(Figure(card, "scale", name, "instructions", samples, PARITY))
        yield from counts
        growth = combine(counts, lambda medians: medians[-1] / medians[0])
        yield Figure(card, "scale-growth", f"{title}, growth", "factor", growth, at_most(1.2))


# In the order in which they must run: the last leaves the guests full.
GROUPS: dict[str, Callable[[Session], Iterator[Figure]]] = {
    group.__name__: group for group in (probe, datapath, refresh, registration, ipoib, scale)
}
