# SPDX-License-Identifier: GPL-2.0
# Probe, the verbs, recovery and removal leave enough of the kernel's stack for memory reclaim.
# drivers: rs
# wide: stock/tavor
# tables: small
# start: unloaded
# suite: more
# shellcheck source=tests/guest/diagnosis.sh
. /src/tests/guest/diagnosis.sh

# Of 16 KiB.
MOST_BYTES=10240

# Only the ends of the driver's call chains are watched, as watching all would be slow.
printf '%s\n' '*kmalloc*_noprof' 'k*realloc*_noprof' '__alloc_*pages_noprof' schedule _dev_printk \
	>"$TRACING/stack_trace_filter"
echo 0 >"$TRACING/stack_max_size"
echo 1 >/proc/sys/kernel/stack_tracer_enabled

bring_up "${DECLARED[@]}"
printf '%s\n' send multicast query-qp | run_cases
/lab/faults lose-peers 1 5
quieten
break_card 1 1 event
unbind 0
unbind 1

echo 0 >/proc/sys/kernel/stack_tracer_enabled
cat "$TRACING/stack_trace"
expect_match "the deepest stack" "$(<"$TRACING/stack_trace")" ib_mthca_rs
# A system call starts at a random offset.
offset=$(awk '/do_syscall_64/ { bytes = $3 } END { print bytes + 0 }' "$TRACING/stack_trace")
expect_true "its size" "$(<"$TRACING/stack_max_size") - $offset <= $MOST_BYTES"
declare_recovered
