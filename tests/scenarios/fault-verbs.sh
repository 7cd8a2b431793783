# SPDX-License-Identifier: GPL-2.0
# Each command of each verb that creates something fails in turn.
# drivers: rs
# suite: soak
# shellcheck source=tests/faults/lib.sh
. /src/tests/faults/lib.sh

quieten
modprobe ib_consumer
/lab/faults sweep-user 1
/lab/faults sweep-kernel 1
run_case send
