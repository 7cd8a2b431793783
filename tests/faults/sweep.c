// SPDX-License-Identifier: GPL-2.0
/* Failing the first command of an operation, then the second, and so on. */
#include "faults.h"

/* A status whose errno has no other source. */
#define BAD_RESOURCE 5
#define CONSUMER "/sys/kernel/debug/ib_consumer/"

struct sweep {
	int card;
	/* The operation, and the place in it that fails, from 0. */
	const char *operation;
	int place;
	int failures;
};

static void arm(struct sweep *sweep)
{
	ask_model(format("fault %d command any fail %d after %d", sweep->card, BAD_RESOURCE,
			 sweep->place));
}

/* Ends the fault and checks the result.  False if the operation ended before the place. */
static bool judge(struct sweep *sweep, int error)
{
	struct text status = ask_model(format("status %d", sweep->card));

	ask_model(format("fault %d clear", sweep->card));
	if (!atoi(between(status, "\"struck\":", ",}").s)) {
		expect_ok(error);
		return false;
	}
	printf("%s: %s\n", sweep->operation, between(status, "\"last_command\":\"", "\"").s);
	expect_eq(error, -EBADF);
	sweep->failures++;
	return true;
}

static void expect_census(struct sweep *sweep, struct text before)
{
	expect_same(format("after %s with a fault at place %d", sweep->operation, sweep->place).s,
		    census(sweep->card), before);
}

static void conclude(struct sweep *sweep)
{
	printf("%d failures were handled\n", sweep->failures);
	expect(sweep->failures);
}

static int grow_cq(struct session *s)
{
	return resize_cq(s, 100, s->mr.number);
}

/* With records in pages of their own, which have to be mapped. */
static int add_distant_srq(struct session *s)
{
	s->records_used += RECORDS_PER_PAGE;
	return add_srq(s);
}

static int add_distant_qp(struct session *s)
{
	s->records_used += RECORDS_PER_PAGE;
	return add_qp(s);
}

static int initialise_qp(struct session *s)
{
	return modify_qp(s, plain_step(IBV_QPT_UD, IBV_QPS_INIT));
}

static int join_group(struct session *s)
{
	return attach(s, 1);
}

void sweep_user(int card, char **)
{
	/* Each needs those before it. */
	static const struct {
		const char *name;
		int (*run)(struct session *s);
	} verbs[] = {
		{ "get_context", open_context },
		{ "alloc_pd", alloc_pd },
		{ "reg_mr", register_ring },
		{ "create_cq", add_cq },
		{ "create_qp", add_distant_qp },
		{ "attach_mcast", join_group },
		{ "modify_qp", initialise_qp },
		{ "resize_cq", grow_cq },
		{ "create_srq", add_distant_srq },
	};
	struct sweep sweep = { card };
	struct text before = census(card);

	for (size_t verb = 0; verb < ARRAY_SIZE(verbs); verb++) {
		bool more = true;

		sweep.operation = verbs[verb].name;
		for (sweep.place = 0; more; sweep.place++) {
			struct session s = { .card = card };
			struct text held;
			int error;

			for (size_t i = 0; i < verb; i++)
				expect_ok(verbs[i].run(&s));
			held = usage_of(card);
			arm(&sweep);
			error = verbs[verb].run(&s);
			more = judge(&sweep, error);
			if (error) {
				expect_same(sweep.operation, usage_of(card), held);
				expect_ok(verbs[verb].run(&s));
			}
			close_context(&s);
			expect_census(&sweep, before);
		}
	}
	conclude(&sweep);
}

/* The consumer fails with EIO, and tells the verb's error by name or by number. */
static int consumers_error(int error)
{
	struct text report;

	if (error != -EIO)
		return error;
	report = read_text(format(CONSUMER "result"));
	if (strstr(report.s, "-EBADF") || strstr(report.s, format(" %d", -EBADF).s))
		return -EBADF;
	warnx("%s", report.s);
	return error;
}

void sweep_kernel(int card, char **)
{
	struct text device = child_of(card, "infiniband"), before = census(card);
	struct text request = format("creates %s %s", device.s, device.s);
	int run = open_or_die(format(CONSUMER "run"), O_WRONLY);
	struct sweep sweep = { card };

	sweep.operation = "the kernel's verbs";
	for (bool more = true; more; sweep.place++) {
		arm(&sweep);
		more = judge(&sweep, consumers_error(write_text(run, request.s)));
		expect_ok(write_text(run, "release"));
		expect_census(&sweep, before);
	}
	conclude(&sweep);
}
