# SPDX-License-Identifier: GPL-2.0
# Ten loads and unloads leave nothing in the kernel or on the cards.
# drivers: rs
# kernels: debug
# suite: wide
# wide: stock/sinai/c
# tables: small
# start: unloaded
# timeout: 200
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

read -ra small <<<"$LAB_PARAMS"
for cycle in {1..10}; do
	# The default tables are slow to set up under the debug kernel's checks.
	if ((cycle < 10)); then load_driver "${small[@]}"; else load_driver; fi
	expect "cycle $cycle's devices" "$(name_of 0) $(name_of 1)" "mthca0 mthca1"
	# The last cycle also unloads from under a subnet and its traffic.
	if ((cycle == 10)); then
		start_sm
		wait_active
		modprobe ib_ipoib
		ipoib_up datagram
		expect_ping 0 192.0.2.2
	fi
	unload_driver
	expect_released 0
	expect_released 1
done
