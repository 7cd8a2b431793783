# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What makes a guest one of a cluster's hosts. lib.sh sources this.

# address_of_host HOST
address_of_host() {
	echo "192.0.2.$(($1 + 1))"
}

# Gives the guest its name, and tells it those of the others.
name_hosts() {
	local host
	echo "host$LAB_HOST" >/proc/sys/kernel/hostname
	for ((host = 0; host < LAB_HOSTS; host++)); do
		echo "$(address_of_host "$host") host$host" >>/etc/hosts
		echo "host$host" >>/run/lab/hostfile
	done
}

# Lets root in without a password: only the cluster's own hosts are on the network.
start_remote_shell() {
	[[ ! -e /run/sshd ]] || return 0
	mkdir -p /run/sshd /root/.ssh
	# The packages of the arm64 root have not been configured, so it lacks this file and this user.
	touch /etc/shadow
	grep -q ^sshd: /etc/passwd || echo sshd:x:990:65534::/run/sshd:/usr/sbin/nologin >>/etc/passwd
	sed -i 's/^root:[^:]*/root:/' /etc/passwd /etc/shadow
	ssh-keygen -q -t ed25519 -N '' -f /run/lab/host-key
	env | grep -E '^(LAB_|LC_|PATH=)' >/root/.ssh/environment
	install -m 600 /src/tests/guest/ssh/client.conf /root/.ssh/config
	(
		join_group sshd
		cd /
		/usr/sbin/sshd -f /src/tests/guest/ssh/server.conf -E /var/log/lab/sshd.log
	) </dev/null >/dev/null 2>&1 || fail "sshd did not start: $(</var/log/lab/sshd.log)"
}

has_joined_broadcast() {
	[[ $(<"/sys/class/net/$1/carrier") == 1 ]]
}

# Prints the bytes that the card has sent for others than IPoIB, by its ports' counters, and those
# that IPoIB has sent.
bytes_sent() {
	local file all=0 ipoib=0
	for file in "$(device_at "$LAB_PCI0")"/ports/*/counters/port_xmit_data; do
		all=$((all + 4 * $(<"$file")))
	done
	for file in "/sys/bus/pci/devices/$LAB_PCI0"/net/*/statistics/tx_bytes; do
		ipoib=$((ipoib + $(<"$file")))
	done
	echo $((all - ipoib)) "$ipoib"
}

# Gives the card the host's name.
describe_card() {
	local device
	device=$(device_at "$LAB_PCI0") || fail "the card has no InfiniBand device"
	echo -n "host$LAB_HOST ${device##*/}" >"$device/node_desc"
	: >"/shared/.described-$LAB_HOST"
}

# Waits until all hosts have described their cards: OpenSM reads a description only when it first
# finds the card. Unlike `meet` it passes over a host that has failed, which reports its own cause.
await_cards() {
	local host
	for ((host = 0; host < LAB_HOSTS; host++)); do
		wait_for "$(subnet_seconds)" "the card of host $host" \
			test -e "/shared/.described-$host" -o -e "/shared/.ended-$host"
	done
}

# Gives the card the host's name and IPoIB its address, which a new load of the driver loses.
# The first call of a boot also starts the remote shell.
join_network() {
	local interface
	start_remote_shell
	wait_for 60 "an IPoIB interface" find_interface "$LAB_PCI0" 1
	describe_card
	ip -batch - <<-END
		address replace $(address_of_host "$LAB_HOST")/24 dev $interface
		link set $interface up
	END
	wait_for "$(subnet_seconds)" "a carrier on $interface" has_joined_broadcast "$interface"
}
