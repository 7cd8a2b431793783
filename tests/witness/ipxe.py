# SPDX-License-Identifier: GPL-2.0
"""witness-ipxe: iPXE's own driver brings a card up, and fetches a file from ours."""

import re
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from lab import build
from lab.guest import Guest, Outcome
from lab.machine import BARE_QEMU, SHARED, Machine, card_options, option
from lab.model import Model
from lab.results import Result
from lab.watch import SHOWN_PROBLEMS, last_lines, stop

from .steps import STEP_SECONDS, require, step

FETCH_SECONDS = 180
# iPXE as Debian builds it has no checksum command. So the file is a script that prints itself.
LINES, LINE_BYTES = 400, 32
SCRIPT = """#!ipxe
ifopen net0 || reboot
set net0/ip 192.0.2.2
set net0/netmask 255.255.255.0
iflinkwait --timeout 300000 net0 || reboot
:wait
ping --quiet --count 1 192.0.2.1 || goto wait
chain http://192.0.2.1/file || reboot
ifclose net0
reboot
"""
# The rules that iPXE breaks, and how. Documentation/witnesses.rst says why the model is right.
LAPSES = (
    r"command: MAP_ICM: \w+ is beyond ICM",
    r"command: INIT_HCA: a table is beyond ICM",
    r"icm-not-zero: the (firmware|auxiliary|ICM) page at \w+ (is|was) not zero.*",
    r"object-in-use: EQ 0 is taken back while events still go to it",
    r"objects-left: CLOSE_HCA finds 1 mpts",
    r"wqe: the WQE at \w+ of send 0x40[02] does not end in a word of zeros for the ICRC",
    r"wqe: the WQE at \w+ of send \w+ has a local address vector whose GID does not end in 2",
)
ONE_PORT_LAPSE = r"command: MAD_IFC: there is no port 2"


def qemu_command(script: Path, console: Path, sockets: Path) -> list[str | Path]:
    return [
        *BARE_QEMU,
        # Without graphics, the BIOS copies the screen to the serial port.
        *("-machine", "q35,memory-backend=ram,graphics=off", "-accel", "tcg"),
        *("-object", "memory-backend-memfd,id=ram,size=256M,share=on"),
        *("-kernel", build.prepare("ipxe") / "usr/lib/ipxe/ipxe.lkrn", "-initrd", script),
        *("-chardev", f"file,id=console,path={option(console)}", "-serial", "chardev:console"),
        *card_options(1, sockets),
    ]


def judge_breaches(log: str, lapses: Sequence[str]) -> Result:
    breaches = re.findall(r"card 1 error: violation: (.*)", log)
    new = [it for it in breaches if not any(re.fullmatch(lapse, it) for lapse in lapses)]
    gone = [it for it in lapses if not any(re.fullmatch(it, breach) for breach in breaches)]
    details = [*new[:SHOWN_PROBLEMS], *(f"no longer occurs: {lapse}" for lapse in gone)]
    name = f"iPXE breaks the model's rules in just its {len(lapses)} known ways"
    return Result(name, not details, "\n".join(details))


def test(logs: Path, server: Machine, client: Machine) -> Iterator[Result]:
    lapses = [*LAPSES, *([ONE_PORT_LAPSE] if client.card == "sinai" else [])]
    words = [secrets.token_hex(LINE_BYTES) for _ in range(LINES)]
    script, console = logs / "script.ipxe", logs / "ipxe.log"
    with ExitStack() as stack:
        model = stack.enter_context(Model([server.card, client.card], logs))
        command = qemu_command(script, console, model.sockets)
        guest = stack.enter_context(Guest(replace(server, host=0), logs / "host0", model=model))
        script.write_text(SCRIPT)
        (logs / SHARED / "file").write_text("#!ipxe\n" + "".join(f"echo {it}\n" for it in words))
        require(guest.boot())
        require(guest.set_state("unloaded"))
        rules = {lapse.partition(":")[0] for lapse in lapses}
        require(guest.run(step("ipxe", "prepare", *rules), "loading the driver", STEP_SECONDS))

        errors = stack.enter_context((logs / "qemu.log").open("wb"))
        qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors)
        stack.callback(stop, qemu)
        require(guest.run(step("ipxe", "offer_files"), "starting the server", STEP_SECONDS))
        with suppress(subprocess.TimeoutExpired):
            qemu.wait(FETCH_SECONDS)
        printed = console.read_text(errors="replace")
        intact = re.findall(rf"[0-9a-f]{{{2 * LINE_BYTES},}}", printed) == words
        passed = intact and qemu.returncode == 0
        yield Result("the file arrives intact", passed, "" if passed else last_lines(printed))
        yield judge_breaches(model.log.read_text(), lapses)

        stop(qemu)
        require(guest.set_state("final"))
        require(Outcome(problems=guest.shut_down()))
        yield Result("clean unload", True)
