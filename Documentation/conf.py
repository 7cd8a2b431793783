# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings, for `make docs`."""

project = "ib_mthca_rs"
html_title = project
html_show_copyright = False
highlight_language = "none"
# It would turn the two hyphens of an option into a dash.
smartquotes = False
