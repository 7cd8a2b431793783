# SPDX-License-Identifier: GPL-2.0
# With debug_level, a probe logs all of the card's limits, which are too many for one line.
# drivers: rs
# start: unloaded
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

withhold 1
forget_log
load_driver debug_level=1
expect_logged 'limits: log_max_srq_size=0x'
expect_logged 'limits: (.* )?max_icm_size=0x[0-9a-f]+$'
