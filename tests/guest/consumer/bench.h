/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's half of the benchmark; see Documentation/performance.rst.  Whatever
 * is measured happens on side a.  Cycles are instructions under QEMU's -icount.
 */
#ifndef IB_CONSUMER_BENCH_H
#define IB_CONSUMER_BENCH_H

#include <linux/seq_file.h>

#include "consumer.h"

#define BATCH		16
#define MAX_CROWD	60000
#define SPREAD_SENDERS	(2 * BATCH)

enum kind { KIND_CQ, KIND_QP, KIND_MR, KINDS };

/* Objects that only have to exist.  All of its QPs use bench->cq. */
struct crowd {
	void *members[KINDS][MAX_CROWD];
	u32 size[KINDS];
};

struct bench;
typedef int (*measured_fn)(struct bench *bench);

/* A round is prepare, run and check.  Only run is counted, and check gets its result. */
struct operation {
	const char *name;
	/* How many requests or completions a round has. */
	u32 count;
	void (*set_up)(struct bench *bench);
	void (*prepare)(struct bench *bench);
	measured_fn run;
	void (*check)(struct bench *bench);
	bool irqs_off;
};

struct bench {
	struct rig *rig;
	/* Its completion handler only counts, in @notifications. */
	struct cq cq;
	u32 notifications;

	const struct operation *operation;
	/* The number of the round's first message. */
	u32 next;
	int result;
	struct link link;
	struct qp *senders[SPREAD_SENDERS];
	struct rdma_ah_attr path;
	struct ib_wc wc[BATCH];
	/* On the stack, these would add its protector to every count. */
	const struct ib_send_wr *bad_send;
	const struct ib_recv_wr *bad_receive;
	/* The completion interrupt, if the bench has disabled it to call its handler itself. */
	struct irqaction *action;

	struct crowd crowd;
	/* Of the object whose life is measured. */
	enum kind kind;
};

/* bench.c */
int bench_request(struct bench *bench, const char *verb, const char *argument);
void bench_close(struct bench *bench);

/* datapath.c */
const struct operation *find_operation(const char *name);
struct irqaction *completion_interrupt(struct side *side);

/* network.c */
void count_stream(struct bench *bench, const char *ends);
void count_pings(struct bench *bench, const char *descriptor);

/* crowd.c */
void *create_object(struct bench *bench, enum kind kind);
void destroy_object(enum kind kind, void *object);
void grow_crowd(struct bench *bench, enum kind kind, u32 size);
void dismiss_crowd(struct crowd *crowd);

/* meter.c */
struct reading {
	u64 instructions;
	u32 sleeps;
};

int meter_attach(struct rig *rig);
void meter_detach(struct rig *rig);
void meter_begin(void);
struct reading meter_end(void);
int meter_step_calls(struct rig *rig);
void meter_leave_calls(struct rig *rig);
bool meter_is_running(void);
bool meter_if(bool (*work)(void *), void *argument);
void settle_cards(struct rig *rig);

/* stepper.c */
int stepper_start(void);
void stepper_stop(void);
void stepper_resume(void);
void set_stepping(bool on);
void forget_steps(void);
int step_through(measured_fn run, struct bench *bench);
int list_steps(struct seq_file *file);

#endif
