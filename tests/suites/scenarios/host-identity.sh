# SPDX-License-Identifier: GPL-2.0
# A card that comes back has its name, its namespace and its node description.
# drivers: rs
# suite: more
# wide: debug/sinai debug/tavor
# tables: small
# timeout: 180
# shellcheck source=tests/guest/faults/host.sh
. /src/tests/guest/faults/host.sh

DESCRIPTION="the card in the box"

expect_same_card() {
	expect "the device's name" "${2##*/}" boxed
	expect "the description" "$("$1" cat "$2/node_desc")" "$DESCRIPTION"
	wait_for 60 "a link" has_link
	expect_match "the description that its peer sees" \
		"$(smpquery --Ca "$(name_of 0)" --Direct nodedesc 0,1)" "\.$DESCRIPTION$"
}

stay_hidden() {
	! is_registered 1 || fail "the host sees card 1 while it is $1"
	[[ $1 != arriving ]] || expect_in_box
}

lose_box() {
	[[ $1 != absent ]] || ip netns delete box
}

rmmod ib_ipoib
set_mode exclusive
rdma dev set "$(name_of 1)" name boxed
echo -n "$DESCRIPTION" >"$(sysfs_of 1)/node_desc"
move_into_box

echo "in its namespace"
recover_in_steps stay_hidden
expect_in_box
expect_same_card in_box "$(box_device)"

echo "after its namespace has gone"
recover_in_steps lose_box
await_home
expect_same_card command "$(sysfs_of 1)"
expect_trap_forwarded
declare_recovered
