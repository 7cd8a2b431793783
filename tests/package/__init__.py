# SPDX-License-Identifier: GPL-2.0
"""The test of the Debian package. tests/package/run drives it."""
