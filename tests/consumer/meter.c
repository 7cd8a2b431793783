// SPDX-License-Identifier: GPL-2.0
/*
 * A clock for a guest with one CPU, which stands still while that CPU is halted or
 * serves its timer.  Both depend on how fast the host is, and not on a driver.
 */
#include <linux/timex.h>
#include <linux/tracepoint.h>
#include <trace/events/power.h>

#include "bench.h"

/* Changed only with interrupts off. */
static u64 paused_at, paused_for;
static bool tick_paused;
static u32 ticks, interrupts;

static void pause_clock(void)
{
	paused_at = paused_at ?: get_cycles();
}

static void resume_clock(void)
{
	if (paused_at)
		paused_for += get_cycles() - paused_at;
	paused_at = 0;
}

/* A halt lasts until there is work, however many ticks come meanwhile. */
static void on_idle(void *data, unsigned int state, unsigned int cpu)
{
	if (state != PWR_EVENT_EXIT)
		pause_clock();
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	resume_clock();
}

static void on_interrupt(void *data, int irq, struct irqaction *action)
{
	interrupts++;
	resume_clock();
}

static void on_tick(void *data, int vector)
{
	ticks++;
	tick_paused = !paused_at;
	pause_clock();
}

static void after_tick(void *data, int vector)
{
	if (tick_paused)
		resume_clock();
}

static struct probe {
	const char *name;
	void *function;
	struct tracepoint *point;
} probes[] = {
	{ "sched_switch", on_switch },
	{ "irq_handler_entry", on_interrupt },
	{ "local_timer_exit", after_tick },
	{ "local_timer_entry", on_tick },
	{ "cpu_idle", on_idle },
};

/* Most tracepoints are not exported, so they have to be found by name. */
static void recognize(struct tracepoint *point, void *unused)
{
	for (int i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(probes[i].name, point->name))
			probes[i].point = point;
}

static void detach(int count)
{
	while (count--)
		tracepoint_probe_unregister(probes[count].point, probes[count].function, NULL);
	tracepoint_synchronize_unregister();
}

int meter_start(void)
{
	for_each_kernel_tracepoint(recognize, NULL);
	for (int i = 0; i < ARRAY_SIZE(probes); i++) {
		int err = -ENOENT;

		if (probes[i].point)
			err = tracepoint_probe_register(probes[i].point, probes[i].function, NULL);
		if (err) {
			detach(i);
			return err;
		}
	}
	return 0;
}

void meter_stop(void)
{
	detach(ARRAY_SIZE(probes));
}

struct reading meter_read(void)
{
	guard(irqsave)();
	return (struct reading){ get_cycles() - paused_for, ticks, interrupts };
}

struct reading meter_since(struct reading start)
{
	struct reading now = meter_read();

	return (struct reading){
		.instructions = now.instructions - start.instructions,
		.ticks = now.ticks - start.ticks,
		.interrupts = now.interrupts - start.interrupts,
	};
}
