/* SPDX-License-Identifier: GPL-2.0 */
/* What bindgen reads for the rdma_bindings crate. */

#include <linux/devcoredump.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/iter.h>
#include <rdma/uverbs_ioctl.h>

#include <rdma_rs/shims.h>
#include <trace/events/mthca.h>
