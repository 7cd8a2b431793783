# SPDX-License-Identifier: GPL-2.0
# Tavor completes the first sends of a list while the rest are being posted, and none is lost.
# cards: tavor
# worst-case: arbel-compat tavor
# tables: small
# suite: more
# shellcheck source=tests/guest/diagnosis.sh
. /src/tests/guest/diagnosis.sh

# A stack trace for each request makes a list last long enough for the poller to get a turn.
if [[ $LAB_DRIVER == rs ]]; then
	echo stacktrace >"$TRACING/events/mthca/mthca_post_send/trigger"
	trap 'echo "!stacktrace" >"$TRACING/events/mthca/mthca_post_send/trigger"' EXIT
fi

model fault 0 liberty early-links
printf '%s\n' "long-lists qp=rc" "long-lists qp=ud" polled-lists | run_cases
expect_struck 0
