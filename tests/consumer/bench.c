// SPDX-License-Identifier: GPL-2.0
/* The case "bench", which keeps its rig, and the requests that are then made of it. */
#include <linux/interrupt.h>
#include <linux/pci.h>

#include "bench.h"

#define CQ_ENTRIES	255
/* A sample is taken again if an interrupt disturbed it, but not for ever. */
#define MAX_ATTEMPTS	1000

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
	if (!expect_ok(rig, meter_start()))
		goto destroy_cq;
	if (!expect_ok(rig, stepper_start()))
		goto stop_meter;

	bench->rig = rig;
	bench->cq = (struct cq){ .side = &rig->a, .ib = cq };
	rig->bench = bench;
	rig->keep = true;
	return;

stop_meter:
	meter_stop();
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
	meter_stop();
	destroy_objects(bench->rig);
	dismiss_crowd(&bench->crowd);
	ib_destroy_cq(bench->cq.ib);
	kvfree(bench);
}

const struct test_case bench_cases[] = {
	{ "bench", open_bench },
	{}
};

/* A read returns only when the card has taken all writes before it. */
static void flush_writes(struct bench *bench)
{
	u16 vendor;

	pci_read_config_word(to_pci_dev(bench->rig->a.device->dma_device), PCI_VENDOR_ID, &vendor);
}

static void prepare_round(struct bench *bench)
{
	if (!bench->rig->failed)
		bench->operation->prepare(bench);
	flush_writes(bench);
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
static noinline __noclone struct reading time_call(measured_fn run, struct bench *bench)
{
	struct reading start;

	OPTIMIZER_HIDE_VAR(run);
	start = meter_read();
	bench->result = run(bench);
	return meter_since(start);
}

static struct reading run_round(struct bench *bench, measured_fn run, bool single_step)
{
	struct reading cost = {};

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

/* Reports the instructions of each of count undisturbed rounds, less those of an empty call. */
static void count_rounds(struct bench *bench, const char *unused)
{
	struct rig *rig = bench->rig;
	u64 empty = U64_MAX;

	for (int i = 0; i < BATCH; i++)
		empty = min(empty, run_round(bench, run_nothing, false).instructions);
	for (u32 taken = 0, attempts = 0;
	     taken < rig->opt.count && expect(rig, attempts < MAX_ATTEMPTS); attempts++) {
		struct reading cost = run_round(bench, bench->operation->run, false);

		next_round(bench, NULL);
		if (!cost.ticks && !cost.interrupts) {
			note(rig, "%llu", cost.instructions - empty);
			taken++;
		}
	}
}

/* The round stays open, so that the card can be asked what it has seen. */
static void step_round(struct bench *bench, const char *unused)
{
	run_round(bench, bench->operation->run, true);
	flush_writes(bench);
}

static void gather(struct bench *bench, const char *number)
{
	u32 size;

	if (!expect_ok(bench->rig, kstrtou32(number, 10, &size)))
		return;
	for (enum kind kind = 0; kind < KINDS; kind++)
		grow_crowd(bench, kind, size);
}

/* Reports the instructions of each of count lives of an object that no timer disturbed. */
static void count_lives(struct bench *bench, const char *name)
{
	int kind = match_string(kind_names, KINDS, name);
	struct rig *rig = bench->rig;

	expect(rig, kind >= 0);
	for (u32 taken = 0, attempts = 0;
	     taken < rig->opt.count && expect(rig, attempts < MAX_ATTEMPTS); attempts++) {
		struct reading cost = meter_read();

		destroy_object(kind, create_object(bench, kind));
		cost = meter_since(cost);
		if (!cost.ticks) {
			note(rig, "%llu", cost.instructions);
			taken++;
		}
	}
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

static void read_clock(struct bench *bench, const char *unused)
{
	note(bench->rig, "%llu", meter_read().instructions);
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
	{ "refresh", refresh_caches },
	{ "clock", read_clock },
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
