# SPDX-License-Identifier: GPL-2.0
"""The parts of the cache that come from Debian: kernels, roots and tools."""

import shlex
import subprocess
from functools import cache
from pathlib import Path

from . import paths
from .errors import LabError


@cache
def prepare(name: str, *arguments: str) -> Path:
    """The folder of a part of the cache, which is made if it is missing."""
    script = subprocess.run(
        ["nice", paths.SOURCE / "scripts/setup/prepare", name, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if script.returncode:
        raise LabError(f"'scripts/setup/prepare {shlex.join([name, *arguments])}' failed")
    return Path(script.stdout.strip())


def clang_runtime(name: str) -> Path:
    """One of the libraries that LLVM's instrumentation calls."""
    return next(prepare("libclang-rt-19-dev").rglob(f"libclang_rt.{name}-x86_64.a"))
