# SPDX-License-Identifier: GPL-2.0
"""The command line of scripts/lab."""

import argparse
import os
import signal
import sys

from bench import figures, suite
from bench.groups import GROUPS
from lab import paths
from lab.build import say
from lab.errors import LabError, Status

from . import guests, testing
from .options import Parser, add_logs_option, add_parameter_option


def add_bench_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("groups", nargs="*", choices=GROUPS, metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    add("--driver", choices=figures.DRIVERS, help="only with this driver")
    add("--card", choices=suite.CARDS, help="only on this card")
    add("--kernel", choices=suite.KERNELS, default="stock", help="(default: stock)")
    add_parameter_option(parser, "a parameter of ib_mthca_rs")
    add_logs_option(parser)


def make_parser() -> Parser:
    parser = Parser(
        prog="scripts/lab",
        description="Runs the driver in QEMU against modelled cards.",
        epilog="See Documentation/lab.rst.",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    guests.add_run_options(commands.add_parser("run", help="run a bash script in a guest"))
    guests.add_guest_options(commands.add_parser("shell", help="open a shell in a guest"))

    testing.add_options(commands.add_parser("test", help="run tests"))
    add_bench_options(commands.add_parser("bench", help="count the work of both drivers"))

    execute = commands.add_parser("exec", help="run a command in the build root")
    execute.add_argument("program", metavar="COMMAND")
    execute.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGUMENT")
    return parser


def dispatch(options: argparse.Namespace) -> int:
    match options.command:
        case "run":
            return guests.run(options)
        case "shell":
            return guests.shell(options)
        case "test":
            return testing.run(options)
        case "bench":
            plan = suite.Plan(
                kernel=options.kernel,
                groups=options.groups or list(GROUPS),
                cards=[options.card] if options.card else suite.CARDS,
                drivers=[options.driver] if options.driver else figures.DRIVERS,
                parameters=options.param,
            )
            return suite.run(plan, options.logs)
        case _:
            os.chdir(paths.from_host("."))
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            try:
                os.execvp(options.program, [options.program, *options.arguments])
            except OSError as error:
                raise LabError(f"{options.program}: {error.strerror}") from None


def main() -> int:
    try:
        return dispatch(make_parser().parse_args())
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (LabError, OSError) as error:
        say(str(error))
        return Status.SETUP


if __name__ == "__main__":
    sys.exit(main())
