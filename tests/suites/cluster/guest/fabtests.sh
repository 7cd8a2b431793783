# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# libfabric's tests between two hosts, with host 1 as the server.
#
# They are those that its runfabtests.sh calls quick, less those that it excludes for a provider.
# That script gives a server one second to start, which is too little under emulation.
# shellcheck source=tests/suites/cluster/guest/lib.sh
. /src/tests/suites/cluster/guest/lib.sh

shopt -s extglob
CLIENT=$(address_of_host 0) SERVER=$(address_of_host 1)
# The statuses by which a test says that the provider lacks what it tests.
ENOSYS=38 ENODATA=61
TEST_SECONDS=200 TIMED_OUT=124

# tests_of FOLDER PROVIDER LIST...
tests_of() {
	local list name=${2#*;}
	for list in "${@:3}"; do
		sed -n "/^${list}_tests=(/,/^)/s/^\\s*\"\\(.*\\)\"$/\\1/p" "$1/source/scripts/runfabtests.sh"
	done | grep -Evf <(grep '^[^#]' "$1/source/test_configs/$name/$name.exclude")
}

# Some servers first wait for their client on the TCP port 3000 or 47592.
has_ended_or_listens() {
	[[ ! -d /proc/$1 || $(</proc/net/tcp)$(</proc/net/tcp6) =~ :(0BB8|B9E8)\ 0+:0000\ 0A ]] ||
		[[ $(rdma resource show cm_id) == *LISTEN* ]]
}

# A server that has lost its client would wait for ever.
has_ended_or_is_alone() {
	[[ ! -d /proc/$1 || -s /shared/client-failed ]]
}

# serve COMMAND...: sets $status.
serve() {
	status=0
	timeout "$TEST_SECONDS" "$@" >/tmp/output 2>&1 &
	wait_for 60 "the server" has_ended_or_listens $!
	together
	wait_for $((2 * TEST_SECONDS)) "the server's end" has_ended_or_is_alone $!
	kill $! 2>/dev/null || true
	wait $! || status=$?
	together
}

# call COMMAND...: sets $status.
call() {
	status=0
	: >/shared/client-failed
	together
	timeout "$TEST_SECONDS" "$@" >/tmp/output 2>&1 || status=$?
	((status == 0)) || echo "$status" >/shared/client-failed
	together
}

# record PROVIDER TEST: the outcome on this host.
record() {
	local outcome=fail
	case $status in
	0) outcome=pass ;;
	"$ENOSYS" | "$ENODATA") outcome=unsupported ;;
	"$TIMED_OUT") outcome=hang ;;
	esac
	echo "$outcome $1 $2" >>/out/fabtests
	echo "$SECONDS s: $outcome $1 $2" | cat - /tmp/output >>/out/fabtests.log
}

# run_all FOLDER PROVIDER
run_all() {
	local test words status tests
	mapfile -t tests < <(tests_of "$1" "$2" unit)
	for test in "${tests[@]}"; do
		read -ra words <<<"$1/bin/${test//+(SERVER|GOOD)_ADDR/$(address_of_host "$LAB_HOST")}"
		# By default it makes 32,768 CQs, for which a host has no memory.
		[[ $test != fi_cq_test ]] || words+=(-L 1000)
		status=0
		"${words[@]}" -p "$2" >/tmp/output 2>&1 || status=$?
		record "$2" "$test"
	done
	mapfile -t tests < <(tests_of "$1" "$2" functional short)
	for test in "${tests[@]}"; do
		read -ra words <<<"$1/bin/$test -p $2"
		if is_host 1; then
			serve "${words[@]}" -s "$SERVER"
		else
			call "${words[@]}" -s "$CLIENT" "$SERVER"
		fi
		record "$2" "$test"
	done
}

# pingpong_pair ENVIRONMENT...
pingpong_pair() {
	local command=(env "$@" fi_pingpong -p verbs -e rdm -c -I 10 -S 65536)
	if is_host 1; then serve "${command[@]}"; else call "${command[@]}" "$SERVER"; fi
}

# rxm sizes one CQ for 1,024 peers, which is more entries than libmthca allows.
pingpong() {
	local status
	pingpong_pair --unset=FI_UNIVERSE_SIZE FI_LOG_LEVEL=warn
	expect_match "the output" "$(</tmp/output)" "Unable to create verbs CQ"
	expect_true "the status" "$status != 0"
	by_verbs 600 pingpong_pair
	expect "the status of $(</tmp/output)" "$status" 0
}

# provider FOLDER PROVIDER: each test must end as it does with ib_mthca.
provider() {
	: >/out/fabtests
	by_verbs 4000 run_all "$@"
	diff <(grep -F " $2 " /src/tests/suites/cluster/fabtests-outcomes | grep -v '^#') /out/fabtests
}

"$@"
