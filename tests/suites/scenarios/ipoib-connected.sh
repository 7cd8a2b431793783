# SPDX-License-Identifier: GPL-2.0
# IPoIB carries its largest packets in connected mode, over RC and an SRQ.
# cards: sinai arbel tavor
# wide: debug/sinai
# arm64: sinai/rs tavor
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

ipoib_up connected
expect_ping 0 -M "do" -s 65492 -p 5aa5 192.0.2.2
expect_ping 1 -M "do" -s 65492 -p c33c 192.0.2.1
expect_intact 8
