# SPDX-License-Identifier: GPL-2.0
# Open files, mappings, a core dump and trace events outlive a recovery, an unbind and the module.
# drivers: rs
# kernels: debug
# suite: wide
# wide: debug/tavor stock/sinai stock/sinai/c
# tables: small
# timeout: 180
# shellcheck source=tests/guest/faults/host.sh
. /src/tests/guest/faults/host.sh

DUMP=/sys/bus/pci/devices/$LAB_PCI1/devcoredump
EVENTS=$TRACING/events/mthca

# keep_all CARD: ib_mthca waits for those who have its character devices open.
keep_all() {
	local device port
	device=$(sysfs_of "$1") port=$device/ports/1
	keep sysfs keep-files "$1" "$device"/{node_*,sys_image_guid,fw_ver,hw_rev,hca_type,board_id} \
		"$port"/{state,lid,rate,cap_mask,gids/0,pkeys/0,counters/port_{rcv,xmit}_data} \
		"$device"/device/infiniband_{verbs/*/{ibdev,abi_version},mad/*/ibdev} \
		"/sys/module/$LAB_MODULE"/parameters/*
	[[ $LAB_DRIVER == rs ]] || return 0
	keep counters keep-files "$1" "$port"/hw_counters/*
	keep debugfs keep-files "$1" "/sys/kernel/debug/$LAB_MODULE/$(address_of "$1")"/*
	keep tracefs keep-files "$1" "$EVENTS"/mthca_{command,mad}/{format,enable,filter}
	keep devices keep-devices "$1"
}

release_all() {
	local name
	for name in "${!keepers[@]}"; do
		release "$name"
	done
}

# A refusal is right too, if closing the files ends it.
remove_module() {
	local name
	for name in debugfs tracefs counters sysfs; do
		! rmmod "$LAB_MODULE" || return 0
		[[ ! ${keepers[$name]-} ]] || release "$name"
	done
	rmmod "$LAB_MODULE"
}

quieten
if [[ $LAB_DRIVER == rs ]]; then
	echo "a recovery"
	[[ ! -e $DUMP ]] || echo 1 >"$DUMP/data"
	wait_for 10 "an old dump to go" test ! -e "$DUMP"
	: >"$TRACING/trace"
	echo 1 >"$EVENTS/enable"
	keep_all 1
	break_card 1 1 event
	release_all
	declare_recovered
	exec {dump}<"$DUMP/data" {pipe}<"$TRACING/trace_pipe"
	read -rn 4 -u "$dump" dump_start
	read -rn 4 -u "$pipe"
fi

echo "an unbind"
keep_all 1
unbind 1
release_all
expect_released 1
if [[ $LAB_DRIVER == rs ]]; then
	grep -q "mthca_command: dev=$LAB_PCI1 name=CLOSE_HCA " "$TRACING/trace"
fi

echo "the module's removal"
keep_all 0
# The poll for errors is queued now, and so perhaps are the handlers of these.
model trap 0 1
model cable down
remove_module
release_all
expect_released 0
[[ $LAB_DRIVER == rs ]] || exit 0

# The formats of the events have gone, so the kernel must have dropped what was unread.
expect "the events in the buffer" "$(grep -vc '^#' "$TRACING/trace" || true)" 0
dd iflag=nonblock status=none <&"$pipe" >/dev/null 2>&1 || true
expect "the dump that was open" "$dump_start$(cat <&"$dump")" "$(<"$DUMP/data")"
expect_match "the dump" "$(<"$DUMP/data")" "^device: $LAB_PCI1$"
echo 1 >"$DUMP/data"
wait_for 10 "the dump to go" test ! -e "$DUMP"
exec {dump}<&- {pipe}<&-
# A timer that was left behind would fire within this time.
sleep $((POLL_SECONDS + 1))
