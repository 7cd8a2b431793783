# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# `make cluster`: shows the fabric, and runs an MPI job on it. Every host runs this.
set -euo pipefail
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh
# shellcheck source=tests/guest/mpi/settings.sh
. /src/tests/guest/mpi/settings.sh

# Each rank has 1 MiB of keys, of which at least half belong to the others.
LEAST_KIB=500
ROW='%-6s %-8s %-12s %9s %9s\n'

read -r verbs_before ipoib_before <<<"$(bytes_sent)"
meet counted
if ((LAB_HOST == 0)); then
	echo "== The fabric, as ibnetdiscover sees it"
	ibnetdiscover --timeout 5000 | grep -E '^(Switch|Ca|\[)'
	echo "== An MPI job"
	mpicc -O2 -o /shared/sort /src/tests/guest/mpi/sort.c
	mpirun --hostfile /run/lab/hostfile /shared/sort
fi
meet finished

read -r verbs ipoib <<<"$(bytes_sent)"
verbs=$(((verbs - verbs_before) >> 10)) ipoib=$(((ipoib - ipoib_before) >> 10))
driver=$(readlink "/sys/bus/pci/devices/$LAB_PCI0/driver/module")
# shellcheck disable=SC2059 # The format is ours.
printf "$ROW" "$HOSTNAME" "$LAB_CARD" "${driver##*/}" "$verbs" "$ipoib" >"/shared/row-$LAB_HOST"
((verbs >= LEAST_KIB && ipoib < LEAST_KIB)) || fail "$verbs KiB went by verbs, $ipoib over IPoIB"
meet reported
if ((LAB_HOST == 0)); then
	echo "== What each host has sent, in KiB"
	# shellcheck disable=SC2059
	printf "$ROW" Host Card Driver Verbs IPoIB
	cat /shared/row-*
fi
