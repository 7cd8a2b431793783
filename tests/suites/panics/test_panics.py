# SPDX-License-Identifier: GPL-2.0
"""The suite `panics`, which reads the very module that runs on the stock kernel."""

import re
from collections.abc import Iterator

import pytest

from lab import build
from lab.machine import Machine
from lab.results import Result
from runner.fixtures import Verdicts

from . import graph

MACHINE = Machine("stock", "rs", card="")
# Where the kernel enters each path, and how many such functions the two families have together.
ENTRIES = {
    "posting a send": (r"rdma::qp::post_send::<", 2),
    "posting a receive": (r"rdma::qp::post_receive::<", 2),
    "posting to an SRQ": (r"rdma::srq::post::<", 2),
    "polling": (r"rdma::cq::poll::<", 2),
    "arming": (r"rdma::cq::arm::<", 2),
    "an interrupt": (r"<mthca_rs::sys::irq::Irq<.*>::call$", 6),
}
# What these may call of the crate `core`: formatting, for messages. Any other counts as a panic.
HARMLESS = re.compile(
    r"<\S+ as core::fmt::(Display|Debug|LowerHex|UpperHex)>::fmt"
    r"|<core::fmt::(Formatter|builders::\w+)>::\w+|core::fmt::write"
    r"|<core::fmt::Formatter as core::fmt::Write>::write_char"
)
# The functions that may call through a pointer.
CALL_POINTERS = re.compile(
    # It leads to a consumer's handler of events, or of completions.
    r"<rdma::(cq::CqErrorNotifier|qp::QpHandle|srq::SrqNotifier)>::"
    r"|<mthca_rs::(sys::irq::Irq<.*Owner<|sys::irq_lock::Owner<|hca::eq::EventQueue<.*>::poll::)"
    # It leads to a function whose address the caller takes, and which is checked for that reason.
    r"|<mthca_rs::trace::Completion>::emit$"
)


def hazards(module: graph.Graph, roots: list[graph.Node]) -> Iterator[str]:
    for path in module.paths(roots):
        caller, callee = (node.name for node in path[-2:])
        if callee == graph.POINTER:
            harmless = CALL_POINTERS.match(caller)
        else:
            harmless = HARMLESS.fullmatch(callee) or ("::" not in callee and "BUG" not in callee)
        if not harmless:
            yield "\n  -> ".join(node.name for node in path)


def named(module: graph.Graph, pattern: str) -> list[graph.Node]:
    return [it for it in module.functions if re.match(pattern, it.name)]


def check(module: graph.Graph) -> Iterator[Result]:
    for what, (pattern, count) in ENTRIES.items():
        roots = named(module, pattern)
        found = list(hazards(module, roots))
        if len(roots) != count:
            found.append(f"{len(roots)} functions match {pattern}, not {count}")
        yield Result(f"{what} cannot panic", not found, "\n".join(found))
    # Probe has overflow checks, many calls deep.
    probe = hazards(module, named(module, r"<kernel::pci::Adapter<.*>::probe_callback"))
    yield Result("the check finds an overflow in probe", any("_overflow" in it for it in probe))


@pytest.mark.suite("test", "panics", (MACHINE,), "panics")
def test_panics(verdicts: Verdicts) -> None:
    kernel_crate = build.kernel(MACHINE.kernel).folder / "build/rust/kernel.o"
    verdicts.summarize(check(graph.read(build.driver(MACHINE), kernel_crate)))
