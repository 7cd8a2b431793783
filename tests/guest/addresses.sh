# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the scenarios about addresses above 4 GiB share.
# shellcheck source=tests/guest/conformance/programs.sh
. /src/tests/guest/conformance/programs.sh

accesses() {
	{ model status 0 && model status 1; } | jq --slurp --compact-output 'map(.dma)'
}

# Carries traffic of the kernel's and of processes, for which the cards must use every kind of
# structure above 4 GiB. Sets $low to the count of their accesses below.
expect_high_accesses() {
	local purposes=(mailbox eq cq wqe data mtt_data) before service growth purpose
	if is_tavor_family; then purposes+=(address_vector); else purposes+=(icm record); fi

	before=$(accesses)
	ipoib_up datagram
	for service in rc ud; do
		verbs_pair "ibv_${service}_pingpong" --chk --iters 4 --rx-depth 4 --size 2048 --events
		expect_no_output 'invalid data'
	done
	growth=$(accesses | jq --raw-output --argjson before "$before" '
		def growth(count): (map(count) | add) - ($before | map(count) | add);
		"low \(growth(.low[]))", ((.[0].high | keys[]) as $it | "\($it) \(growth(.high[$it]))")')
	echo "$growth"
	for purpose in "${purposes[@]}"; do
		expect_match "the counts of accesses" "$growth" "^$purpose [1-9]"
	done
	# shellcheck disable=SC2034 # For the caller.
	read -r _ low <<<"$growth"
}
