# SPDX-License-Identifier: GPL-2.0
"""The module that counts which of its lines run, and the profiles that guests leave of it."""

import os
import re
import shutil
import subprocess
import uuid
from dataclasses import replace
from functools import cache
from pathlib import Path

from . import build, paths
from .errors import LabError
from .machine import Machine
from .parts import clang_runtime
from .store import Recipe

HERE = Path(__file__).parent
COUNTED = build.Flavour(
    "-counted",
    (
        *("-Cinstrument-coverage", "-Zno-profiler-runtime"),
        # A lost increment would make a difference of counters, and so a line, look like a run.
        "-Cllvm-args=-instrprof-atomic-counter-update-all",
    ),
    (f"LDFLAGS_MODULE=--force-group-allocation -T {HERE}/counters.lds",),
)
# The tests, and the structures of the user ABI, for which zerocopy derives methods that are marks.
# The inlined helpers have the same names in both kernels' builds, whose profiles would then clash.
UNCOUNTED = re.compile(
    r"^(?= *#\[cfg\(mthca_kunit\)\](?!\n.*\buse )|mod (abi|inline_helpers);)", re.MULTILINE
)
# LLVM keeps the first record of each name. `rdma` has empty ones of what only the driver inlines.
KBUILD = """
ib_mthca_rs-y := $(driver-o) $(filter-out $(driver-o),$(ib_mthca_rs-y))
$(obj)/$(rdma-o) $(obj)/$(driver-o): private rust_common_cmd += \\
    -Zallow-features=$(rust_allowed_features),coverage_attribute \\
    -Zcrate-attr='feature(coverage_attribute)'
"""


def folder() -> Path:
    return paths.build_folder() / "coverage"


def profiles() -> Path:
    return folder() / "profiles"


@cache
def sources() -> Path:
    """A copy of the module's source, line for line, in which the tests are not counted."""
    with build.locked(folder() / "source") as copy:
        for part in build.DRIVER_PARTS:
            found = (paths.SOURCE / part, *(paths.SOURCE / part).rglob("*"))
            for file in filter(Path.is_file, found):
                text = UNCOUNTED.sub("#[coverage(off)] ", file.read_text())
                text += KBUILD * (file == paths.SOURCE / "Kbuild")
                twin = copy / file.relative_to(paths.SOURCE)
                # Others may be building from it.
                if not twin.exists() or twin.read_text() != text:
                    twin.parent.mkdir(parents=True, exist_ok=True)
                    twin.write_text(text)
    return copy


def driver(machine: Machine) -> Path:
    target, parts = build.kernel(machine.kernel), (sources(), *build.DRIVER_PARTS)
    # LLVM keeps one function of each name, and the builds for two kernels differ in some.
    names = ("-Cmetadata=kunit",) if machine.kunit else ()
    flavour = replace(COUNTED, rustflags=(*COUNTED.rustflags, *names))
    return build.module(target, "ib_mthca_rs", *parts, kunit=machine.kunit, flavour=flavour)


def modules(machine: Machine) -> list[Path]:
    """Stands for `build.extra_modules`."""
    target = build.kernel(machine.kernel)
    keeper = build.module(target, "lab_counters", paths.SOURCE / "tests/guest/counters")
    return [driver(machine), keeper, *build.helper_modules(machine)]


def program(machine: Machine) -> Path:
    """The module as a program, which writes profiles and which llvm-cov can read."""
    inputs = [HERE / "write_profile.c", driver(machine), clang_runtime("profile")]
    options = ["-static", "-fuse-ld=lld", "-u__llvm_profile_runtime"]
    command = ["clang-19", *options, "-Wl,--unresolved-symbols=ignore-all", *map(str, inputs)]
    return build.STORE.get(
        Recipe("write-profile", command, inputs),
        lambda product: build.run_tool("linking the counters", [*command, "-o", product]),
    )


def keep_profiles(machine: Machine, logs: Path) -> None:
    """Takes what tests/guest/agent has left in a guest's logs."""
    for counters in logs.glob("counters-*"):
        if data := counters.read_bytes():
            profile = counters.with_name(f"{uuid.uuid4()}.profraw")
            environment = {**os.environ, "LLVM_PROFILE_FILE": str(profile)}
            if subprocess.run(
                [program(machine)], input=data, env=environment, check=False
            ).returncode:
                raise LabError(f"{paths.on_host(counters)} does not fit the module")
            profiles().mkdir(exist_ok=True)
            shutil.move(profile, profiles())
        counters.unlink()
