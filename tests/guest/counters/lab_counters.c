// SPDX-License-Identifier: GPL-2.0
/*
 * Sums the coverage counters of an instrumented module over its lives, in /proc/lab_counters.
 *
 * LLVM derives most counts from differences, which hold only when no function is running.  So the
 * counters are read as the module goes, and never before.
 */

#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/vmalloc.h>

static struct module *watched;
static const u64 *counters;
static u64 *sums;
static size_t count;

/* Until a module has been initialized, it has all its symbols. */
static const u64 *find(struct module *mod, const char *name)
{
	const struct mod_kallsyms *table = rcu_dereference_raw(mod->kallsyms);

	for (unsigned int i = 0; i < table->num_symtab; i++) {
		if (!strcmp(table->strtab + table->symtab[i].st_name, name))
			return (const u64 *)table->symtab[i].st_value;
	}
	return NULL;
}

static int notice(struct notifier_block *unused, unsigned long state, void *mod)
{
	if (state == MODULE_STATE_COMING && find(mod, "lab_counters_start")) {
		counters = find(mod, "lab_counters_start");
		count = find(mod, "lab_counters_end") - counters;
		sums = sums ?: vcalloc(count, sizeof(*sums));
		if (!sums)
			return notifier_from_errno(-ENOMEM);
		watched = mod;
	} else if (state == MODULE_STATE_GOING && mod == watched) {
		for (size_t i = 0; i < count; i++)
			sums[i] += counters[i];
		watched = NULL;
	}
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = notice };

static int show(struct seq_file *file, void *unused)
{
	if (sums)
		seq_write(file, sums, count * sizeof(*sums));
	return 0;
}

static int __init counters_init(void)
{
	if (!proc_create_single("lab_counters", 0400, NULL, show))
		return -ENOMEM;
	return register_module_notifier(&notifier);
}
module_init(counters_init);

MODULE_DESCRIPTION("Keeps the coverage counters of a module that is unloaded");
MODULE_LICENSE("GPL");
