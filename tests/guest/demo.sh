# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# `make demo`: IPoIB between two network namespaces, each with one card, so that every packet
# has to cross the cable.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

declare -A pci=([left]=$LAB_PCI0 [right]=$LAB_PCI1) address=([left]=192.0.2.1 [right]=192.0.2.2)
declare -A mtu=([datagram]=2044 [connected]=65520) device interface
SIDES=(left right)
IP_AND_ICMP_HEADERS=28
summary=()

first_port_interface() {
	local net
	for net in "/sys/bus/pci/devices/$1/net/"*; do
		if [[ $(<"$net/dev_port") == 0 ]]; then
			echo "${net##*/}"
			return
		fi
	done
	fail "the card at $1 has no IPoIB interface"
}

has_carrier() {
	[[ $(ip -n "$1" link show "${interface[$1]}") == *LOWER_UP* ]]
}

is_listening() {
	[[ $(ss -N right -Hltn) ]]
}

measure() {
	local mode=$1 side rate time
	for side in "${SIDES[@]}"; do
		ip -n "$side" link set "${interface[$side]}" down
		ip -n "$side" link set "${interface[$side]}" type ipoib mode "$mode"
		ip -n "$side" link set "${interface[$side]}" mtu "${mtu[$mode]}" up
	done
	for side in "${SIDES[@]}"; do
		wait_for 60 "the $side card to join the broadcast group" has_carrier "$side"
	done

	echo "== $mode mode, MTU ${mtu[$mode]}"
	# One at a time, because IPoIB holds only three packets while it finds a path and connects.
	for _ in {1..5}; do
		ip netns exec left ping -c 1 -W 30 -M "do" -s $((mtu[$mode] - IP_AND_ICMP_HEADERS)) \
			"${address[right]}" | grep "bytes from" || fail "a ping was not answered"
	done >/tmp/pings
	cat /tmp/pings
	time=$(sed 's/.*time=//' /tmp/pings | sort -g | sed -n 1p)

	ip netns exec right iperf3 --server --one-off >/dev/null &
	wait_for 30 "iperf3 to listen" is_listening
	ip netns exec left iperf3 --client "${address[right]}" --time 3 --format m | tee /tmp/iperf3
	wait $!
	rate=$(awk '$NF == "receiver" && $(NF - 2) > 0 { print $(NF - 2) }' /tmp/iperf3)
	[[ $rate ]] || fail "iperf3 carried no data"
	echo
	summary+=("$(printf '%-9s  MTU %5d  ping 5/5, best %s  iperf3 %s Mbit/s' \
		"$mode" "${mtu[$mode]}" "$time" "$rate")")
}

# row TITLE FILE: one of port 1's files in sysfs, for both cards.
row() {
	printf '%-18s %12s %12s\n' "$1" "$(<"${device[left]}/ports/1/$2")" \
		"$(<"${device[right]}/ports/1/$2")"
}

for side in "${SIDES[@]}"; do
	device[$side]=$(device_at "${pci[$side]}")
	interface[$side]=$(first_port_interface "${pci[$side]}")
	ip netns add "$side"
	ip link set "${interface[$side]}" netns "$side"
	ip -n "$side" address add "${address[$side]}/24" dev "${interface[$side]}"
done
measure datagram
measure connected

echo "== Summary"
echo "Linux $(uname -r), two $LAB_CARD cards, firmware $(<"${device[left]}/fw_ver")"
for side in "${SIDES[@]}"; do
	driver=$(readlink "/sys/bus/pci/devices/${pci[$side]}/driver/module")
	echo "${device[$side]##*/}: ${driver##*/}, $(<"${device[$side]}/ports/1/rate")"
done
printf '%s\n' "${summary[@]}"
printf '%-18s %12s %12s\n' "port 1" "${device[left]##*/}" "${device[right]##*/}"
row state state
for counter in port_{xmit,rcv}_{packets,data} port_rcv_errors port_xmit_discards; do
	row "$counter" "counters/$counter"
done
echo "Data counters are in units of 4 bytes. The speeds are the emulator's, not a card's."
