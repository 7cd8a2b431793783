// SPDX-License-Identifier: GPL-2.0
/*
 * A clock for a guest with one CPU.  It counts the instructions of one task, and of the
 * devices' interrupt handlers while that task sleeps.  It stands still for the scheduler,
 * the timer and other tasks, whose work depends on how fast the host is.
 *
 * So does the moment at which an interrupt arrives.  The APIC therefore holds them all back
 * while the task runs, and whoever waits for one always goes to sleep first.
 */
#include <linux/pci.h>
#include <linux/timex.h>
#include <linux/tracepoint.h>
#include <linux/unistd.h>

#include "bench.h"

/* Values of CR8, the priority that an interrupt must exceed. */
#define ADMIT_ALL	1
#define ADMIT_NONE	15

static struct task_struct *owner;
static struct reading total;
static u64 resumed_at;
static int pauses = 1;

static void admit_interrupts(unsigned long priority)
{
	asm volatile("mov %0, %%cr8" : : "r"(priority) : "memory");
}

static void pause_clock(void)
{
	if (owner && !pauses++)
		total.instructions += get_cycles() - resumed_at;
}

static void resume_clock(void)
{
	if (owner && !--pauses) {
		resumed_at = get_cycles();
		stepper_resume();
	}
}

bool meter_is_running(void)
{
	return !pauses;
}

/* Not inlined, so that it costs every caller the same. */
noinline void meter_begin(void)
{
	admit_interrupts(ADMIT_NONE);
	total = (struct reading){};
	pauses = 1;
	owner = current;
	resume_clock();
}

noinline struct reading meter_end(void)
{
	pause_clock();
	owner = NULL;
	admit_interrupts(ADMIT_ALL);
	return total;
}

/* Leaves what @work executes out of the count, unless it returns true. */
bool meter_if(bool (*work)(void *), void *argument)
{
	u64 before;

	pause_clock();
	before = total.instructions;
	resume_clock();
	if (work(argument))
		return true;
	pause_clock();
	total.instructions = before;
	resume_clock();
	return false;
}

/* Lets the cards finish, off the clock.  A read returns only after the writes before it. */
void settle_cards(struct rig *rig)
{
	u16 vendor;

	pause_clock();
	pci_read_config_word(to_pci_dev(rig->a.device->dma_device), PCI_VENDOR_ID, &vendor);
	pci_read_config_word(to_pci_dev(rig->b.device->dma_device), PCI_VENDOR_ID, &vendor);
	resume_clock();
}

static void on_schedule(void *rig, bool preempt)
{
	if (current == owner)
		pause_clock();
}

static void on_switch(void *rig, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	if (prev == owner) {
		total.sleeps++;
		admit_interrupts(ADMIT_ALL);
		/* No later interrupt is for a task that has exited. */
		if (prev_state & TASK_DEAD)
			owner = NULL;
	} else if (next == owner) {
		admit_interrupts(ADMIT_NONE);
	}
}

static void after_schedule(void *rig, bool switched)
{
	if (current == owner)
		resume_clock();
}

static void on_waking(void *rig, struct task_struct *task)
{
	pause_clock();
}

static void after_waking(void *rig, struct task_struct *task)
{
	resume_clock();
}

static void on_interrupt(void *rig, int irq, struct irqaction *action)
{
	resume_clock();
}

static void after_interrupt(void *rig, int irq, struct irqaction *action, int result)
{
	pause_clock();
}

/* Otherwise the host would decide which poll finds the packet's completions. */
static void after_transmit(void *rig, struct sk_buff *skb, int result, struct net_device *dev,
			   unsigned int length)
{
	if (meter_is_running())
		settle_cards(rig);
}

/* The trap flag does not outlast a system call.  Requests to the bench come by pwrite(). */
static void on_call(void *rig, struct pt_regs *regs, long number)
{
	if (current == owner && number != __NR_pwrite64)
		set_stepping(true);
}

static void after_call(void *rig, struct pt_regs *regs, long result)
{
	if (current == owner)
		set_stepping(false);
}

static struct probe {
	const char *name;
	void *function;
	struct tracepoint *point;
} probes[] = {
	{ "sched_entry_tp", on_schedule },
	{ "sched_switch", on_switch },
	{ "sched_exit_tp", after_schedule },
	{ "sched_waking", on_waking },
	{ "sched_wakeup", after_waking },
	{ "irq_handler_entry", on_interrupt },
	{ "irq_handler_exit", after_interrupt },
	{ "net_dev_xmit", after_transmit },
	/* These make every system call longer, so they are attached only for stepping. */
	{ "sys_exit", after_call },
	{ "sys_enter", on_call },
};

#define CLOCK_PROBES (ARRAY_SIZE(probes) - 2)

/* So many of the first probes are attached. */
static int attached;

/* Most tracepoints are not exported, so they have to be found by name. */
static void recognize(struct tracepoint *point, void *unused)
{
	for (int i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(probes[i].name, point->name))
			probes[i].point = point;
}

static void detach(struct rig *rig, int kept)
{
	if (!IS_ENABLED(CONFIG_TRACEPOINTS) || attached <= kept)
		return;
	while (attached > kept) {
		attached--;
		tracepoint_probe_unregister(probes[attached].point, probes[attached].function, rig);
	}
	tracepoint_synchronize_unregister();
}

static int attach(struct rig *rig, int count)
{
	int before = attached;

	if (!IS_ENABLED(CONFIG_TRACEPOINTS))
		return -EOPNOTSUPP;
	for_each_kernel_tracepoint(recognize, NULL);
	for (; attached < count; attached++) {
		struct probe *probe = &probes[attached];
		int err = -ENOENT;

		if (probe->point)
			err = tracepoint_probe_register(probe->point, probe->function, rig);
		if (err) {
			detach(rig, before);
			return err;
		}
	}
	return 0;
}

int meter_attach(struct rig *rig)
{
	return attach(rig, CLOCK_PROBES);
}

/* Has the system calls of the metered task single-stepped, until meter_leave_calls(). */
int meter_step_calls(struct rig *rig)
{
	return attach(rig, ARRAY_SIZE(probes));
}

void meter_leave_calls(struct rig *rig)
{
	set_stepping(false);
	detach(rig, CLOCK_PROBES);
}

void meter_detach(struct rig *rig)
{
	meter_end();
	set_stepping(false);
	detach(rig, 0);
}
