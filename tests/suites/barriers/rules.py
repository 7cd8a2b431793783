# SPDX-License-Identifier: GPL-2.0
"""The table of barriers in Documentation/architecture.rst, as tests of instructions."""

from collections.abc import Sequence
from dataclasses import dataclass

from lab.results import Result

from .listing import Function, Instruction, Test

# Rust reaches each barrier and each register through a function of the kernel's.
HELPER = "rust_helper_"
# The accessors of memory that the card reads or writes.
SHARED_MEMORY = ("sys/dma.rs:get", "sys/dma.rs:set")


def calls(helper: str) -> Test:
    return lambda it: it.callee == HELPER + helper


def calls_method(name: str) -> Test:
    return lambda it: it.callee.endswith(f">::{name}")


def named(mnemonic: str) -> Test:
    return lambda it: it.mnemonic == mnemonic


def either(*tests: Test) -> Test:
    return lambda it: any(test(it) for test in tests)


def within(test: Test, *origins: str) -> Test:
    return lambda it: test(it) and all(map(it.comes_from, origins))


def store(it: Instruction) -> bool:
    return it.mnemonic.startswith("st") and "[sp" not in it.operands


def load(it: Instruction) -> bool:
    return it.mnemonic.startswith("ld") and "[sp" not in it.operands


def shared_store(it: Instruction) -> bool:
    return store(it) and any(map(it.comes_from, SHARED_MEMORY))


def shared_load(it: Instruction) -> bool:
    return load(it) and any(map(it.comes_from, SHARED_MEMORY))


def elsewhere(it: Instruction) -> bool:
    """Stands for whatever a caller or a callee does."""
    calling = it.mnemonic in ("bl", "blr") and not it.callee.startswith(HELPER)
    return calling or it.mnemonic in ("entry", "exit")


def any_write(it: Instruction) -> bool:
    """A store, or a call that may be one."""
    tail_call = it.mnemonic == "b" and (bool(it.callee) or "+0x" not in it.operands)
    return store(it) or it.mnemonic == "bl" or tail_call


@dataclass(frozen=True)
class Rule:
    """Every path from a `first` to a `then` passes a `barrier`, and there is such a path."""

    name: str
    first: Test
    barrier: Test
    then: Test

    def check(self, functions: Sequence[Function]) -> Result:
        places, gaps = 0, []
        for function in functions:
            places += len(function.paths(self.first, self.then, lambda _: False))
            gaps += [
                f"{function.name}: nothing between {first} and {then}"
                for then, first in function.paths(self.first, self.then, self.barrier).items()
            ]
        if not places:
            return Result(self.name, False, "the accesses that it orders were not found")
        return Result(self.name, not gaps, "\n".join(gaps))


ANY_STORE = either(shared_store, elsewhere)
# The transport's methods may be inlined or not.
REGISTER = either(calls("writel_relaxed"), *map(calls_method, ("write_hcr", "write_doorbell")))
COMMAND_WORD = within(REGISTER, "cmd/post.rs:ring")
RECORD = within(shared_store, "memfree/doorbell_records.rs:publish")
CQE_OWNER = within(shared_load, "queue/cq_ring.rs:filled")
EQE_OWNER = within(shared_load, "hw/eqe.rs:is_ready")


def starts_command(it: Instruction) -> bool:
    """The write of the go bit. Where that is a function of its own, it is the call that counts."""
    origin = "cmd/post.rs:go"
    inlined = within(REGISTER, origin)(it) and not it.origins[-1].endswith(origin)
    return inlined or calls_method("go")(it)


def rest_of_entry(owner: Test) -> Test:
    return lambda it: shared_load(it) and not owner(it)


DRIVER = (
    Rule("Command in the HCR", either(REGISTER, ANY_STORE), calls("wmb"), starts_command),
    Rule("Command by doorbell", COMMAND_WORD, calls("wmb"), either(COMMAND_WORD, named("exit"))),
    Rule(
        "Linking a send WQE",
        ANY_STORE,
        calls("dma_wmb"),
        within(shared_store, "hw/descriptor.rs:link_send", "hw/descriptor.rs:set_next_size"),
    ),
    Rule("Updating a doorbell record", ANY_STORE, calls("dma_wmb"), RECORD),
    Rule(
        "Handing a CQE back",
        within(calls("atomic_set_release"), "queue/cq_ring.rs:consume"),
        calls("dma_wmb"),
        within(shared_store, "queue/cq_ring.rs:consume"),
    ),
    Rule(
        "Reporting consumed CQEs",
        within(RECORD, "memfree/data_path.rs:consumed"),
        calls("dma_wmb"),
        ANY_STORE,
    ),
    # The barrier is inside writeq, so the doorbell must be rung by nothing else.
    Rule(
        "Ringing a doorbell",
        ANY_STORE,
        calls("writeq"),
        within(any_write, "sys/mmio.rs:write64"),
    ),
    Rule(
        "Reporting consumed EQEs",
        ANY_STORE,
        either(calls("writel"), calls("writeq")),
        within(any_write, "hal/eq.rs:set_consumer_index"),
    ),
    Rule("Reading a CQE", CQE_OWNER, calls("dma_rmb"), rest_of_entry(CQE_OWNER)),
    Rule("Reading an EQE", EQE_OWNER, calls("dma_rmb"), rest_of_entry(EQE_OWNER)),
)


def helper(name: str, fence: str, then: Test) -> tuple[str, Rule]:
    def is_fence(it: Instruction) -> bool:
        return f"{it.mnemonic} {it.operands}" == fence

    return HELPER + name, Rule(f"{name} is {fence}", named("entry"), is_fence, then)


KERNEL = dict(
    (
        helper("wmb", "dsb st", named("exit")),
        helper("dma_wmb", "dmb oshst", named("exit")),
        helper("dma_rmb", "dmb oshld", named("exit")),
        helper("writel", "dmb oshst", store),
        helper("writeq", "dmb oshst", store),
    )
)
