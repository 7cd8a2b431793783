# SPDX-License-Identifier: GPL-2.0
# The same as events-overrun, with one handler for all EQs.
# cards: sinai tavor
# drivers: rs
# tables: small
# params: msi_x=0
# suite: wide
# wide: debug/sinai
# shellcheck source=tests/guest/faults/events.sh
. /src/tests/guest/faults/events.sh

overrun_everything
