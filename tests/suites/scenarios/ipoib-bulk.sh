# SPDX-License-Identifier: GPL-2.0
# 256 MiB cross in each direction with matching checksums.
# cards: sinai
# suite: wide
# timeout: 600
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

ipoib_up connected
expect_intact 256
