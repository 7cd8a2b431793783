// SPDX-License-Identifier: GPL-2.0
/* Single-steps a call with the trap flag, and counts how often it reaches each address. */
#include <linux/hashtable.h>
#include <linux/kdebug.h>
#include <linux/uaccess.h>

#include <asm/debugreg.h>
#include <asm/insn.h>

#include "bench.h"

#define MAX_SITES	32768
#define HASH_BITS_USED	10

struct site {
	struct hlist_node node;
	unsigned long address;
	u32 hits;
};

/* In the order of their first visits.  There is one stepper, as there is one bench. */
static struct site *sites;
static unsigned int nr_sites;
static DECLARE_HASHTABLE(by_address, HASH_BITS_USED);
static bool stepping;

static void visit(unsigned long address)
{
	struct site *site;

	hash_for_each_possible(by_address, site, node, address) {
		if (site->address == address) {
			site->hits++;
			return;
		}
	}
	if (nr_sites < MAX_SITES) {
		site = &sites[nr_sites++];
		*site = (struct site){ .address = address, .hits = 1 };
		hash_add(by_address, &site->node, address);
	}
}

static int on_trap(struct notifier_block *block, unsigned long reason, void *data)
{
	struct die_args *args = data;

	/* For this exception, err points to the debug status. */
	if (reason != DIE_DEBUG || user_mode(args->regs) ||
	    !(*(unsigned long *)args->err & DR_STEP))
		return NOTIFY_DONE;
	if (READ_ONCE(stepping) && meter_is_running())
		visit(args->regs->ip);
	else
		args->regs->flags &= ~X86_EFLAGS_TF;
	return NOTIFY_STOP;
}

static struct notifier_block trap_notifier = { .notifier_call = on_trap, .priority = INT_MAX };

void forget_steps(void)
{
	hash_init(by_address);
	nr_sites = 0;
}

int stepper_start(void)
{
	sites = kvzalloc_objs(*sites, MAX_SITES);
	if (!sites)
		return -ENOMEM;
	register_die_notifier(&trap_notifier);
	return 0;
}

void stepper_stop(void)
{
	unregister_die_notifier(&trap_notifier);
	kvfree(sites);
	forget_steps();
}

static __always_inline void set_trap_flag(void)
{
	asm volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(X86_EFLAGS_TF) : "memory", "cc");
}

/* Stepping ends whenever the meter pauses, and the meter calls this when it goes on. */
void stepper_resume(void)
{
	if (READ_ONCE(stepping))
		set_trap_flag();
}

void set_stepping(bool on)
{
	WRITE_ONCE(stepping, on);
	stepper_resume();
}

/* Steps through all that the meter counts of a call. */
noinline int step_through(measured_fn run, struct bench *bench)
{
	int result;

	meter_begin();
	WRITE_ONCE(stepping, true);
	set_trap_flag();
	result = run(bench);
	WRITE_ONCE(stepping, false);
	meter_end();
	return result;
}

/* A line for each site: its hits, the bytes from there on, and its symbol. */
int list_steps(struct seq_file *file)
{
	if (nr_sites == MAX_SITES)
		return -ENOSPC;
	for (struct site *site = sites; site < sites + nr_sites; site++) {
		void *address = (void *)site->address;
		u8 code[MAX_INSN_SIZE];
		int err = copy_from_kernel_nofault(code, address, sizeof(code));

		if (err)
			return err;
		seq_printf(file, "%u %*phN %pS\n", site->hits, (int)sizeof(code), code, address);
	}
	return 0;
}
