// SPDX-License-Identifier: GPL-2.0
/* Cases for a card that fails, lies or runs out.  The script injects the fault. */
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/kmemleak.h>

#include "consumer.h"

#define PENDING 4

/* One object of each kind.  They are kept, so that a fault cannot strike their destruction. */
static void creates(struct rig *rig)
{
	struct cq *cq = make_cq(&rig->b, 256);
	struct qp_shape shape = {
		.type = IB_QPT_RC, .sends = 4, .receives = 4, .send_cq = cq, .recv_cq = cq,
	};
	struct qp *qp;

	make_qp(&rig->b, &shape);
	shape.type = IB_QPT_UD;
	shape.srq = make_srq(&rig->b, 4);
	qp = make_qp(&rig->b, &shape);
	pair(qp, qp);
	bring_up(qp, IB_QPS_RTS);
	rig->keep = true;
}

/* count datagrams from side a, each by an address handle of its own.  The handles are kept. */
static void addresses(struct rig *rig)
{
	struct cq *cq = make_cq(&rig->a, 4);
	struct qp_shape shape = { .type = IB_QPT_UD, .sends = 1, .receives = 1 };
	struct qp *rx = make_qp(&rig->b, &shape);

	shape.send_cq = cq;
	shape.recv_cq = cq;
	pair(rx, rx);
	bring_up(rx, IB_QPS_RTS);
	for (u32 n = 0; n < rig->opt.count && !rig->failed; n++) {
		struct qp *tx = make_qp(&rig->a, &shape);

		pair(tx, rx);
		bring_up(tx, IB_QPS_RTS);
		transfer((struct link){ tx, rx }, n, 1);
	}
	rig->keep = true;
}

/* Side a's card is to fail once this has said so in the kernel's log. */
static void dead_card(struct rig *rig)
{
	struct cq managed = { &rig->a, ib_alloc_cq(rig->a.device, NULL, 8, 0, IB_POLL_SOFTIRQ) };
	struct qp_shape shape = {
		.type = IB_QPT_RC, .sends = 2, .receives = 2,
		.send_cq = &managed, .recv_cq = &managed,
	};
	struct link link = pair_link(rig, PENDING), finished = make_link(rig, PENDING);
	struct link back = { finished.rx, finished.tx };
	struct ib_port_attr port;
	struct qp *drained;

	if (!expect_ok(rig, PTR_ERR_OR_ZERO(managed.ib)))
		return;
	drained = make_qp(&rig->a, &shape);
	connect_qps(drained, make_qp(&rig->b, &(struct qp_shape){ IB_QPT_RC, 1, 1 }));

	/* A message each way, whose completions at side a are not polled. */
	offer_buffers(finished.rx, 0, 1);
	offer_buffers(back.rx, 2 * PENDING, 1);
	arm(finished.tx->send_cq, IB_CQ_NEXT_COMP);
	send_messages(finished.tx, 0, 1);
	expect_interrupts(finished.tx->send_cq, 1);
	send_messages(back.tx, 2 * PENDING, 1);
	expect_sent(back.tx, 2 * PENDING, 1);

	/* The receiver has no buffers, so the sends stay outstanding. */
	link.rx->attr.min_rnr_timer = IB_RNR_TIMER_655_36;
	bring_up(link.rx, IB_QPS_RTS);
	bring_up(link.tx, IB_QPS_RTS);
	offer_buffers(link.tx, 0, PENDING);
	send_messages(link.tx, 0, PENDING);
	arm(link.tx->send_cq, IB_CQ_NEXT_COMP);
	pr_info(KBUILD_MODNAME ": the card may fail now\n");

	step(rig, "outstanding requests");
	expect_interrupts(link.tx->send_cq, 1);
	expect_errors(link.tx, link.tx->send_cq, 0, PENDING, IB_WC_WR_FLUSH_ERR);
	expect_errors(link.tx, link.tx->recv_cq, 0, PENDING, IB_WC_WR_FLUSH_ERR);
	step(rig, "finished requests");
	expect_errors(finished.tx, finished.tx->send_cq, 0, 1, IB_WC_WR_FLUSH_ERR);
	expect_received(back.rx, 2 * PENDING, 1);
	step(rig, "later requests");
	send_messages(link.tx, PENDING, 1);
	expect_errors(link.tx, link.tx->send_cq, PENDING, 1, IB_WC_WR_FLUSH_ERR);
	expect_empty(link.tx->send_cq);
	if (expect_ok(rig, ib_query_port(rig->a.device, rig->opt.port, &port)) &&
	    expect_eq(rig, port.state, IB_PORT_DOWN))
		ib_drain_qp(drained->ib);
	destroy_qp(drained);
	ib_free_cq(managed.ib);
}

/* Three messages, the second of whose CQEs at side b is to be corrupt. */
static struct qp *receive_three(struct rig *rig)
{
	struct link link = make_link(rig, PENDING);

	offer_buffers(link.rx, 0, 3);
	send_messages(link.tx, 0, 3);
	expect_sent(link.tx, 0, 3);
	expect_received(link.rx, 0, 1);
	return link.rx;
}

static void stray_completion(struct rig *rig)
{
	struct qp *rx = receive_three(rig);

	/* An SRQ's requests have no order, so nothing shows that one was passed over. */
	if (!rig->opt.srq)
		expect_errors(rx, rx->recv_cq, 1, 1, IB_WC_GENERAL_ERR);
	expect_received(rx, 2, 1);
	expect_empty(rx->recv_cq);
}

static void impossible_completion(struct rig *rig)
{
	struct qp *rx = receive_three(rig);

	expect_errors(rx, rx->recv_cq, 1, 1, IB_WC_GENERAL_ERR);
	expect_received(rx, 2, 1);
}

/* Empties a CQ whose entries may say anything, and returns how many requests succeeded. */
static u32 count_good(struct qp *qp, struct cq *cq)
{
	struct rig *rig = qp->side->rig;
	DECLARE_BITMAP(seen, MAX_LIST) = {};
	struct ib_wc wc;
	u32 good = 0;

	while (poll_some(cq, 1, &wc) && expect(rig, wc.wr_id < rig->opt.count)) {
		expect(rig, !test_and_set_bit(wc.wr_id, seen));
		expect(rig, wc.qp == qp->ib);
		if (wc.status != IB_WC_SUCCESS)
			continue;
		expect_eq(rig, !!(wc.opcode & IB_WC_RECV), cq == qp->recv_cq);
		if (wc.opcode == IB_WC_RECV || wc.opcode == IB_WC_RDMA_READ)
			expect(rig, wc.byte_len <= SLOT_SIZE);
		good++;
	}
	return good;
}

/* count messages with corrupt CQEs.  A request may go unreported, but is never reported twice. */
static void wild_completions(struct rig *rig)
{
	struct link link = make_link(rig, rig->opt.count);

	offer_buffers(link.rx, 0, rig->opt.count);
	send_messages(link.tx, 0, rig->opt.count);
	await_message(&rig->b, rig->opt.count - 1);
	/* The last CQEs follow the last message before the card gets to a command. */
	query(link.tx);
	note(rig, "good %u",
	     count_good(link.tx, link.tx->send_cq) + count_good(link.rx, link.rx->recv_cq));
}

/* Up to count QPs on side b, until one is refused.  The next must work. */
static void crowd(struct rig *rig)
{
	struct ib_qp **qps __free(kfree) = kzalloc_objs(*qps, rig->opt.count);
	struct cq *cq = make_cq(&rig->b, 1);
	u32 made;

	if (!expect(rig, qps))
		return;
	for (made = 0; made < rig->opt.count; made++) {
		struct ib_qp_init_attr init = {
			.qp_type = IB_QPT_RC, .send_cq = cq->ib, .recv_cq = cq->ib,
			.cap = { 1, 1, 1, 1 },
		};

		qps[made] = ib_create_qp(rig->b.pd, &init);
		if (IS_ERR(qps[made])) {
			note(rig, "refused with %pe", qps[made]);
			break;
		}
	}
	transfer(make_link(rig, PENDING), 0, PENDING);
	while (made)
		WARN_ON(ib_destroy_qp(qps[--made]));
}

#define APPROACH_US	(5 * USEC_PER_SEC)
#define LINGER_US	(500 * USEC_PER_MSEC)
#define GLANCE_US	100

struct doomed_cq {
	struct cq cq;
	bool entered, condemned, overlapped, destroyed, outlived;
	struct completion left;
};

static void linger(struct ib_cq *ib, void *context)
{
	struct doomed_cq *doomed = context;

	WRITE_ONCE(doomed->entered, true);
	read_poll_timeout_atomic(READ_ONCE, doomed->overlapped, doomed->overlapped, GLANCE_US,
				 APPROACH_US, false, doomed->condemned);
	read_poll_timeout_atomic(READ_ONCE, doomed->outlived, doomed->outlived, GLANCE_US,
				 LINGER_US, false, doomed->destroyed);
	complete(&doomed->left);
}

/*
 * A CQ of side b is destroyed while its handler runs, and must outlast that.  The script gives
 * the completion interrupt a CPU of its own.
 */
static void doomed_cq(struct rig *rig)
{
	struct doomed_cq doomed = { .cq.side = &rig->b };
	struct ib_cq_init_attr init = { .cqe = PENDING };
	struct qp_shape shape = { IB_QPT_RC, 1, 1, .send_cq = &doomed.cq };
	struct qp *qp;
	bool entered;

	init_completion(&doomed.left);
	doomed.cq.ib = ib_create_cq(rig->b.device, linger, NULL, &doomed, &init);
	if (!expect_ok(rig, PTR_ERR_OR_ZERO(doomed.cq.ib)))
		return;
	qp = make_qp(&rig->b, &shape);
	pair(qp, qp);
	bring_up(qp, IB_QPS_RTS);
	arm(&doomed.cq, IB_CQ_NEXT_COMP);
	if (!rig->failed)
		post_sends(qp, build_rdma(qp, 0, IB_WR_RDMA_WRITE));
	expect_ok(rig, read_poll_timeout(READ_ONCE, entered, entered, GLANCE_US, APPROACH_US, false,
					 doomed.entered));

	destroy_qp(qp);
	WRITE_ONCE(doomed.condemned, true);
	ib_destroy_cq(doomed.cq.ib);
	WRITE_ONCE(doomed.destroyed, true);
	if (entered)
		wait_for_completion(&doomed.left);
	expect(rig, doomed.overlapped);
	expect(rig, !doomed.outlived);
}

/* The cards have only basic SRQs. */
static void tagged_srq(struct rig *rig)
{
	struct ib_srq_init_attr init = {
		.attr = { .max_wr = PENDING, .max_sge = 1 },
		.srq_type = IB_SRQT_TM,
		.ext.cq = make_cq(&rig->b, 1)->ib,
	};

	if (!rig->failed)
		expect_eq(rig, PTR_ERR_OR_ZERO(ib_create_srq(rig->b.pd, &init)), -EOPNOTSUPP);
}

/* Keeps the core, which would warn, and kmemleak from noticing that an object is leaked. */
static void forget(void *object, struct rdma_restrack_entry *entry)
{
	rdma_restrack_del(entry);
	kmemleak_not_leak(object);
}

static int post_leaked(struct ib_qp *qp, struct ib_cqe *cqe)
{
	struct ib_recv_wr wr = { .wr_cqe = cqe };

	return ib_post_recv(qp, &wr, NULL);
}

/* Nearly always running, and slow enough that an unbind which does not wait overtakes it. */
static void repost_leaked(struct ib_cq *cq, struct ib_wc *wc)
{
	msleep(2000);
	post_leaked(wc->qp, wc->wr_cqe);
}

/*
 * Leaks count address handles on side b, and a PD with its MR, a CQ, an SRQ and
 * a QP.  The QP is in a group, and is flushed and posted to for ever.
 */
static void leak(struct rig *rig)
{
	static struct ib_cqe cqe = { .done = repost_leaked };
	const int init_mask = IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY;
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = rig->opt.port };
	union ib_gid group = { .raw = { 0xff, 0x12 } };
	struct ib_srq_init_attr srq = { .attr = { .max_wr = PENDING, .max_sge = 1 } };
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_UD,
		.cap = { .max_send_wr = PENDING, .max_recv_wr = PENDING, .max_recv_sge = 1 },
	};
	struct rdma_ah_attr path = path_to(&rig->b, &rig->a, rig->opt.port);
	struct ib_pd *pd = ib_alloc_pd(rig->b.device, 0);
	struct ib_srq *shared;
	struct ib_qp *qp;

	if (!expect_ok(rig, PTR_ERR_OR_ZERO(pd)))
		return;
	init.send_cq = ib_alloc_cq(rig->b.device, NULL, PENDING, 0, IB_POLL_WORKQUEUE);
	init.recv_cq = init.send_cq;
	shared = ib_create_srq(pd, &srq);
	if (!expect(rig, !IS_ERR(init.send_cq) && !IS_ERR(shared)))
		return;
	qp = ib_create_qp(pd, &init);
	if (!expect_ok(rig, PTR_ERR_OR_ZERO(qp)))
		return;
	for (u32 n = 0; n < rig->opt.count; n++) {
		struct ib_ah *ah = rdma_create_ah(pd, &path, RDMA_CREATE_AH_SLEEPABLE);

		if (!expect_ok(rig, PTR_ERR_OR_ZERO(ah)))
			return;
		kmemleak_not_leak(ah);
	}
	expect_ok(rig, ib_modify_qp(qp, &attr, init_mask));
	expect_ok(rig, ib_attach_mcast(qp, &group, be16_to_cpu(IB_MULTICAST_LID_BASE)));
	expect_ok(rig, post_leaked(qp, &cqe));
	attr.qp_state = IB_QPS_ERR;
	expect_ok(rig, ib_modify_qp(qp, &attr, IB_QP_STATE));
	forget(qp, &qp->res);
	forget(shared, &shared->res);
	forget(init.send_cq, &init.send_cq->res);
	forget(pd, &pd->res);
}

const struct test_case survival_cases[] = {
	{ "creates", creates },
	{ "addresses", addresses },
	{ "dead-card", dead_card },
	{ "stray-completion", stray_completion },
	{ "impossible-completion", impossible_completion },
	{ "wild-completions", wild_completions },
	{ "crowd", crowd },
	{ "doomed-cq", doomed_cq },
	{ "tagged-srq", tagged_srq },
	{ "leak", leak },
	{}
};
