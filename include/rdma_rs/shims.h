/* SPDX-License-Identifier: GPL-2.0 */
/* Inline functions and macros of the kernel, made callable from Rust. */

#ifndef RDMA_RS_SHIMS_H
#define RDMA_RS_SHIMS_H

#include <net/netlink.h>
#include <rdma/ib_verbs.h>
#include <rdma/iter.h>
#include <rdma/uverbs_ioctl.h>

extern struct mutex rdma_rs_client_mutex;

struct ib_umem *rdma_rs_umem_get(struct ib_device *device, unsigned long addr,
				 size_t size, int access);
void rdma_rs_umem_release(struct ib_umem *umem);
unsigned long rdma_rs_umem_find_best_pgsz(struct ib_umem *umem,
					  unsigned long sizes, u64 iova);
void rdma_rs_umem_blocks_start(struct ib_block_iter *iter, struct ib_umem *umem,
			       unsigned long size);
struct ib_udata *rdma_rs_bundle_udata(struct uverbs_attr_bundle *bundle);
struct ib_ucontext *rdma_rs_udata_context(struct ib_udata *udata);
int rdma_rs_udata_none(struct ib_udata *udata);
int rdma_rs_udata_read(struct ib_udata *udata, void *request, size_t size);
int rdma_rs_udata_write(struct ib_udata *udata, const void *response, size_t size);
int rdma_rs_mmap_io(struct ib_ucontext *context, struct vm_area_struct *vma,
		    unsigned long pfn, unsigned long size, bool write_combining);
void rdma_rs_list_del(struct list_head *entry);
struct nlattr *rdma_rs_details_start(struct sk_buff *message);
void rdma_rs_details_end(struct sk_buff *message, struct nlattr *table);
struct net *rdma_rs_device_net(struct ib_device *device);
struct net *rdma_rs_maybe_get_net(struct net *net);
void rdma_rs_put_net(struct net *net);

/* For the driver's sys module. */
void rdma_rs_ratelimit_init(struct ratelimit_state *state);
bool rdma_rs_fatal_signal_pending(void);
unsigned int rdma_rs_noio_save(void);
void rdma_rs_noio_restore(unsigned int flags);

#endif
