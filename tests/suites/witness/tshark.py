# SPDX-License-Identifier: GPL-2.0
"""Has Wireshark's dissectors read a capture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lab.build import output_of
from lab.parts import prepare

# The values of the fields that a packet has, by Wireshark's names less "infiniband.".
type Packet = Mapping[str, int | str]

HEADERS = {
    "lrh": "vl lver sl reserved2 lnh dlid reserved5 pktlen slid",
    "grh": "ipver tclass flowlabel paylen nxthdr hoplmt sgid dgid",
    "bth": "opcode se m padcnt tver p_key destqp a reserved7 psn",
    "deth": "q_key srcqp",
    "mad": "mgmtclass method attributeid transactionid",
}
# The end of the cable that sent the packet.
END = "erf.flags.cap"
FIELDS = (
    *("frame.number", "frame.len", "frame.protocols", END),
    *("_ws.malformed", "_ws.expert.severity", "_ws.expert.message"),
    *(f"infiniband.{header}.{name}" for header in HEADERS for name in HEADERS[header].split()),
)
# Wireshark would take some payloads for these protocols, none of which is in use.
GUESSED = ("infiniband_sdp", "iser", "lnet", "nvme-rdma", "rpcordma", "smb_direct", "smc", "fcoib")
OPTIONS = (
    *(f"--disable-protocol={protocol}" for protocol in GUESSED),
    "-dtcp.port==5001,data",
    *(f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")),
    *("-n", "-Tfields", "-Eoccurrence=a"),
)


def value(text: str) -> int | str:
    try:
        return int({"False": "0", "True": "1"}.get(text, text), 0)
    except ValueError:
        return text


def dissect(capture: Path, more: Sequence[str] = ()) -> list[Packet]:
    """`more` names further fields of InfiniBand's."""
    fields = [*FIELDS, *(f"infiniband.{field}" for field in more)]
    folder = prepare("tshark")
    output = output_of(
        [folder / "usr/bin/tshark", "-r", capture, *OPTIONS, *(f"-e{it}" for it in fields)],
        env={
            "LD_LIBRARY_PATH": str(folder / "usr/lib/x86_64-linux-gnu"),
            "WIRESHARK_DATA_DIR": str(folder / "usr/share/wireshark"),
        },
    )
    names = [field.removeprefix("infiniband.") for field in fields]
    return [
        {name: value(text) for name, text in zip(names, line.split("\t"), strict=True) if text}
        for line in output.splitlines()
    ]
