# SPDX-License-Identifier: GPL-2.0
# IPoIB's unicast and multicast cross a switch.
# cards: sinai tavor
# switch: yes
# suite: wide
# timeout: 300
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh
# shellcheck source=tests/guest/switch.sh
. /src/tests/guest/switch.sh

GROUP=233.252.0.1
MGID=ff12:401b:ffff::9fc:1

# Whether the group's entry in the switch has the ports of both cards.
is_routed() {
	local mlid
	mlid=$(diag saquery --mgid "$MGID" MCMemberRecord | sed -n 's/^\s*mlid\.*//p' | sort -u)
	[[ $mlid ]] &&
		grep -Eiq "^$mlid +x x *$" <<<"$(diag ibroute --Multicast "$(switch_says .lid)")"
}

for mode in connected datagram; do
	ipoib_up "$mode"
	# IPoIB holds only three packets while it looks a path up, so the first ping is a short one.
	expect_ping 0 192.0.2.2
	expect_ping 0 -s 8000 -p 5aa5 192.0.2.2
	expect_ping 1 2001:db8::1
	before=$(switch_says '.ports[2].transmit_words')
	expect_intact 4
	expect_true "the words through the switch" \
		"$(switch_says '.ports[2].transmit_words') - $before > 1 << 20"
	[[ $mode == connected ]] || break
	disconnect_ipoib
	rmmod ib_ipoib
	ip -all netns delete
	modprobe ib_ipoib
done

# OpenSM answers a join before it programs the switch, and programs nothing for a single member.
# So the sender joins too.
on 0 socat -u "UDP4-RECV:5002,ip-add-membership=$GROUP:ib" /dev/null &
on 1 socat -u "UDP4-RECVFROM:5001,ip-add-membership=$GROUP:ib" - >/tmp/heard &
wait_for 30 "a listener" is_listening 1 5001
wait_for 60 "the group's route" is_routed
echo "to all members" | on 0 socat -u - "UDP4-SENDTO:$GROUP:5001,ip-multicast-if=192.0.2.1"
wait_for 30 "the datagram" test -s /tmp/heard
expect "what the group heard" "$(</tmp/heard)" "to all members"
expect "the damaged packets" "$(switch_says '[.ports[].receive_errors] | add')" 0
