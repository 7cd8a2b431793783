# SPDX-License-Identifier: GPL-2.0
# An overrun of any EQ is logged and counted, and events flow again. Only that of the command EQ,
# which no process can cause, costs a reset.
# drivers: rs
# suite: wide
# tables: small
# wide: stock/tavor debug/sinai
# shellcheck source=tests/guest/faults/events.sh
. /src/tests/guest/faults/events.sh

overrun_everything
