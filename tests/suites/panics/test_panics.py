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
HANDLER = r"kernel::irq::request::handle_\w+_callback::<"
# Where the kernel enters each path. One function serves both families.
ENTRIES = {
    "posting a send": r"rdma::qp::post_send::<",
    "posting a receive": r"rdma::qp::post_receive::<",
    "posting to an SRQ": r"rdma::srq::post::<",
    "polling": r"rdma::cq::poll::<",
    "arming": r"rdma::cq::arm::<",
    "an MSI-X interrupt": rf"{HANDLER}.*::MsiXHandler>",
    "an interrupt on the pin": rf"{HANDLER}.*::IntxHandler>",
}
# What these may call of the crate `core`: formatting, for messages. Any other counts as a panic.
HARMLESS = re.compile(
    r"<\S+ as core::fmt::(Display|Debug|LowerHex|UpperHex)>::fmt"
    r"|<core::fmt::(Formatter|builders::\w+)>::\w+|core::fmt::write"
    r"|<core::fmt::Formatter as core::fmt::Write>::write_char"
)
# The functions that may call through a pointer.
CALL_POINTERS = re.compile(
    # It leads to a consumer's handler of events.
    r"rdma::handle::deliver::<rdma_bindings::ib_(cq|qp|srq)>$"
    # It leads to a consumer's handler of completions, from the inlined poll of an EQ.
    rf"|{HANDLER}.*::MsiXHandler>>$"
    r"|<mthca_rs::eq::handlers::IntxHandler as \S+>::handle::\{closure#0\}$"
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
    for what, pattern in ENTRIES.items():
        roots = named(module, pattern)
        found = list(hazards(module, roots))
        if len(roots) != 1:
            found.append(f"{len(roots)} functions match {pattern}, not 1")
        yield Result(f"{what} cannot panic", not found, "\n".join(found))
    entries = {it for pattern in ENTRIES.values() for it in named(module, pattern)}
    others = [it.name for it in named(module, HANDLER) if it not in entries]
    yield Result("there is no other interrupt handler", not others, "\n".join(others))
    # Probe has overflow checks, many calls deep.
    probe = hazards(module, named(module, r"<kernel::pci::Adapter<.*>::probe_callback"))
    yield Result("the check finds an overflow in probe", any("_overflow" in it for it in probe))


@pytest.mark.suite("test", "panics", (MACHINE,), "panics")
def test_panics(verdicts: Verdicts) -> None:
    kernel_crate = build.kernel(MACHINE.kernel).folder / "build/rust/kernel.o"
    verdicts.summarize(check(graph.read(build.driver(MACHINE), kernel_crate)))
