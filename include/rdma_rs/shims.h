/* SPDX-License-Identifier: GPL-2.0 */
/* Inline functions and macros of the RDMA core, made callable from Rust. */

#ifndef RDMA_RS_SHIMS_H
#define RDMA_RS_SHIMS_H

#include <rdma/ib_verbs.h>
#include <rdma/iter.h>

struct ib_umem *rdma_rs_umem_get(struct ib_device *device, unsigned long addr,
				 size_t size, int access);
void rdma_rs_umem_release(struct ib_umem *umem);
unsigned long rdma_rs_umem_find_best_pgsz(struct ib_umem *umem,
					  unsigned long sizes, u64 iova);
size_t rdma_rs_umem_num_blocks(struct ib_umem *umem, unsigned long size);
void rdma_rs_umem_blocks_start(struct ib_block_iter *iter, struct ib_umem *umem,
			       unsigned long size);
int rdma_rs_udata_read(struct ib_udata *udata, void *request, size_t size);
int rdma_rs_udata_write(struct ib_udata *udata, const void *response, size_t size);
int rdma_rs_mmap_noncached(struct ib_ucontext *context, struct vm_area_struct *vma,
			   unsigned long pfn, unsigned long size);

#endif
