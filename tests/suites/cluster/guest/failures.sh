# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What happens to a cluster, under checked traffic between partners. See two-switches.yaml.
# shellcheck source=tests/suites/cluster/guest/lib.sh
. /src/tests/suites/cluster/guest/lib.sh

PARTNER=$((LAB_HOST ^ 1))
OWN=$(address_of_host "$LAB_HOST")
# How long anything may take that waits for the subnet manager, or for TCP to try again.
PATIENCE=300
# Seven retries of 8 s outlast the making of new routes.
PATIENT_RC=(rc -t 21)

# --- Streams, which outlive a step

# start_stream NAME KIND ARGUMENT...
start_stream() {
	rm -f "/run/$1."*
	(
		join_group "streams/$1"
		trap - ERR
		/lab/traffic "${@:2}" >"/run/$1.rounds" 2>>"/run/$1.said" &
		echo $! >"/run/$1.pid"
		wait $! || echo $? >"/run/$1.status"
	) </dev/null >/dev/null 2>&1 &
	disown
	wait_for 30 "the stream $1 to start" test -s "/run/$1.pid" -a -e "/run/$1.said"
}

has_gone_past() {
	local rounds
	[[ ! -e /run/$1.status ]] || fail "the stream $1 has ended: $(<"/run/$1.said")"
	read -r rounds <"/run/$1.rounds" || true
	((${#rounds} > $2))
}

# expect_flowing NAME...: each does further rounds.
expect_flowing() {
	local name
	together
	for name; do
		wait_for "$PATIENCE" "the stream $name" \
			has_gone_past "$name" $(($(stat --format=%s "/run/$name.rounds") + 2))
	done
	together
}

has_said() {
	[[ $(<"/run/$1.said") =~ $2 ]]
}

# expect_error NAME REGEX: the stream ends, not for wrong data but with this cause.
expect_error() {
	wait_for "$PATIENCE" "the stream $1 to fail" test -s "/run/$1.status"
	expect_match "the stream $1" "$(<"/run/$1.said")" "$2"
	expect "the status of the stream $1" "$(<"/run/$1.status")" 2
}

# start_tcp NAME PORT [FIRST]: between addresses that count up from 192.0.2.FIRST.
start_tcp() {
	start_stream "$1" tcp "192.0.2.$((${3:-1} + LAB_HOST))" "192.0.2.$((${3:-1} + PARTNER))" "$2"
}

start_traffic() {
	start_stream rc "${PATIENT_RC[@]}" "rc-$CLUSTER_STEP"
	start_tcp tcp $((5000 + CLUSTER_STEP))
	expect_flowing rc tcp
}

# TCP would hide damage by sending again.
expect_tcp_undamaged() {
	expect_match "the counters" "$(nstat -asz TcpInCsumErrors)" '^TcpInCsumErrors +0 '
}

stop_traffic() {
	expect_flowing rc tcp
	end_group streams/rc
	end_group streams/tcp
	expect_tcp_undamaged
}

# --- The subnet

# tell NAME TEXT: makes it known to all, in /shared/NAME.HOST.
tell() {
	echo "$2" >"/shared/$1.$LAB_HOST"
	together
}

reaches() {
	ping -q -c 1 -W 2 "$1" >/dev/null
}

# Every host finds a path to every other anew.
expect_connected() {
	local host
	ip neighbour flush all
	for ((host = 0; host < LAB_HOSTS; host++)); do
		wait_for "$PATIENCE" "host $host to answer" reaches "host$host"
	done
	together
}

port_is() {
	[[ $(port_says 0 "$1") =~ $2 ]]
}

# restart_sm [CONFIGURATION...]: on host 0, which remembers no LIDs but those of /tmp/guid2lid.
restart_sm() {
	stop_sm
	together
	is_host 0 || return 0
	mkdir -p /etc/opensm
	printf '%s\n' "$@" >/etc/opensm/opensm.conf
	[[ ! -e /tmp/guid2lid ]] || mv /tmp/guid2lid /run/opensm-1/
	start_sm
}

standby_takes_over() {
	local standby=2
	tell lid "$(port_says 0 lid)"
	if is_host $standby; then
		mkdir -p /etc/opensm
		printf '%s\n' "sminfo_polling_timeout 2000" "polling_retry_number 4" >/etc/opensm/opensm.conf
		start_sm
		wait_for "$PATIENCE" "the standby" grep -qs "Entering STANDBY" /var/log/lab/opensm-1.log
	fi
	together
	expect "the master's LID" "$(port_says 0 sm_lid)" "$(</shared/lid.0)"
	together
	! is_host 0 || stop_sm
	wait_for "$PATIENCE" "the standby to take over" port_is sm_lid "^$(</shared/lid.$standby)$"
	expect "the LID" "$(port_says 0 lid)" "$(<"/shared/lid.$LAB_HOST")"
	expect_connected
	expect_flowing rc tcp
}

lids_are_reassigned() {
	local guid host lid=$((64 + 8 * LAB_HOST))
	guid=$(port_says 0 gids/0)
	guid=${guid//:/}
	tell guid "0x${guid:16} $lid $((lid + 3))"$'\n'
	! is_host 0 || cat /shared/guid.* >/tmp/guid2lid
	start_stream stale rc "stale-$CLUSTER_STEP"
	expect_flowing stale
	end_group streams/rc
	restart_sm "lmc 2"
	wait_for "$PATIENCE" "the new LID" port_is lid "^$(printf %#x $lid)$"
	expect "the LMC" "$(port_says 0 lid_mask_count)" 2
	# A connection keeps the LIDs that it was given.
	expect_error stale "retry counter exceeded"
	expect_connected
	start_stream rc "${PATIENT_RC[@]}" -b 3 "rc-$CLUSTER_STEP"
	expect_flowing rc tcp
	# An agent answers at each of its LIDs.
	for host in 0 1 2 3; do
		expect_match "the node at one of the partner's LIDs" \
			"$(smpquery -t 20000 nodedesc $((64 + 8 * PARTNER + host)))" "host$PARTNER mthca0"
	done
}

# set_partition HOST...: makes these the members of the partition 0x8123.
set_partition() {
	local host members=
	is_host 0 || return 0
	for host; do members+=", $(cut -d ' ' -f 1 "/shared/guid.$host")=full"; done
	printf '%s\n' "Default=0x7fff, ipoib: ALL=full;" "Second=0x0123, ipoib: ${members#,};" \
		>/etc/opensm/partitions.conf
	kill -HUP "$(</sys/fs/cgroup/sm/1/cgroup.procs)"
}

has_pkey() {
	grep -qx 0x8123 "$(sysfs_of 0)"/ports/1/pkeys/*
}

not() {
	! "$@"
}

partitions_change() {
	set_partition 0 1 2 3
	wait_for "$PATIENCE" "the P_Key" has_pkey
	ip -batch - <<-END
		link add link ib0 name child type ipoib pkey 0x8123
		address add 192.0.2.$((129 + LAB_HOST))/28 dev child
		link set child up
	END
	wait_for "$PATIENCE" "the partner in the partition" reaches "192.0.2.$((129 + PARTNER))"
	start_tcp child 5100 129
	start_stream second rc -k 0x8123 "second-$CLUSTER_STEP"
	expect_flowing child second

	set_partition 0 1 2
	if is_host 3; then
		wait_for "$PATIENCE" "the loss of the P_Key" not has_pkey
		wait_for "$PATIENCE" "the loss of the carrier" not has_joined_broadcast child
	fi
	together
	if ((LAB_HOST >= 2)); then
		expect_error second "retry counter exceeded"
		expect_flowing rc tcp
	else
		expect_flowing rc tcp child second
	fi

	set_partition 0 1 2 3
	expect_flowing rc tcp child
	end_group streams/child
	end_group streams/second
	ip link delete child
}

has_lid() {
	model switch "$1" status | jq --exit-status '.lid != 0' >/dev/null
}

switches_reboot() {
	local switch
	for switch in 1 0; do
		if is_host 0; then
			model switch $switch reboot
			wait_for "$PATIENCE" "switch $switch to get a LID" has_lid $switch
		fi
		together
		wait_active 1
		wait_active 2
		expect_connected
		expect_flowing rc tcp
	done
	expect_match "the events" "$(</run/rc.said)" "port error"
}

members_come_and_go() {
	local group=233.252.0.1
	! is_host 0 || start_stream announcer announcer "$OWN" $group
	expect "the rounds" "$(timeout "$PATIENCE" /lab/traffic members "$OWN" $group 9)" .........
	expect_flowing rc tcp
	end_group streams/announcer
}

# --- Second ports

connection_migrates() {
	local port
	# An end that follows its peer to the other path may keep the count of its retries. So the two
	# must not run out of them at once.
	start_stream paths rc -t $((LAB_HOST % 2 ? 17 : 19)) "paths-$CLUSTER_STEP"
	expect_flowing paths
	for port in 1 2; do
		: >/run/paths.said
		kill -USR1 "$(</run/paths.pid)"
		wait_for "$PATIENCE" "the alternate path" has_said paths "armed on port $port"
		together
		((LAB_HOST % 2 == 0)) || model cable down "host$LAB_HOST:$port"
		wait_for "$PATIENCE" "the migration" has_said paths "path migrated"
		expect_flowing paths
		((LAB_HOST % 2 == 0)) || model cable up "host$LAB_HOST:$port"
		wait_active "$port"
		expect_connected
	done
	end_group streams/paths
}

is_active_slave() {
	[[ $(</sys/class/net/bond0/bonding/active_slave) == "$1" ]]
}

bond_fails_over() {
	local port
	ip -batch - <<-END
		address flush dev ib0
		link set ib0 down
		link add bond0 type bond mode active-backup miimon 100
		link set ib0 master bond0
		link set ib1 master bond0
		address add $OWN/24 dev bond0
		link set bond0 up
	END
	wait_for "$PATIENCE" "the first slave" has_joined_broadcast ib0
	wait_for "$PATIENCE" "the second slave" has_joined_broadcast ib1
	wait_for 30 "the bond to see it" grep -qx up /sys/class/net/ib0/bonding_slave/mii_status
	echo ib0 >/sys/class/net/bond0/bonding/active_slave
	start_tcp bond 5200
	expect_flowing bond
	for port in 1 2; do
		if ((LAB_HOST % 2)); then
			model cable down "host$LAB_HOST:$port"
			wait_for "$PATIENCE" "the other slave" is_active_slave "ib$((2 - port))"
		fi
		expect_flowing bond
		((LAB_HOST % 2 == 0)) || model cable up "host$LAB_HOST:$port"
		wait_for "$PATIENCE" "the slave's return" has_joined_broadcast "ib$((port - 1))"
	done
	end_group streams/bond
	expect_tcp_undamaged
	ip link delete bond0
	join_network
	expect_connected
}

# --- Jobs

# The last host.
VICTIM=3
# A sort takes about three minutes on the debug kernel.
JOB_SECONDS=400

has_been_reset() {
	is_registered 0 && [[ $(stat --format=%i "$(sysfs_of 0)") != "$1" ]]
}

# After a fatal error, ib_mthca may wait for ever for a MAD that the dead card will not send.
reset_card() {
	local device
	if [[ $LAB_DRIVER == c ]]; then
		end_group streams/doomed
		unbind 0
		bind 0
		return
	fi
	device=$(stat --format=%i "$(sysfs_of 0)")
	model fault "$LAB_HOST" fatal
	expect_error doomed "local catastrophic error"
	wait_for "$PATIENCE" "the card's return" has_been_reset "$device"
}

card_is_reset() {
	start_stream doomed rc "doomed-$CLUSTER_STEP"
	expect_flowing doomed
	if ((LAB_HOST % 2)); then
		reset_card
		join_network
	else
		expect_error doomed "retry counter exceeded"
	fi
	together
	end_group streams/doomed
	expect_connected
	sort_keys openmpi
}

holds_no_user_qp() {
	[[ $(rdma resource show qp) != *pid* ]]
}

# The launcher kills the victim once host 0 has made /shared/running.
node_dies() {
	local job retries=/proc/sys/net/ipv4/tcp_retries2 usual
	build_sort openmpi
	start_stream last rc "last-$CLUSTER_STEP"
	expect_flowing last
	! is_host $VICTIM || return 0
	if is_host 0; then
		# mpirun learns of the death from TCP, which would keep trying for a quarter of an hour.
		usual=$(<$retries)
		echo 6 >$retries
		export PRTE_MCA_oob_tcp_keepalive_{time,intvl}=5 PRTE_MCA_oob_tcp_keepalive_probes=6
		: >/tmp/job
		launch openmpi /shared/sort-openmpi 1000000 &
		job=$!
		wait_for "$JOB_SECONDS" "the job's first result" grep -qs "in order" /tmp/job
		: >/shared/running
		wait_for "$PATIENCE" "the job to end" test ! -d /proc/$job
		# Its status says nothing: once it has lost a daemon, mpirun may end with 0.
		expect_job "retry counter exceeded|lost communication"
		echo "$usual" >$retries
	fi
	LAB_HOSTS=$VICTIM meet job-over
	if ((PARTNER == VICTIM)); then
		expect_error last "retry counter exceeded"
	else
		wait_for "$PATIENCE" "the survivors' stream" has_gone_past last "$(stat -c %s /run/last.rounds)"
	fi
	LAB_HOSTS=$VICTIM meet survived
	end_group streams/last
	wait_for "$PATIENCE" "the ranks to end" holds_no_user_qp
}

node_rejoins() {
	expect_connected
	sort_keys openmpi
}

"$@"
