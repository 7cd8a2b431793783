# SPDX-License-Identifier: GPL-2.0
# Kernel verbs: every query, the errno of bad requests, and multicast.
# cards: sinai tavor
# wide: stock/tavor,hidden-ddr debug/sinai/rs
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

run_cases <<END
query-port
query-qp qp=rc
query-qp qp=uc
query-qp qp=ud
bad-creates
bad-modifies
multicast
multicast-full
END

# An address vector in the card's memory cannot be queried. ib_mthca means to say so, but follows
# a null pointer first.
if ! is_tavor_family || [[ $LAB_CARD == *hidden-ddr* ]]; then
	run_case query-ah
elif [[ $LAB_DRIVER != c ]]; then
	! try_case query-ah || fail "an address vector in the card's memory was queried"
	expect_match "the consumer's report" "$(<"$CONSUMER/result")" 'rdma_query_ah.* is -38 '
fi
