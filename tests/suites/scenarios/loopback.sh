# SPDX-License-Identifier: GPL-2.0
# The rdma crate's loopback provider passes the kernel consumer's cases, and unloads under IPoIB.
# drivers: rs
# kernels: debug
# loopback: yes
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

try_case() {
	echo "$1" loop0 loop0 "${@:2}" 2>/dev/null >"$CONSUMER/run"
}

modprobe --all ib_consumer ib_ipoib
insmod /lab/ib_loopback.ko
device=/sys/class/infiniband/loop0
expect "the port's state" "$(<$device/ports/1/state)" "4: ACTIVE"

for qp in rc ud; do
	printf "%s qp=$qp\n" send unsignalled signal-all solicited notify idle-flags \
		long-lists full-queues single-wqe refused after-refusal flush-receives reuse
done | run_cases
run_cases <<END
write
read
atomic
fence
datagram-source
bad-local-key
retries
clean-slate
destroy-busy
END

expect "the QPs for management" "$(rdma resource show qp link loop0 | grep -c '[SG][MS]I' || true)" 0

# IPoIB fills its receive queue, and has it flushed when the device goes.
interface=$(ls $device/device/net)
expect_match "the output of ethtool" "$(ethtool -i "$interface")" '^bus-info: ib_loopback$'
ip link set "$interface" up
expect_match "the device's QPs" "$(rdma resource show qp link loop0)" 'type UD state RTS.*ib_ipoib'
forget_log
rmmod ib_loopback
[[ ! -e $device && ! -e /sys/class/net/$interface ]] || fail "the device has outlasted its module"
expect_not_logged 'leaked|timing out|[Ff]ailed'
