# SPDX-License-Identifier: GPL-2.0
"""The lab's launcher and test runner. They run in the root that scripts/lab enters."""
