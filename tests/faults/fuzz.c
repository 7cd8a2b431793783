// SPDX-License-Identifier: GPL-2.0
/* Random verbs, each a sound request with a few bytes spoilt. */
#include "faults.h"

#define VERBS_PER_CONTEXT 64

/* Limits are near powers of two, so most values are. */
static __u32 wild(void)
{
	return random() % 4 ? (1L << random() % 33) + random() % 3 - 1 : mrand48();
}

static void spoil(void *request, size_t size)
{
	for (int count = random() % 3; count; count--) {
		if (random() % 2)
			((__u32 *)request)[random() % (size / sizeof(__u32))] = wild();
		else
			((__u8 *)request)[random() % size] = wild();
	}
}

static enum ibv_qp_type qp_type;

static int random_cq(struct session *s)
{
	struct cq_request request = plain_cq(s);

	spoil(&request, sizeof(request));
	return create_cq(s, request);
}

static int random_srq(struct session *s)
{
	struct srq_request request = plain_srq(s);

	spoil(&request, sizeof(request));
	return create_srq(s, request);
}

static int random_qp(struct session *s)
{
	struct qp_request request = plain_qp(s, IBV_QPT_RC + random() % 3);
	int error;

	request.core.is_srq = random() % 4 == 0;
	request.core.srq_handle = s->srq.handle;
	spoil(&request, sizeof(request));
	error = create_qp(s, request);
	if (!error)
		qp_type = request.core.qp_type;
	return error;
}

/* Heads for RTS, and from there for any state. */
static int random_step(struct session *s, int from)
{
	int to = from < IBV_QPS_RTS ? from + 1 : random() % IBV_QPS_UNKNOWN;
	struct ib_uverbs_modify_qp step = plain_step(qp_type, to);

	if (from >= IBV_QPS_RTS)
		step.attr_mask = IBV_QP_STATE;
	if (random() % 4 == 0)
		step.attr_mask |= IBV_QP_DEST_QPN >> random() % __builtin_ctz(IBV_QP_DEST_QPN);
	spoil(&step, sizeof(step));
	return modify_qp(s, step);
}

static int random_steps(struct session *s)
{
	struct ib_uverbs_query_qp_resp found;
	int error = 0;

	for (int i = 0; i < 4; i++)
		error = query_qp(s, &found) ?: random_step(s, found.qp_state);
	return error;
}

static int random_region(struct session *s)
{
	return register_range(s, ring_address() + wild() % RING_BYTES, wild() % (2 * RING_BYTES),
			      random() % 16, random() % 2);
}

static int random_resize(struct session *s)
{
	return resize_cq(s, wild(), random() % 4 ? s->mr.number : wild());
}

static int random_limit(struct session *s)
{
	return arm_srq(s, wild() >> random() % 32);
}

static int random_group(struct session *s)
{
	return attach(s, wild());
}

/* In any order, so a queue may lose its ring's region. */
static int random_destruction(struct session *s)
{
	switch (random() % 4) {
	case 0:
		return destroy(s, IB_USER_VERBS_CMD_DEREG_MR, s->mr) ?: register_ring(s);
	case 1:
		return destroy(s, IB_USER_VERBS_CMD_DESTROY_CQ, s->cq) ?: add_cq(s);
	case 2:
		return destroy(s, IB_USER_VERBS_CMD_DESTROY_SRQ, s->srq);
	default:
		return destroy(s, IB_USER_VERBS_CMD_DESTROY_QP, s->qp);
	}
}

void fuzz(int card, char **words)
{
	static struct {
		const char *name;
		int (*run)(struct session *s);
		int outcomes[2];
	} verbs[] = {
		{ "create_cq", random_cq },	{ "create_srq", random_srq },
		{ "create_qp", random_qp },	{ "modify_qp", random_steps },
		{ "reg_mr", random_region },	{ "resize_cq", random_resize },
		{ "modify_srq", random_limit }, { "attach_mcast", random_group },
		{ "destroy", random_destruction },
	};
	struct text before = census(card);

	srandom(atoi(words[0]));
	srand48(atoi(words[0]));
	for (int rounds = atoi(words[1]); rounds > 0; rounds--) {
		struct session s = furnished(card);

		qp_type = IBV_QPT_RC;
		expect_ok(create_qp(&s, plain_qp(&s, qp_type)));
		for (int i = 0; i < VERBS_PER_CONTEXT; i++) {
			int verb = random() % ARRAY_SIZE(verbs), error = verbs[verb].run(&s);

			/* It would mean that the card is dead. */
			expect(error != -EIO);
			verbs[verb].outcomes[!error]++;
		}
		close_context(&s);
	}
	expect_same("after the last round", census(card), before);
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		const int *outcomes = verbs[i].outcomes;

		printf("%s: %d refused, %d accepted\n", verbs[i].name, outcomes[0], outcomes[1]);
		expect(outcomes[0] && outcomes[1]);
	}
}
