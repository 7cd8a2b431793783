# SPDX-License-Identifier: GPL-2.0
"""Shows from the module's object code that the data path and the interrupts cannot panic."""
