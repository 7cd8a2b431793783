# SPDX-License-Identifier: GPL-2.0
# A switch's port stops the packets of a partition that its table lacks, in both directions.
# switch: yes
# suite: wide
# timeout: 300
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh
# shellcheck source=tests/guest/switch.sh
. /src/tests/guest/switch.sh

# set_pkeys P_KEY...: on the switch's port to card 0.
set_pkeys() {
	python3 /src/tests/guest/set_switch_pkeys.py "$(name_of 0)" "$(switch_says .lid)" 1 "$@"
}

has_child_carrier() {
	[[ $(ip -n "card$1" link show child) == *LOWER_UP* ]]
}

# expect_stopped CARD COUNTER: its ping in the second partition gets no further than the switch.
expect_stopped() {
	diag perfquery --Reset_only "$(switch_says .lid)" 1
	! on "$1" ping -c 1 -W 2 "192.0.2.$((130 - $1))" || fail "card $1's ping has passed"
	expect_true "$2" "$(switch_counter 1 "$2") > 0"
}

mkdir -p /etc/opensm
trap 'rm /etc/opensm/partitions.conf' EXIT
printf '%s, ipoib: ALL=full;\n' Default=0x7fff Second=0x0123 >/etc/opensm/partitions.conf
manage_anew
for direction in Inb Outb; do
	expect "PartEnforce$direction" "$(field_of "PartEnforce$direction" smpquery -D portinfo 0,1 1)" 1
done
expect_match "the port's P_Keys" "$(diag smpquery -D pkeys 0,1 1)" '0: 0xffff 0x8123 0x0000'

ipoib_up datagram
for card in 0 1; do
	ip -n "card$card" -batch - <<-END
		link add link ib name child type ipoib pkey 0x8123
		link set child up
		address add 192.0.2.$((129 + card))/25 dev child
	END
	wait_for 60 "a carrier in card $card's second partition" has_child_carrier "$card"
done
expect_ping 0 192.0.2.2
expect_ping 0 192.0.2.130

stop_sm
set_pkeys 0xffff
expect_stopped 0 PortRcvConstraintErrors
expect_stopped 1 PortXmitConstraintErrors
expect_ping 0 192.0.2.2
set_pkeys 0xffff 0x8123
expect_ping 0 192.0.2.130
