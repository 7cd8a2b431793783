// SPDX-License-Identifier: GPL-2.0
/* The case "bench", which keeps its rig, and the requests that are then made of it. */
#include <linux/interrupt.h>

#include "bench.h"

#define CQ_ENTRIES	255

static const char *const kind_names[] = { [KIND_CQ] = "cq", [KIND_QP] = "qp", [KIND_MR] = "mr" };

static void count_notification(struct ib_cq *cq, void *context)
{
	struct bench *bench = context;

	WRITE_ONCE(bench->notifications, bench->notifications + 1);
}

static void open_bench(struct rig *rig)
{
	struct ib_cq_init_attr init = { .cqe = CQ_ENTRIES };
	struct bench *bench;
	struct ib_cq *cq;

	if (!expect_eq(rig, num_online_cpus(), 1))
		return;
	bench = kvzalloc_obj(*bench);
	if (!expect(rig, bench))
		return;
	cq = ib_create_cq(rig->a.device, count_notification, NULL, bench, &init);
	if (!expect_ok(rig, PTR_ERR_OR_ZERO(cq)))
		goto free_bench;
	if (!expect_ok(rig, meter_attach(rig)))
		goto destroy_cq;
	if (!expect_ok(rig, stepper_start()))
		goto detach_meter;

	bench->rig = rig;
	bench->cq = (struct cq){ .side = &rig->a, .ib = cq };
	rig->bench = bench;
	rig->keep = true;
	return;

detach_meter:
	meter_detach(rig);
destroy_cq:
	ib_destroy_cq(cq);
free_bench:
	kvfree(bench);
}

void bench_close(struct bench *bench)
{
	if (bench->action)
		enable_irq(bench->action->irq);
	stepper_stop();
	meter_detach(bench->rig);
	destroy_objects(bench->rig);
	dismiss_crowd(&bench->crowd);
	ib_destroy_cq(bench->cq.ib);
	kvfree(bench);
}

const struct test_case bench_cases[] = {
	{ "bench", open_bench },
	{}
};

static void prepare_round(struct bench *bench)
{
	if (!bench->rig->failed)
		bench->operation->prepare(bench);
	settle_cards(bench->rig);
}

static void next_round(struct bench *bench, const char *unused)
{
	bench->operation->check(bench);
	bench->next += bench->operation->count;
	prepare_round(bench);
}

static noinline int run_nothing(struct bench *bench)
{
	return 0;
}

/* One copy of this code serves every call, so that its own cost can be subtracted. */
static noinline __noclone u64 time_call(measured_fn run, struct bench *bench)
{
	OPTIMIZER_HIDE_VAR(run);
	meter_begin();
	bench->result = run(bench);
	return meter_end().instructions;
}

static u64 run_round(struct bench *bench, measured_fn run, bool single_step)
{
	u64 cost = 0;

	guard(preempt)();
	if (bench->operation->irqs_off)
		local_irq_disable();
	if (single_step)
		bench->result = step_through(run, bench);
	else
		cost = time_call(run, bench);
	if (bench->operation->irqs_off)
		local_irq_enable();
	return cost;
}

static void select_operation(struct bench *bench, const char *name)
{
	const struct operation *operation = find_operation(name);

	if (!expect(bench->rig, operation && !bench->operation))
		return;
	bench->operation = operation;
	operation->set_up(bench);
	prepare_round(bench);
}

/* Reports the instructions of each of count rounds, less those of an empty call. */
static void count_rounds(struct bench *bench, const char *unused)
{
	u64 empty = run_round(bench, run_nothing, false);
	struct rig *rig = bench->rig;

	for (u32 i = 0; i < rig->opt.count && !rig->failed; i++) {
		note(rig, "%llu", run_round(bench, bench->operation->run, false) - empty);
		next_round(bench, NULL);
	}
}

/* The round stays open, so that the card can be asked what it has seen. */
static void step_round(struct bench *bench, const char *unused)
{
	run_round(bench, bench->operation->run, true);
	settle_cards(bench->rig);
}

static void gather(struct bench *bench, const char *number)
{
	u32 size;

	if (!expect_ok(bench->rig, kstrtou32(number, 10, &size)))
		return;
	for (enum kind kind = 0; kind < KINDS; kind++)
		grow_crowd(bench, kind, size);
}

static int run_life(struct bench *bench)
{
	destroy_object(bench->kind, create_object(bench, bench->kind));
	return 0;
}

static bool select_kind(struct bench *bench, const char *name)
{
	int kind = match_string(kind_names, KINDS, name);

	bench->kind = kind;
	return expect(bench->rig, kind >= 0);
}

/* Reports the instructions of each of count lives of an object, less those of an empty call. */
static void count_lives(struct bench *bench, const char *name)
{
	u64 empty = time_call(run_nothing, bench);
	struct rig *rig = bench->rig;

	if (!select_kind(bench, name))
		return;
	for (u32 i = 0; i < rig->opt.count && !rig->failed; i++)
		note(rig, "%llu", time_call(run_life, bench) - empty);
}

static void step_life(struct bench *bench, const char *name)
{
	forget_steps();
	if (select_kind(bench, name))
		step_through(run_life, bench);
}

/* Makes ib_core read the GID and P_Key tables again. */
static void refresh_caches(struct bench *bench, const char *unused)
{
	struct ib_event event = {
		.device = bench->rig->a.device,
		.element.port_num = bench->rig->opt.port,
	};

	event.event = IB_EVENT_GID_CHANGE;
	ib_dispatch_event(&event);
	event.event = IB_EVENT_PKEY_CHANGE;
	ib_dispatch_event(&event);
	/* The second wait is for the work that the events' handlers queue. */
	flush_workqueue(ib_wq);
	flush_workqueue(ib_wq);
}

static void begin_count(struct bench *bench, const char *unused)
{
	meter_begin();
}

static void step_calls(struct bench *bench, const char *unused)
{
	forget_steps();
	if (expect_ok(bench->rig, meter_step_calls(bench->rig)))
		meter_begin();
}

static void end_count(struct bench *bench, const char *unused)
{
	note(bench->rig, "%llu", meter_end().instructions);
	meter_leave_calls(bench->rig);
}

static const struct {
	const char *verb;
	void (*serve)(struct bench *bench, const char *argument);
	bool needs_operation;
} requests[] = {
	{ "select", select_operation },
	{ "count", count_rounds, true },
	{ "step", step_round, true },
	{ "next", next_round, true },
	{ "gather", gather },
	{ "lives", count_lives },
	{ "step-life", step_life },
	{ "stream", count_stream },
	{ "ping", count_pings },
	{ "refresh", refresh_caches },
	{ "begin", begin_count },
	{ "step-calls", step_calls },
	{ "end", end_count },
};

int bench_request(struct bench *bench, const char *verb, const char *argument)
{
	struct rig *rig = bench->rig;
	int i = 0;

	while (i < ARRAY_SIZE(requests) && strcmp(requests[i].verb, verb))
		i++;
	step(rig, "%s %s", verb, argument);
	if (expect(rig, i < ARRAY_SIZE(requests)) &&
	    expect(rig, bench->operation || !requests[i].needs_operation))
		requests[i].serve(bench, argument);
	expect_no_event(rig);
	return rig->failed ? -EIO : 0;
}
