# SPDX-License-Identifier: GPL-2.0
"""The commands `run` and `shell`: their options, and the guests that these describe."""

import argparse
import math
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from lab import limits, packages, paths
from lab.errors import LabError
from lab.launch import Launch
from lab.machine import CARDS, DEFAULT_CARD, DRIVERS, KERNELS, MEMORY_MIB, Machine, check_card

from . import cluster
from .options import (
    Parser,
    add_logs_option,
    add_parameter_option,
    add_replay_option,
    add_seed_option,
    checked,
    given_seed,
    output_file,
)

DEFAULT_SECONDS = 900


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"'{text}' is not a positive number of seconds")
    return float(text)


def script(name: str) -> tuple[str, bytes]:
    return Path(name).name, paths.from_host(name).read_bytes()


def shared_folder(name: str) -> Path:
    if not name:
        raise ValueError("the folder's name is empty")
    path = paths.from_host(name)
    os.scandir(path).close()
    return path


def add_guest_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    file = checked(output_file)
    add("--driver", choices=DRIVERS, default="rs", help="mixed: C on even cards (default: rs)")
    add(
        "--card",
        type=checked(check_card),
        default=DEFAULT_CARD,
        metavar="KIND[,OPTION...]",
        help=f"{', '.join(CARDS)} (default: {DEFAULT_CARD})",
    )
    add_replay_option(parser)
    add_seed_option(parser, "0")
    add("--kernel", choices=KERNELS, default="stock", help="(default: stock)")
    add_parameter_option(parser, "a module parameter")
    add("--iommu", action="store_true", help="put the cards behind a strict IOMMU")
    add("--root-ports", action="store_true", help="give each card a hot-plug root port with AER")
    add("--sleep", action="store_true", help="let the guest suspend and hibernate")
    add("--no-bring-up", action="store_true", help="load no driver and start no OpenSM")
    add("--pcap", type=file, metavar="FILE", help="capture the cables' traffic")
    add("--transcript", type=file, metavar="FILE", help="record what the cards see")
    add("--log-categories", metavar="A,B", help="what the model writes to model.log")
    add_logs_option(parser)
    add_machine_options(parser)
    cluster.add_options(parser)


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--share",
        type=checked(shared_folder),
        action="append",
        default=[],
        metavar="FOLDER",
        help="let the guest read and write this folder at /share",
    )
    add(
        "--package",
        type=checked(packages.check_name),
        action="append",
        default=[],
        metavar="NAME",
        help="install this Debian package; may be repeated",
    )
    add(
        "--memory",
        type=checked(limits.mebibytes),
        metavar="SIZE",
        help=f"such as 512M or 4G (default: {MEMORY_MIB}M)",
    )
    add(
        "--cpus",
        type=checked(limits.cpu_count),
        metavar="N",
        help="(default: 2, or 1 on each of several hosts)",
    )
    add("--threads", action="store_true", help="give each CPU a thread of its own, to find races")
    add(
        "--append",
        type=checked(limits.kernel_words),
        action="extend",
        default=[],
        metavar="KERNEL-ARGUMENTS",
        help="add these to the kernel's command line; may be repeated",
    )


def add_run_options(parser: Parser) -> None:
    parser.intermixed = True
    add_guest_options(parser)
    add = parser.add_argument
    add(
        "--timeout",
        type=checked(seconds),
        default=DEFAULT_SECONDS,
        metavar="SECONDS",
        help=f"how long the script may take (default: {DEFAULT_SECONDS})",
    )
    add("script", type=checked(script), metavar="SCRIPT")
    add(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="for the script; put -- before them if any begins with a dash",
    )


def machines(options: argparse.Namespace) -> list[Machine]:
    """The guests, as yet without their packages. This refuses what cannot boot."""
    hosts, fabric = cluster.describe(options)
    if len(set(options.share)) > 1:
        raise LabError("--share takes only one folder; share one that holds them all")
    limits.check_append(options.append)
    if options.memory is not None:
        limits.check_memory(options.memory, options.kernel, len(hosts))
    if options.cpus is not None:
        limits.check_cpus(options.cpus, options.kernel)
    machine = partial(
        Machine,
        options.kernel,
        iommu=options.iommu,
        root_ports=options.root_ports,
        sleep=options.sleep,
        switch=options.switch,
        fabric=fabric,
        threads=options.threads,
        append=tuple(options.append),
        memory_mib=options.memory or MEMORY_MIB,
        cpus=options.cpus,
        share=next(iter(options.share), None),
    )
    return [machine(host.driver, host.card) for host in hosts]


def launch(options: argparse.Namespace) -> Launch:
    bare = machines(options)
    seed = given_seed(options) or 0
    cards = [it.card for it in bare] * (2 if len(bare) == 1 else 1)
    replay = options.replay and options.replay.checked_copy(cards)
    layer = packages.install(options.package, arm64=bare[0].is_arm64)
    if options.transcript:
        # The model appends.
        options.transcript.write_bytes(b"")
    passed_on = {
        "replay": replay,
        "pcap": options.pcap,
        "transcript": options.transcript,
        "log-categories": options.log_categories,
    }
    return Launch(
        machines=[replace(machine, layer=layer) for machine in bare],
        parameters=options.param,
        bring_up=not options.no_bring_up,
        model_options=[f"--{name}={value}" for name, value in passed_on.items() if value],
        logs=options.logs,
        seed=seed,
    )


def run(options: argparse.Namespace) -> int:
    name, text = options.script
    return launch(options).script(name, text, options.timeout, options.arguments)


def shell(options: argparse.Namespace) -> int:
    if sys.stdin.isatty():
        return launch(options).shell()
    return launch(options).script("stdin", sys.stdin.buffer.read(), math.inf)
