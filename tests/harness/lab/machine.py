# SPDX-License-Identifier: GPL-2.0
"""What a guest is made of, and the command lines that make it so."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from . import paths
from .errors import LabError
from .parts import prepare

DRIVERS = ("rs", "c", "mixed")
KERNELS = ("stock", "small", "debug", "strict", "inline", "arm64")
CARDS = ("sinai", "sinai-old", "arbel", "arbel-compat", "tavor")
DEFAULT_CARD = CARDS[0]
# The option of a card that takes every liberty, and the suite that runs on such cards.
WORST_CASE = "worst-case"
# These slots share an interrupt line, so that INTx is always tested shared.
SLOTS = ("10.0", "14.0")
BARE = ("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none")
BARE_QEMU = ("qemu-system-x86_64", *BARE)
MEMORY_MIB = 2048
# The rest lies above 4 GiB, and Linux uses that first. This holds the kernel and the bounce
# buffers, which Linux sets aside as soon as there is such memory.
LOW_MEMORY_MIB = 512
PC = "q35,sata=off,smbus=off,i8042=off"
# With fast strings, a guest would copy and clear memory with an emulated step for each byte.
CPU = "max,la57=off,erms=off,fsrm=off,fsrs=off"
ARM64_BOARD = "virt,gic-version=3"
# Later processors have features that are slow to emulate.
ARM64_CPU = "cortex-a72"
# Under the debug kernel's checks, thousands of receive buffers would be most of a bring-up's time.
DEBUG_ARGUMENTS = ("kasan_multi_shot", "ib_core.recv_queue_size=64", "ib_ipoib.recv_queue_size=16")
SECOND_CPU_ARGUMENTS = (
    # The clocksource watchdog waits for the other CPU with interrupts off. Early in a boot, that
    # stops the clock of its own time-out, so it hangs if the other CPU is in stop_machine().
    "tsc=nowatchdog",
    # On a busy host the calibration is slow and fails. Nothing in a guest needs an exact udelay().
    "lpj=8000000",
)
# The plugin without which CPUs in threads of their own may run code that has been patched away.
INT3_GUARD = "int3-guard.so"
# The folder that the hosts share, beside those of their logs.
SHARED = "shared"
CONTROL_SOCKET = "control.sock"
SWAP_DISK = "swap"
SWITCH_PORTS = 8
MOST_HOSTS = 8
# The guest's own drivers get hot-plug and error reporting only if ACPI does not claim the slots.
NATIVE_HOT_PLUG = "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"
# QEMU would unplug the card of a slot whose power goes off, and aborts when it unplugs ours.
ROOT_PORT = "pcie-root-port,power_controller_present=off"


def card_socket(card: int) -> str:
    return f"card{card}.sock"


def slot_of(card: int) -> str:
    return SLOTS[card % len(SLOTS)]


def card_options(card: int, sockets: Path, root_port: bool = False) -> list[str]:
    """Makes QEMU plug in a card. A root port takes the card's place on the first bus."""
    socket = {"type": "unix", "path": str(sockets / card_socket(card))}
    place = {"bus": f"port{card}"} if root_port else {"addr": slot_of(card)}
    device = {"driver": "vfio-user-pci", **place, "socket": socket}
    port = f"{ROOT_PORT},id=port{card},addr={slot_of(card)},slot={card + 1}"
    return [*(["-device", port] if root_port else []), "-device", json.dumps(device)]


def option(path: Path) -> str:
    """A path as the value of one of QEMU's options."""
    return str(path).replace(",", ",,")


def check_card(card: str) -> str:
    """Accepts KIND[,OPTION...]. The options are for the model to judge."""
    if card.split(",")[0] not in CARDS or not re.fullmatch(r"[\w-]+(,[\w.:-]+)*", card):
        raise ValueError(f"'{card}' is not one of {', '.join(CARDS)}, with optional ,OPTIONs")
    return card


def ports_of(card: str) -> int:
    return 1 if card.startswith("sinai") or "one-port" in card.split(",") else 2


def check_parameter(parameter: str) -> str:
    """Accepts NAME=VALUE, which modprobe cannot take for an option or for two parameters."""
    if not re.fullmatch(r"\w[\w-]*=\S+", parameter):
        raise ValueError(f"'{parameter}' is not of the form NAME=VALUE")
    return parameter


@dataclass(frozen=True, order=True)
class Machine:
    """A guest with two cabled cards, or with none if `card` is empty."""

    kernel: str
    driver: str
    card: str
    iommu: bool = False
    kunit: bool = False
    # One CPU, whose clock advances by a nanosecond for each instruction.
    counting: bool = False
    # One of several hosts has one CPU, and only the card with this number.
    host: int | None = None
    root_ports: bool = False
    # It has a swap disk, and the module that lets its files outlast a sleep.
    sleep: bool = False
    # Further arguments of the kernel. They follow the lab's own, and so override them.
    append: tuple[str, ...] = ()
    # Its CPUs must run at the very same time, each in a thread of its own.
    threads: bool = False
    memory_mib: int = MEMORY_MIB
    # By default two, or one on each of several hosts.
    cpus: int | None = None
    # The guest's /share.
    share: Path | None = None
    # What further packages add to the root. It comes from `packages.install`.
    layer: Path | None = None
    # Our driver counts which of its lines run.
    instrumented: bool = False
    # The cards are cabled to a switch, not to each other.
    switch: bool = False
    # How many cards the model has.
    cards: int = 2
    # The model's options for the switches and cables of a topology, in place of that one switch.
    fabric: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.is_arm64 and self.iommu:
            raise LabError("an arm64 guest has no IOMMU")
        if self.is_arm64 and (self.root_ports or self.sleep):
            raise LabError("an arm64 guest has no root ports and cannot sleep")
        if self.is_arm64 and self.threads:
            raise LabError("an arm64 guest's CPUs cannot have threads of their own")
        bare = self.kernel in ("small", "strict", "inline")
        if bare and (self.iommu or self.root_ports or self.sleep):
            raise LabError(f"the {self.kernel} kernel has no IOMMU, no root ports and no sleep")
        if self.kernel == "small" and self.card and self.driver != "rs":
            raise LabError("the small kernel has no ib_mthca")

    def __str__(self) -> str:
        extras = {
            "iommu": self.iommu,
            "root-ports": self.root_ports,
            "sleep": self.sleep,
            "switch": self.switch,
            "threads": self.threads,
            "instrumented": self.instrumented,
        }
        words = (self.kernel, self.card, self.driver, *filter(extras.get, extras), *self.append)
        return "/".join(filter(None, words))

    @property
    def is_arm64(self) -> bool:
        return self.kernel == "arm64"

    @property
    def is_worst_case(self) -> bool:
        return WORST_CASE in self.card.split(",")

    @property
    def has_high_memory(self) -> bool:
        """Whether the cards are given addresses above 4 GiB even with little memory.

        Counts leave that out: with bounce buffers present, each unmapping looks for one.
        """
        roomy = self.memory_mib >= 2 * LOW_MEMORY_MIB
        return roomy and bool(self.card) and not (self.is_arm64 or self.counting)

    @property
    def is_parallel(self) -> bool:
        return self.threads and not self.counting and not os.environ.get("LAB_ONE_THREAD")

    @property
    def root(self) -> Path:
        return prepare("arm64-root") if self.is_arm64 else paths.root_folder()

    @property
    def slots(self) -> dict[int, str]:
        """Where each card is, by the model's number for it."""
        own = range(self.cards) if self.host is None else [self.host]
        return {card: slot_of(card) for card in own if self.card}

    @property
    def is_in_cluster(self) -> bool:
        """Whether it has a name, an address and a remote shell."""
        return self.host is not None and bool(self.wiring())

    def wiring(self) -> list[str]:
        """The model's options for what lies between the cards."""
        ports = max(SWITCH_PORTS, 2 * self.cards)
        return [f"--switch={ports}"] if self.switch else list(self.fabric)

    def environment(self) -> dict[str, str]:
        """The variables that tell a script where it runs."""
        addresses = [f"0000:00:{slot}" for slot in self.slots.values()]
        ports = {}
        if self.root_ports:
            ports = {"LAB_PORT0": addresses[0], "LAB_PORT1": addresses[-1]}
            addresses = [f"0000:{bus + 1:02x}:00.0" for bus in range(len(addresses))]
        return {
            "LAB_KERNEL": self.kernel,
            "LAB_DRIVER": self.driver,
            "LAB_MODULE": "ib_mthca" if self.driver == "c" else "ib_mthca_rs",
            "LAB_CARD": self.card,
            **({"LAB_PCI0": addresses[0], "LAB_PCI1": addresses[-1]} if addresses else {}),
            **ports,
        }

    def kernel_arguments(self) -> list[str]:
        return [
            "console=ttyAMA0" if self.is_arm64 else "console=ttyS0",
            "loglevel=5",
            "log_buf_len=4M",
            "printk.devkmsg=on",
            "oops=panic",
            "panic=-1",
            "nokaslr",
            # The check of the timer's interrupt fails at random on a busy host.
            "no_timer_check",
            *(() if self.counting else SECOND_CPU_ARGUMENTS),
            # They only slow the emulator down.
            *("mitigations=off", "cryptomgr.notests", "lsm=capability"),
            *(DEBUG_ARGUMENTS if self.kernel == "debug" else ()),
            *(["intel_iommu=on", "iommu.strict=1", "iommu.forcedac=1"] if self.iommu else []),
            # Stopping the tick would make going idle cost more at some times than at others.
            *(["nohz=off"] if self.counting else []),
            # ib_mthca hands ib_core a user's region that it has not zeroed. Debian's kernel hides
            # that in this way.
            *(["init_on_alloc=1"] if self.is_arm64 and self.driver != "rs" else []),
            # A kernel without ASPM, like the debug one, does not ask ACPI for hot-plug and AER.
            *(["pcie_ports=native"] if self.root_ports else []),
            *(["hibernate=nocompress", "no_console_suspend"] if self.sleep else []),
            f"LAB_ROOT={self.root}",
            *([] if self.host is None else [f"LAB_HOST={self.host}", f"LAB_HOSTS={self.cards}"]),
            *(["LAB_CLUSTER=1"] if self.is_in_cluster else []),
            *([f"LAB_LAYER={self.layer}"] if self.layer else []),
            *(["LAB_SHARE=/share"] if self.share else []),
            *(["LAB_COUNTERS=1"] if self.instrumented else []),
            *self.append,
        ]

    def processor_options(self) -> list[str]:
        if self.counting:
            return ["-accel", "tcg", "-icount", "shift=0", "-cpu", CPU, "-smp", "1"]
        cpus = str(self.cpus or (2 if self.host is None else 1))
        threads = "multi" if self.is_parallel else "single"
        cpu = ARM64_CPU if self.is_arm64 else CPU
        return ["-accel", f"tcg,thread={threads}", "-cpu", cpu, "-smp", cpus]

    def emulator(self) -> list[str]:
        if not self.is_arm64:
            split = f",max-ram-below-4g={LOW_MEMORY_MIB}M" if self.has_high_memory else ""
            return [*BARE_QEMU, "-machine", PC + split]
        qemu = prepare("qemu-system-arm") / "usr/bin/qemu-system-aarch64"
        return [str(qemu), *BARE, "-machine", ARM64_BOARD]

    def qemu_command(self, image: Path, work: Path, logs: Path, terminal: bool) -> list[str]:
        """`work` holds the sockets, the initramfs and the folder that the guest sees as /lab."""
        command = [
            *self.emulator(),
            *("-machine", "memory-backend=ram", "-m", f"{self.memory_mib}M"),
            *self.processor_options(),
            *("-object", f"memory-backend-memfd,id=ram,size={self.memory_mib}M,share=on"),
            *("-kernel", str(image), "-initrd", str(work / "initramfs")),
            *("-append", " ".join(self.kernel_arguments())),
            *("-chardev", f"file,id=console,append=on,path={option(logs / 'console.log')}"),
            *("-serial", "chardev:console"),
        ]
        if self.is_parallel:
            command += ["-plugin", f"file={option(work / INT3_GUARD)}"]
        if self.iommu:
            command += ["-device", "intel-iommu,caching-mode=on"]
        for tag, folder, readonly in (
            ("cache", paths.CACHE, "on"),
            ("src", paths.SOURCE, "on"),
            ("lab", work / "lab", "on"),
            ("logs", logs, "off"),
            *([] if self.host is None else [("shared", logs.parent / SHARED, "off")]),
            *([("share", self.share, "off")] if self.share else []),
        ):
            share = f"local,mount_tag={tag},path={option(folder)},readonly={readonly}"
            command += ["-virtfs", f"{share},security_model=none,multidevs=remap"]
        control = f"socket,path={option(work / CONTROL_SOCKET)}" if self.card else "null"
        command += [
            *("-device", "virtio-serial-pci"),
            *("-chardev", f"socket,id=agent,path={option(work / 'agent.sock')}"),
            *("-device", "virtserialport,chardev=agent,name=agent"),
            *("-chardev", f"{control},id=model"),
            *("-device", "virtserialport,chardev=model,name=model"),
        ]
        if terminal:
            command += ["-chardev", "stdio,id=terminal,signal=off"]
            command += ["-device", "virtconsole,chardev=terminal"]
        if self.root_ports:
            command += ["-global", NATIVE_HOT_PLUG]
        if self.sleep:
            disk = f"if=virtio,format=raw,cache=unsafe,file={option(work / SWAP_DISK)}"
            command += ["-drive", disk]
        for card in self.slots:
            command += card_options(card, work, self.root_ports)
        return command
