# SPDX-License-Identifier: GPL-2.0
# The same as high-addresses, at the top of what an IOMMU translates, and never below 4 GiB.
# cards: sinai tavor
# iommu: yes
# tables: small
# suite: wide
# shellcheck source=tests/guest/addresses.sh
. /src/tests/guest/addresses.sh

expect_high_accesses
expect "the count of accesses below 4 GiB" "$low" 0
