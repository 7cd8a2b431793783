# SPDX-License-Identifier: GPL-2.0
"""What the commands of scripts/lab share in reading their options."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lab import paths
from lab.errors import LabError
from lab.machine import check_parameter
from lab.replay import Replay

SEEDS = 2**31


class Parser(argparse.ArgumentParser):
    """With `intermixed`, a command's options may stand anywhere among its arguments, up to --."""

    intermixed = False

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:
        if not self.intermixed:
            return super().parse_known_args(args, namespace)
        options, unknown = self.parse_known_intermixed_args(args, namespace)
        if unknown:
            self.error(f"there is no option {unknown[0]}; if it is the script's, put -- before it")
        return options, []


def checked[T](convert: Callable[[str], T]) -> Callable[[str], T]:
    """Makes argparse show a converter's own message."""

    def wrapper(text: str) -> T:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        except OSError as error:
            raise argparse.ArgumentTypeError(f"{text}: {error.strerror}") from None

    return wrapper


def output_file(name: str) -> Path:
    path = paths.from_host(name)
    path.open("ab").close()
    return path


def output_folder(name: str) -> Path:
    path = paths.from_host(name)
    path.mkdir(parents=True, exist_ok=True)
    return path


def seed(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= SEEDS:
        raise ValueError(f"'{text}' is not a number from 0 to {SEEDS - 1}")
    return int(text)


def given_seed(options: argparse.Namespace) -> int | None:
    """That of --seed, or else that of LAB_SEED."""
    if options.seed is not None:
        return int(options.seed)
    text = os.environ.get("LAB_SEED", "").strip()
    try:
        return seed(text) if text else None
    except ValueError as error:
        raise LabError(f"LAB_SEED: {error}") from None


def add_seed_option(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--seed",
        type=checked(seed),
        metavar="N",
        help=f"for a worst-case card and for scripts (default: $LAB_SEED, or {default})",
    )


def add_replay_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replay",
        type=checked(Replay.read),
        metavar="FILE",
        help="make the cards answer as those in this report of 'make test-hardware'",
    )


def add_logs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--logs",
        type=checked(output_folder),
        metavar="FOLDER",
        help="keep the logs and the guest's /out here, even after a success",
    )


def add_parameter_option(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--param",
        type=checked(check_parameter),
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"{meaning}; may be repeated",
    )
