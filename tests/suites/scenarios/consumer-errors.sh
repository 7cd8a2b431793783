# SPDX-License-Identifier: GPL-2.0
# Kernel verbs: flushes, completions in error, overrun, and a QP destroyed under traffic.
# cards: sinai tavor
# also: debug/sinai/rs
# start: fresh
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

for qp in rc uc ud; do
	printf "%s qp=$qp\n" flush-sends "flush-sends srq" flush-receives bad-local-key
done | run_cases
if [[ $LAB_DRIVER == rs ]]; then
	# A WQE's offset is a multiple of 64, whatever the low bits of the CQE's word hold.
	expect_logged "at offset 0x[0-9a-f]+ failed"
	expect_not_logged "at offset 0x[0-9a-f]*([1-9a-f]|[1235679abdef]0) failed"
fi
forget_log
run_cases <<END
remote-errors
retries
destroy-busy
wrong-qkey
cq-overrun
END
expect_logged "$LAB_PCI0: CQ overrun on CQN"
