// SPDX-License-Identifier: GPL-2.0
/* Cases for a card that fails, lies or runs out.  The script injects the fault. */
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
	struct link link = pair_link(rig, PENDING);
	struct ib_port_attr port;
	struct qp *drained;

	if (!expect_ok(rig, PTR_ERR_OR_ZERO(managed.ib)))
		return;
	drained = make_qp(&rig->a, &shape);
	connect_qps(drained, make_qp(&rig->b, &(struct qp_shape){ IB_QPT_RC, 1, 1 }));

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
	step(rig, "later requests");
	send_messages(link.tx, PENDING, 1);
	expect_errors(link.tx, link.tx->send_cq, PENDING, 1, IB_WC_WR_FLUSH_ERR);
	expect_empty(link.tx->send_cq);
	if (expect_eq(rig, ib_query_port(rig->a.device, rig->opt.port, &port), -EIO))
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

	expect_received(rx, 2, 1);
	expect_empty(rx->recv_cq);
}

static void impossible_completion(struct rig *rig)
{
	struct qp *rx = receive_three(rig);

	expect_errors(rx, rx->recv_cq, 1, 1, IB_WC_GENERAL_ERR);
	expect_received(rx, 2, 1);
}

const struct test_case survival_cases[] = {
	{ "creates", creates },
	{ "addresses", addresses },
	{ "dead-card", dead_card },
	{ "stray-completion", stray_completion },
	{ "impossible-completion", impossible_completion },
	{}
};
