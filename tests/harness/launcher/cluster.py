# SPDX-License-Identifier: GPL-2.0
"""The options that give each card a host of its own, and say what lies between the cards."""

import argparse
from collections.abc import Sequence

from lab.errors import LabError
from lab.machine import MOST_HOSTS, check_card
from lab.topology import Host, Topology

from .options import checked

ON_ONE_CABLE = 2


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--hosts",
        type=int,
        choices=range(1, MOST_HOSTS + 1),
        metavar="N",
        help=f"1, the default, has both cards; 2 to {MOST_HOSTS} have one each, and more than 2 "
        "need --switch",
    )
    add("--switch", action="store_true", help="put a switch between the cards")
    add("--topology", metavar="FILE", help="boot the hosts, switches and cables of this YAML file")
    add(
        "--peer-card",
        type=checked(check_card),
        metavar="KIND[,OPTION...]",
        help="the card of the odd hosts (default: as --card)",
    )
    add("--peer-driver", choices=("rs", "c"), help="their driver (default: as --driver)")


def describe(options: argparse.Namespace) -> tuple[Sequence[Host], tuple[str, ...]]:
    """The guests, and the model's options for a topology. A single guest has two cards."""
    own, peer = ("c", "rs") if options.driver == "mixed" else (options.driver, options.driver)
    even = Host(options.card, own)
    odd = Host(options.peer_card or options.card, options.peer_driver or peer)
    hosts = [odd if n % 2 else even for n in range(MOST_HOSTS)]
    if options.topology is not None:
        if options.hosts or options.switch:
            raise LabError("--topology takes the place of --hosts and --switch")
        topology = Topology.read(options.topology, hosts)
        return topology.hosts, topology.wiring()
    match options.hosts:
        case None | 1:
            if options.peer_card or options.peer_driver:
                raise LabError("--peer-card and --peer-driver need --hosts 2 or more")
            return [Host(options.card, options.driver)], ()
        case count if count > ON_ONE_CABLE and not options.switch:
            raise LabError(f"--hosts {count} needs --switch, since a cable joins only two")
        case count:
            return hosts[:count], ()
