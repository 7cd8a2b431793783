# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Stock programs that run on all hosts, or between partners.
# shellcheck source=tests/suites/cluster/guest/lib.sh
. /src/tests/suites/cluster/guest/lib.sh

# mpi4py's tests of blocking and non-blocking collectives, of messages, and of one-sided access.
MPI4PY_TESTS=(
	test_cco_buf.TestCCOBufWorld test_cco_nb_buf.TestCCOBufWorld test_cco_obj.TestCCOObjWorld
	test_p2p_buf.TestP2PBufWorld test_p2p_obj.TestP2PObjWorld test_rma.TestRMAWorld.testPutGet
)
BATCH=/shared/batch-$LAB_HOST

hpcc_checks() {
	cd /shared
	# The example's four ranks, with a matrix that is quick to emulate.
	! is_host 0 || sed -E 's/^[0-9]+ +Ns/320 Ns/; s/^[0-9]+ +NBs/40 NBs/' \
		/usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
	by_verbs 10000 launch openmpi hpcc
	is_host 0 || return 0
	cp hpccoutf.txt /tmp/job
	for line in Success=1 "CommWorldProcs=$LAB_HOSTS" PTRANS_residual=0 \
		MPIRandomAccess{,_LCG}_Errors=0 'MPIFFT_maxErr=[0-9.]+e-1[5-9]' \
		' *1 tests completed and passed residual checks,'; do
		expect_job "^$line$"
	done
}

# mpi4py_checks openmpi|mpich FOLDER
mpi4py_checks() {
	cd "$2/test"
	by_verbs 100 launch "$1" env PYTHONPATH="$2" MPI4PY_MPIABI="$1" \
		python3 -B -m mpi4py -m unittest --quiet "${MPI4PY_TESTS[@]}"
	is_host 0 || return 0
	expect "the ranks that passed" "$(grep -o OK /tmp/job | wc -l)" "$LAB_HOSTS"
	expect_job 'Ran [1-9][0-9]+ tests'
}

# perftest_pair OPTION...: runs the batch between partners. Without a terminal, Debian's
# ucx_perftest takes itself for an MPI job.
perftest_pair() {
	mpirun.openmpi -host "host$LAB_HOST,host$((LAB_HOST + 1))" ucx_perftest -b "$BATCH" -f "$@" |
		tee /tmp/job
	expect "the results" "$(grep -Ec '^ *test_\w+ +20 ' /tmp/job)" "$(wc -l <"$BATCH")"
	! grep ERROR /tmp/job || fail "UCX has reported errors"
}

# batch SIZE TEST...
batch() {
	local test
	for test in "${@:2}"; do echo "test_${test//[ -]/} -t $test -s $1 -n 20 -w 2"; done
}

perftests() {
	((LAB_HOST % 2 == 0)) || return 0
	{
		batch 65536 tag_{lat,bw} tag_sync_lat ucp_put_{lat,bw} ucp_get stream_bw ucp_am_lat
		batch 8 ucp_{add,fadd,swap,cswap}
	} >"$BATCH"
	perftest_pair
	{
		batch 2048 {am_lat,am_bw,put_lat,get}" -D bcopy" {put_bw,get}" -D zcopy"
		batch 8 fadd cswap
	} >"$BATCH"
	perftest_pair -x rc_verbs -d mthca0:1
	batch 1024 {am_lat,am_bw}" -D bcopy" >"$BATCH"
	perftest_pair -x ud_verbs -d mthca0:1
}

ucx_perftests() {
	by_verbs 1000 perftests
}

"$@"
