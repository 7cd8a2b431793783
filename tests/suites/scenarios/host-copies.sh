# SPDX-License-Identifier: GPL-2.0
# In shared mode, each namespace has a copy of a device, which follows renames and recoveries.
# drivers: rs
# kernels: debug
# suite: wide
# wide: debug/tavor stock/sinai stock/sinai/c
# tables: small
# timeout: 180
# shellcheck source=tests/guest/faults/host.sh
. /src/tests/guest/faults/host.sh

# contents_of NAMESPACE: all that a copy of card 1 has to say, with the first entry of each table.
contents_of() {
	# shellcheck disable=SC2016 # For the inner shell.
	ip netns exec "$1" sh -c 'cd /sys/bus/pci/devices/$0/infiniband/* && pwd && '"$LIST" "$LAB_PCI1"
}

expect_copied() {
	local original namespace
	activate
	original=$(cd "$(sysfs_of 1)" && pwd && sh -c "$LIST")
	for namespace; do
		expect "the copy in $namespace" "$(contents_of "$namespace")" "$original"
	done
}

# The old device still answers requests by its index.
ask_and_rename() {
	late_rdma statistics
	expect_match "the statistics" "$(</tmp/statistics.out)" ' fatal_errors 1 '
	late_rdma resources
	expect_match "the resources" "$(</tmp/resources.out)" ' drv_cqn '
	late_rdma rename
}

read_copies() {
	# The card cannot answer all of it.
	contents_of early >/dev/null 2>&1 || true
	rdma statistic show >/dev/null
	rdma resource show cq -dd >/dev/null
	rdma resource show qp -dd >/dev/null
}

use_copies() {
	[[ $1 != leaving ]] || ask_and_rename
	meddle read_copies
	meddle ip netns add "$1"
	[[ $1 == arriving ]] || return 0
	meddle ip netns delete leaving
	# It has the name that it was given while it was leaving.
	meddle rdma dev set second name third
}

LIST='grep "" node_* sys_image_guid fw_ver hw_rev hca_type board_id \
	ports/1/state ports/1/phys_state ports/1/*lid* ports/1/sm_sl ports/1/rate ports/1/cap_mask \
	ports/1/link_layer ports/1/gids/0 ports/1/pkeys/0'

name=$(name_of 1)
rmmod ib_ipoib
ip netns add early
expect_copied early
rdma dev set "$name" name first
expect "the device's name" "$(name_of 1)" first
expect_copied early
! rdma dev set first name "$(name_of 0)" 2>/dev/null || fail "two devices have one name"

if [[ $LAB_DRIVER == c ]]; then
	rdma dev set first name "$name"
	exit
fi

echo "during a recovery"
prepare_rdma statistics "statistic show link first/1"
prepare_rdma resources "resource show cq dev first"
prepare_rdma rename "dev set first name second"
recover_in_steps use_copies
expect "the device's name" "$(name_of 1)" third
expect_copied early absent arriving
declare_recovered
