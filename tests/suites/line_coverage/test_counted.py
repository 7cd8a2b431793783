# SPDX-License-Identifier: GPL-2.0
"""The scenarios of the suite `coverage`. Its run of KUnit is with the others of KUnit."""

from collections.abc import Callable

import pytest

from runner.guests import as_parameter

from . import runs


@pytest.mark.parametrize("case", list(map(as_parameter, runs.cases())))
def test_scenario(play: Callable[[], None]) -> None:
    play()
