// SPDX-License-Identifier: GPL-2.0

#include <linux/mm.h>
#include <linux/ratelimit.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include <rdma_rs/shims.h>

DEFINE_MUTEX(rdma_rs_client_mutex);

struct ib_umem *rdma_rs_umem_get(struct ib_device *device, unsigned long addr,
				 size_t size, int access)
{
	return ib_umem_get_va(device, addr, size, access);
}

void rdma_rs_umem_release(struct ib_umem *umem)
{
	ib_umem_release(umem);
}

unsigned long rdma_rs_umem_find_best_pgsz(struct ib_umem *umem,
					  unsigned long sizes, u64 iova)
{
	return ib_umem_find_best_pgsz(umem, sizes, iova);
}

void rdma_rs_umem_blocks_start(struct ib_block_iter *iter, struct ib_umem *umem,
			       unsigned long size)
{
	__rdma_umem_block_iter_start(iter, umem, size);
}

struct ib_udata *rdma_rs_bundle_udata(struct uverbs_attr_bundle *bundle)
{
	return bundle ? &bundle->driver_udata : NULL;
}

struct ib_ucontext *rdma_rs_udata_context(struct ib_udata *udata)
{
	return rdma_udata_to_uverbs_attr_bundle(udata)->context;
}

int rdma_rs_udata_none(struct ib_udata *udata)
{
	return ib_no_udata_io(udata);
}

int rdma_rs_udata_read(struct ib_udata *udata, void *request, size_t size)
{
	return _ib_copy_validate_udata_in(udata, request, size, size);
}

int rdma_rs_udata_write(struct ib_udata *udata, const void *response, size_t size)
{
	return _ib_respond_udata(udata, response, size);
}

int rdma_rs_mmap_io(struct ib_ucontext *context, struct vm_area_struct *vma,
		    unsigned long pfn, unsigned long size, bool write_combining)
{
	return rdma_user_mmap_io(context, vma, pfn, size,
				 write_combining ? pgprot_writecombine(vma->vm_page_prot) :
						   pgprot_noncached(vma->vm_page_prot), NULL);
}

void rdma_rs_list_del(struct list_head *entry)
{
	list_del(entry);
}

struct nlattr *rdma_rs_details_start(struct sk_buff *message)
{
	return nla_nest_start(message, RDMA_NLDEV_ATTR_DRIVER);
}

void rdma_rs_details_end(struct sk_buff *message, struct nlattr *table)
{
	nla_nest_end(message, table);
}

struct net *rdma_rs_device_net(struct ib_device *device)
{
	return rdma_dev_net(device);
}

struct net *rdma_rs_maybe_get_net(struct net *net)
{
	return maybe_get_net(net);
}

void rdma_rs_put_net(struct net *net)
{
	put_net(net);
}

void rdma_rs_ratelimit_init(struct ratelimit_state *state)
{
	ratelimit_default_init(state);
}

bool rdma_rs_fatal_signal_pending(void)
{
	return fatal_signal_pending(current);
}

unsigned int rdma_rs_noio_save(void)
{
	return memalloc_noio_save();
}

void rdma_rs_noio_restore(unsigned int flags)
{
	memalloc_noio_restore(flags);
}
