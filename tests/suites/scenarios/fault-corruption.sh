# SPDX-License-Identifier: GPL-2.0
# Nonsense in a CQE, an EQE or the answer to a query does no harm, and the card works on.
# cards: sinai tavor
# drivers: rs
# kernels: debug
# tables: small
# suite: wide
# timeout: 240
# start: fresh
# shellcheck source=tests/guest/faults/lib.sh
. /src/tests/guest/faults/lib.sh

CQE_QPN=0 CQE_LENGTH=20 CQE_WQE=24
# What the kernel's rate limit lets through at once.
BURST=10
# How many race-errors raises.
CQ_ERRORS=160

quieten
forget_log
for receiver in qp=rc srq; do
	for corruption in "$CQE_QPN 0xabcdef" "$CQE_WQE 0x7fffffc0"; do
		model fault 1 corrupt cqe "$corruption" after 1
		run_case stray-completion "$receiver"
	done
	model fault 1 corrupt cqe "$CQE_LENGTH" 0x7fffffff after 1
	run_case impossible-completion "$receiver"
done
expect_logged "dropped an entry that matches no request"
expect_logged "a completion skips a request that was owed one"
expect_logged "a completion has an impossible opcode or length"

echo "events for objects that do not exist"
for type in 1 2 3 4 5 6 7 9 0xa 0xe 0x10 0x11 0x12 0x13 0x14; do
	model fault 1 event "$type" 0xffffff
done
model fault 1 corrupt eqe 0 0x770000 mask 0xff0000
model fault 1 event 1 0
wait_for 10 "the unknown event" is_logged "Unhandled event"

echo "errors of CQs whose owner is exiting"
forget_log
start=$SECONDS
/lab/faults race-errors 1
lines=$(dmesg | grep -c "on CQN")
expect_true "the count of log lines" "0 < $lines && $lines < $CQ_ERRORS"
expect_true "the count of log lines" "$lines <= $BURST * (2 + ($SECONDS - $start) / 5)"

echo "a QP in no state, and a multicast chain that leaves the table"
model fault 1 corrupt QUERY_QP 8 0xf0000000 mask 0xf0000000
from=1 run_case query-qp
expect_logged "is in no known state"
model fault 1 corrupt READ_MGM 0 0xffffffc0
model fault 1 corrupt READ_MGM 16 0x12345678
! try_case multicast || fail "the chain was followed"
expect_logged "the card's table is corrupt"
run_case multicast
health_is 1 running 0

echo "unusable limits"
unbind 1
for corruption in "0x34 0 mask 0xf" "0x80 0 mask 0xffff" "0x48 0xff mask 0xff"; do
	forget_log
	model fault 1 corrupt QUERY_DEV_LIM "$corruption"
	! bind 1 || fail "the probe accepted $corruption"
	expect_logged "$LAB_PCI1: the firmware's .* is unusable"
done
expect_released 1

echo "no error buffer"
model fault 1 corrupt QUERY_FW 0x38 0
bind 1
unbind 1
expect_released 1
