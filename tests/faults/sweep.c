// SPDX-License-Identifier: GPL-2.0
/* Failing the first command or allocation of an operation, then the second, and so on. */
#include "faults.h"

/* A status whose errno has no other source. */
#define BAD_RESOURCE 5
#define CONSUMER "/sys/kernel/debug/ib_consumer/"

struct sweep {
	int card;
	bool commands;
	int fail_nth;
	/* The operation, and the place in it that fails, from 0. */
	const char *operation;
	int place;
	int failures;
};

static struct sweep begin(int card, const char *what)
{
	struct sweep sweep = { card, !strcmp(what, "command") };

	if (!sweep.commands)
		sweep.fail_nth = open_or_die(format("/proc/self/fail-nth"), O_RDWR);
	return sweep;
}

static void arm(struct sweep *sweep)
{
	if (sweep->commands)
		ask_model(format("fault %d command any fail %d after %d", sweep->card, BAD_RESOURCE,
				 sweep->place));
	else
		expect_ok(write_text(sweep->fail_nth, format("%d", sweep->place + 1).s));
}

/* Names what has failed, or nothing if the operation ended before the place. */
static struct text disarm(struct sweep *sweep)
{
	struct text status;
	char left[16] = "";

	if (!sweep->commands) {
		expect(pread(sweep->fail_nth, left, sizeof(left) - 1, 0) > 0);
		expect_ok(write_text(sweep->fail_nth, "0"));
		return format(atoi(left) ? "" : "an allocation");
	}
	status = ask_model(format("status %d", sweep->card));
	ask_model(format("fault %d clear", sweep->card));
	if (!atoi(between(status, "\"struck\":", ",}").s))
		return format("");
	return between(status, "\"last_command\":\"", "\"");
}

/*
 * Checks an attempt's result, and says whether the sweep goes on.  The kernel can do without some
 * allocations, such as those of its own checkers.
 */
static bool judge(struct sweep *sweep, int error, bool may_survive)
{
	struct text struck = disarm(sweep);
	int wanted = !*struck.s ? 0 : sweep->commands ? -EBADF : -ENOMEM;

	if (error != wanted && (error || (sweep->commands && !may_survive)))
		errx(EXIT_FAILURE, "%s gives %d, not %d, with a fault at place %d (%s)",
		     sweep->operation, error, wanted, sweep->place, struck.s);
	if (sweep->commands && *struck.s)
		printf("%s: %s: %s\n", sweep->operation, struck.s, error ? "fails" : "survives");
	sweep->failures += !!error;
	return *struck.s;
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

void sweep_user(int card, char **words)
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
	struct sweep sweep = begin(card, words[0]);
	struct text before = census(card);
	struct session s = furnished(card);

	/* That has done the program's own setting up, which must not meet a fault. */
	close_context(&s);
	for (size_t verb = 0; verb < ARRAY_SIZE(verbs); verb++) {
		bool more = true;

		sweep.operation = verbs[verb].name;
		for (sweep.place = 0; more; sweep.place++) {
			struct text held;
			int error;

			s = (struct session){ .card = card };
			for (size_t i = 0; i < verb; i++)
				expect_ok(verbs[i].run(&s));
			held = resources(card);
			arm(&sweep);
			error = verbs[verb].run(&s);
			more = judge(&sweep, error, false);
			if (error) {
				expect_same(sweep.operation, resources(card), held);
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
	if (strstr(report.s, "-ENOMEM") || strstr(report.s, format(" %d", -ENOMEM).s) ||
	    strstr(report.s, "side->buffer"))
		return -ENOMEM;
	warnx("%s", report.s);
	return error;
}

void sweep_kernel(int card, char **words)
{
	struct text device = child_of(card, "infiniband"), before = census(card);
	struct text request = format("creates %s %s", device.s, device.s);
	int run = open_or_die(format(CONSUMER "run"), O_WRONLY);
	struct sweep sweep = begin(card, words[0]);

	sweep.operation = "the kernel's verbs";
	for (bool more = true; more; sweep.place++) {
		arm(&sweep);
		more = judge(&sweep, consumers_error(write_text(run, request.s)), false);
		expect_ok(write_text(run, "release"));
		expect_census(&sweep, before);
	}
	conclude(&sweep);
}

/* A probe sleeps for a second, so the cards share the work: each takes every other place. */
void sweep_probe(int card, char **words)
{
	int bind = open_or_die(format("/sys/bus/pci/drivers/ib_mthca_rs/bind"), O_WRONLY);
	int unbind = open_or_die(format("/sys/bus/pci/drivers/ib_mthca_rs/unbind"), O_WRONLY);
	struct sweep sweep = begin(card, words[0]);
	const char *address = address_of(card);
	struct text before = census(card);
	bool more = true;

	sweep.operation = "probe";
	for (sweep.place = card; more; sweep.place += 2) {
		int error;

		arm(&sweep);
		error = write_text(bind, address);
		more = judge(&sweep, error, true);
		if (!error)
			expect_ok(write_text(unbind, address));
		expect_census(&sweep, before);
	}
	conclude(&sweep);
}
