# SPDX-License-Identifier: GPL-2.0
"""Runs the lab as a user does."""

import os
import subprocess
import sys
from pathlib import Path

from lab import paths


def lab(folder: Path, *words: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """What scripts/lab does once it is in the root, for a user who is in `folder`."""
    environment = {name: it for name, it in os.environ.items() if not name.startswith("PYTEST")}
    return subprocess.run(
        [sys.executable, "-m", "launcher", *words],
        env={**environment, "LAB_HOST_CWD": str(paths.on_host(folder))},
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
