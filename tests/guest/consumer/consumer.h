/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A kernel verbs consumer that checks a provider through ib_core alone.
 *
 * A case runs on a rig: two cabled ports, and every object made on them.  The
 * rig remembers its first failure, after which the helpers do nothing, so a
 * case reads as a list of steps.  The wrappers that the helpers return are
 * always valid, but their ->ib is not once the rig has failed: a case tests
 * ->failed before it calls ib_core itself.
 */
#ifndef IB_CONSUMER_H
#define IB_CONSUMER_H

#include <linux/seq_buf.h>
#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

/* Numbered message n lives in slot n % SLOTS of each side's buffer. */
#define SLOTS		1024
#define SLOT_SIZE	256
#define BUFFER_SIZE	(SLOTS * SLOT_SIZE)
#define POISON		0xa5

#define MAX_LIST	512
#define MAX_SGES	3
#define MAX_CQS		32
#define MAX_QPS		64
#define MAX_SRQS	4
#define MAX_MRS		64
#define MAX_MEMBERS	512
#define MAX_EVENTS	64

#define QKEY		0x11223344
#define PATH_MTU	IB_MTU_1024
#define RD_ATOMIC	4
#define RETRY_FOR_EVER	7
#define REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* How long to wait for something that must happen. */
#define PATIENCE	(20 * HZ)

struct bench;
struct rig;

/* What follows a case's name in the request. */
struct options {
	enum ib_qp_type type;	/* qp=rc|uc|ud */
	bool srq;		/* srq: the receiver takes its buffers from an SRQ */
	u32 port;		/* port=N */
	u32 alt_port;		/* alt=N: the alternate path's port */
	u32 count;		/* count=N */
};

struct side {
	struct rig *rig;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_mr *mr;
	u8 *buffer;
	dma_addr_t dma;
	u16 lid;
	union ib_gid gid;
};

struct cq {
	struct side *side;
	struct ib_cq *ib;
	atomic_t interrupts;
	u32 polled;
};

struct srq {
	struct side *side;
	struct ib_srq *ib;
	u32 depth;
};

struct qp {
	struct side *side;
	struct ib_qp *ib;
	enum ib_qp_type type;
	struct ib_qp_cap cap;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq;
	struct qp *peer;
	struct ib_ah *ah;
	/* What the next transitions will ask for; a case may edit it first. */
	struct ib_qp_attr attr;
};

/* A QP to make.  A CQ left out is made for it, large enough never to overrun. */
struct qp_shape {
	enum ib_qp_type type;
	u32 sends;
	u32 receives;
	bool signal_all;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq;
};

/* A sender on side a, and its receiver on side b. */
struct link {
	struct qp *tx;
	struct qp *rx;
};

struct send {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_ud_wr ud;
	};
	struct ib_sge sge[MAX_SGES];
};

struct receive {
	struct ib_recv_wr wr;
	struct ib_sge sge[MAX_SGES];
};

struct member {
	struct qp *qp;
	union ib_gid gid;
	u16 lid;
};

struct event {
	enum ib_event_type type;
	const void *object;
};

struct rig {
	struct options opt;
	struct side a;
	struct side b;

	/* The objects outlive the case, so that a script can inspect the card. */
	bool keep;
	struct bench *bench;

	/* Guards failed, report and events. */
	spinlock_t lock;
	bool failed;
	struct seq_buf *report;
	char step[96];

	/* Woken by completion interrupts and by events. */
	wait_queue_head_t wait;
	struct event events[MAX_EVENTS];
	unsigned int nr_events;

	/* Each array has a spare last element, handed out when it is full. */
	struct cq cqs[MAX_CQS + 1];
	struct qp qps[MAX_QPS + 1];
	struct srq srqs[MAX_SRQS + 1];
	unsigned int nr_cqs, nr_qps, nr_srqs;
	struct ib_mr *mrs[MAX_MRS];
	unsigned int nr_mrs;
	struct member members[MAX_MEMBERS];

	/* Room for one list of each kind; building a list overwrites the last. */
	struct send sends[MAX_LIST];
	struct receive receives[MAX_LIST];
};

struct test_case {
	const char *name;
	void (*run)(struct rig *rig);
};

/* Each table ends with an empty entry. */
extern const struct test_case opcode_cases[], flag_cases[], list_cases[], error_cases[],
	srq_cases[], state_cases[], multicast_cases[], query_cases[], stress_cases[],
	survival_cases[], race_cases[], bench_cases[];

/* A device without hardware, whose DMA addresses are the kernel's own. */
static inline bool is_software(const struct side *side)
{
	return ib_uses_virt_dma(side->device);
}

/* ib_core exports this, but declares it only for itself. */
void rdma_restrack_del(struct rdma_restrack_entry *res);

/* rig.c */
struct rig *rig_create(struct ib_device *a, struct ib_device *b, const struct options *opt,
		       struct seq_buf *report);
void rig_destroy(struct rig *rig);
__printf(2, 3) void step(struct rig *rig, const char *fmt, ...);
__printf(2, 3) void note(struct rig *rig, const char *fmt, ...);
__printf(2, 3) void fail(struct rig *rig, const char *fmt, ...);
bool expect_at(struct rig *rig, s64 got, s64 want, const char *what, const char *func, int line);
void record_event(struct rig *rig, enum ib_event_type type, const void *object);
void expect_event(struct rig *rig, enum ib_event_type type, const void *object);
void expect_no_event(struct rig *rig);

/* These are true if the rig is still sound. */
#define expect_eq(rig, got, want) expect_at(rig, (s64)(got), (s64)(want), #got, __func__, __LINE__)
#define expect(rig, truth) expect_at(rig, !!(truth), true, #truth, __func__, __LINE__)
#define expect_ok(rig, err) expect_at(rig, err, 0, #err, __func__, __LINE__)

/* objects.c */
struct ib_mr *register_memory(struct side *side, int access);
void deregister_memory(struct ib_mr *mr);
struct ib_mr *make_mr(struct side *side, int access);
struct cq *make_cq(struct side *side, u32 entries);
struct srq *make_srq(struct side *side, u32 depth);
struct qp *make_qp(struct side *side, const struct qp_shape *shape);
void destroy_qp(struct qp *qp);
void destroy_objects(struct rig *rig);

/* connect.c */
struct rdma_ah_attr path_to(struct side *from, struct side *to, u32 port);
void set_destination(struct qp *qp, struct rdma_ah_attr *path);
void pair(struct qp *one, struct qp *other);
int required_attrs(enum ib_qp_type type, enum ib_qp_state from, enum ib_qp_state to);
void modify(struct qp *qp, enum ib_qp_state state, int mask);
void bring_up(struct qp *qp, enum ib_qp_state state);
struct link connect_qps(struct qp *tx, struct qp *rx);
struct link pair_link(struct rig *rig, u32 depth);
struct link make_link(struct rig *rig, u32 depth);
struct ib_qp_attr query(struct qp *qp);
void expect_state(struct qp *qp, enum ib_qp_state state);

/* traffic.c */
struct ib_sge span(struct side *side, u32 offset, u32 length);
void fill(struct side *side, u32 offset, u32 length, u32 seed);
void poison(struct side *side, u32 offset, u32 length);
void expect_data(struct side *side, u32 offset, u32 length, u32 seed);
void expect_poison(struct side *side, u32 offset, u32 length);
u32 slot(u32 n);
u32 message_length(u32 n);
u32 grh_room(const struct qp *qp);
struct send *build_sends(struct qp *qp, u32 first, u32 count);
struct send *build_rdma(struct qp *qp, u32 n, enum ib_wr_opcode opcode);
struct receive *build_receives(struct side *side, u32 first, u32 count);
void post_sends(struct qp *qp, struct send *list);
int try_receives(struct qp *qp, struct receive *list, const struct ib_recv_wr **bad);
void post_receives(struct qp *qp, struct receive *list);
void send_messages(struct qp *qp, u32 first, u32 count);
void offer_buffers(struct qp *qp, u32 first, u32 count);
int poll_some(struct cq *cq, int count, struct ib_wc *wc);
struct ib_wc next_completion(struct cq *cq);
void check_completion(struct qp *qp, const struct ib_wc *wc, u32 n, enum ib_wc_status status);
void check_message(struct qp *qp, const struct ib_wc *wc, u32 buffer, u32 message);
struct ib_wc expect_done(struct qp *qp, u32 n, enum ib_wc_opcode opcode);
void expect_errors(struct qp *qp, struct cq *cq, u32 first, u32 count, enum ib_wc_status status);
void expect_sent(struct qp *qp, u32 first, u32 count);
void expect_received(struct qp *qp, u32 first, u32 count);
void await_message(struct side *side, u32 n);
void expect_empty(struct cq *cq);
void arm(struct cq *cq, enum ib_cq_notify_flags flags);
void expect_interrupts(struct cq *cq, int count);
void transfer(struct link link, u32 first, u32 count);

/* gate.c */
int gate_init(struct dentry *directory);
void gate_exit(void);

#endif
