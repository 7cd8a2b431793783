# SPDX-License-Identifier: GPL-2.0
"""The host: its cards, its kernel's log, and what is borrowed from it for the scenarios."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lab.errors import LabError
from lab.paths import SOURCE

PCI = Path("/sys/bus/pci/devices")
CGROUP = Path("/sys/fs/cgroup/ib_mthca_rs-test")
VENDORS = (0x15B3, 0x1867)
KINDS = {
    0x5A44: "tavor",
    0x6278: "arbel-compat",
    0x6282: "arbel",
    0x6274: "sinai",
    0x5E8C: "sinai-old",
}
# What the scenarios unload, in the order in which to load it again.
UNLOADED = ("ib_mthca_rs", "ib_mthca", "ib_ipoib", "ib_srp")
# The programs without which nothing runs, and their Debian packages.
ESSENTIALS = {"opensm": "opensm", "ibv_devinfo": "ibverbs-utils", "ip": "iproute2"}
LONGEST_RECORD = 8192


def find_cards(devices: Path = PCI) -> dict[str, str]:
    """The kind of each InfiniHost card, by PCI address."""
    cards = {}
    for folder in sorted(devices.iterdir()):
        vendor, device = (int((folder / name).read_text(), 16) for name in ("vendor", "device"))
        if vendor in VENDORS and device in KINDS:
            cards[folder.name] = KINDS[device]
    return cards


def check_ready(module: str) -> None:
    if os.geteuid():
        raise LabError("run this as root")
    if missing := [package for name, package in ESSENTIALS.items() if not shutil.which(name)]:
        raise LabError(f"install these packages first: {' '.join(missing)}")
    if subprocess.run(["modinfo", module], capture_output=True, check=False).returncode:
        raise LabError(f"{module} is not installed for Linux {os.uname().release}")
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if name.read_bytes() == b"opensm\n":
                raise LabError("OpenSM is running; stop it first (systemctl stop opensm)")


class KernelLog:
    """What the kernel says from now on, even if a scenario clears dmesg."""

    def __init__(self) -> None:
        self.file = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self.file, 0, os.SEEK_END)

    def read(self) -> str:
        lines: list[str] = []
        while True:
            try:
                record = os.read(self.file, LONGEST_RECORD).decode()
            except BlockingIOError:
                return "".join(lines)
            except BrokenPipeError:
                lines.append("(messages were lost)\n")
            else:
                lines.append(record.partition(";")[2].partition("\n")[0] + "\n")


@dataclass(frozen=True)
class Bench:
    """A view of the host in which scenarios find what they do in the lab's guest."""

    root: Path
    variables: Mapping[str, str]

    def run(self, seconds: int, *command: str, parameters: str = "") -> tuple[int, str]:
        step = subprocess.run(
            ["chroot", self.root, "bash", "/src/tests/hardware/step", str(seconds), *command],
            env={
                "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
                "HOME": "/tmp",
                "LC_CTYPE": "C.UTF-8",
                "MODPROBE_OPTIONS": "-C /run/modprobe.conf",
                "LAB_PARAMS": parameters,
                **self.variables,
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        return step.returncode, step.stdout


def remove_cgroup() -> None:
    (CGROUP / "cgroup.kill").write_text("1")
    # Another run takes over whatever cannot be removed yet.
    for folder, _, _ in CGROUP.walk(top_down=False):
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def borrow(report: Path, variables: Mapping[str, str]) -> Iterator[Bench]:
    """Takes the cards from the host, and gives them back however the run ends."""
    loaded = [module for module in UNLOADED if Path("/sys/module", module).exists()]
    with ExitStack() as undo:
        if loaded:
            undo.callback(subprocess.run, ["modprobe", "--all", *loaded])
        # udev would rename the devices and load modules in the midst of a scenario.
        if Path("/run/udev/control").exists():
            subprocess.run(["udevadm", "control", "--stop-exec-queue"], check=True)
            undo.callback(subprocess.run, ["udevadm", "control", "--start-exec-queue"])
        CGROUP.mkdir(exist_ok=True)
        undo.callback(remove_cgroup)

        os.unshare(os.CLONE_NEWNS)
        root = Path(tempfile.mkdtemp())
        # Never a recursive removal: the host's own folders are mounted in there.
        undo.callback(root.rmdir)
        undo.callback(subprocess.run, ["umount", "--lazy", str(root)])
        lay_out = SOURCE / "tests/hardware/lay-out"
        subprocess.run(["bash", lay_out, root, SOURCE, report, CGROUP], check=True)
        yield Bench(root, variables)
