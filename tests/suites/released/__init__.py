# SPDX-License-Identifier: GPL-2.0
"""The test that the rdma crate still serves the driver of the last release."""
