# SPDX-License-Identifier: GPL-2.0
"""Checks the driver's lock-free code under a weak memory model."""
