# SPDX-License-Identifier: GPL-2.0
# The core's clients come and go, or fail to start, under a running card and a recovering one.
# drivers: rs
# kernels: debug
# suite: wide
# wide: debug/tavor stock/sinai stock/sinai/c
# tables: small
# timeout: 180
# shellcheck source=tests/guest/faults/host.sh
. /src/tests/guest/faults/host.sh

# Each comes before those that it needs.
CLIENTS=(ib_srp ib_srpt ib_ipoib rdma_ucm rdma_cm ib_cm ib_uverbs)

swap_clients() {
	case $1 in
	leaving) meddle rmmod "${CLIENTS[@]}" ;;
	absent) meddle modprobe --all "${CLIENTS[@]}" ;;
	arriving) fail_add ;;
	esac
}

# The port becomes ACTIVE while the add waits, and goes down as it fails.
fail_add() {
	activate
	wait_for 60 "a port event" gate_says 'port_events=[1-9]'
	model cable down &
	gate fail-add
	wait $!
	wait_for 60 "the add to fail" gate_says failed_adds=1
	model cable up
}

expect_working() {
	sweep_subnet
	[[ $LAB_DRIVER == c ]] || expect_trap_forwarded
	run_case send
	ibv_devinfo -d "$(name_of 1)" >/dev/null
	expect_match "card 1's answer" "$(smpquery --Ca "$(name_of 1)" --Direct nodeinfo 0,1)" '^Guid'
	ipoib_up datagram
	expect_ping 0 192.0.2.2
}

modprobe --all ib_srp ib_srpt
stop_sm
rmmod "${CLIENTS[@]}" ib_umad
modprobe --all ib_umad "${CLIENTS[@]}" ib_consumer
start_sm
if [[ $LAB_DRIVER == c ]]; then
	unbind 1
	gate stall-add
	bind 1 &
	binding=$!
	wait_for 60 "the registration" gate_says adding=1
	fail_add
	wait "$binding"
else
	recover_in_steps swap_clients
	declare_recovered
fi
expect_working
rmmod ib_srpt
