# SPDX-License-Identifier: GPL-2.0
"""Builds whatever a guest needs and is missing or out of date."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import paths
from .errors import LabError
from .machine import Machine
from .parts import prepare
from .store import Recipe, Store

CARGO_WORKSPACE = ("--locked", f"--manifest-path={paths.SOURCE}/tests/Cargo.toml")
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
DRIVER_PARTS = ("Kbuild", "drivers", "include")
STORE = Store(paths.CACHE / "products")
QUIET_SECONDS = 5
PROGRESS_SECONDS = 20
TOOL_SECONDS = 1800


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run_tool(title: str, command: Sequence[str | Path]) -> str:
    """Runs a tool and returns its output, which is shown only if it fails."""
    with subprocess.Popen(
        # A guest that runs meanwhile is against the clock.
        ["nice", *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as tool:
        waited, patience = 0, QUIET_SECONDS
        while True:
            try:
                output, _ = tool.communicate(timeout=patience)
                break
            except subprocess.TimeoutExpired:
                waited, patience = waited + patience, PROGRESS_SECONDS
                say(f"{title} ({waited} s)")
    if tool.returncode:
        raise LabError(f"failed while {title}:\n{output.rstrip()}")
    return output


def status_and_output(command: Sequence[str | Path]) -> tuple[int, str]:
    """Runs a tool whose failure is for the caller to judge."""
    tool = subprocess.run(
        ["nice", "timeout", "--verbose", str(TOOL_SECONDS), *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    return tool.returncode, tool.stdout


def output_of(
    command: Sequence[str | Path], lines: Iterable[str] = (), env: Mapping[str, str] | None = None
) -> str:
    """Runs a tool on these lines and returns its standard output alone, for parsing."""
    tool = subprocess.run(
        command, input="\n".join(lines), env=env, capture_output=True, text=True, check=False
    )
    if tool.returncode:
        raise LabError(f"{Path(command[0]).name} failed:\n{tool.stderr}")
    return tool.stdout


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Makes a folder and keeps other runs out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run, which is building in {paths.on_host(folder)}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


@dataclass(frozen=True)
class Kernel:
    """A kernel's folder in the cache, as scripts/setup/prepare makes it."""

    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / "image"

    @property
    def packed_image(self) -> Path:
        """What kexec can load. Debian's `image` has been unpacked, which makes it boot sooner."""
        debian = self.modules / "vmlinuz.unsigned"
        return debian if debian.exists() else self.image

    @property
    def modules(self) -> Path:
        return next((self.folder / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name


@dataclass(frozen=True)
class Flavour:
    """How a module is built to be examined. Each `suffix` has a build folder of its own."""

    suffix: str = ""
    rustflags: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


PLAIN = Flavour()


def kernel(name: str) -> Kernel:
    return Kernel(prepare(name))


@cache
def model() -> Path:
    command = ["cargo", "build", *CARGO_WORKSPACE, "--release", "--bin=card-model"]

    def make(product: Path) -> None:
        with locked(paths.build_folder() / "cargo") as target:
            run_tool("building the card model", command)
            shutil.copy(target / "release/card-model", product)

    sources = [*paths.SOURCE.glob("tests/Cargo.*"), paths.SOURCE / "tests/emulator"]
    return STORE.get(Recipe("card-model", [paths.root_folder().name, *command], sources), make)


@cache
def module(
    target: Kernel,
    name: str,
    folder: Path,
    *parts: str,
    kunit: bool = False,
    lines: bool = False,
    flavour: Flavour = PLAIN,
) -> Path:
    """Builds the module whose Kbuild is in `folder`, from these parts of it or else from all.

    With `lines`, it records which functions each instruction came from.
    """
    arguments = [
        *("-C", str(target.folder / "build")),
        *(target.folder / "make-flags").read_text().splitlines(),
        " ".join([f"KRUSTFLAGS=-Cdebuginfo={int(lines)}", *flavour.rustflags]),
        *flavour.variables,
        *(f"M={folder}", *(["MTHCA_KUNIT=y"] if kunit else []), "modules"),
    ]

    def make(product: Path) -> None:
        variant = f"{target.folder.name}/{name}{'-kunit' if kunit else ''}{flavour.suffix}"
        with locked(paths.build_folder() / variant) as output:
            command = ["make", f"-j{os.process_cpu_count()}", f"MO={output}", *arguments]
            run_tool(f"building {name} for Linux {target.release}", command)
            copy = ["llvm-objcopy-19", *([] if lines else ["--strip-debug"])]
            run_tool(f"copying {name}", [*copy, output / product.name, product])

    sources = [folder / part for part in parts] or [folder]
    return STORE.get(Recipe(f"{name}.ko", arguments, sources), make)


@cache
def guest_program(name: str, source: Path, *borrowed: Path) -> Path:
    """Builds the C files of a folder, and any borrowed from another, with qp.h and rdma-core."""
    library = paths.SOURCE / "tests/guest/qp"
    files = sorted([*source.glob("*.[ch]"), *library.glob("*.[ch]"), *borrowed])
    dialect = ["-std=gnu23", "-D_GNU_SOURCE", f"-I{library}"]
    warnings = ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Wno-psabi", "-Werror"]
    libraries = ["-libverbs", "-libumad", "-lrdmacm"]
    inputs = [*(str(file) for file in files if file.suffix == ".c"), *libraries]
    command = ["gcc", *dialect, *warnings, *inputs]
    return STORE.get(
        Recipe(name, [paths.root_folder().name, *command], files),
        lambda product: run_tool(f"building {name}", [*command, "-o", product]),
    )


def driver(machine: Machine) -> Path:
    return module(
        kernel(machine.kernel),
        "ib_mthca_rs",
        paths.SOURCE,
        *DRIVER_PARTS,
        kunit=machine.kunit,
        # For the check of the barriers, which reads the very module that runs.
        lines=machine.is_arm64,
    )


def loopback(machine: Machine) -> Path:
    folder = paths.SOURCE / "tests/guest/loopback"
    shared = ("include", "drivers/infiniband/hw/mthca_rs/Makefile.crates")
    parts = (".", "rust", *(f"../../../{part}" for part in shared))
    return module(kernel(machine.kernel), "ib_loopback", folder, *parts)


def extra_modules(machine: Machine) -> list[Path]:
    """The modules from this checkout that a machine gets."""
    return [*([] if machine.driver == "c" else [driver(machine)]), *helper_modules(machine)]


def helper_modules(machine: Machine) -> list[Path]:
    target = kernel(machine.kernel)
    modules = []
    # The consumer works between two cards of one kernel.
    if len(machine.slots) == 2:
        modules.append(module(target, "ib_consumer", paths.SOURCE / "tests/guest/consumer"))
    if machine.root_ports:
        modules.append(module(target, "lab_slot", paths.SOURCE / "tests/guest/slot"))
        modules.append(module(target, "lab_bridge", paths.SOURCE / "tests/guest/bridge"))
    if machine.sleep:
        modules.append(module(target, "lab_awake", paths.SOURCE / "tests/guest/awake"))
    return modules


def install_modules(target: Kernel, extras: Sequence[Path], base: Path) -> None:
    """Makes base/modules, the guest's /lib/modules: the kernel's own modules and ours."""
    tree = base / "modules" / target.release
    (tree / "extra").mkdir(parents=True)
    (tree / "kernel").symlink_to(target.modules / "kernel")
    indexed = ""
    for extra in extras:
        shutil.copy(extra, tree / "extra")
        indexed += extra.name
        for field in ("alias", "depends", "softdep"):
            indexed += run_tool(f"reading {extra.name}", ["modinfo", "-F", field, extra])

    # Indexing Debian's thousands of modules is slow, and the result seldom changes.
    key = hashlib.sha256(indexed.encode()).hexdigest()[:12]
    with locked(target.folder / "indexes" / key) as index:
        if not (index / "done").exists():
            for listing in target.modules.glob("modules.*"):
                shutil.copy(listing, tree)
            run_tool("indexing modules", ["depmod", "-b", base, "-m", "/modules", target.release])
            for listing in tree.glob("modules.*"):
                shutil.move(listing, index / listing.name)
            (index / "done").touch()
    for listing in index.glob("modules.*"):
        (tree / listing.name).symlink_to(listing)


def write_initramfs(target: Kernel, root: Path, archive: Path) -> None:
    """Packs BusyBox and the modules without which the root cannot be mounted."""
    plan = run_tool(
        "listing the boot modules",
        ["modprobe", "-d", target.folder, "-S", target.release, "-aD", *BOOT_MODULES],
    )
    modules = [Path(line.split()[1]) for line in plan.splitlines() if line.startswith("insmod")]
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        (tree / "bin").mkdir()
        (tree / "modules").mkdir()
        shutil.copy(root / "usr/bin/busybox", tree / "bin")
        shutil.copy(paths.SOURCE / "tests/guest/initramfs-init", tree / "init")
        for order, path in enumerate(dict.fromkeys(modules)):
            shutil.copy(path, tree / f"modules/{order:02}-{path.name}")
        subprocess.run(
            ["cpio", "--quiet", "--create", "--format=newc", f"--file={archive}"],
            input="\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*"))),
            cwd=tree,
            text=True,
            check=True,
        )
