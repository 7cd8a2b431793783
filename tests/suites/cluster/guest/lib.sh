# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the cluster's scripts share. The arguments of each are a function and its own, and every
# host runs it at once. To scenario.sh's helpers, the host's own card is 0.
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh
# shellcheck source=tests/guest/mpi/settings.sh
. /src/tests/guest/mpi/settings.sh

# Waits until all hosts have called this as often as this one, in the present step.
together() {
	meetings=$((${meetings:-0} + 1))
	meet "$CLUSTER_STEP-$meetings"
}

is_host() {
	((LAB_HOST == $1))
}

# Adds the model's count of the card's accesses to the memory of processes.
traffic_so_far() {
	echo "$(bytes_sent) $(card_says "$LAB_HOST" '.dma | .low.mtt_data + .high.mtt_data')"
}

# by_verbs KIB COMMAND...: every host runs the command, and sends at least so much by verbs. Less
# than that may go over IPoIB, where jobs are launched.
by_verbs() {
	local before after
	read -ra before <<<"$(traffic_so_far)"
	together
	"${@:2}"
	together
	read -ra after <<<"$(traffic_so_far)"
	local verbs=$((after[0] - before[0])) ipoib=$((after[1] - before[1]))
	echo "host$LAB_HOST sent $verbs bytes by verbs and $ipoib over IPoIB"
	expect_true "the bytes sent by verbs" "$verbs >= $1 << 10"
	expect_true "the bytes sent over IPoIB" "$ipoib < $1 << 10"
	expect_true "the card's accesses to a process" "${after[2]} > ${before[2]}"
}

# launch openmpi|mpich COMMAND...: host 0 starts a rank on each host, and keeps /tmp/job.
launch() {
	is_host 0 || return 0
	"mpirun.$1" -hostfile /run/lab/hostfile -n "$LAB_HOSTS" "${@:2}" 2>&1 | tee /tmp/job
}

# expect_job REGEX: in the output of the last job.
expect_job() {
	! is_host 0 || expect_match "the job's output" "$(</tmp/job)" "$1"
}

# build_sort openmpi|mpich: as /shared/sort-$1.
build_sort() {
	if is_host 0 && [[ ! -e /shared/sort-$1 ]]; then
		"mpicc.$1" -O2 -o "/shared/sort-$1" /src/tests/guest/mpi/sort.c
	fi
}

# sort_keys openmpi|mpich
sort_keys() {
	build_sort "$1"
	by_verbs 500 launch "$1" "/shared/sort-$1"
	expect_job "^$LAB_HOSTS ranks have sorted .* all are there, and in order$"
}
