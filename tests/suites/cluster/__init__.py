# SPDX-License-Identifier: GPL-2.0
"""Tests on a cluster of hosts: stock programs, and what happens to a subnet."""
