// SPDX-License-Identifier: GPL-2.0
/* Verbs objects, which belong to the rig and go with it. */
#include "consumer.h"

/*
 * ib_core makes a DMA MR only inside a PD, and never one that allows atomics,
 * so this asks the provider as ib_alloc_pd() does.
 */
struct ib_mr *register_memory(struct side *side, int access)
{
	struct ib_mr *mr = side->device->ops.get_dma_mr(side->pd, access);

	if (IS_ERR(mr)) {
		fail(side->rig, "get_dma_mr: %pe", mr);
		return NULL;
	}
	mr->device = side->device;
	mr->pd = side->pd;
	mr->type = IB_MR_TYPE_DMA;
	mr->uobject = NULL;
	mr->need_inval = false;
	return mr;
}

void deregister_memory(struct ib_mr *mr)
{
	if (mr)
		WARN_ON(mr->device->ops.dereg_mr(mr, NULL));
}

/* NULL once the rig has failed. */
struct ib_mr *make_mr(struct side *side, int access)
{
	struct rig *rig = side->rig;

	if (!expect(rig, rig->nr_mrs < MAX_MRS))
		return NULL;
	rig->mrs[rig->nr_mrs] = register_memory(side, access);
	return rig->mrs[rig->nr_mrs++];
}

static void on_completion(struct ib_cq *ib, void *context)
{
	struct cq *cq = context;

	atomic_inc(&cq->interrupts);
	wake_up(&cq->side->rig->wait);
}

static void on_event(struct side *side, const struct ib_event *event, const void *object)
{
	expect(side->rig, event->device == side->device);
	record_event(side->rig, event->event, object);
}

static void on_cq_event(struct ib_event *event, void *context)
{
	struct cq *cq = context;

	expect(cq->side->rig, event->element.cq == cq->ib);
	on_event(cq->side, event, cq);
}

static void on_srq_event(struct ib_event *event, void *context)
{
	struct srq *srq = context;

	expect(srq->side->rig, event->element.srq == srq->ib);
	on_event(srq->side, event, srq);
}

static void on_qp_event(struct ib_event *event, void *context)
{
	struct qp *qp = context;

	expect(qp->side->rig, event->element.qp == qp->ib);
	on_event(qp->side, event, qp);
}

struct cq *make_cq(struct side *side, u32 entries)
{
	struct ib_cq_init_attr init = { .cqe = entries };
	struct rig *rig = side->rig;
	struct cq *cq = &rig->cqs[rig->nr_cqs];
	struct ib_cq *ib;

	cq->side = side;
	if (!expect(rig, rig->nr_cqs < MAX_CQS))
		return cq;
	ib = ib_create_cq(side->device, on_completion, on_cq_event, cq, &init);
	if (IS_ERR(ib)) {
		fail(rig, "ib_create_cq: %pe", ib);
		return cq;
	}
	cq->ib = ib;
	rig->nr_cqs++;
	expect_eq(rig, ib->cqe, is_software(side) ? entries : roundup_pow_of_two(entries + 1) - 1);
	return cq;
}

struct srq *make_srq(struct side *side, u32 depth)
{
	struct rig *rig = side->rig;
	struct srq *srq = &rig->srqs[rig->nr_srqs];
	struct ib_srq_init_attr init = {
		.event_handler = on_srq_event,
		.srq_context = srq,
		.attr = { .max_wr = depth, .max_sge = MAX_SGES },
		.srq_type = IB_SRQT_BASIC,
	};
	struct ib_srq *ib;

	srq->side = side;
	if (!expect(rig, rig->nr_srqs < MAX_SRQS))
		return srq;
	ib = ib_create_srq(side->pd, &init);
	if (IS_ERR(ib)) {
		fail(rig, "ib_create_srq: %pe", ib);
		return srq;
	}
	srq->ib = ib;
	srq->depth = init.attr.max_wr;
	rig->nr_srqs++;
	expect(rig, srq->depth >= depth);
	return srq;
}

struct qp *make_qp(struct side *side, const struct qp_shape *shape)
{
	u32 receives = shape->srq ? shape->srq->depth : shape->receives;
	struct rig *rig = side->rig;
	struct qp *qp = &rig->qps[rig->nr_qps];
	struct ib_qp_init_attr init = {
		.event_handler = on_qp_event,
		.qp_context = qp,
		.qp_type = shape->type,
		.sq_sig_type = shape->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = shape->sends,
		.cap.max_send_sge = MAX_SGES,
		.cap.max_recv_wr = shape->srq ? 0 : receives,
		.cap.max_recv_sge = shape->srq ? 0 : MAX_SGES,
	};
	struct ib_qp *ib;

	qp->side = side;
	qp->peer = qp;
	qp->type = shape->type;
	qp->srq = shape->srq;
	/* A provider may round a queue up, to less than twice the request. */
	qp->send_cq = shape->send_cq ?: make_cq(side, 2 * shape->sends);
	qp->recv_cq = shape->recv_cq ?: make_cq(side, 2 * receives);
	if (!expect(rig, rig->nr_qps < MAX_QPS))
		return qp;

	init.send_cq = qp->send_cq->ib;
	init.recv_cq = qp->recv_cq->ib;
	init.srq = qp->srq ? qp->srq->ib : NULL;
	ib = ib_create_qp(side->pd, &init);
	if (IS_ERR(ib)) {
		fail(rig, "ib_create_qp: %pe", ib);
		return qp;
	}
	qp->ib = ib;
	qp->cap = init.cap;
	rig->nr_qps++;
	expect(rig, qp->cap.max_send_wr >= shape->sends);
	expect(rig, qp->srq || qp->cap.max_recv_wr >= receives);
	return qp;
}

void destroy_qp(struct qp *qp)
{
	if (qp->ib)
		WARN_ON(ib_destroy_qp(qp->ib));
	qp->ib = NULL;
	if (qp->ah)
		rdma_destroy_ah(qp->ah, RDMA_DESTROY_AH_SLEEPABLE);
	qp->ah = NULL;
}

void destroy_objects(struct rig *rig)
{
	for (struct member *member = rig->members; member < rig->members + MAX_MEMBERS; member++)
		if (member->qp)
			WARN_ON(ib_detach_mcast(member->qp->ib, &member->gid, member->lid));
	while (rig->nr_qps)
		destroy_qp(&rig->qps[--rig->nr_qps]);
	while (rig->nr_srqs)
		ib_destroy_srq(rig->srqs[--rig->nr_srqs].ib);
	while (rig->nr_cqs)
		ib_destroy_cq(rig->cqs[--rig->nr_cqs].ib);
	while (rig->nr_mrs)
		deregister_memory(rig->mrs[--rig->nr_mrs]);
}
