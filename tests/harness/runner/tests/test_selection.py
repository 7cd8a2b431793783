# SPDX-License-Identifier: GPL-2.0
import pytest

from lab.errors import LabError
from lab.machine import Machine
from runner.selection import Place, Selection


def place(suite, name, machine):
    return Place(suite, name, (Machine(*machine.split("/")),), f"{name} {machine}")


PLACES = [
    Place("test", "model", title="model"),
    place("test", "ping", "stock/rs/sinai"),
    place("more", "ping", "debug/rs/sinai"),
    place("wide", "ping", "stock/c/arbel,lam"),
    place("arm64", "ping", "arm64/rs/sinai"),
    place("arm64", "barriers", "arm64/rs/"),
    place("worst-case", "ping", "stock/c/arbel,checksum,worst-case"),
]


def chosen(**options):
    return [PLACES.index(it) for it in Selection(**options).choose(PLACES)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1]),
        ({"suite": "more"}, [2]),
        ({"kernel": "debug"}, [2]),
        ({"driver": "rs"}, [1, 2]),
        ({"keywords": True}, [0, 1, 2]),
        ({"last_failed": True}, [0, 1, 2, 3, 4, 5, 6]),
        ({"names": ["p*"]}, [1, 2, 3]),
        ({"names": ["ping"], "card": "arbel"}, [3]),
        ({"names": ["ping"], "kernel": "arm64"}, [4]),
        ({"names": ["barriers"]}, [5]),
        ({"suite": "arm64"}, [4, 5]),
        ({"suite": "worst-case"}, [6]),
        ({"names": ["ping"], "card": "arbel,worst-case"}, [6]),
    ],
)
def test_what_is_chosen(options, expected):
    assert chosen(**options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["ping", "pong"]}, "no test named 'pong'; the closest: ping"),
        ({"names": ["ping", "model"], "driver": "rs"}, "no run of model"),
        ({"names": ["x"]}, "no test named 'x'; there are: barriers model ping"),
        ({"suite": "wider"}, "no suite 'wider'"),
        ({"card": "tavor"}, "select no test"),
    ],
)
def test_a_choice_of_nothing_is_refused(options, message):
    with pytest.raises(LabError, match=message):
        chosen(**options)
