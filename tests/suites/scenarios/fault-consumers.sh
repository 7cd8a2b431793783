# SPDX-License-Identifier: GPL-2.0
# A card fails under all the kernel's consumers at once. Each works again, and has lost no data.
# drivers: rs
# suite: wide
# wide: stock/tavor debug/sinai
# tables: small
# timeout: 240
# shellcheck source=tests/guest/faults/loads.sh
. /src/tests/guest/faults/loads.sh

begin_loads initiator target datagram connected cm umad
survive hang
end_loads
