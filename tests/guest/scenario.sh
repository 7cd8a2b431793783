# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the scenarios share. CARD is 0 or 1, as the model counts them.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh
trap 'echo "FAIL: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

# --- Checks

# expect WHAT GOT WANTED
expect() {
	[[ $2 == "$3" ]] || fail "$1 is '$2', not '$3'"
}

# expect_true WHAT ARITHMETIC
expect_true() {
	(($2)) || fail "$1: $2 is false"
}

# expect_match WHAT TEXT REGEX
expect_match() {
	grep -Eq -- "$3" <<<"$2" || fail "nothing matches '$3' in $1:"$'\n'"$2"
}

# Makes the functions below forget what the kernel has logged so far.
forget_log() {
	dmesg --clear
}

is_logged() {
	grep -Eq -- "$1" <<<"$(dmesg)"
}

expect_logged() {
	expect_match "the kernel's log" "$(dmesg)" "$1"
}

expect_not_logged() {
	! is_logged "$1" || fail "the kernel logged: $(dmesg | grep -E -- "$1")"
}

# --- The cards, as the guest sees them

address_of() {
	local name=LAB_PCI$1
	echo "${!name}"
}

# sysfs_of CARD: the folder of its InfiniBand device.
sysfs_of() {
	device_at "$(address_of "$1")" || fail "card $1 has no InfiniBand device"
}

# port_says CARD FILE: a file of port 1 in sysfs.
port_says() {
	echo "$(<"$(sysfs_of "$1")/ports/1/$2")"
}

name_of() {
	local folder
	folder=$(sysfs_of "$1")
	echo "${folder##*/}"
}

lid_of() {
	echo $(($(port_says "$1" lid)))
}

is_registered() {
	device_at "$(address_of "$1")" >/dev/null
}

# The kind of the cards, without their options.
card_kind() {
	echo "${LAB_CARD%%,*}"
}

is_worst_case() {
	[[ ,$LAB_CARD, == *,worst-case,* ]]
}

is_tavor_family() {
	[[ $LAB_CARD == tavor* || $LAB_CARD == arbel-compat* ]]
}

# attribute_of CARD NAME: a number from ibv_devinfo.
attribute_of() {
	ibv_devinfo -v -d "$(name_of "$1")" | awk -v name="$2:" '$1 == name { print $2 }'
}

# withhold CARD...: keeps drivers off these cards until the script ends, to save their probes.
withhold() {
	local card
	for card; do
		echo none >"/sys/bus/pci/devices/$(address_of "$card")/driver_override"
	done
	trap 'offer 0 1' EXIT
}

offer() {
	local card
	for card; do
		echo >"/sys/bus/pci/devices/$(address_of "$card")/driver_override"
	done
}

# bind CARD: fails if the probe does.
bind() {
	address_of "$1" >"/sys/bus/pci/drivers/$LAB_MODULE/bind"
}

unbind() {
	address_of "$1" >"/sys/bus/pci/drivers/$LAB_MODULE/unbind"
}

# parameter NAME [VALUE]: prints or sets a module parameter.
parameter() {
	local file=/sys/module/$LAB_MODULE/parameters/$1
	if (($# == 2)); then echo "$2" >"$file"; else cat "$file"; fi
}

# irqs_of CARD: its lines of /proc/interrupts.
irqs_of() {
	grep -F "@pci:$(address_of "$1")" /proc/interrupts || true
}

# --- The cards, as the model sees them

# card_says CARD FILTER: part of the answer to "status", chosen by jq. It must exist.
card_says() {
	model status "$1" | jq --exit-status --raw-output "$2"
}

# limit_of CARD FIELD USUAL: a count that the card reports as a logarithm, and a worst case varies.
limit_of() {
	if is_worst_case; then echo $((1 << $(card_says "$1" ".limits.$2"))); else echo "$3"; fi
}

# expect_released CARD: neither the card nor the kernel holds anything for a driver.
expect_released() {
	local address held
	address=$(address_of "$1")
	[[ ! -e /sys/bus/pci/devices/$address/driver ]] || fail "card $1 is still bound"
	! is_registered "$1" || fail "card $1 is still registered"
	expect "card $1's interrupts" "$(irqs_of "$1")" ""
	expect "card $1's enable count" "$(<"/sys/bus/pci/devices/$address/enable")" 0
	expect "the claims on card $1's BARs" \
		"$(grep -A1 ": $address" /proc/iomem | grep ': ib_mthca' || true)" ""
	held=$(card_says "$1" '.objects + .pages | with_entries(select(.value != 0)) | tojson')
	expect "what card $1 still holds" "$held" "{}"
}

# --- The kernel verbs consumer

CONSUMER=/sys/kernel/debug/ib_consumer
consumer_failures=0

# try_case CASE [OPTION...]: runs a case from card $from (0 unless set) to the other card.
try_case() {
	local cards=("$LAB_PCI0" "$LAB_PCI1") ends
	[[ -d $CONSUMER ]] || modprobe ib_consumer
	ends=("/sys/bus/pci/devices/"{"${cards[${from:-0}]}","${cards[1 - ${from:-0}]}"}/infiniband/*)
	echo "$1" "${ends[@]##*/}" "${@:2}" 2>/dev/null >"$CONSUMER/run"
}

# run_case CASE [OPTION...]: the same, but a failure ends the script.
run_case() {
	try_case "$@" || fail "$*: $(<"$CONSUMER/result")"
}

# run_cases: runs the case on each line of input, and names all that fail.
run_cases() {
	local words
	while read -ra words; do
		if try_case "${words[@]}"; then
			echo "ok ${words[*]}"
		else
			echo "not ok ${words[*]}: $(<"$CONSUMER/result")"
			consumer_failures=$((consumer_failures + 1))
		fi
	done
	((consumer_failures == 0)) || fail "$consumer_failures consumer cases failed"
}

# --- IPoIB

# interface_of CARD [PORT]
interface_of() {
	local interface
	find_interface "$(address_of "$1")" "${2:-1}" || fail "card $1 has no interface on port ${2:-1}"
	echo "$interface"
}

# on CARD COMMAND...: runs a command in the card's network namespace.
on() {
	ip netns exec "card$1" "${@:2}"
}

has_carrier() {
	[[ $(ip -n "card$1" link show ib) == *LOWER_UP* ]]
}

# ipoib_attach CARD datagram|connected [PORT]: makes the card's interface "ib" in its namespace,
# with the addresses 192.0.2.1 and 2001:db8::1 on card 0, and those that end in 2 on card 1.
# A kernel without IPv6 gets only the first.
ipoib_attach() {
	local mtu=2044 interface
	[[ $2 == datagram ]] || mtu=65520
	interface=$(interface_of "$1" "${3:-1}")
	# Asked through netlink, IPoIB lets go of the RTNL and may fail to take it back.
	echo "$2" >"/sys/class/net/$interface/mode"
	ip link set "$interface" netns "card$1" name ib
	ip -n "card$1" -batch - <<-END
		link set ib mtu $mtu up
		address add 192.0.2.$(($1 + 1))/24 dev ib
	END
	[[ ! -d /proc/sys/net/ipv6 ]] || ip -n "card$1" address add "2001:db8::$(($1 + 1))/64" dev ib nodad
}

# ipoib_up datagram|connected [PORT]: gives each card a namespace with such an interface.
ipoib_up() {
	local card
	for card in 0 1; do
		ip netns add "card$card"
		ipoib_attach "$card" "$@"
	done
	for card in 0 1; do
		wait_for 60 "a carrier on card $card" has_carrier "$card"
	done
}

# expect_ping CARD ARGUMENT...: a request gets an intact reply. There is only one, because ping
# waits for later ones no longer than twice the first one's time.
expect_ping() {
	local output
	output=$(on "$1" ping -c 1 -W 30 "${@:2}") || true
	expect_match "the output of ping ${*:2}" "$output" ' 1 received, 0% packet loss'
	[[ $output != *wrong* ]] || fail "ping saw wrong data: $output"
}

is_listening() {
	[[ -n $(on "$1" ss -Hltun "sport = $2") ]]
}

# stream MIB: so many MiB of numbered noise, the same each time.
stream() {
	local index
	[[ -e /tmp/noise ]] || head -c $((4 * 1024 * 1024 - 8)) /dev/urandom >/tmp/noise
	for ((index = 0; index < $1 / 4; index++)); do
		printf '%08d' "$index"
		cat /tmp/noise
	done
}

# expect_intact MIB: so many MiB cross by TCP in each direction, and their checksums match.
expect_intact() {
	local sent receiver listener
	(($1 > 0 && $1 % 4 == 0)) || fail "$1 MiB is not a positive multiple of 4"
	sent=$(stream "$1" | md5sum)
	for receiver in 1 0; do
		on "$receiver" socat -b 262144 -u TCP-LISTEN:5001,reuseaddr - | md5sum >/tmp/received &
		listener=$!
		wait_for 30 "a listener" is_listening "$receiver" 5001
		stream "$1" | on $((1 - receiver)) socat -b 262144 -u - "TCP:192.0.2.$((receiver + 1)):5001"
		wait "$listener"
		expect "the checksum at card $receiver" "$(</tmp/received)" "$sent"
		# TCP would hide damage by sending again.
		expect_match "card $receiver's counters" "$(on "$receiver" nstat -asz TcpInCsumErrors)" \
			'^TcpInCsumErrors +0 '
		echo "$1 MiB to card $receiver: ${sent%% *}"
	done
}
