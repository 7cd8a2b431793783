// SPDX-License-Identifier: GPL-2.0
/* Send flags, and the CQ notifications that they steer. */
#include "consumer.h"

/* One completion frees the unsignalled requests before it, lap after lap of the ring. */
static void unsignalled(struct rig *rig)
{
	const u32 depth = 8;
	struct link link = make_link(rig, depth);

	for (u32 first = 0; first < 4 * depth; first += depth) {
		struct send *list = build_sends(link.tx, first, depth);

		step(rig, "from request %u", first);
		for (u32 i = 0; i < depth - 1; i++)
			list[i].wr.send_flags = 0;
		offer_buffers(link.rx, first, depth);
		post_sends(link.tx, list);
		expect_sent(link.tx, first + depth - 1, 1);
		expect_received(link.rx, first, depth);
		expect_empty(link.tx->send_cq);
	}
}

static void signal_all(struct rig *rig)
{
	const u32 depth = 4;
	struct qp_shape shape = {
		.type = rig->opt.type, .sends = depth, .receives = depth, .signal_all = true,
	};
	struct qp *tx = make_qp(&rig->a, &shape);
	struct link link = connect_qps(tx, make_qp(&rig->b, &shape));
	struct send *list = build_sends(link.tx, 0, depth);

	for (u32 i = 0; i < depth; i++)
		list[i].wr.send_flags = 0;
	offer_buffers(link.rx, 0, depth);
	post_sends(link.tx, list);
	expect_sent(link.tx, 0, depth);
	expect_received(link.rx, 0, depth);
}

static void send_flagged(struct link link, u32 n, int flags)
{
	struct send *send = build_sends(link.tx, n, 1);

	send->wr.send_flags |= flags;
	offer_buffers(link.rx, n, 1);
	post_sends(link.tx, send);
	expect_sent(link.tx, n, 1);
}

/*
 * Shows that @cq has interrupted only @count times.  Completion events share one
 * queue, so a stray one would arrive before the one that this provokes.
 */
static void expect_quiet(struct link witness, struct cq *cq, int count)
{
	struct cq *later = witness.rx->recv_cq;
	int seen = atomic_read(&later->interrupts);

	arm(later, IB_CQ_NEXT_COMP);
	send_flagged(witness, SLOTS - 1, 0);
	expect_interrupts(later, seen + 1);
	expect_received(witness.rx, SLOTS - 1, 1);
	expect_interrupts(cq, count);
}

static void solicited_only(struct rig *rig)
{
	struct link link = make_link(rig, 4), witness = make_link(rig, 4);
	struct cq *cq = link.rx->recv_cq;

	step(rig, "an ordinary message");
	arm(cq, IB_CQ_SOLICITED);
	send_flagged(link, 0, 0);
	expect_received(link.rx, 0, 1);
	expect_quiet(witness, cq, 0);

	step(rig, "a solicited message");
	send_flagged(link, 1, IB_SEND_SOLICITED);
	expect_interrupts(cq, 1);
	expect_received(link.rx, 1, 1);
}

static void expect_missed(struct cq *cq, bool missed)
{
	const int flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;

	if (!cq->side->rig->failed)
		expect_eq(cq->side->rig, ib_req_notify_cq(cq->ib, flags), missed);
}

static void notify(struct rig *rig)
{
	struct link link = make_link(rig, 4), witness = make_link(rig, 4);
	struct cq *cq = link.rx->recv_cq;
	int interrupts = 0;
	u32 n = 0;

	/* More rounds than the two-bit sequence number of a mem-free card has values. */
	while (interrupts < 6) {
		step(rig, "one interrupt for arming %d", interrupts);
		arm(cq, IB_CQ_NEXT_COMP);
		send_flagged(link, n, 0);
		expect_interrupts(cq, ++interrupts);
		send_flagged(link, n + 1, 0);
		expect_received(link.rx, n, 2);
		expect_quiet(witness, cq, interrupts);
		n += 2;
	}

	step(rig, "arming over an entry that is not yet polled");
	send_flagged(link, n, 0);
	expect_quiet(witness, cq, interrupts);
	/* A card interrupts for such an entry.  The loopback reports it instead. */
	if (is_software(cq->side)) {
		expect_missed(cq, true);
		expect_quiet(witness, cq, interrupts);
		expect_received(link.rx, n, 1);
		expect_missed(cq, false);
		return;
	}
	arm(cq, IB_CQ_NEXT_COMP);
	expect_interrupts(cq, interrupts + 1);
	expect_received(link.rx, n, 1);
}

/*
 * A fenced send of what a read brings must carry the new data.  The fence is in
 * the link of the read's WQE when they are one list, or else in the doorbell.
 */
static void fence(struct rig *rig)
{
	const u32 source = SZ_128K, length = SZ_64K;
	struct link link = make_link(rig, 4);

	for (u32 n = 0; n < 2; n++) {
		struct send *list = build_sends(link.tx, n, 2);
		struct send *read = &list[0], *send = &list[1];
		u32 tail = source + length - message_length(n);
		bool one_list = n;

		step(rig, "%s", one_list ? "in one list" : "in two posts");
		fill(&rig->b, tail, message_length(n), n);
		poison(&rig->a, source, length);
		read->wr.opcode = IB_WR_RDMA_READ;
		read->sge[0] = span(&rig->a, source, length);
		read->rdma.remote_addr = rig->b.dma + source;
		read->rdma.rkey = rig->b.mr->rkey;
		send->wr.send_flags |= IB_SEND_FENCE;
		send->sge[0] = span(&rig->a, tail, message_length(n));

		offer_buffers(link.rx, n, 1);
		if (!one_list)
			read->wr.next = NULL;
		post_sends(link.tx, read);
		if (!one_list)
			post_sends(link.tx, send);
		expect_done(link.tx, n, IB_WC_RDMA_READ);
		expect_done(link.tx, n + 1, IB_WC_SEND);
		expect_received(link.rx, n, 1);
	}
}

/* Neither flag may disturb a message that is not IP, on a QP with no inline room. */
static void idle_flags(struct rig *rig)
{
	struct link link = make_link(rig, 4);

	step(rig, "IP checksum");
	send_flagged(link, 0, IB_SEND_IP_CSUM);
	expect_received(link.rx, 0, 1);
	step(rig, "inline");
	expect_eq(rig, link.tx->cap.max_inline_data, 0);
	send_flagged(link, 1, IB_SEND_INLINE);
	expect_received(link.rx, 1, 1);
}

const struct test_case flag_cases[] = {
	{ "unsignalled", unsignalled },
	{ "signal-all", signal_all },
	{ "solicited", solicited_only },
	{ "notify", notify },
	{ "fence", fence },
	{ "idle-flags", idle_flags },
	{}
};
