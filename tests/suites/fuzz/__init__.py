# SPDX-License-Identifier: GPL-2.0
"""Has libFuzzer choose the input of the driver's property tests."""
