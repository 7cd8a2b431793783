# SPDX-License-Identifier: GPL-2.0
# Kernel verbs: long lists, full queues, refused requests, and shared receive queues.
# cards: sinai tavor
# wide: debug/sinai/rs
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

for options in qp=rc qp=uc qp=ud "qp=rc srq" "qp=ud srq"; do
	printf "%s $options\n" long-lists refused after-refusal
done | run_cases
run_cases <<END
full-queues
queued-refusal
full-queues srq
srq-limit
srq-limit qp=ud
srq-out-of-order
srq-departure
END
