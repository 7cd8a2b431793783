# SPDX-License-Identifier: GPL-2.0
# The second port carries verbs and IPoIB, and a connection can migrate to it.
# cards: arbel
# wide: stock/tavor
# worst-case: arbel arbel-compat tavor
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

sent() {
	cat "$(sysfs_of 0)/ports/$1/counters/port_xmit_data"
}

start_sm 2
wait_active 2
first=$(sent 1)
second=$(sent 2)
run_cases <<END
send port=2
send qp=ud port=2
read port=2
datagram-source port=2
multicast port=2
query-port port=2
query-qp port=2
END
# The counters are in words, and the first case alone sends six messages of 64 KiB.
expect_true "words sent on port 2" "$(sent 2) - $second > 6 * 16384"
expect_true "words sent on port 1" "$(sent 1) - $first < 16384"

run_case migrate alt=2
run_case migrate port=2 alt=1
ipoib_up datagram 2
expect_ping 0 192.0.2.2
