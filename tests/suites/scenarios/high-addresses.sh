# SPDX-License-Identifier: GPL-2.0
# Mailboxes, rings, tables and the pages that MTT entries name work in memory above 4 GiB.
# drivers: rs
# wide: stock/sinai/c stock/tavor/rs stock/tavor/c stock/arbel stock/arbel-compat
# shellcheck source=tests/guest/addresses.sh
. /src/tests/guest/addresses.sh

# Linux may use low memory as well, if an earlier scenario has filled the rest.
expect_high_accesses
