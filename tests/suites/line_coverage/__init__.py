# SPDX-License-Identifier: GPL-2.0
"""Measures which lines of the driver and of `rdma` the tests run."""
