# SPDX-License-Identifier: GPL-2.0
# 256 MiB cross in each direction with matching checksums. Worst-case cards are slower, and get 64.
# cards: sinai
# suite: wide
# timeout: 600
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

ipoib_up connected
if is_worst_case; then expect_intact 64; else expect_intact 256; fi
