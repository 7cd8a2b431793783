# SPDX-License-Identifier: GPL-2.0
# An SRP target's card fails twenty times, and no acknowledged write is lost.
# drivers: rs
# tables: small
# suite: soak
# timeout: 900
# shellcheck source=tests/faults/loads.sh
. /src/tests/faults/loads.sh

soak target
