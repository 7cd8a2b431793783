# SPDX-License-Identifier: GPL-2.0
# OpenSM's own test of the subnet administrator, from the card that OpenSM is not on.
# cards: sinai arbel arbel-compat tavor
# suite: conformance
# timeout: 300
# shellcheck source=tests/guest/conformance/programs.sh
. /src/tests/guest/conformance/programs.sh

guid=$(ibstat --port_list "$(name_of 1)" | sed -n 1p)
# It takes an inventory and validates it, and tests event forwarding, multicast groups and service
# records. The other flows need a switch, or are a flood that is too long for an emulator.
# Validation sends queries that must go unanswered, and waits out the time-out for each.
for flow in c v e m s; do
	osmtest --guid "$guid" --flow "$flow" --max_lid 8 --inventory /tmp/inventory -t 1000 \
		--log_file "/out/osmtest-$flow.log" >/tmp/client 2>&1 || fail_pair "flow $flow failed"
	expect_output client '^OSMTEST: TEST ".*" PASS'
done
expect "the nodes in the inventory" "$(grep -c '^DEFINE_NODE' /tmp/inventory)" 2
