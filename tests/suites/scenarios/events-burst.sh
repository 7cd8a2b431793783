# SPDX-License-Identifier: GPL-2.0
# 4,000 QPs lose their peer together, as when a node of a job dies. No event is lost.
# drivers: rs
# suite: wide
# wide: stock/tavor
# timeout: 240
# shellcheck source=tests/guest/diagnosis.sh
. /src/tests/guest/diagnosis.sh

overruns=$(counter 1 eq_overruns)
/lab/faults lose-peers 1 4000
expect "the count of overruns" "$(counter 1 eq_overruns)" "$overruns"
