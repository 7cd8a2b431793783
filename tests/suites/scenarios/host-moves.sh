# SPDX-License-Identifier: GPL-2.0
# A device moves between network namespaces, and works wherever it is.
# drivers: rs
# suite: more
# wide: debug/sinai debug/tavor
# tables: small
# timeout: 180
# shellcheck source=tests/guest/faults/host.sh
. /src/tests/guest/faults/host.sh

name=$(name_of 1)
set_mode exclusive
modprobe ib_consumer

echo "by request, from under a process and a kernel consumer"
run_case completions count=2
keep devices keep-devices 1
move_into_box
release devices
expect_trap_forwarded
expect_match "the statistics" "$(in_box rdma statistic show link "$name/1")" ' commands [1-9]'
expect_match "the QPs" "$(in_box rdma resource show qp -dd)" ' drv_qpn '

echo "by the end of its namespace"
ip netns delete box
await_home
expect "the device's name" "$(name_of 1)" "$name"
expect_trap_forwarded
run_case send qp=ud
ipoib_up datagram
expect_ping 0 192.0.2.2
health_is 1 running 0
