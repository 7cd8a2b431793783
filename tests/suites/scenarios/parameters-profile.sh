# SPDX-License-Identifier: GPL-2.0
# A small profile sets the card's limits, and the card works within them.
# cards: sinai tavor
# params: num_qp=3000 rdb_per_qp=16 num_cq=500 num_mcg=256 num_mpt=1024 num_mtt=4096 num_udav=2 log_mtts_per_seg=5
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

expect max_qp "$(attribute_of 0 max_qp)" $((4096 - $(limit_of 0 log2_rsvd_qps 1024)))
expect max_qp_rd_atom "$(attribute_of 0 max_qp_rd_atom)" 16
expect max_cq "$(attribute_of 0 max_cq)" $((512 - $(limit_of 0 log2_rsvd_cqs 128)))
expect max_mcast_grp "$(attribute_of 0 max_mcast_grp)" 256
expect max_mr "$(attribute_of 0 max_mr)" $((1024 - $(limit_of 0 log2_rsvd_mrws 16)))

# 120 groups in 128 buckets share chains. On Tavor, most address vectors overflow to the host.
run_cases <<END
long-lists
read
multicast
multicast-chains count=120
END
