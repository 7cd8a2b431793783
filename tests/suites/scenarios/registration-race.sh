# SPDX-License-Identifier: GPL-2.0
# Memory registration races MAD queries on every CPU.
# drivers: rs
# suite: more
# threads: yes
# wide: stock/sinai/c stock/tavor stock/tavor/c debug/sinai
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

count=1000
[[ $LAB_KERNEL == stock ]] || count=200

regions=$(card_says 1 .objects.mpts)
run_case registration-race "count=$count"
expect "the race's report" "$(<"$CONSUMER/result")" "cpus $(nproc)"
expect_true "CPUs in the race" "$(nproc) > 1"
expect "the count of regions on the card" "$(card_says 1 .objects.mpts)" "$regions"
