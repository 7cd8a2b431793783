# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the witnesses' scripts share.
# shellcheck source=tests/guest/conformance/programs.sh
. /src/tests/guest/conformance/programs.sh

# is_led_by CARD LID: whether the card's port has its subnet manager there, and gets answers.
# A query that gave up early would only lengthen the queue of a busy subnet manager.
is_led_by() {
	(($(port_says "$1" sm_lid) == $2)) &&
		[[ $(saquery --timeout 20000 --Ca "$(name_of "$1")" --src-to-dst "$2:$2" 2>&1) == *PathRecord* ]]
}

# attach datagram|connected: on one of two hosts, gives IPoIB its mode and addresses. Both of
# scenario.sh's namespaces become names for the host's own, so that its helpers work on either.
attach() {
	local interface
	[[ -e /run/netns/card0 ]] || printf 'netns attach card%d 1\n' 0 1 | ip -batch -
	interface=$(interface_of 0)
	ip link set "$interface" down
	ip address flush dev "$interface"
	ipoib_attach "$LAB_HOST" "$1"
	wait_for 60 "a carrier" has_carrier 0
}
