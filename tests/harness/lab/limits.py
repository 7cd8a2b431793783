# SPDX-License-Identifier: GPL-2.0
"""The memory, CPUs and kernel arguments that a user may give a guest."""

import os
import re
import shlex
from collections.abc import Sequence
from fractions import Fraction

from . import build, paths
from .errors import LabError

# With less, the kernel does not start or the two cards do not come up.
LEAST_MIB = {"debug": 512, "arm64": 512}
LEAST_MIB_OTHERWISE = 256
# More would need interrupt remapping.
QEMU_CPUS = 255
# The kernel silently cuts its command line at 2047 bytes. The rest is for the lab's arguments.
APPEND_BYTES = 1400
# By these the lab tells process 1 what to do.
RESERVED = [f"LAB_{it}" for it in ("ROOT", "HOST", "HOSTS", "CLUSTER", "LAYER", "SHARE", "RESUME")]


def mebibytes(size: str) -> int:
    """As for QEMU, all units are powers of two, and a bare number is of MiB."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])(?:I?B)?)?", size.strip().upper())
    if not match:
        raise ValueError(f"'{size}' is not a size such as 512M or 4G")
    return int(Fraction(match[1]) * 1024 ** "KMGT".index(match[2] or "M")) // 1024


def host_mebibytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def check_memory(mib: int, kernel: str, hosts: int) -> None:
    least = LEAST_MIB.get(kernel, LEAST_MIB_OTHERWISE)
    if mib < least:
        raise LabError(f"--memory: {mib} MiB is too little; the {kernel} kernel needs {least}M")
    if mib * hosts > host_mebibytes():
        wanted = f"{mib} MiB" if hosts == 1 else f"{mib} MiB for each of {hosts} guests"
        raise LabError(f"--memory: {wanted} is more than this host's {host_mebibytes()} MiB")


def cpu_count(text: str) -> int:
    if not re.fullmatch(r"[0-9]+", text) or not 1 <= int(text) <= QEMU_CPUS:
        raise ValueError(f"'{text}' is not a number of CPUs from 1 to {QEMU_CPUS}")
    return int(text)


def cpus_in(configuration: str) -> int:
    match = re.search(r"^CONFIG_NR_CPUS=(\d+)$", configuration, re.MULTILINE)
    return int(match[1]) if match else 1


def check_cpus(cpus: int, kernel: str) -> None:
    """A kernel would ignore those that it has no room for. This need not build it to know."""
    setup = shlex.quote(str(paths.SOURCE / "scripts/setup"))
    ask = f'here={setup}; . "$here/kernels.sh"; options_of "$0"'
    most = cpus_in(build.output_of(["bash", "-c", ask, kernel]))
    if cpus > most and kernel == "stock":
        # Those options hold only where Debian's binaries are gone.
        most = cpus_in((build.kernel(kernel).folder / "build/.config").read_text())
    if cpus > most:
        raise LabError(f"--cpus: {cpus} is too many; the {kernel} kernel has NR_CPUS={most}")


def kernel_words(text: str) -> list[str]:
    """Splits arguments as the kernel does, to which only double quotes are special."""
    if text.count('"') % 2:
        raise ValueError(f"'{text}' has a double quote that is not closed")
    words: list[str] = re.findall(r'(?:[^\s"]|"[^"]*")+', text, re.ASCII)
    for word in words:
        name = word.lstrip('"').partition("=")[0]
        if name.startswith("-"):
            raise ValueError(f"'{word}' begins with a dash, as no argument of the kernel does")
        if name in RESERVED:
            raise ValueError(f"{name} is for the lab to set")
        if not word.isprintable():
            raise ValueError(f"{word!r} has a character that is not printable")
    return words


def check_append(words: Sequence[str]) -> None:
    length = len(" ".join(words).encode())
    if length > APPEND_BYTES:
        raise LabError(
            f"--append: {length} bytes are too many; "
            f"the kernel's command line has room for {APPEND_BYTES}"
        )
