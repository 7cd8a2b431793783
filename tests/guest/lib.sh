# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What every script in the guest may use. Documentation/lab.rst lists the LAB_* variables.

# shellcheck source=tests/guest/cluster.sh
. /src/tests/guest/cluster.sh

# fail MESSAGE...: ends the script, or the command that was typed into a shell.
fail() {
	local FAIL=
	[[ $- != *i* ]] || : "${FAIL:?$*}"
	echo "FAIL: $*" >&2
	exit 1
}

# A pause without a new process, whose start would take as long to emulate as the pause lasts.
nap() {
	local REPLY
	if [[ -p /run/lab/silence ]]; then
		read -rt 0.1 <>/run/lab/silence || true
	else
		sleep 0.1
	fi
}

# wait_for SECONDS WHAT COMMAND...: repeats COMMAND until it succeeds, or fails the script.
wait_for() {
	local wait_limit=$1 wait_what=$2 wait_start=$SECONDS
	shift 2
	until "$@"; do
		((SECONDS - wait_start < wait_limit)) || fail "waited $wait_limit s for $wait_what"
		nap
	done
}

# meet NAME: on one of several hosts, waits until all have called this with the same new name.
meet() {
	local host start=$SECONDS
	[[ ${LAB_HOST-} ]] || fail "meet needs several hosts"
	: >"/shared/$1.$LAB_HOST"
	for ((host = 0; host < LAB_HOSTS; host++)); do
		until [[ -e /shared/$1.$host ]]; do
			[[ ! -e /shared/.ended-$host || -e /shared/$1.$host ]] ||
				fail "host $host has ended without coming to '$1'"
			# There is no limit, since a host may be running a long job.
			if ((SECONDS - start >= 300)); then
				echo "still waiting for host $host at '$1'" >&2
				start=$SECONDS
			fi
			nap
			nap
		done
	done
}

# join_group NAME: moves the calling shell, and so all that it starts, into a control group.
join_group() {
	mkdir -p "/sys/fs/cgroup/$1"
	echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs"
}

group_is_empty() {
	[[ $(<"/sys/fs/cgroup/$1/cgroup.events") == *"populated 0"* ]]
}

# end_group NAME [SECONDS]: kills the processes of a control group. Without SECONDS it waits for
# ever for one that is stuck in the kernel, so that the launcher's time-out shows where.
end_group() {
	local start=$SECONDS
	[[ -d /sys/fs/cgroup/$1 ]] || return 0
	echo 1 >"/sys/fs/cgroup/$1/cgroup.kill"
	until group_is_empty "$1"; do
		[[ ! ${2-} ]] || ((SECONDS - start < $2)) || return
		sleep 0.05
	done
	rmdir "/sys/fs/cgroup/$1"
}

# load_driver [NAME=VALUE...]: loads the run's driver, or both with one card each.
load_driver() {
	if [[ $LAB_DRIVER == mixed ]]; then
		echo ib_mthca >"/sys/bus/pci/devices/$LAB_PCI0/driver_override"
		echo ib_mthca_rs >"/sys/bus/pci/devices/$LAB_PCI1/driver_override"
		modprobe ib_mthca "$@" || return
	fi
	modprobe "$LAB_MODULE" "$@"
}

has_no_ipoib_connection() {
	! grep -q 'type RC .*\[ib_ipoib\]' <<<"$(rdma resource show qp)"
}

# Takes IPoIB's interfaces down if it has connections, and waits until those are gone. Without this,
# IPoIB may destroy its CQs before their last QP: see Documentation/troubleshooting.rst.
disconnect_ipoib() {
	# shellcheck disable=SC2016 # For the inner shell.
	local down='for net in /sys/class/net/*/create_child; do
		net=${net%/*}; [ ! -d "$net" ] || ip link set "${net##*/}" down; done'
	if [[ ! -d /sys/module/ib_ipoib ]] || has_no_ipoib_connection; then
		return
	fi
	sh -ec "$down"
	ip -all netns exec sh -ec "$down" >/dev/null
	wait_for 60 "IPoIB's connections to end" has_no_ipoib_connection
}

# Stops the subnet manager and unloads whichever drivers are loaded.
unload_driver() {
	local module
	disconnect_ipoib
	stop_sm
	for module in ib_mthca_rs ib_mthca; do
		[[ ! -d /sys/module/$module ]] || rmmod "$module" || return
	done
}

# Prints the sysfs folder of the InfiniBand device on a PCI address.
device_at() {
	local devices=("/sys/bus/pci/devices/$1/infiniband/"*)
	[[ -d ${devices[0]-} ]] && echo "${devices[0]}"
}

# find_interface ADDRESS PORT: sets $interface to IPoIB's on that port of a card, if there is one.
find_interface() {
	local net
	for net in "/sys/bus/pci/devices/$1/net/"*; do
		if [[ -e $net/create_child ]] && (($(<"$net/dev_port") == $2 - 1)); then
			interface=${net##*/}
			return
		fi
	done
	return 1
}

# ports_are PORT PATTERN: whether the state of that port of both cards matches.
ports_are() {
	local address file
	for address in "$LAB_PCI0" "$LAB_PCI1"; do
		for file in "/sys/bus/pci/devices/$address/infiniband/"*"/ports/$1/state"; do
			[[ -e $file && $(<"$file") =~ $2 ]] || return 1
		done
	done
}

# start_sm [PORT]: starts OpenSM on the first card. It outlives the script, and sweeps every
# SM_SWEEP seconds, 5 unless set.
start_sm() {
	local port=${1:-1} device gid
	device=$(device_at "$LAB_PCI0") || fail "the first card has no InfiniBand device"
	# A sweep that finds the link down is repeated only after the sweep interval.
	wait_for 90 "a link on port $port" ports_are "$port" 'INIT|ARMED|ACTIVE'
	gid=$(<"$device/ports/$port/gids/0")
	gid=${gid//:/}
	(
		join_group "sm/$port"
		mkdir -p "/run/opensm-$port"
		# The longer time-out allows for an emulated guest on a busy host.
		OSM_CACHE_DIR=/run/opensm-$port OSM_TMP_DIR=/run/opensm-$port \
			setsid --fork opensm --guid "0x${gid:16}" --sweep "${SM_SWEEP:-5}" --timeout 1000 \
			--log_file "/var/log/lab/opensm-$port.log"
	) </dev/null >/dev/null 2>&1
}

# Stops OpenSM on every port.
stop_sm() {
	local group
	for group in /sys/fs/cgroup/sm/*/; do
		end_group "${group#/sys/fs/cgroup/}"
	done
}

# How long the subnet manager may take. All hosts may have to share two cores.
subnet_seconds() {
	echo $((45 * ${LAB_HOSTS:-2}))
}

# wait_active [PORT]: waits until that port of both cards is ACTIVE.
wait_active() {
	wait_for "$(subnet_seconds)" "port ${1:-1} to be ACTIVE" ports_are "${1:-1}" ACTIVE
}

start_ipoib() {
	modprobe ib_ipoib || fail "modprobe ib_ipoib failed"
	[[ ! ${LAB_CLUSTER-} ]] || join_network
}

# bring_up [NAME=VALUE...]: from no driver to the state in which scripts start.
bring_up() {
	local address
	load_driver "$@" || fail "modprobe $LAB_MODULE $* failed"
	for address in "$LAB_PCI0" "$LAB_PCI1"; do
		device_at "$address" >/dev/null || fail "the driver did not take the card at $address"
	done
	[[ ! ${LAB_CLUSTER-} ]] || describe_card
	if ((!${LAB_HOST:-0})); then
		[[ ! ${LAB_CLUSTER-} || ! ${ALL_BRING_UP-} ]] || await_cards
		start_sm 1
	fi
	wait_active 1
	start_ipoib
}
