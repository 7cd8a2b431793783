# SPDX-License-Identifier: GPL-2.0
"""What the workloads must make a driver tell a card, and what they did."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .transcript import Event

TAVOR_KINDS = ("tavor", "arbel-compat")


def opcodes(text: str) -> dict[int, str]:
    return {int(code, 16): name for name, code in re.findall(r"(\w+)=(\w+)", text)}


# All that ib_mthca can send.
COMMON_COMMANDS = opcodes("""
    QUERY_DEV_LIM=3 QUERY_FW=4 QUERY_ADAPTER=6 INIT_HCA=7 CLOSE_HCA=8 INIT_IB=9 CLOSE_IB=a
    SET_IB=c SW2HW_MPT=d HW2SW_MPT=f MAP_EQ=12 SW2HW_EQ=13 HW2SW_EQ=14 SW2HW_CQ=16 HW2SW_CQ=17
    RST2INIT_QP=19 INIT2RTR_QP=1a RTR2RTS_QP=1b RTS2RTS_QP=1c SQERR2RTS_QP=1d 2ERR_QP=1e
    RTS2SQD_QP=1f SQD2RTS_QP=20 2RST_QP=21 QUERY_QP=22 CONF_SPECIAL_QP=23 MAD_IFC=24 READ_MGM=25
    WRITE_MGM=26 MGID_HASH=27 RESIZE_CQ=2c INIT2INIT_QP=2d NOP=31 SW2HW_SRQ=35 HW2SW_SRQ=36
    QUERY_SRQ=37 SQD2SQD_QP=38 ARM_SRQ=40
""")
TAVOR_COMMANDS = opcodes("SYS_EN=1 SYS_DIS=2 QUERY_DDR=5")
MEMFREE_COMMANDS = opcodes("""
    RUN_FW=ff6 ENABLE_LAM=ff8 UNMAP_ICM=ff9 MAP_ICM=ffa UNMAP_ICM_AUX=ffb MAP_ICM_AUX=ffc
    SET_ICM_SIZE=ffd UNMAP_FA=ffe MAP_FA=fff
""")
OPTION_COMMANDS = {
    "checksum": {},
    "hidden-ddr": opcodes("WRITE_MTT=11"),
    "lam": opcodes("SYS_DIS=2"),
}
C_COMMANDS = COMMON_COMMANDS | TAVOR_COMMANDS | MEMFREE_COMMANDS | OPTION_COMMANDS["hidden-ddr"]
# Sent only after an EQ has overrun, which ib_mthca does not survive. See events-overrun.
BEYOND_PARITY = opcodes("QUERY_EQ=15")

SENDS = opcodes("SEND=a SEND_WITH_IMM=b")
WRITES = opcodes("RDMA_WRITE=8 RDMA_WRITE_WITH_IMM=9")
READS = opcodes("RDMA_READ=10 COMPARE_SWAP=11 FETCH_ADD=12")
SEND_OPCODES = SENDS | WRITES | READS
OPCODES_OF = {"Rc": SEND_OPCODES, "Uc": SENDS | WRITES, "Ud": SENDS}

# The commands that each state takes. In reset, a QP has no service as far as the card knows.
TRANSITIONS_FROM = {
    "Init": ("INIT2INIT_QP", "INIT2RTR_QP"),
    "Rtr": ("RTR2RTS_QP",),
    "Rts": ("RTS2RTS_QP", "RTS2SQD_QP"),
    "Sqd": ("SQD2SQD_QP", "SQD2RTS_QP"),
    "Sqe": ("SQERR2RTS_QP",),
    "Error": (),
}
FROM_ANY_STATE = ("2ERR_QP", "2RST_QP")


@dataclass(frozen=True)
class Coverage:
    commands: set[str]
    transitions: set[str]
    opcodes: set[str]

    def parts(self) -> dict[str, set[str]]:
        return {
            "commands": self.commands,
            "QP transitions": self.transitions,
            "send opcodes": self.opcodes,
        }


def rust_commands(source: str) -> dict[int, str]:
    """The commands of ib_mthca_rs, from its table of opcodes."""
    table = re.findall(r'^\s*0x([0-9a-f]{3}) \w+ "(\w+)",$', source, re.MULTILINE)
    if not table:
        raise ValueError("the driver's table of opcodes has changed its form")
    return {int(code, 16): name for code, name in table}


def required(card: str, commands: dict[int, str]) -> Coverage:
    """What a driver must show on a card. Any of its `commands` that C lacks is due on all."""
    kind, *options = card.split(",")
    due = COMMON_COMMANDS | (TAVOR_COMMANDS if kind in TAVOR_KINDS else MEMFREE_COMMANDS)
    for option in options:
        due |= OPTION_COMMANDS[option]
    due |= {code: commands[code] for code in commands.keys() - (C_COMMANDS | BEYOND_PARITY).keys()}
    transitions = {
        f"{name} of {service} in {state}"
        for service in OPCODES_OF
        for state, names in TRANSITIONS_FROM.items()
        for name in (*names, *FROM_ANY_STATE)
        # An error takes an RC QP straight to the error state.
        if (service, state) != ("Rc", "Sqe")
    }
    sends = {
        f"{name} on {service} by {poster}"
        for service, names in OPCODES_OF.items()
        for name in names.values()
        for poster in ("kernel", "user")
    }
    return Coverage(
        set(due.values()),
        transitions | {"RST2INIT_QP in Reset"},
        sends | {f"SEND on {service} by kernel" for service in ("Smi", "Gsi")},
    )


def reached(events: Iterable[Event]) -> Coverage:
    found = Coverage(set(), set(), set())
    services: dict[tuple[int, int], str] = {}
    for event in events:
        seen = event.seen
        if seen["kind"] == "command":
            name, qp = seen["name"], seen["qp"]
            found.commands.add(name)
            if qp:
                services[seen["card"], seen["fields"]["input_modifier"]] = qp["service"]
            if not seen["status"]:
                origin = f"of {qp['service']} in {qp['state']}" if qp else "in Reset"
                found.transitions.add(f"{name} {origin}")
        elif seen["kind"] == "wqe" and seen["queue"] == "send":
            service = services.get((seen["card"], seen["number"]))
            by_user = event.step.startswith("user") and service in OPCODES_OF
            name = SEND_OPCODES.get(seen["opcode"])
            found.opcodes.add(f"{name} on {service} by {'user' if by_user else 'kernel'}")
    return found
