# SPDX-License-Identifier: GPL-2.0
# A process that sends the driver wrong and random arguments gets errors, and leaves nothing behind.
# drivers: rs
# shellcheck source=tests/faults/lib.sh
. /src/tests/faults/lib.sh

quieten
/lab/faults misuse 1
# Two queues that share a doorbell record confuse the card, but harm only their owner.
model expect 1 record
/lab/faults fuzz 1 "$LAB_SEED" 10
model expect 1 nothing
run_case send
